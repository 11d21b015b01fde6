//! Sparse input gives what its dense copy gives.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{Backend, Error, Keep, Precision, Route, Scaling, Sparse, SparseIndex, Weighted};

use crate::{
    Machine,
    contract::{Contract, Value, assert_close, assert_same, flat},
    generate::{correlated, noise},
    grid::SCALINGS,
};

tests![
    blocks_of_columns_f64,
    every_route,
    every_route_f64,
    doubles_in_single_precision,
    weights_on_every_route_f64,
    a_column_with_one_zero_keeps_its_digits_f64,
    new_rows_get_the_scores_of_their_dense_copy_f64,
    streams_and_statistics_f64,
    invalid_indices,
    what_sparse_data_cannot_do
];

/// Rows, columns, density and components. Each square matrix comes by panels, by strips, and by pairs of stored values.
const JOBS: [(usize, usize, f64, usize, Route); 8] = [
    (1_100, 150, 0.06, 70, Route::Covariance),
    (150, 400, 0.06, 70, Route::Gram),
    (3_000, 20, 0.1, 18, Route::Covariance),
    (1_200, 200, 0.005, 90, Route::Covariance),
    (30, 200, 0.1, 18, Route::Gram),
    (150, 700, 0.003, 70, Route::Gram),
    (1_500, 700, 0.003, 5, Route::MatrixFree),
    (700, 800, 0.003, 5, Route::MatrixFree),
];

/// A GPU has one way for each route, and a software driver is slow.
fn jobs(machine: &Machine) -> Vec<(usize, usize, f64, usize, Route)> {
    let on_gpu = [JOBS[2], JOBS[4], (500, 600, 0.003, 1, Route::MatrixFree)];
    if machine.backend == Backend::Cpu { JOBS.into() } else { on_gpu.into() }
}

/// The arrays for the columns of `x`.
pub fn compress<E: Value, I: TryFrom<usize, Error: std::fmt::Debug>>(
    x: &DMatrix<E>,
) -> (Vec<I>, Vec<I>, Vec<E>) {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for column in x.column_iter() {
        for (row, &value) in column.iter().enumerate().filter(|(_, value)| (**value).into() != 0.0) {
            indices.push(row);
            values.push(value);
        }
        starts.push(values.len());
    }
    let convert =
        |numbers: Vec<usize>| numbers.into_iter().map(|number| number.try_into().unwrap()).collect();
    (convert(starts), convert(indices), values)
}

/// With an empty column, and a full one whose mean is far from 0.
pub fn mostly_zeros(rows: usize, columns: usize, density: f64) -> DMatrix<f64> {
    let mut x = correlated(rows, columns, 1).zip_map(&noise(rows, columns, 9), |value, draw| {
        if draw.abs() < density * 3f64.sqrt() { value } else { 0.0 }
    });
    x.column_mut(1).fill(0.0);
    x.column_mut(2).add_scalar_mut(1e4);
    x
}

fn check_routes<E: Value, I: SparseIndex + TryFrom<usize, Error: std::fmt::Debug>>(
    machine: &Machine,
    convert: impl Fn(f64) -> E,
) {
    for (rows, columns, density, count, route) in jobs(machine) {
        let x = mostly_zeros(rows, columns, density).map(&convert);
        let (by_columns, by_rows) = (compress::<E, I>(&x), compress::<E, I>(&x.transpose()));
        let csc = Sparse::csc(rows, columns, &by_columns.0, &by_columns.1, &by_columns.2).unwrap();
        let csr = Sparse::csr(rows, columns, &by_rows.0, &by_rows.1, &by_rows.2).unwrap();
        for scaling in SCALINGS {
            let contract = Contract::new(&x, scaling);
            for sparse in [csr, csc] {
                assert_eq!(contract.check(&machine.pca(count).scaling(scaling), &sparse).route(), route);
            }
        }
    }
}

fn every_route(machine: &Machine) {
    check_routes::<f32, i32>(machine, |value| value as f32);
}

fn every_route_f64(machine: &Machine) {
    check_routes::<f64, u64>(machine, |value| value);
}

/// The column whose mean is far from 0 must be centred before it is rounded.
fn doubles_in_single_precision(machine: &Machine) {
    let x = mostly_zeros(500, 40, 0.1);
    let (starts, indices, values) = compress::<f64, u32>(&x);
    let sparse = Sparse::csc(500, 40, &starts, &indices, &values).unwrap();
    Contract::new(&x, Scaling::Standardize)
        .of_f32()
        .check(&machine.pca(5).precision(Precision::Single), &sparse);
}

