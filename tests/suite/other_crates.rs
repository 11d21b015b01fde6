//! ndarray, faer, linfa and serde.

use approx::assert_abs_diff_eq;
use linfa::{
    Dataset,
    traits::{Fit, Predict, Transformer},
};
use nalgebra::DMatrix;
use ndarray::{Array2, ArrayView2, ShapeBuilder, s};
use wgpca::{Error, Keep, Missing, Model, Pca, Scaling, Weighted};

use crate::{
    Machine,
    contract::{assert_close, flat},
    generate::{correlated, single},
};

tests![
    ndarray_views_of_any_strides,
    ndarray_outputs_of_any_strides,
    ndarray_results_are_arrays,
    faer_matrices_and_views,
    linfa_pipelines_f64,
    serde_of_models_and_options,
];

fn array(rows: usize, columns: usize) -> Array2<f32> {
    let x = single(&correlated(rows, columns, 3));
    Array2::from_shape_fn((rows, columns), |at| x[at])
}

fn matrix(array: ArrayView2<'_, f32>) -> DMatrix<f32> {
    DMatrix::from_fn(array.nrows(), array.ncols(), |i, j| array[(i, j)])
}

fn ndarray_views_of_any_strides(machine: &Machine) {
    // Of the larger, a view with no contiguous lines is copied.
    for (rows, columns) in [(60, 14), (3_000, 100), (40, 9_000)] {
        let by_rows = array(rows, columns);
        let by_columns = Array2::from_shape_fn((rows, columns).f(), |at| by_rows[at]);
        for x in [&by_rows, &by_columns] {
            for cut in [
                s![.., ..],
                s![1..;2, 2..],
                s![..;2, ..;2],
                s![..;-1, ..],
                s![.., ..;-1],
                s![..;-1, ..;-1],
                s![.., 3..4],
            ] {
                let (view, pca) = (x.slice(cut), machine.pca(1));
                let (model, scores) = pca.fit_transform(&view).unwrap();
                let expected = pca.fit_transform(&matrix(view)).unwrap().1;
                for found in [scores, model.transform(&view).unwrap()] {
                    assert_close(
                        flat(&matrix(found.view())),
                        flat(&expected),
                        1e-5 * f64::from(expected.amax()),
                    );
                }
            }
        }
    }
    let x = array(50, 6);
    let (model, first) = (machine.pca(2).fit(&x).unwrap(), x.row(0));
    let repeated = model.transform(&first.broadcast((20, 6)).unwrap()).unwrap();
    assert!(repeated.rows().into_iter().all(|row| row == repeated.row(0)));
    assert_eq!(model.transform(&x.slice(s![..0, ..])).unwrap().dim(), (0, 2));
    assert_eq!(machine.pca(1).fit(&x.slice(s![.., ..0])).unwrap_err(), Error::NoColumns);
}

fn ndarray_outputs_of_any_strides(machine: &Machine) {
    let x = array(300, 20);
    let (model, expected) = machine.pca(4).fit_transform(&x).unwrap();
    for cut in [s![..300, ..4], s![..;2, ..;2], s![..;-2, ..4;-1], s![..300;-1, ..4]] {
        for is_column_major in [false, true] {
            let mut all = Array2::from_elem((600, 8).set_f(is_column_major), f32::NAN);
            model.transform_into(&x, &mut all.slice_mut(cut)).unwrap();
            assert_close(flat(&matrix(all.slice(cut))), flat(&matrix(expected.view())), 1e-5);
            assert_eq!(all.iter().filter(|value| !value.is_nan()).count(), expected.len());
        }
    }
    let shared = Array2::<f32>::zeros((300, 4)).into_shared();
    model.transform_into(&x, &mut shared.clone()).unwrap();
    assert_eq!(shared.sum(), 0.0, "a shared array is copied before it is written");
}

fn ndarray_results_are_arrays(machine: &Machine) {
    let (x, weights) = (array(80, 5), [2.0; 80]);
    let (model, scores): (_, Array2<f32>) =
        machine.pca(5).fit_transform(&Weighted::new(&x, &weights).unwrap()).unwrap();
    let rebuilt: [Array2<f32>; 2] =
        [model.inverse_transform(&scores).unwrap(), model.reconstruct(&x).unwrap().rows];
    rebuilt.iter().for_each(|rows| assert_close(flat(&matrix(rows.view())), flat(&matrix(x.view())), 1e-4));
    let standardized: Array2<f32> =
        machine.pca(1).standardize(&x.mapv(|value| (value * 20.0) as u8)).unwrap();
    assert_abs_diff_eq!(standardized.column(0).std(0.0), 1.0, epsilon = 1e-5);
}

