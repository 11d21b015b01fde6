//! The statistics, against independent tools. Unless a test says otherwise, its values are for
//! three components of the standardized Wine data.

use std::assert_matches;

use nalgebra::{DMatrix, DVector};
use wgpca::{Error, Keep, Model, Pca, Scaling, Weighted};

use crate::{
    Machine,
    contract::{assert_close, double, flat},
    datasets::Labelled,
    generate::{a, b, correlated, noise, single, with_spectrum},
};

tests![
    maximum_likelihood_count,
    kaiser_and_parallel_analysis,
    denoising,
    truncating,
    reading_the_components,
    t2_and_q,
    statistics_of_many_rows,
    textbook_limits,
    q_limit_where_h0_is_negative,
    calibrated_limits,
    faint_noise_is_resolved,
    probabilistic_pca,
    whitening_leaves_the_likelihood,
    a_singular_model_is_an_error,
];

fn wine(machine: &Machine) -> (Model, DMatrix<f32>) {
    let x = Labelled::wine().single();
    (machine.pca(3).fit(&x).unwrap(), x)
}

fn first_row(matrix: DMatrix<f64>) -> Vec<f64> {
    matrix.row(0).iter().copied().collect()
}

/// From scikit-learn 1.9's `PCA("mle")`.
fn maximum_likelihood_count(machine: &Machine) {
    let (wine, cancer) = (Labelled::wine().single(), Labelled::breast_cancer().single());
    let count = |x: &DMatrix<f32>, rows, scaling| {
        machine.pca(Keep::Mle).scaling(scaling).fit(&x.rows(0, rows)).unwrap().n_components()
    };
    assert_eq!([178, 59, 30].map(|rows| count(&wine, rows, Scaling::Standardize)), [12, 3, 3]);
    assert_eq!([569, 40].map(|rows| count(&cancer, rows, Scaling::Standardize)), [29, 17]);
    assert_eq!([count(&wine, 178, Scaling::Center), count(&cancer, 569, Scaling::Center)], [12, 29]);
    assert_matches!(machine.pca(Keep::Mle).fit(&wine.rows(0, 12)), Err(Error::Unsupported(_)));
}

/// From NumPy: eigenvalues of the correlation matrix against 1, and against the 95th percentile
/// of 500 normal matrices.
fn kaiser_and_parallel_analysis(machine: &Machine) {
    let counts = |x: &DMatrix<f32>| {
        [Keep::Kaiser, Keep::Parallel { seed: 1 }]
            .map(|keep| machine.pca(keep).fit(x).unwrap().n_components())
    };
    assert_eq!(
        [counts(&Labelled::wine().single()), counts(&Labelled::breast_cancer().single())],
        [[3, 3], [6, 5]]
    );
    assert_eq!(counts(&Labelled::wine().single().insert_columns(0, 20, 7.0)), [3, 3]);
    assert_eq!(counts(&DMatrix::zeros(9, 4)), [1, 1]);
    assert_eq!(counts(&single(&(noise(40, 2, 1) * noise(2, 300, 2) + noise(40, 300, 3))))[1], 2);
}

fn denoising(machine: &Machine) {
    for (rows, columns) in [(600, 60), (60, 600)] {
        let signal = noise(rows, 4, 4) * noise(4, columns, 5) * 100.0;
        let x = single(&(&signal + noise(rows, columns, 6) * 100.0));
        let model = machine.centred(Keep::Denoise).whiten(true).fit(&x).unwrap();
        let reconstruction = model.reconstruct(&x).unwrap();
        assert_eq!(model.n_components(), 4);
        assert!((double(&reconstruction.rows) - &signal).norm() < 0.35 * (double(&x) - &signal).norm());
    }
    let (model, x) = wine(machine);
    let reconstruction = model.reconstruct(&x).unwrap();
    let expected: Vec<f64> = double(&(&reconstruction.rows - &x)).row_iter().map(|row| row.norm()).collect();
    assert_close(
        reconstruction.squared_errors.iter().map(|error| error.sqrt()).collect::<Vec<_>>(),
        expected,
        1e-3,
    );
}

