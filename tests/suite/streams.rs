//! Batches, merges and checkpoints give the fit of all the rows.

use std::assert_matches;

use fastrand::Rng;
use nalgebra::{DMatrix, dmatrix};
use wgpca::{Error, Keep, Missing, Pca, Precision, Scaling, Stream, Weighted};

use crate::{
    Machine,
    cases::assert_is_b,
    contract::{Contract, Value, assert_close, assert_same, flat},
    generate::{b, correlated, repeated, single, with_holes, with_spectrum},
};

tests![
    batches_of_any_size,
    batches_of_any_size_f64,
    tiny_batches,
    streaming_loses_nothing,
    a_rejected_batch_changes_nothing,
    merges_in_any_order,
    a_fit_goes_on_as_a_stream,
    holes_get_the_final_mean_f64,
    what_one_pass_cannot_do_is_refused_at_the_start,
    replayable_batches_are_redone,
    replayable_batches_iterate,
    from_a_covariance_matrix,
];

fn push_in_random_batches<E: Value>(stream: &mut Stream, x: &DMatrix<E>, seed: u64) -> wgpca::Result<()> {
    let (mut rng, mut start) = (Rng::with_seed(seed), 0);
    while start < x.nrows() {
        let longest = [2, 300, 160_000][rng.usize(0..3)];
        let rows = rng.usize(0..longest).min(x.nrows() - start);
        stream.push(&x.rows(start, rows))?;
        start += rows;
    }
    Ok(())
}

fn check_batches<E: Value>(machine: &Machine, convert: impl Fn(f64) -> E) {
    let x = correlated(300_000, 8, 1).map_with_location(|i, _, value| convert(value + 1e5 + i as f64 / 1e5));
    let mut stream = machine.pca(4).stream(8).unwrap();
    for rows in [0..1_000, 1_000..300_000] {
        push_in_random_batches(&mut stream, &x.rows_range(rows.clone()).into_owned(), 2).unwrap();
        let model = stream.finish().unwrap();
        Contract::new(&x.rows(0, rows.end).into_owned(), Scaling::Standardize).check_model(&model);
        assert_eq!((model.n_rows(), model.backend()), (rows.end as u64, machine.backend));
    }
}

fn batches_of_any_size(machine: &Machine) {
    check_batches(machine, |value| value as f32);
}

fn batches_of_any_size_f64(machine: &Machine) {
    check_batches(machine, |value| value);
}

fn tiny_batches(machine: &Machine) {
    let (mut stream, x) = (machine.centred(2).stream(2).unwrap(), single(&b()));
    assert_eq!(stream.finish().unwrap_err(), Error::TooFewRows { rows: 0 });
    for row in 0..4 {
        stream.push(&x.rows(row, 0)).unwrap();
        stream.push(&x.rows(row, 1).map(|value| value as i8)).unwrap();
    }
    assert_is_b(&stream.finish().unwrap(), 4);
}

fn streaming_loses_nothing(machine: &Machine) {
    let mut stream = machine.centred(1).stream(2).unwrap();
    stream.push(&dmatrix![3.0, 0.0; -3.0, 0.0; 0.0, 2.0; 0.0, -2.0_f32]).unwrap();
    for _ in 0..2 {
        stream.finish().unwrap();
        stream.push(&dmatrix![0.0, 2.0; 0.0, -2.0_f32]).unwrap();
    }
    let model = stream.finish().unwrap();
    assert_close(
        [model.explained_variance(), &flat(model.components())].concat(),
        [24.0 / 7.0, 0.0, 1.0],
        1e-6,
    );
}

