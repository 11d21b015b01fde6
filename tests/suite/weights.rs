//! Weights are frequencies.

use std::assert_matches;

use nalgebra::{DMatrix, dmatrix};
use wgpca::{Error, Keep, Weighted};

use crate::{
    Machine,
    contract::{Contract, Value, assert_close, assert_same, flat},
    generate::{b, correlated, single},
    grid::SCALINGS,
};

tests![
    two_values,
    whole_numbers_repeat_rows,
    whole_numbers_repeat_rows_f64,
    rows_without_weight_do_not_count,
    a_nan_without_weight_is_refused_on_every_route,
    bad_weights
];

fn two_values(machine: &Machine) {
    let model =
        machine.centred(1).fit(&Weighted::new(&dmatrix![0.0; 4.0_f32], &[3.0, 1.0]).unwrap()).unwrap();
    assert_close(
        [model.mean()[0], model.explained_variance()[0], model.total_weight()],
        [1.0, 4.0, 4.0],
        1e-6,
    );
}

pub(crate) fn check_repeats<E: Value>(machine: &Machine, convert: impl Fn(f64) -> E) {
    for (index, (rows, columns)) in
        [(20_000, 3), (5_000, 20), (700, 70), (12, 50), (30, 300), (9, 11)].into_iter().enumerate()
    {
        let (x, scaling) =
            (correlated(rows, columns, 1).map(|value| convert(value + 1e3)), SCALINGS[index % 3]);
        // A long stretch has no weight at all.
        let counts: Vec<usize> =
            (0..rows).map(|row| if (rows / 5..rows / 2).contains(&row) { 0 } else { row * 7 % 4 }).collect();
        let repeats: Vec<usize> =
            counts.iter().enumerate().flat_map(|(row, &count)| vec![row; count]).collect();
        let weights: Vec<f64> = counts.iter().map(|&count| count as f64).collect();
        let (weighted, repeated) = (Weighted::new(&x, &weights).unwrap(), x.select_rows(&repeats));
        let (contract, pca) = (Contract::new(&repeated, scaling), machine.pca(3).scaling(scaling));
        contract.check_covariance(&pca.covariance(&weighted).unwrap());
        let (model, scores) = pca.fit_transform(&weighted).unwrap();
        contract.check_model(&model);
        contract.check_scores(&model, &scores.select_rows(&repeats));
        let expected = pca.fit(&repeated).unwrap();
        assert_close(
            [model.noise_variance()],
            [expected.noise_variance()],
            1e-5 * model.explained_variance()[0],
        );
    }
}

fn whole_numbers_repeat_rows(machine: &Machine) {
    check_repeats(machine, |value| value as f32);
}

fn whole_numbers_repeat_rows_f64(machine: &Machine) {
    check_repeats(machine, |value| value);
}

fn rows_without_weight_do_not_count(machine: &Machine) {
    let clean = single(&b().insert_column(2, 0.1));
    let x: DMatrix<f32> = clean.clone().insert_row(0, 1e30);
    let model = machine.pca(Keep::All).fit(&Weighted::new(&x, &[0.0, 1.0, 1.0, 1.0, 1.0]).unwrap()).unwrap();
    assert_same(&model, &machine.pca(Keep::All).fit(&clean).unwrap(), 1e-6);
    assert_close(flat(&model.loadings().rows(2, 1).into_owned()), [0.0; 3], 0.0);
}

fn a_nan_without_weight_is_refused_on_every_route(machine: &Machine) {
    for columns in [3, 30] {
        let mut x = single(&correlated(4, columns, 1));
        x[(2, 1)] = f32::NAN;
        let fit = machine.pca(1).fit(&Weighted::new(&x, &[1.0, 1.0, 0.0, 1.0]).unwrap());
        assert_matches!(fit, Err(Error::NotFinite { row: 2, column: 1, .. }));
    }
}

fn bad_weights(machine: &Machine) {
    let x = single(&b());
    assert_matches!(Weighted::new(&x, &[1.0; 3]), Err(Error::WrongLength { expected: 4, found: 3, .. }));
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        assert_matches!(Weighted::new(&x, &[1.0, 1.0, bad, 1.0]), Err(Error::BadWeight { row: 2, .. }));
    }
    let fit = |weights: [f64; 4]| machine.pca(1).fit(&Weighted::new(&x, &weights).unwrap()).unwrap_err();
    assert_eq!(
        [fit([0.25; 4]), fit([0.0, 5.0, 0.0, 0.0])],
        [Error::TooLittleWeight { total: 1.0 }, Error::TooFewRows { rows: 1 }]
    );
    let rounded_shares = [0.1_f32, 0.2, 0.3, 0.4].map(f64::from);
    assert_matches!(fit(rounded_shares), Error::TooLittleWeight { total } if total > 1.0);
}
