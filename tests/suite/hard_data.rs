//! The data that the contract names because naive arithmetic fails on it.

use nalgebra::DMatrix;
use wgpca::{Keep, Precision, Route, Scaling, Weighted};

use crate::{
    Machine,
    contract::{Contract, Value, assert_close, check},
    generate::{correlated, noise, single, with_spectrum},
};

tests![
    awkward_rows,
    awkward_rows_f64,
    extreme_units,
    extreme_units_f64,
    values_near_the_largest_float,
    constant_and_dependent_columns,
    tied_eigenvalues,
    a_row_at_the_mean_adds_no_rank_f64,
    faint_components_are_redone,
    single_precision_reports_what_it_cannot_resolve,
    rounding_cannot_swap_a_component_out,
    mixed_units_keep_their_small_components,
    wide_data_in_mixed_units_f64,
    uncorrelated_large_columns_f64,
    a_tie_with_the_fraction_keeps_one_more,
    timestamps_are_not_constant_f64,
    doubles_are_centred_before_single_precision_rounds_them,
];

fn check_awkward_rows<E: Value>(machine: &Machine, convert: impl Fn(f64) -> E) {
    let (rows, base) = (150_000, correlated(150_000, 4, 5));
    let kinds: [&dyn Fn(usize, usize) -> f64; 7] = [
        &|i, j| base[(i, j)] + 1e5,
        &|i, j| i as f64 / 1e3 * (j + 1) as f64 + 10.0 * base[(i, j)],
        &|i, j| base[(i, j)] + if i % (64 << (2 * j)) == 0 { 1e3 } else { 0.0 },
        &|i, j| if base[(i, j)] > 3.0 { 0.1 } else { 0.7 },
        &|i, j| if (i >> j) % 2 == 0 { 1e4 + 0.3 } else { 1e4 - 0.3 },
        &|i, j| base[(i, j)] + if i == 0 { 1e4 } else { 0.0 },
        &|i, j| base[(i, j)] * if i < rows / 2 { 1e-3 } else { 1e3 },
    ];
    for kind in kinds {
        let x = DMatrix::from_fn(rows, 4, kind).map(&convert);
        check(machine, &x, 4, Scaling::Standardize);
    }
}

fn awkward_rows(machine: &Machine) {
    check_awkward_rows(machine, |value| value as f32);
}

fn awkward_rows_f64(machine: &Machine) {
    check_awkward_rows(machine, |value| value);
}

fn check_extreme_units<E: Value>(machine: &Machine, units: [f64; 2], convert: impl Fn(f64) -> E) {
    for (rows, columns) in [(3_000, 6), (6, 40), (10, 100)] {
        let base = correlated(rows, columns, 6).add_scalar(1e3);
        for scaling in [Scaling::Standardize, Scaling::Center] {
            for unit in units {
                check(machine, &(&base * unit).map(&convert), 3, scaling);
            }
        }
        let mixed =
            DMatrix::from_fn(rows, columns, |i, j| convert(base[(i, j)] * units[(j + rows / 10) % 2]));
        check(machine, &mixed, 3, Scaling::Standardize);
        check(machine, &mixed, 3, Scaling::Center);
    }
}

fn extreme_units(machine: &Machine) {
    check_extreme_units(machine, [1e-30, 1e30], |value| value as f32);
}

fn extreme_units_f64(machine: &Machine) {
    check_extreme_units(machine, [1e-30, 1e30], |value| value);
    check_extreme_units(machine, [1e-60, 1e60], |value| value);
}

fn values_near_the_largest_float(machine: &Machine) {
    check(machine, &single(&(noise(3_000, 3, 7) * 1.9e38)), 3, Scaling::Standardize);
    let mut with_fill_value = single(&(noise(30_000, 3, 7) * 1e-9));
    with_fill_value[(12_345, 1)] = 9.97e36;
    check(machine, &with_fill_value, 3, Scaling::Standardize);
}

fn constant_and_dependent_columns(machine: &Machine) {
    for (rows, columns) in [(500, 12), (500, 70), (10, 30)] {
        let mut x = correlated(rows, columns, 8).map(|value| (value * 64.0).round() as f32);
        x.column_mut(1).fill(0.1);
        x.column_mut(7).fill(0.0);
        x.set_column(3, &(x.column(0) - x.column(2)));
        for scaling in [Scaling::Standardize, Scaling::Center] {
            let model = check(machine, &x, Keep::All, scaling);
            assert_eq!(model.rank(), (columns - 3).min(rows - 1));
            assert!(model.explained_variance()[model.rank()..].iter().all(|&variance| variance == 0.0));
            assert!(model.loadings().row(1).iter().all(|&loading| loading == 0.0));
        }
    }
}