fn a_rejected_batch_changes_nothing(machine: &Machine) {
    let mut stream = machine.centred(2).precision(Precision::Single).stream(2).unwrap();
    stream.push(&b()).unwrap();
    for rows in [4, 300_000] {
        let with = |value| {
            repeated(&b(), rows).map_with_location(|i, j, old| if (i, j) == (3, 1) { value } else { old })
        };
        assert_matches!(stream.push(&with(f64::NAN)), Err(Error::NotFinite { row: 3, column: 1, .. }));
        assert_eq!(stream.push(&with(1e200)), Err(Error::OutOfRange));
        assert_eq!(
            stream.push(&DMatrix::<f32>::zeros(rows, 3)),
            Err(Error::WrongWidth { expected: 2, found: 3 })
        );
    }
    assert_is_b(&stream.finish().unwrap(), 4);
}

fn a_fit_goes_on_as_a_stream(machine: &Machine) {
    let (x, pca) = (single(&correlated(900, 10, 1)), machine.pca(3).resumable(true));
    let mut stream = pca.fit(&x.rows(0, 400)).unwrap().take_stream().unwrap();
    stream.push(&x.rows(400, 500)).unwrap();
    let model = pca.stream_from_bytes(&stream.to_bytes().unwrap()).unwrap().finish().unwrap();
    Contract::new(&x, Scaling::Standardize).check_model(&model);
    assert_eq!(model.device(), pca.fit(&x).unwrap().device());

    let mut holed = x.clone();
    holed[(5, 5)] = f32::NAN;
    for model in [machine.pca(3).fit(&x), pca.fit(&x.rows(0, 5)), pca.missing(Missing::Mean).fit(&holed)] {
        assert!(model.unwrap().take_stream().is_none());
    }
}

fn merges_in_any_order(machine: &Machine) {
    let (x, pca) = (single(&correlated(9_000, 6, 3).add_scalar(1e4)), machine.pca(3));
    let (contract, directory) = (Contract::new(&x, Scaling::Standardize), tempfile::tempdir().unwrap());
    let mut paths = Vec::new();
    for (index, rows) in [0..1, 1..1, 1..5_000, 5_000..9_000].into_iter().enumerate() {
        let mut stream = pca.stream(6).unwrap();
        stream.push(&x.rows_range(rows)).unwrap();
        paths.push(directory.path().join(index.to_string()));
        stream.save(&paths[index]).unwrap();
    }
    for seed in 0..6 {
        Rng::with_seed(seed).shuffle(&mut paths);
        let mut merged = pca.load_stream(&paths[0]).unwrap();
        paths[1..].iter().for_each(|path| merged.merge(&mut pca.load_stream(path).unwrap()).unwrap());
        contract.check_model(&merged.finish().unwrap());
    }
    assert_eq!(
        pca.stream(6).unwrap().merge(&mut pca.stream(5).unwrap()),
        Err(Error::WrongWidth { expected: 6, found: 5 })
    );
}

/// The means drift, and the first part has one column missing altogether.
fn holes_get_the_final_mean_f64(machine: &Machine) {
    let mut x = with_holes(
        &correlated(60_000, 5, 4).map_with_location(|i, _, value| value + 1e4 + i as f64 / 1e4),
        0.05,
    );
    x.view_mut((0, 2), (20_000, 1)).fill(f64::NAN);
    x.view_mut((20_000, 0), (20_000, 2)).apply(|value| *value = if value.is_nan() { 1e4 } else { *value });
    let weights: Vec<f64> = (0..60_000).map(|row| f64::from(row % 3)).collect();
    for missing in [Missing::Mean, Missing::Drop] {
        let pca = machine.pca(3).missing(missing);
        let mut merged = pca.stream(5).unwrap();
        for start in [0, 20_000, 40_000] {
            let mut stream = pca.stream(5).unwrap();
            for rows in [start..start + 7, start + 7..start + 20_000] {
                stream.push(&Weighted::new(&x.rows_range(rows.clone()), &weights[rows]).unwrap()).unwrap();
            }
            merged.merge(&mut pca.stream_from_bytes(&stream.to_bytes().unwrap()).unwrap()).unwrap();
        }
        assert_same(
            &merged.finish().unwrap(),
            &pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap(),
            1e-11,
        );
    }

    let mut stream = machine.pca(1).missing(Missing::Mean).stream(5).unwrap();
    stream.push(&x.rows(0, 100)).unwrap();
    assert_same(
        &stream.finish().unwrap(),
        &machine.pca(1).missing(Missing::Mean).fit(&x.rows(0, 100)).unwrap(),
        1e-11,
    );
    assert_matches!(machine.pca(1).stream(5).unwrap().merge(&mut stream), Err(Error::Unsupported(_)));
}

