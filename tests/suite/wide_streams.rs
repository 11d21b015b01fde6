//! A stream keeps wide rows as they are, until their moments would be smaller.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{Error, Keep, Missing, Pca, Precision, Route, Sparse, Stream, View, Weighted};

use crate::{
    Machine,
    contract::{Value, assert_same, double},
    generate::{correlated, single, with_holes, with_spectrum},
};

tests![
    few_rows_of_many_columns,
    rows_give_way_to_moments_f64,
    holes_weights_and_types_f64,
    kept_rows_are_redone_and_iterated,
    a_rejected_batch_changes_nothing,
    too_many_rows_of_too_many_columns_are_refused,
];

fn pushed<E: Value>(pca: &Pca, x: &DMatrix<E>, batch_rows: usize) -> Stream {
    let mut stream = pca.stream(x.ncols()).unwrap();
    for start in (0..x.nrows()).step_by(batch_rows) {
        stream.push(&x.rows(start, batch_rows.min(x.nrows() - start))).unwrap();
    }
    stream
}

fn reloaded(pca: &Pca, mut stream: Stream) -> Stream {
    pca.stream_from_bytes(&stream.to_bytes().unwrap()).unwrap()
}

fn few_rows_of_many_columns(machine: &Machine) {
    let (x, pca) = (single(&correlated(30, 20_000, 1)), machine.pca(3));
    let whole = pca.fit(&View::row_major(x.transpose().as_slice(), 30, 20_000).unwrap()).unwrap();
    let mut stream = pushed(&pca, &x, 7);
    assert!(stream.to_bytes().unwrap().len() < 8 * x.len() + 1_000);
    for model in [stream.finish().unwrap(), reloaded(&pca, stream).finish().unwrap()] {
        assert_eq!(model.to_bytes(), whole.to_bytes());
        assert_eq!((model.route(), model.backend()), (Route::Gram, machine.backend));
    }
}

fn rows_give_way_to_moments_f64(machine: &Machine) {
    let (x, pca) = (correlated(1_200, 1_030, 2).add_scalar(1e4), machine.pca(3));
    let part = |rows: std::ops::Range<usize>| pushed(&pca, &x.rows_range(rows).into_owned(), 400);
    let whole = pca.fit(&x).unwrap();
    for edges in [[0, 20, 50, 1_200], [0, 1_100, 1_150, 1_200], [0, 500, 1_000, 1_200]] {
        let mut merged = pca.stream(1_030).unwrap();
        edges
            .array_windows()
            .for_each(|&[start, end]| merged.merge(&mut reloaded(&pca, part(start..end))).unwrap());
        assert!(merged.to_bytes().unwrap().len() < 5 * 1_030 * 1_030);
        let model = merged.finish().unwrap();
        assert_same(&model, &whole, 1e-11);
        assert_eq!(model.route(), Route::Covariance);
    }
}

fn holes_weights_and_types_f64(machine: &Machine) {
    let mut x = double(&single(&correlated(40, 1_100, 3)));
    x.rows_mut(20, 20).add_scalar_mut(1e-9);
    x.view_mut((5, 9), (10, 2)).fill(f64::NAN);
    let weights: Vec<f64> = (0..40).map(|row| f64::from(row % 3)).collect();
    for missing in [Missing::Mean, Missing::Drop] {
        let pca = machine.pca(3).missing(missing);
        let mut stream = pca.stream(1_100).unwrap();
        stream.push(&Weighted::new(&single(&x).rows(0, 20), &weights[..20]).unwrap()).unwrap();
        let mut stream = reloaded(&pca, stream);
        stream.push(&Weighted::new(&x.rows(20, 20), &weights[20..]).unwrap()).unwrap();
        let mut dropping = machine.pca(3).missing(Missing::Drop).stream(1_100).unwrap();
        assert_eq!(dropping.merge(&mut stream).is_ok(), missing == Missing::Drop);
        // Rows that were dropped stay so, under any options.
        let mut merged = machine.pca(3).missing(Missing::Mean).stream(1_100).unwrap();
        merged.merge(&mut stream).unwrap();
        assert_same(
            &merged.finish().unwrap(),
            &pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap(),
            1e-11,
        );
    }

    let sparse = Sparse::csr(3, 2_000, &[0, 1, 2, 4], &[0, 7, 7, 1_999], &[1.0, 5.0, 2.0, 3.0]).unwrap();
    let mut stream = machine.pca(2).stream(2_000).unwrap();
    stream.push(&sparse).unwrap();
    assert_same(&stream.finish().unwrap(), &Pca::new(2).fit(&sparse).unwrap(), 1e-11);
}

fn kept_rows_are_redone_and_iterated(machine: &Machine) {
    let faint = single(&with_spectrum(20, &[1.0, 1e-7], 4).resize_horizontally(1_100, 0.0));
    let model = pushed(&machine.centred(2), &faint, 6).finish().unwrap();
    assert_eq!((model.precision(), model.unresolved()), (Precision::Double, 0));

    let (x, pca) =
        (single(&with_holes(&correlated(20, 1_100, 5), 0.01)), machine.pca(1).missing(Missing::Em));
    let mut reads = 0;
    let read = |stream: &mut Stream| {
        reads += 1;
        stream.push(&x)
    };
    assert_same(&pca.fit_batches(1_100, read).unwrap(), &pca.fit(&x).unwrap(), 1e-4);
    assert_eq!(reads, 1);
}

fn a_rejected_batch_changes_nothing(machine: &Machine) {
    let (x, pca) = (single(&correlated(9, 1_100, 6)), machine.pca(2));
    let mut stream = pushed(&pca, &x, 4);
    let mut bad = x.clone();
    bad[(8, 1_099)] = f32::NAN;
    assert_matches!(stream.push(&bad), Err(Error::NotFinite { row: 8, column: 1_099, .. }));
    assert_eq!(stream.push(&DMatrix::from_element(2, 1_100, 1e200)), Err(Error::OutOfRange));
    assert_eq!(stream.to_bytes(), pushed(&pca, &x, 9).to_bytes());
}

fn too_many_rows_of_too_many_columns_are_refused(_: &Machine) {
    let (zeros, mut stream) = (vec![0_u8; 16_385 * 20_000], Pca::new(Keep::All).stream(20_000).unwrap());
    let too_large = Err(Error::TooLarge { order: 20_000 });
    assert_eq!(stream.push(&View::row_major(&zeros, 16_385, 20_000).unwrap()), too_large);
    // Sparse rows would be kept dense.
    assert_eq!(stream.push(&Sparse::<f32>::csr(2_000, 20_000, &[0; 2_001], &[], &[]).unwrap()), too_large);
}
