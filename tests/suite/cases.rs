//! Small inputs for the kinds of fault that other PCA tools have had.

use nalgebra::{DMatrix, dmatrix};
use wgpca::{Keep, Model, Scaling};

use crate::{
    Machine,
    contract::{assert_close, check, flat},
    generate::{a, b, correlated, repeated, single},
};

tests![
    cancellation,
    cast_before_centring_f64,
    eigenvectors_stay_with_their_values_f64,
    zero_columns,
    whitening_leaves_noise_at_zero,
    signs_agree,
    one_column,
    threads_change_no_bit,
    near_constant_column,
    no_variance_at_all,
    ddof,
    ratios_are_of_all_the_variance,
    wide_data_needs_no_square_matrix,
    fraction,
    loadings,
];

pub const B_COMPONENTS: [f64; 4] = [0.6, 0.8, 0.8, -0.6];

#[track_caller]
pub fn assert_is_b(model: &Model, rows: usize) {
    assert_close(
        model.explained_variance(),
        [100.0, 25.0].map(|variance| variance * rows as f64 / (rows - 1) as f64),
        1e-4,
    );
    assert_close(flat(model.components()), B_COMPONENTS, 1e-6);
}

fn cancellation(machine: &Machine) {
    assert_is_b(&machine.centred(2).fit(&single(&repeated(&b(), 1_024).add_scalar(1e5))).unwrap(), 1_024);
    for rows in [1_024, 1_021] {
        let x = repeated(&b(), rows);
        let [(near, near_scores), (far, far_scores)] = [0.0, 1e5]
            .map(|offset| machine.centred(2).fit_transform(&single(&x.add_scalar(offset))).unwrap());
        assert_close(far.explained_variance(), near.explained_variance(), 1e-3);
        assert_close(flat(&far_scores), flat(&near_scores), 1e-4);
    }
}

fn cast_before_centring_f64(machine: &Machine) {
    assert_is_b(&machine.centred(2).fit(&b().add_scalar(1e10)).unwrap(), 4);
}

fn eigenvectors_stay_with_their_values_f64(machine: &Machine) {
    for exponent in 6..=16 {
        // The covariance is [[1, e], [e, 2]].
        let mixing = dmatrix![1.0, 10f64.powi(-exponent); 0.0, 2f64.sqrt()];
        let x = dmatrix![1.0, 1.0; 1.0, -1.0; -1.0, 1.0; -1.0, -1.0] * 0.75f64.sqrt() * mixing;
        let model = check(machine, &x, 2, Scaling::Center);
        assert_close(model.explained_variance(), [2.0, 1.0], 1e-11);
        assert_close(flat(model.components()), [0.0, 1.0, 1.0, 0.0], 2e-6);
    }
}

fn zero_columns(machine: &Machine) {
    for rows in [4, 40] {
        let (b, mut x) = (single(&repeated(&b(), rows)), DMatrix::zeros(rows, 10));
        x.set_column(0, &b.column(0));
        x.set_column(7, &b.column(1));
        let model = check(machine, &x, Keep::All, Scaling::Center);
        assert_close(
            &model.explained_variance()[..2],
            [100.0, 25.0].map(|variance| variance * rows as f64 / (rows - 1) as f64),
            1e-4,
        );
        assert_eq!(model.explained_variance()[2..], vec![0.0; rows.min(10) - 2]);
    }
}

fn whitening_leaves_noise_at_zero(machine: &Machine) {
    let x = single(&(b() * dmatrix![1.0, 0.0, 1.0; 0.0, 1.0, 1.0]));
    let (model, scores) = machine.centred(3).whiten(true).fit_transform(&x).unwrap();
    assert_close(scores.cast::<f64>().row_variance().as_slice(), [0.75, 0.75, 0.0], 1e-6);
    assert_eq!((model.rank(), model.transform(&x).unwrap().column(2).amax()), (2, 0.0));
}

