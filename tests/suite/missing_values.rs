//! Each way to treat a NaN.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{Error, Keep, Missing, Model, Scaling, View};

use crate::{
    Machine,
    contract::{Contract, assert_close, assert_same, double, flat},
    generate::{correlated, noise, single, with_holes},
    grid::SCALINGS,
};

tests![
    a_missing_cell,
    dropping_rows,
    filling_with_means,
    incomplete_rows_get_least_squares_scores,
    with_all_components_holes_count_as_means,
    em_recovers_low_rank_data,
    em_settles_a_fraction,
    em_in_mixed_units_keeps_its_variances,
    poorly_determined_rows_stay_sane,
    nothing_to_go_on
];

fn a_missing_cell(machine: &Machine) {
    let x =
        DMatrix::from_fn(5, 2, |i, j| if (i, j) == (3, 1) { f32::NAN } else { ((i + 1) * (j + 1)) as f32 });
    let message = machine.centred(1).fit(&x).unwrap_err().to_string();
    assert!(message.contains("row 3, column 1") && message.contains("drop, mean or em"), "{message}");
    let model = machine.centred(1).missing(Missing::Em).fit(&x).unwrap();
    assert!(model.convergence().unwrap().converged);
    assert_close([f64::from(model.reconstruct(&x).unwrap().rows[(3, 1)])], [8.0], 1e-4);
}

fn dropping_rows(machine: &Machine) {
    for (index, (rows, columns, share)) in
        [(9_000, 6, 0.05), (30, 80, 0.005), (40, 35, 0.02)].into_iter().enumerate()
    {
        let (x, scaling) = (single(&with_holes(&correlated(rows, columns, 1), share)), SCALINGS[index]);
        let (complete, dropped): (Vec<usize>, Vec<usize>) =
            (0..rows).partition(|&row| !x.row(row).sum().is_nan());
        let (contract, pca) = (
            Contract::new(&x.select_rows(&complete), scaling),
            machine.pca(3).scaling(scaling).missing(Missing::Drop),
        );
        let (model, scores) = pca.fit_transform(&x).unwrap();
        contract.check_model(&model);
        contract.check_covariance(&pca.covariance(&x).unwrap());
        assert_eq!(model.n_rows(), complete.len() as u64);
        for scores in [scores, model.transform(&x).unwrap()] {
            contract.check_scores(&model, &scores.select_rows(&complete));
            for matrix in [model.inverse_transform(&scores).unwrap(), pca.standardize(&x).unwrap(), scores] {
                assert!(
                    matrix.select_rows(&dropped).iter().all(|value| value.is_nan())
                        && !matrix.select_rows(&complete).sum().is_nan()
                );
            }
        }
        assert!(model.row_statistics(&x).unwrap().q_residuals[dropped[0]].is_nan());
    }
}

fn filling_with_means(machine: &Machine) {
    // f32 holds the small means well enough, but not the large ones.
    for (rows, columns, offset) in [(9_000, 20, 1e5), (20, 90, 1e5), (9_000, 20, -1.0), (20, 90, -1.0)] {
        let x = single(&with_holes(&correlated(rows, columns, 2).add_scalar(offset), 0.2));
        let mut filled = double(&x);
        for mut column in filled.column_iter_mut() {
            let observed: Vec<f64> = column.iter().copied().filter(|value| !value.is_nan()).collect();
            column.apply(|value| {
                *value =
                    if value.is_nan() { observed.iter().sum::<f64>() / observed.len() as f64 } else { *value }
            });
        }
        let (pca, expected, row_major) = (
            machine.pca(3).missing(Missing::Mean),
            Machine::cpu().pca(3).fit(&filled).unwrap(),
            x.transpose(),
        );
        assert_same(&pca.fit(&x).unwrap(), &expected, 1e-5);
        assert_same(
            &pca.fit(&View::row_major(row_major.as_slice(), rows, columns).unwrap()).unwrap(),
            &expected,
            1e-5,
        );
    }
}

/// Rows have fewer holes than there are components, and more. They are many or few, and most are incomplete or not.
fn incomplete_rows_get_least_squares_scores(machine: &Machine) {
    for (rows, columns, k, share) in
        [(200, 12, 4, 0.3), (300, 60, 17, 0.2), (5, 60, 17, 0.2), (300, 60, 17, 0.005), (9, 2_100, 8, 0.002)]
    {
        let complete = single(&(noise(300, k, 3) * noise(k, columns, 4) + noise(300, columns, 5) * 1e-2));
        let mut x = single(&with_holes(&double(&complete).rows(0, rows).into(), share));
        x.row_mut(0).fill(f32::NAN);
        check_least_squares(&machine.pca(k).whiten(true).missing(Missing::Mean).fit(&complete).unwrap(), &x);
    }
}

fn with_all_components_holes_count_as_means(machine: &Machine) {
    let complete = single(&noise(200, 12, 3));
    let model = machine.pca(Keep::All).missing(Missing::Mean).fit(&complete).unwrap();
    let (x, mean) = (single(&with_holes(&double(&complete), 0.3)), model.mean());
    let filled = x.map_with_location(|_, j, value| if value.is_nan() { mean[j] as f32 } else { value });
    assert_close(flat(&model.transform(&x).unwrap()), flat(&model.transform(&filled).unwrap()), 1e-5);
}