fn tied_eigenvalues(machine: &Machine) {
    let x = single(&with_spectrum(400, &[4.0, 4.0, 4.0, 1.0, 1.0, 0.25], 9));
    assert_close(check(machine, &x, 4, Scaling::Center).explained_variance(), [4.0, 4.0, 4.0, 1.0], 1e-5);
}

fn a_row_at_the_mean_adds_no_rank_f64(machine: &Machine) {
    for columns in 6..106 {
        let x = DMatrix::from_fn(5, columns, |i, j| 0.1 * ((i + 1) * (j + 1)) as f64);
        assert_eq!(machine.pca(2).fit(&x).unwrap().rank(), 1, "{columns}");
    }
}

fn faint() -> DMatrix<f32> {
    single(&with_spectrum(5_000, &[1.0, 0.5, 3e-4, 1e-8], 10))
}

fn faint_components_are_redone(machine: &Machine) {
    assert_eq!(check(machine, &faint(), 2, Scaling::Center).precision(), Precision::Single);
    let model = check(machine, &faint(), 4, Scaling::Center);
    assert_eq!((model.precision(), model.rank(), model.unresolved()), (Precision::Double, 4, 0));
    assert_eq!(model.backend() == machine.backend, machine.has_f64);

    let (_, whitened) = machine.centred(4).whiten(true).fit_transform(&faint()).unwrap();
    assert_close(whitened.cast::<f64>().row_variance().as_slice(), [4_999.0 / 5_000.0; 4], 1e-5);
}

fn single_precision_reports_what_it_cannot_resolve(machine: &Machine) {
    let model = machine.centred(4).precision(Precision::Single).fit(&faint()).unwrap();
    assert_eq!((model.precision(), model.rank(), model.unresolved()), (Precision::Single, 3, 2));
}

/// The second eigenvalue lies along the difference of two huge columns, where f32 sees only noise.
fn rounding_cannot_swap_a_component_out(machine: &Machine) {
    for seed in 0..8 {
        let base = noise(4_000, 3, seed);
        let x = DMatrix::from_fn(4_000, 3, |i, j| {
            [1e4 * base[(i, 0)] + base[(i, 1)], 1e4 * base[(i, 0)] - base[(i, 1)], base[(i, 2)]][j] as f32
        });
        check(machine, &x, 2, Scaling::Center);
    }
}

fn mixed_units_keep_their_small_components(machine: &Machine) {
    for columns in [10, 100] {
        let base = noise(2_000, columns, 11);
        let spread = |j: usize| 10f64.powi((j * 7 % 10) as i32 - 3);
        let x = single(&DMatrix::from_fn(2_000, columns, |i, j| base[(i, j)] * spread(j)));
        let (model, scores) = machine.centred(Keep::All).whiten(true).fit_transform(&x).unwrap();
        assert_eq!(model.rank(), columns);
        assert_close(scores.cast::<f64>().row_variance().as_slice(), vec![1_999.0 / 2_000.0; columns], 1e-3);
    }
}

fn timestamps_are_not_constant_f64(machine: &Machine) {
    let x = DMatrix::from_fn(100_000, 1, |i, _| 1.8e9 + i as f64 * 1e-5);
    assert_close(check(machine, &x, 1, Scaling::Standardize).scale(), [12f64.sqrt().recip()], 1e-6);
}

fn doubles_are_centred_before_single_precision_rounds_them(machine: &Machine) {
    for (rows, columns) in [(3_000, 20), (20, 90)] {
        // Eighths stay exact beside 1e10, so both copies have the same spread.
        let near = correlated(rows, columns, 12).map(|value| (value * 8.0).round() / 8.0);
        let contract = Contract::new(&single(&near), Scaling::Standardize);
        let (pca, far) = (machine.pca(3).precision(Precision::Single), near.add_scalar(1e10));
        let (model, scores) = pca.fit_transform(&far).unwrap();
        assert_eq!((model.precision(), model.backend()), (Precision::Single, machine.backend));
        contract.check_model(&model);
        let expected = Machine::cpu().pca(3).fit_transform(&near).unwrap().1;
        assert_close(scores.as_slice(), expected.as_slice(), 1e-3);
        assert_close(model.transform(&far).unwrap().as_slice(), scores.as_slice(), 1e-5);
    }
}