fn truncating(machine: &Machine) {
    let x = Labelled::wine().single();
    let whole = machine.pca(Keep::All).whiten(true).fit(&x).unwrap();
    for keep in [Keep::Count(2), Keep::Variance(0.8), Keep::Kaiser, Keep::Mle, Keep::All] {
        let (cut, refitted) =
            (whole.truncate(keep).unwrap(), machine.pca(keep).whiten(true).fit(&x).unwrap());
        assert_eq!(
            (cut.transform(&x), cut.noise_variance()),
            (refitted.transform(&x), refitted.noise_variance())
        );
    }
    assert_eq!(
        whole.truncate(2).unwrap().truncate(Keep::Kaiser).unwrap_err(),
        Error::BadComponentCount { asked: 3, most: 2 }
    );
    let partial = machine.pca(4).fit(&single(&correlated(500, 300, 7))).unwrap();
    assert_matches!(partial.truncate(Keep::Kaiser), Err(Error::NoSpectrum(_)));
    assert!(
        partial
            .q_limit(0.99)
            .unwrap_err()
            .to_string()
            .contains("`whole_spectrum`, or use `calibrated_limits`")
    );
}

/// From prince 0.23, which follows FactoMineR. Its second component has the other sign.
fn reading_the_components(machine: &Machine) {
    let (model, x) = wine(machine);
    assert_close(first_row(model.correlations()), [0.31309335, 0.76425725, -0.24938327], 1e-5);
    assert_close(first_row(model.feature_cos2()), [0.09802745, 0.58408915, 0.06219202], 1e-5);
    assert_close(first_row(model.feature_contributions()), [2.0830974, 23.391882, 4.3007553], 1e-3);
    assert_close(first_row(model.row_cos2(&x).unwrap()), [0.68740800, 0.13019670, 0.00171648], 1e-5);
    assert_close(first_row(model.row_contributions(&x).unwrap()), [1.3133110, 0.46878868, 0.01067185], 1e-5);

    let weights: Vec<f64> = (0..178).map(|row| f64::from(row % 3)).collect();
    let weighted = Weighted::new(&x, &weights).unwrap();
    assert_close(
        machine.pca(3).fit(&weighted).unwrap().row_contributions(&weighted).unwrap().row_sum().as_slice(),
        [100.0; 3],
        1e-3,
    );
}

/// From scikit-learn's scores and reconstruction.
fn t2_and_q(machine: &Machine) {
    let (model, x) = wine(machine);
    let (statistics, contributions) =
        (model.row_statistics(&x).unwrap(), model.alarm_contributions(&x).unwrap());
    assert_close(
        [&statistics.hotelling_t2[..2], &statistics.q_residuals[..2]].concat(),
        [3.1732056, 3.8996404, 2.8914678, 2.3551311],
        1e-4,
    );
    assert_close(contributions.hotelling_t2.column_sum().as_slice(), statistics.hotelling_t2, 1e-4);
    assert_close(contributions.q_residuals.column_sum().as_slice(), statistics.q_residuals, 1e-9);

    let mut faulty = x.rows(0, 1).into_owned();
    faulty[4] += 300.0;
    let blame = model.alarm_contributions(&faulty).unwrap();
    assert_eq!([blame.hotelling_t2, blame.q_residuals].map(|row| row.row(0).transpose().imax()), [4, 4]);
}

/// Over several chunks, and with a Q so small that ‖z‖² − ‖scores‖² would be noise.
fn statistics_of_many_rows(machine: &Machine) {
    let mut x = single(&with_spectrum(150_000, &[9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1e-6], 8));
    let model = machine.centred(8).whiten(true).fit(&x).unwrap();
    let mean = model.mean();
    let z = double(&x).map_with_location(|_, j, value| value - mean[j]);
    let residuals = &z - &z * model.components().tr_mul(model.components());
    let found = DVector::from_vec(model.row_statistics(&x).unwrap().q_residuals).map(f64::sqrt);
    assert!(
        (found - residuals.map(|residual| residual * residual).column_sum().map(f64::sqrt)).amax() < 1e-5
    );
    x[(149_000, 3)] = f32::NAN;
    assert_matches!(model.row_statistics(&x), Err(Error::NotFinite { row: 149_000, column: 3, .. }));
}

/// From SciPy 1.17's F, χ² and normal quantiles, in the papers' formulas.
fn textbook_limits(machine: &Machine) {
    let model = wine(machine).0;
    let limits = model.limits(0.99).unwrap();
    assert_close([limits.hotelling_t2, limits.q_residuals], [11.886422888, 11.998574747], 1e-5);
    assert_eq!(model.limits(1.0), Err(Error::BadConfidence(1.0)));
    assert_eq!(machine.centred(3).fit(&single(&a())).unwrap().q_limit(0.99), Ok(f64::INFINITY));
    for rows in [900_000, 1 << 40] {
        let model = Pca::new(3).fit_covariance(&DMatrix::identity(4, 4), &[0.0; 4], rows).unwrap();
        assert_close([model.t2_limit(0.99).unwrap()], [11.344866730], 2e-4);
    }
}