/// The normal equations are the judge, since nalgebra's SVD loses digits where singular values repeat.
fn check_least_squares(model: &Model, x: &DMatrix<f32>) {
    let (scores, (mean, scale)) = (double(&model.transform(x).unwrap()), (model.mean(), model.scale()));
    for (row, scores) in x.row_iter().zip(scores.row_iter()) {
        let z = DMatrix::from_fn(x.ncols(), 1, |j, _| {
            if row[j].is_nan() { 0.0 } else { (f64::from(row[j]) - mean[j]) / scale[j] }
        });
        let observed = model
            .components()
            .transpose()
            .map_with_location(|j, _, weight| if row[j].is_nan() { 0.0 } else { weight });
        let normal = observed.tr_mul(&observed) + DMatrix::identity(scores.len(), scores.len()) * 1e-14;
        let expected = normal
            .lu()
            .solve(&observed.tr_mul(&z))
            .unwrap()
            .map_with_location(|c, _, score| score / model.explained_variance()[c].sqrt());
        assert_close(scores.transpose().as_slice(), expected.as_slice(), 1e-4 * expected.amax().max(1.0));
    }
}

fn em_recovers_low_rank_data(machine: &Machine) {
    for (rows, columns, scaling) in [(400, 20, Scaling::Standardize), (25, 60, Scaling::Center)] {
        let truth = (noise(rows, 2, 4) * noise(2, columns, 5)).add_scalar(5.0);
        let (x, pca) = (single(&with_holes(&truth, 0.15)), machine.pca(2).scaling(scaling));
        let error = |missing| {
            let model = pca.clone().missing(missing).fit(&x).unwrap();
            assert_eq!(
                model.convergence().map(|convergence| convergence.converged),
                (missing == Missing::Em).then_some(true)
            );
            (double(&model.reconstruct(&x).unwrap().rows) - &truth).amax()
        };
        assert!(error(Missing::Em) < 1e-3 && error(Missing::Mean) > 1e-1);
    }
}

fn em_settles_a_fraction(machine: &Machine) {
    let x = single(&with_holes(&(noise(300, 3, 7) * noise(3, 20, 8) + noise(300, 20, 9) * 0.05), 0.2));
    assert_eq!(machine.pca(Keep::Variance(0.95)).missing(Missing::Em).fit(&x).unwrap().n_components(), 3);
    assert_matches!(machine.pca(Keep::All).missing(Missing::Em).fit(&x), Err(Error::EmWithAllComponents));
}

/// Two areas hold nearly all of the centred variance. Fills in their own units made PC2 five times too large.
fn em_in_mixed_units_keeps_its_variances(machine: &Machine) {
    let complete = crate::datasets::Labelled::breast_cancer().single();
    let (pca, seeds) = (
        machine.centred(2).missing(Missing::Em),
        if machine.backend == wgpca::Backend::Cpu { 20 } else { 1 },
    );
    let expected = pca.fit(&complete).unwrap();
    for (share, allowed) in [(0.02, 0.15), (0.2, 0.3)] {
        for mut rng in (0..seeds).map(fastrand::Rng::with_seed) {
            let x = complete.map(|value| if rng.f64() < share { f32::NAN } else { value });
            let (model, scores) = pca.fit_transform(&x).unwrap();
            approx::assert_relative_eq!(
                double(&scores).row_variance().as_slice(),
                expected.explained_variance(),
                max_relative = 0.3
            );
            approx::assert_relative_eq!(
                model.explained_variance(),
                expected.explained_variance(),
                max_relative = allowed
            );
            assert_same(&pca.fit_batches(30, |stream| stream.push(&x)).unwrap(), &model, 1e-3);
        }
    }
}

/// Ten cells barely determine ten scores, and least squares would fill in a magnesium of 46,528.
fn poorly_determined_rows_stay_sane(machine: &Machine) {
    let x = crate::datasets::Labelled::wine().single();
    let (model, mut row) =
        (machine.pca(10).missing(Missing::Mean).fit(&x).unwrap(), x.rows(0, 1).into_owned());
    [4, 7, 11].into_iter().for_each(|column| row[column] = f32::NAN);
    assert!((70.0..162.0).contains(&model.reconstruct(&row).unwrap().rows[4]));
    assert!(model.row_statistics(&row).unwrap().hotelling_t2[0] < model.t2_limit(0.99).unwrap());
    assert!(model.row_statistics(&row.map(|_| f32::NAN)).unwrap().q_residuals[0].is_nan());
}

fn nothing_to_go_on(machine: &Machine) {
    let mut x = single(&correlated(10, 3, 6));
    assert_eq!(
        flat(machine.pca(1).missing(Missing::Em).fit(&x).unwrap().components()),
        flat(machine.pca(1).fit(&x).unwrap().components())
    );
    x.column_mut(1).fill(f32::NAN);
    assert_eq!(
        machine.pca(1).missing(Missing::Drop).fit(&x).unwrap_err(),
        Error::NothingObserved { column: 1 }
    );
    let constant = x.map(|value| if value.is_nan() { 0.0 } else { value });
    let (expected, expected_scores) = machine.pca(1).fit_transform(&constant).unwrap();
    for pca in [Missing::Mean, Missing::Em].map(|missing| machine.pca(1).missing(missing)) {
        let (model, scores) = pca.fit_transform(&x).unwrap();
        assert_same(&model, &expected, 1e-5);
        assert_close(flat(&scores), flat(&expected_scores), 1e-4);
        let in_halves =
            |stream: &mut wgpca::Stream| [0, 5].iter().try_for_each(|&row| stream.push(&x.rows(row, 5)));
        assert_same(&pca.fit_batches(3, in_halves).unwrap(), &expected, 1e-5);
    }
    x[(4, 2)] = f32::INFINITY;
    assert_matches!(
        machine.pca(1).missing(Missing::Mean).fit(&x),
        Err(Error::NotFinite { row: 4, column: 2, .. })
    );
}