fn weights_on_every_route_f64(machine: &Machine) {
    for (rows, columns, density, count, route) in jobs(machine) {
        let (x, pca) = (mostly_zeros(rows, columns, density), machine.centred(count));
        let (starts, indices, values) = compress::<f64, u32>(&x.transpose());
        let sparse = Sparse::csr(rows, columns, &starts, &indices, &values).unwrap();
        let weights: Vec<f64> = (0..rows).map(|row| (row % 4) as f64 / 2.0).collect();
        let model = pca.fit(&Weighted::new(&sparse, &weights).unwrap()).unwrap();
        assert_eq!(model.route(), route);
        assert_same(&model, &pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap(), 1e-9);
    }
}

/// Its zero has no weight, or next to none, so that its mean is over 10,000 times its spread.
fn a_column_with_one_zero_keeps_its_digits_f64(machine: &Machine) {
    let cases = [(0.0, 1.0, Scaling::Center), (1e-7, 0.0, Scaling::Standardize)];
    for ((rows, columns, density, count, _), (weight, spread, scaling)) in
        jobs(machine).into_iter().flat_map(|job| cases.map(|case| (job, case)))
    {
        let (mut x, mut weights) = (mostly_zeros(rows, columns, density), vec![1.0; rows]);
        x.set_column(2, &(spread * noise(rows, 1, 4).column(0)).add_scalar(1e4));
        (x[(7, 2)], weights[7]) = (0.0, weight);
        let (by_columns, by_rows) = (compress::<f64, u32>(&x), compress::<f64, u32>(&x.transpose()));
        let csc = Sparse::csc(rows, columns, &by_columns.0, &by_columns.1, &by_columns.2).unwrap();
        let csr = Sparse::csr(rows, columns, &by_rows.0, &by_rows.1, &by_rows.2).unwrap();
        let pca = machine.pca(count).scaling(scaling);
        let dense = pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap();
        let expected = dense.explained_variance();
        for sparse in [csr, csc] {
            let model = pca.fit(&Weighted::new(&sparse, &weights).unwrap()).unwrap();
            assert_close(model.explained_variance(), expected, 1e-12 * expected[0]);
        }
    }
}

/// Small means are taken off after the product, where a large one would cancel digits.
fn new_rows_get_the_scores_of_their_dense_copy_f64(machine: &Machine) {
    for (shift, scaling) in [-1e4, 1e9].into_iter().flat_map(|shift| SCALINGS.map(|scaling| (shift, scaling)))
    {
        let mut x = mostly_zeros(200, 90, 0.1);
        x.column_mut(2).add_scalar_mut(shift);
        let model = machine.pca(19).scaling(scaling).fit(&x).unwrap();
        for rows in [1, 40] {
            let new = x.rows(5, rows).into_owned();
            let (by_columns, by_rows) = (compress::<f64, u32>(&new), compress::<f64, u32>(&new.transpose()));
            let csc = Sparse::csc(rows, 90, &by_columns.0, &by_columns.1, &by_columns.2).unwrap();
            let csr = Sparse::csr(rows, 90, &by_rows.0, &by_rows.1, &by_rows.2).unwrap();
            let expected = model.transform(&new).unwrap();
            for sparse in [csr, csc] {
                assert_close(
                    flat(&model.transform(&sparse).unwrap()),
                    flat(&expected),
                    1e-12 * expected.amax(),
                );
            }
        }
    }
}

fn streams_and_statistics_f64(machine: &Machine) {
    let x = mostly_zeros(1_200, 450, 0.005);
    let (starts, indices, values) = compress::<f64, u32>(&x.transpose());
    let (sparse, pca) = (Sparse::csr(1_200, 450, &starts, &indices, &values).unwrap(), machine.centred(3));
    let model = pca.fit(&sparse).unwrap();
    assert_close(
        model.row_statistics(&sparse).unwrap().q_residuals,
        model.row_statistics(&x).unwrap().q_residuals,
        1e-9,
    );

    let mut stream = pca.stream(450).unwrap();
    stream.push(&sparse).unwrap();
    assert_same(&stream.finish().unwrap(), &pca.fit(&x).unwrap(), 1e-9);
}

/// Each eigenvalue has many more copies than a block has vectors.
pub fn categories_with_equal_counts(machine: &Machine) {
    let counts = (0..3_000_u32).map(|category| match category {
        0..31 => 9,
        31..100 => 7,
        _ => 1 + category % 4,
    });
    let indices: Vec<u32> =
        counts.zip(0..).flat_map(|(count, category)| (0..count).map(move |_| category)).collect();
    let (rows, ones) = (indices.len(), vec![1.0; indices.len()]);
    let starts: Vec<u32> = (0..=rows as u32).collect();
    let model = machine
        .pca(40)
        .scaling(Scaling::None)
        .fit(&Sparse::csr(rows, 3_000, &starts, &indices, &ones).unwrap())
        .unwrap();
    assert_eq!(model.route(), Route::MatrixFree);
    let expected: Vec<f64> =
        (0..40).map(|index| if index < 31 { 9.0 } else { 7.0 } / (rows - 1) as f64).collect();
    assert_close(model.explained_variance(), expected, 1e-14);
}