/// The exact quantiles of χ²₁ + v·χ²ₘ, integrated with SciPy. The usual formula gives 3.7, 2.2 and 0.4.
fn q_limit_where_h0_is_negative(_: &Machine) {
    for (count, variance, exact) in [(100, 0.05, 11.7851), (300, 0.01, 9.6523), (12, 0.1, 7.9101)] {
        let variances =
            DVector::from_iterator(count + 2, [5.0, 1.0].into_iter().chain(vec![variance; count]));
        let pca = Pca::new(1).scaling(Scaling::Center).whole_spectrum(true);
        let model =
            pca.fit_covariance(&DMatrix::from_diagonal(&variances), &vec![0.0; count + 2], 1_000).unwrap();
        assert_close([model.q_limit(0.99).unwrap() / exact], [1.0], 0.005);
    }
}

fn calibrated_limits(machine: &Machine) {
    let x = single(&correlated(41_000, 10, 9));
    let model = machine.pca(3).fit(&x.rows(0, 1_000)).unwrap();
    let (held_out, new) = (x.rows(1_000, 19_999), x.rows(21_000, 20_000));
    let limits = model.calibrated_limits(&held_out, 0.95).unwrap();
    let alarms = |x| {
        let statistics = model.row_statistics(x).unwrap();
        [(statistics.hotelling_t2, limits.hotelling_t2), (statistics.q_residuals, limits.q_residuals)]
            .map(|(values, limit)| values.iter().filter(|&&value| value > limit).count())
    };
    assert_eq!(alarms(&held_out), [999, 999]);
    // 5% of the new rows, within four standard deviations.
    assert!(alarms(&new).iter().all(|alarms| (825..1_175).contains(alarms)));
    assert_eq!(
        model.calibrated_limits(&x.rows(0, 98), 0.99),
        Err(Error::TooFewToCalibrate { confidence: 0.99, needed: 99, rows: 98 })
    );
}

fn faint_noise_is_resolved(machine: &Machine) {
    for columns in [4, 300] {
        let x = single(&(noise(1_000, 1, 10) * noise(1, columns, 11) + noise(1_000, columns, 12) * 1e-4));
        let (model, exact) =
            (machine.centred(1).fit(&x).unwrap(), Machine::cpu().centred(1).fit(&double(&x)).unwrap());
        assert_close([model.noise_variance() / exact.noise_variance()], [1.0], 1e-3);
        let unresolved = machine.centred(1).precision(wgpca::Precision::Single).fit(&x).unwrap();
        assert_eq!(
            (unresolved.q_limit(0.99), unresolved.log_likelihoods(&x)),
            (Err(Error::UnresolvedNoise), Err(Error::UnresolvedNoise))
        );
    }
}

/// From scikit-learn 1.9.
fn probabilistic_pca(machine: &Machine) {
    let (model, x) = wine(machine);
    assert_close([model.noise_variance()], [0.43756866], 1e-6);
    assert_close(&model.log_likelihoods(&x).unwrap()[..3], [-14.1290307, -13.8793881, -13.5040390], 1e-4);
    assert_close(&flat(&model.covariance_matrix().unwrap())[..2], [1.05579312, 0.05482031], 1e-5);
    assert_close(&flat(&model.precision_matrix().unwrap())[..2], [1.73200446, -0.10240719], 1e-5);
}

fn whitening_leaves_the_likelihood(machine: &Machine) {
    for whiten in [false, true] {
        let model = machine.centred(2).whiten(whiten).fit(&single(&b())).unwrap();
        assert_close(model.log_likelihoods(&single(&b())).unwrap(), [-6.78758; 4], 1e-5);
    }
}

fn a_singular_model_is_an_error(machine: &Machine) {
    let x = single(&(b() * nalgebra::dmatrix![1.0, 0.0, 1.0; 0.0, 1.0, 1.0]));
    let wide = single(
        &(noise(400, 2, 1).map(|value| (9.0 * value).round())
            * noise(2, 300, 2).map(|value| (9.0 * value).round())),
    );
    for (x, k) in [(&x, 2), (&x, 3), (&wide, 2)] {
        let model = machine.centred(k).fit(x).unwrap();
        assert!(
            matches!(
                (model.log_likelihoods(x), model.precision_matrix()),
                (Err(Error::Singular(_)), Err(Error::Singular(_)))
            ),
            "{k}"
        );
    }
}