fn faer_matrices_and_views(machine: &Machine) {
    let expected = single(&correlated(200, 9, 4));
    let x = faer::Mat::from_fn(200, 9, |i, j| expected[(i, j)]);
    let (model, scores): (_, faer::Mat<f32>) = machine.pca(3).fit_transform(&x).unwrap();
    let mut reversed = faer::Mat::<f32>::zeros(3, 200);
    model.transform_into(&x.reverse_rows(), &mut reversed.as_mut().transpose_mut()).unwrap();
    let expected = machine.pca(3).fit_transform(&expected).unwrap().1;
    for found in [scores.as_ref(), reversed.transpose().reverse_rows()] {
        assert_close(flat(&DMatrix::from_fn(200, 3, |i, j| found[(i, j)])), flat(&expected), 1e-5);
    }
}

fn linfa_pipelines_f64(machine: &Machine) {
    type Records = linfa_ndarray::Array2<f64>;
    type Labelled = Dataset<f64, usize, linfa_ndarray::Ix1>;

    /// Knows nothing but linfa's traits.
    fn reduced<P, E>(parameters: &P, data: &Labelled) -> Labelled
    where
        P: Fit<Records, linfa_ndarray::Array1<usize>, E, Object: Transformer<Labelled, Labelled>>,
        E: std::error::Error + From<linfa::Error>,
    {
        parameters.fit(data).unwrap().transform(data.clone())
    }

    let x = correlated(300, 12, 5);
    let mut data = Dataset::new(Records::from_shape_fn(x.shape(), |at| x[at]), (0..300).collect())
        .with_weights((0..300).map(|row| row as f32).collect());
    let ours = reduced(&machine.centred(2), &data);
    let theirs = reduced(&linfa_reduction::Pca::params(2), &data);
    let magnitudes = |data: &Labelled| Vec::from_iter(data.records.iter().map(|score| score.abs()));
    assert_close(magnitudes(&ours), magnitudes(&theirs), 1e-4);
    assert_eq!((&ours.targets, &ours.weights), (&theirs.targets, &theirs.weights));

    let model = machine.centred(2).fit(&data).unwrap();
    assert_eq!(model.predict(&data), model.transform(&data).unwrap());
    data.records[(7, 1)] = f64::NAN;
    let scores: Records = model.predict(&data);
    assert!(scores.indexed_iter().all(|((row, _), score)| score.is_nan() == (row == 7)));
}

fn serde_of_models_and_options(machine: &Machine) {
    let x = single(&correlated(60, 3, 6));
    let pca =
        machine.pca(Keep::Variance(0.9)).whiten(true).missing(Missing::Mean).feature_names(["a", "b", "c"]);
    let model = pca.fit(&x).unwrap();
    let text = serde_json::to_string(&(&pca, &model)).unwrap();
    let bytes = postcard::to_allocvec(&(&pca, &model)).unwrap();
    let read: [(Pca, Model); 2] =
        [serde_json::from_str(&text).unwrap(), postcard::from_bytes(&bytes).unwrap()];
    for (pca, read) in read {
        assert_eq!(read.to_bytes(), model.to_bytes());
        assert_eq!(pca.fit(&x).unwrap().to_bytes(), model.to_bytes());
    }
    assert!(bytes.ends_with(&model.to_bytes().unwrap()));

    let written_by_hand: Pca =
        serde_json::from_str(r#"{"keep": {"count": 2}, "scaling": "center"}"#).unwrap();
    let model = written_by_hand.fit(&x).unwrap();
    assert_eq!((model.n_components(), model.scaling()), (2, Scaling::Center));
    assert!(
        serde_json::from_str::<Pca>(r#"{"witen": true}"#)
            .is_err_and(|error| error.to_string().contains("witen"))
    );
    assert!(
        serde_json::from_str::<Model>(r#""AAAA""#).is_err_and(|error| error.to_string().contains("damaged"))
    );
}