fn invalid_indices(_: &Machine) {
    let bad: [(&[i32], &[i32], &str); 8] = [
        (&[0, 3], &[0, 1, 2], "one more start"),
        (&[], &[0, 1, 2], "one more start"),
        (&[1, 2, 3], &[0, 1, 2], "from 0"),
        (&[0, 2, 3], &[0, 1], "as many indices"),
        (&[0, 4, 3], &[0, 1, 2], "row 0 ends"),
        (&[0, 2, 3], &[0, 1, -1], "row 1 has an index"),
        (&[0, 2, 3], &[0, 3, 1], "row 0 has an index"),
        (&[0, 2, 3], &[1, 1, 0], "repeat"),
    ];
    for (starts, indices, cause) in bad {
        let message = Sparse::csr(2, 3, starts, indices, &[1.0_f32; 3]).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

fn what_sparse_data_cannot_do(machine: &Machine) {
    let sparse = Sparse::csc(3, 2, &[0, 1, 2], &[0, 2], &[1.0, f32::NAN]).unwrap();
    assert_matches!(machine.pca(1).fit(&sparse), Err(Error::NotFinite { row: 2, column: 1, .. }));
    assert_matches!(machine.pca(1).missing(wgpca::Missing::Mean).fit(&sparse), Err(Error::Unsupported(_)));
    let model = machine.pca(1).fit(&DMatrix::<f32>::identity(3, 2)).unwrap();
    assert_matches!(model.transform(&sparse), Err(Error::NotFinite { row: 2, column: 1, .. }));
    let zeros = Sparse::<f32>::csr(2, 2, &[0; 3], &[], &[]).unwrap();
    assert_close(
        flat(&model.transform(&zeros).unwrap()),
        flat(&model.transform(&DMatrix::<f32>::zeros(2, 2)).unwrap()),
        1e-6,
    );
}

pub fn nothing_stored_at_all(machine: &Machine) {
    let starts = vec![0; 20_001];
    let empty = Sparse::<f32>::csr(20_000, 20_000, &starts, &[], &[]).unwrap();
    assert_eq!(machine.pca(Keep::All).fit(&empty).unwrap_err(), Error::TooLarge { order: 20_000 });
    assert_eq!(machine.pca(2).scaling(Scaling::Center).fit(&empty).unwrap().explained_variance(), [0.0; 2]);
}

/// Each is large enough for the matrix-free route, whose products lose the small columns.
pub fn mixed_units_keep_their_small_components(machine: &Machine) {
    for (rows, columns) in [(3_000, 900), (900, 3_000), (17_000, 17_000)] {
        let mut rng = fastrand::Rng::with_seed(5);
        let starts: Vec<usize> = (0..=rows).map(|row| 3 * row).collect();
        let indices: Vec<usize> =
            (0..rows).flat_map(|_| [0, 1 + rng.usize(..3), 4 + rng.usize(..columns - 4)]).collect();
        let small = (0..3 * rows).map(|at| (rng.f64() - 0.5) * [0.0, 10.0 * indices[at] as f64, 1.0][at % 3]);
        let small: Vec<f64> = small.collect();
        let fit = |spread: f64| {
            let value =
                |(at, &value): (usize, &f64)| if at % 3 == 0 { spread * (at as f64).sin() } else { value };
            let values: Vec<f64> = small.iter().enumerate().map(value).collect();
            machine.centred(3).fit(&Sparse::csr(rows, columns, &starts, &indices, &values).unwrap())
        };
        // So large a column takes its own direction out of the others, whatever its exact size.
        let expected = fit(1e4).unwrap();
        assert_eq!(expected.route(), Route::MatrixFree);
        match fit(1e11) {
            Ok(model) => approx::assert_relative_eq!(
                model.explained_variance()[1..],
                expected.explained_variance()[1..],
                max_relative = 1e-5
            ),
            Err(error) => assert_eq!((error, rows), (Error::MixedUnits, 17_000)),
        }
    }
}

fn blocks_of_columns_f64(machine: &Machine) {
    let block = Sparse::csc(3, 2, &[0, 1, 3], &[0, 1, 2], &[1.0_f32, 5.0, 2.0]).unwrap();
    let model = machine.pca(2).fit_columns(3, 4, |pass| pass.push(&block).and(pass.push(&block))).unwrap();
    let x = nalgebra::dmatrix![1.0, 0.0, 1.0, 0.0; 0.0, 5.0, 0.0, 5.0; 0.0, 2.0, 0.0, 2.0];
    let scores = model.partial_scores(0, &block).unwrap() + model.partial_scores(2, &block).unwrap();
    assert_close(flat(&scores), flat(&machine.pca(2).fit_transform(&x).unwrap().1), 1e-6);
}