fn what_one_pass_cannot_do_is_refused_at_the_start(machine: &Machine) {
    assert_matches!(machine.pca(1).missing(Missing::Em).stream(3), Err(Error::Unsupported(_)));
    assert_eq!(machine.pca(4).stream(3).unwrap_err(), Error::BadComponentCount { asked: 4, most: 3 });
}

fn replayable_batches_are_redone(machine: &Machine) {
    let (x, pca) = (single(&with_spectrum(5_000, &[1.0, 0.5, 1e-4], 5)), machine.centred(3));
    let mut once = pca.stream(3).unwrap();
    push_in_random_batches(&mut once, &x, 6).unwrap();
    assert_eq!(once.finish().unwrap().unresolved(), 1);

    let mut reads = 0;
    let read = |stream: &mut Stream| {
        reads += 1;
        push_in_random_batches(stream, &x, 6)
    };
    let model = pca.fit_batches(3, read).unwrap();
    assert_eq!((reads, model.precision(), model.unresolved()), (2, Precision::Double, 0));
    Contract::new(&x, Scaling::Center).check_model(&model);

    let mut batches = [&x].into_iter();
    let exhausted = pca.fit_batches(3, |stream| batches.try_for_each(|batch| stream.push(batch)));
    assert_eq!(exhausted.unwrap_err(), Error::BatchesChanged { first: 5_000, later: 0 });
}

fn replayable_batches_iterate(machine: &Machine) {
    let (x, pca) = (single(&with_holes(&correlated(2_000, 10, 7), 0.1)), machine.pca(2).missing(Missing::Em));
    let model = pca.fit_batches(10, |stream| push_in_random_batches(stream, &x, 8)).unwrap();
    assert!(model.convergence().unwrap().converged);
    assert_same(&model, &pca.fit(&x).unwrap(), 1e-4);
}

fn from_a_covariance_matrix(_: &Machine) {
    let x = correlated(200, 6, 9).insert_column(3, 7.0);
    let (mean, covariance) = (x.row_mean(), Pca::default().scaling(Scaling::Center).covariance(&x).unwrap());
    for scaling in crate::grid::SCALINGS {
        let pca = Pca::new(Keep::Variance(0.9)).scaling(scaling);
        assert_same(
            &pca.fit_covariance(&covariance, mean.as_slice(), 200).unwrap(),
            &pca.fit(&x).unwrap(),
            1e-12,
        );
    }
    let bad = [
        (dmatrix![1.0, 0.5; 0.4, 1.0], "differ"),
        (dmatrix![1.0, 2.0; 2.0, 1.0], "negative eigenvalue"),
        (dmatrix![-1.0, 0.0; 0.0, 1.0], "is negative"),
        (dmatrix![1.0, f64::NAN; 0.0, 1.0], "NaN"),
        (dmatrix![1.0, 0.0], "rows"),
    ];
    for (covariance, cause) in bad {
        assert!(
            Pca::new(1).fit_covariance(&covariance, &[0.0; 2], 9).unwrap_err().to_string().contains(cause),
            "{cause}"
        );
    }
}

/// Run it with `cargo test --release --test suite -- --ignored`.
pub(crate) fn more_than_four_billion_rows(machine: &Machine) {
    let (batch, mut stream) =
        (single(&repeated(&b(), 1 << 22).add_scalar(1e5)), machine.centred(2).stream(2).unwrap());
    (0..1_025).for_each(|_| stream.push(&batch).unwrap());
    let model = stream.finish().unwrap();
    assert_eq!(model.n_rows(), (1 << 32) + (1 << 22));
    assert_is_b(&model, 1_025 << 22);
}