fn signs_agree(machine: &Machine) {
    for x in [single(&b()), single(&-b())] {
        let (model, scores) = machine.centred(2).fit_transform(&x).unwrap();
        assert_is_b(&model, 4);
        assert_eq!(machine.centred(2).fit(&x).unwrap().transform(&x).unwrap(), scores);
    }
    let tied = machine.pca(2).fit(&single(&b())).unwrap();
    assert_close(flat(tied.components()), [1.0, 1.0, 1.0, -1.0].map(|sign| sign * 0.5f64.sqrt()), 1e-6);
}

fn one_column(machine: &Machine) {
    for x in [dmatrix![1.0_f32; 2.0; 3.0; 4.0; 5.0], dmatrix![5.0; 4.0; 3.0; 2.0; 1.0]] {
        let (model, scores) = machine.centred(1).fit_transform(&x).unwrap();
        assert_eq!((model.components()[0], scores), (1.0, x.add_scalar(-3.0)));
        assert_close(model.explained_variance(), [2.5], 1e-6);
    }
}

fn threads_change_no_bit(machine: &Machine) {
    for (rows, columns, k) in [(10_000, 50, 5), (3_000, 400, 8), (700, 560, 200), (100, 8_000, 5)] {
        let x = single(&correlated(rows, columns, 1));
        let [one, two, eight] = [1, 2, 8].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            let (model, scores) = pool.install(|| machine.pca(k).fit_transform(&x).unwrap());
            (model.mean(), model.explained_variance().to_vec(), model.components().clone(), scores)
        });
        assert!(one == two && one == eight, "{rows}×{columns}");
    }
}

fn near_constant_column(machine: &Machine) {
    let model = machine.pca(2).fit(&single(&repeated(&b(), 1_000).insert_column(2, 0.1))).unwrap();
    assert_eq!((model.scale()[2], model.loadings().row(2).amax()), (1.0, 0.0));
}

fn no_variance_at_all(machine: &Machine) {
    for (rows, columns) in [(10, 3), (3, 10)] {
        let x = DMatrix::from_element(rows, columns, 7.0_f32);
        let (model, scores) = machine.centred(Keep::All).whiten(true).fit_transform(&x).unwrap();
        assert_eq!(model.explained_variance(), [0.0; 3]);
        assert_eq!((model.explained_variance_ratio(), model.rank(), scores.amax()), (vec![0.0; 3], 0, 0.0));
        assert_eq!(model.inverse_transform(&scores).unwrap(), x);
        assert_eq!(check(machine, &x, Keep::Variance(0.9), Scaling::Standardize).n_components(), 1);
    }
}

fn ddof(machine: &Machine) {
    assert_close(machine.pca(2).fit(&single(&b())).unwrap().explained_variance(), [2.1124, 0.5543], 5e-5);
    assert_close(
        machine.pca(2).ddof(1).fit(&single(&b())).unwrap().explained_variance(),
        [1.58430, 0.41570],
        1e-5,
    );
}

fn ratios_are_of_all_the_variance(machine: &Machine) {
    let model = machine.centred(2).fit(&single(&a())).unwrap();
    assert_close(model.explained_variance_ratio(), [9.0 / 14.0, 4.0 / 14.0], 1e-6);
    assert_close(model.cumulative_variance_ratio(), [9.0 / 14.0, 13.0 / 14.0], 1e-6);
    assert_close(model.singular_values(), [6.0, 4.0], 1e-5);
    assert_close([model.noise_variance()], [4.0 / 3.0], 1e-5);
}

fn wide_data_needs_no_square_matrix(machine: &Machine) {
    let model = machine.centred(3).fit(&single(&a().resize_horizontally(200_000, 0.0))).unwrap();
    assert_close(model.explained_variance(), [12.0, 16.0 / 3.0, 4.0 / 3.0], 1e-5);
    assert!((model.components() - DMatrix::identity(3, 200_000)).amax() < 1e-6);
}

fn fraction(machine: &Machine) {
    let kept = [0.6, 0.9, 0.95]
        .map(|fraction| machine.centred(Keep::Variance(fraction)).fit(&single(&a())).unwrap().n_components());
    assert_eq!(kept, [1, 2, 3]);
}

fn loadings(machine: &Machine) {
    assert_close(machine.centred(1).fit(&single(&b())).unwrap().loadings().as_slice(), [6.928, 9.238], 5e-4);
}