/// A stream goes by the covariance, which keeps each column's scale apart.
fn wide_data_in_mixed_units_f64(machine: &Machine) {
    let one_large = |j| if j == 7 { 1e11 } else { 10.0 };
    let three_scales = |j| [1e30, 1e15, 1e15, 1e15].get(j).copied().unwrap_or(1.0);
    let graded = |j| 10f64.powf(12.0 - j as f64 / 2.0).max(1e-3);
    let several = |count, large| move |j| if j < count { large } else { 10.0 };
    let spreads: [&dyn Fn(usize) -> f64; 5] =
        [&one_large, &three_scales, &graded, &several(2, 1e11), &several(3, 1e14)];
    let weights: Vec<f64> = (0..40).map(|row| f64::from(1 + row % 3)).collect();
    for (spread, scaling) in spreads.into_iter().zip([Scaling::Center, Scaling::None].into_iter().cycle()) {
        let x = noise(40, 200, 21).map_with_location(|_, j, value| value * spread(j));
        let weighted = Weighted::new(&x, &weights).unwrap();
        for pca in [Keep::Count(6), Keep::All].map(|keep| machine.pca(keep).scaling(scaling)) {
            let (model, expected) =
                (pca.fit(&weighted).unwrap(), pca.fit_batches(200, |stream| stream.push(&weighted)).unwrap());
            assert_eq!((model.route(), model.rank()), (Route::Gram, expected.rank()));
            approx::assert_relative_eq!(
                model.explained_variance(),
                expected.explained_variance(),
                max_relative = 1e-6
            );
            approx::assert_relative_eq!(
                model.noise_variance(),
                expected.noise_variance(),
                max_relative = 1e-6
            );
            // The scores show an error in a large column's weight, however small that is.
            let [found, expected] =
                [&model, &expected].map(|model| model.clone().with_whiten(true).transform(&x).unwrap());
            let resolved = if spread(0) > 1e13 { 1 } else { 6 };
            assert_close(
                found.columns(0, resolved).into_owned().as_slice(),
                expected.columns(0, resolved).into_owned().as_slice(),
                1e-4,
            );
        }
        check(machine, &x, 6, scaling);
    }
    let x = single(&noise(40, 200, 22).map_with_location(|_, j, value| value * one_large(j)));
    let [found, expected] =
        [machine.centred(3).fit(&x), machine.centred(3).fit_batches(200, |stream| stream.push(&x))]
            .map(Result::unwrap);
    approx::assert_relative_eq!(
        found.explained_variance(),
        expected.explained_variance(),
        max_relative = 1e-6
    );
}

/// Two factors of a designed experiment. Made smaller, they leave the other components as they are.
fn uncorrelated_large_columns_f64(machine: &Machine) {
    for (rows, columns) in [(400, 12), (40, 200)] {
        let [found, expected] = [1e11, 1e5].map(|spread| {
            let level = |i: usize, j: usize| if (i >> j) & 1 == 0 { spread } else { -spread };
            let x = noise(rows, columns, 23)
                .map_with_location(|i, j, value| if j < 2 { level(i, j) } else { 10.0 * value });
            machine.centred(8).fit(&x).unwrap()
        });
        approx::assert_relative_eq!(
            found.explained_variance()[2..],
            expected.explained_variance()[2..],
            max_relative = 1e-6
        );
    }
}

fn a_tie_with_the_fraction_keeps_one_more(machine: &Machine) {
    for (columns, unit) in (2..12).zip([1.0, 0.1, 3.0, 7e3].into_iter().cycle()) {
        let x =
            DMatrix::from_fn(
                2 * columns,
                columns,
                |i, j| if i / 2 == j { [unit, -unit][i % 2] } else { 0.0_f32 },
            );
        let all = machine.centred(Keep::All).precision(Precision::Single).fit(&x).unwrap();
        for (tied, scaling) in (1..columns).zip([Scaling::Center, Scaling::Standardize].into_iter().cycle()) {
            let keep = Keep::Variance(tied as f64 / columns as f64);
            let in_f64 = Machine::cpu().pca(keep).scaling(scaling).fit(&x.map(f64::from));
            for model in [machine.pca(keep).scaling(scaling).fit(&x), in_f64, all.truncate(keep)] {
                assert_eq!(model.unwrap().n_components(), tied + 1, "{tied} of {columns}");
            }
        }
    }
}
