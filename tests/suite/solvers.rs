//! The solvers that find only the kept components.

use nalgebra::DMatrix;
use wgpca::{Keep, Precision, Route, Scaling, Weighted};

use crate::{
    Machine,
    contract::{Contract, assert_close, assert_same, check},
    generate::{correlated, noise, single, with_spectrum},
};

tests![
    falling_spectrum,
    falling_spectrum_f64,
    flat_spectrum,
    repeated_eigenvalues,
    more_components_than_rank,
    fractions,
    gram_matrix,
    matrix_free,
    a_flat_spectrum_takes_the_square_matrix,
    what_only_the_covariance_can_do,
    a_resumable_fit_keeps_its_moments,
    faint_components_are_redone_f64
];

const ORDER: usize = 400;

fn falling_spectrum(machine: &Machine) {
    let x = single(&correlated(900, ORDER, 1));
    assert!(check(machine, &x, 5, Scaling::Standardize).spectrum().is_none());
    check(machine, &x, 30, Scaling::Center);
    assert_eq!(machine.pca(5).whole_spectrum(true).fit(&x).unwrap().spectrum().unwrap().len(), ORDER);
}

fn falling_spectrum_f64(machine: &Machine) {
    assert!(check(machine, &correlated(900, ORDER, 2), 6, Scaling::Standardize).spectrum().is_none());
}

fn flat_spectrum(machine: &Machine) {
    check(machine, &single(&noise(900, ORDER, 3)), 10, Scaling::Standardize);
    check(machine, &single(&with_spectrum(500, &[2.0; ORDER], 3)), 10, Scaling::Center);
}

/// There are more copies than a block has vectors, and the rest falls away, so a solver that
/// missed some would converge all the same.
fn repeated_eigenvalues(machine: &Machine) {
    let variances: Vec<f64> =
        (0..ORDER).map(|i| if i < 20 { 1.0 } else { 0.5f64.powi(i as i32 / 4 - 4).max(1e-4) }).collect();
    let x = with_spectrum(500, &variances, 4);
    assert_close(
        check(machine, &single(&x), 24, Scaling::Center).explained_variance(),
        &variances[..24],
        1e-5,
    );
    assert_close(
        check(&Machine::cpu(), &x, 24, Scaling::Center).explained_variance(),
        &variances[..24],
        1e-12,
    );
}

fn more_components_than_rank(machine: &Machine) {
    let whole_numbers = |x: DMatrix<f64>| x.map(|value| (value * 4.0).round());
    let x = single(&(whole_numbers(noise(500, 3, 5)) * whole_numbers(noise(3, ORDER, 6))));
    assert_eq!(check(machine, &x, 8, Scaling::Center).rank(), 3);
}

fn fractions(machine: &Machine) {
    let variances: Vec<f64> = (0..ORDER).map(|i| 0.8f64.powi(i as i32) + 1e-3).collect();
    let x = single(&with_spectrum(500, &variances, 7));
    let (contract, total) = (Contract::new(&x, Scaling::Center), variances.iter().sum::<f64>());
    for (fraction, needs_all) in [(0.1, false), (0.5, false), (0.92, false), (0.991, true)] {
        let model = contract.check(&machine.centred(Keep::Variance(fraction)), &x);
        let expected = (1..).find(|&k| variances[..k].iter().sum::<f64>() > fraction * total).unwrap();
        assert_eq!((model.n_components(), model.spectrum().is_some()), (expected, needs_all));
    }
}

fn gram_matrix(machine: &Machine) {
    let model = check(machine, &single(&correlated(300, 450, 8)), 4, Scaling::Standardize);
    assert_eq!((model.route(), model.spectrum()), (Route::Gram, None));
}

/// Too large for the reference, so the data is made from a known answer.
fn matrix_free(machine: &Machine) {
    for (rows, columns) in [(2_000, 1_900), (1_900, 2_000)] {
        let (scores, axes) =
            (with_spectrum(rows, &[900.0, 400.0, 100.0, 50.0], 9), noise(columns, 4, 10).qr().q());
        let x = single(&(&scores * axes.transpose()).add_scalar(10.0));
        let (model, found) = machine.centred(3).fit_transform(&x).unwrap();
        assert_eq!((model.route(), model.backend()), (Route::MatrixFree, machine.backend));
        assert_close(model.explained_variance(), [900.0, 400.0, 100.0], 900.0 * 1e-5);
        let expected = &scores * (model.components() * axes).transpose();
        assert_close(found.cast::<f64>().as_slice(), expected.as_slice(), 1e-3);
        assert_close(
            expected.row_variance().as_slice(),
            [900.0, 400.0, 100.0].map(|variance| variance * (rows - 1) as f64 / rows as f64),
            900.0 * 1e-5,
        );
    }
}

/// The search gives up. A stream, which never tries it, is the judge.
fn a_flat_spectrum_takes_the_square_matrix(machine: &Machine) {
    let (x, pca) = (single(&noise(2_400, 1_100, 11)), machine.centred(2));
    let low_rank = single(&(noise(2_400, 2, 12) * noise(2, 1_100, 13))) + &x;
    assert_eq!(pca.fit(&low_rank).unwrap().route(), Route::MatrixFree);
    let (model, expected) = (
        pca.fit(&x).unwrap(),
        Machine::cpu().centred(2).fit_batches(1_100, |stream| stream.push(&x)).unwrap(),
    );
    assert_eq!(model.route(), Route::Covariance);
    assert_close(
        model.explained_variance(),
        expected.explained_variance(),
        1e-5 * expected.explained_variance()[0],
    );
}

/// Both fits would be matrix-free, were it not for a few of their values.
fn what_only_the_covariance_can_do(machine: &Machine) {
    let (x, pca) = (single(&correlated(1_400, 1_300, 17)), machine.centred(2));
    let mixed = x.map_with_location(|_, column, value| if column == 0 { value * 1e5 } else { value });
    let model = pca.clone().precision(Precision::Single).fit(&mixed).unwrap();
    assert_eq!((model.route(), model.rank(), model.unresolved()), (Route::Covariance, 2, 0));

    let weights: Vec<f64> = (0..x.nrows()).map(|row| f64::from(row != 5)).collect();
    let huge = x.map_with_location(|row, _, value| if row == 5 { f32::MAX } else { value });
    let [found, expected] = [huge, x].map(|x| pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap());
    assert_eq!(expected.route(), Route::MatrixFree);
    assert_same(&found, &expected, 1e-5);
}

fn a_resumable_fit_keeps_its_moments(machine: &Machine) {
    let (x, pca) = (single(&correlated(1_200, 1_100, 14)), machine.centred(1));
    assert_eq!(pca.fit(&x).unwrap().route(), Route::MatrixFree);
    assert!(pca.resumable(true).fit(&x).unwrap().take_stream().is_some());
}

/// Both for all the components, where it is foreseen, and for a few, where the search in f32 falls short.
fn faint_components_are_redone_f64(machine: &Machine) {
    let variances: Vec<f64> = (0..200).map(|i| 0.6f64.powi(i).max(1e-7)).collect();
    let x = single(&with_spectrum(300, &variances, 15));
    for keep in [Keep::All, Keep::Count(28)] {
        assert_eq!(check(machine, &x, keep, Scaling::Center).precision(), Precision::Double);
    }
    assert_eq!(
        check(machine, &single(&noise(900, 200, 16)), Keep::All, Scaling::Center).precision(),
        Precision::Single
    );
}
