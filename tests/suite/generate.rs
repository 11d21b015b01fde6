//! Seeded data.

use fastrand::Rng;
use nalgebra::{DMatrix, dmatrix};

pub fn noise(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut rng = Rng::with_seed(seed);
    DMatrix::from_fn(rows, columns, |_, _| (rng.f64() - 0.5) * 12f64.sqrt())
}

/// A few shared factors of falling strength, plus noise and a mean.
pub fn correlated(rows: usize, columns: usize, seed: u64) -> DMatrix<f64> {
    let mut factors = noise(rows, 6, seed + 1);
    factors.column_iter_mut().enumerate().for_each(|(index, mut factor)| factor /= 1.0 + index as f64);
    (factors * noise(6, columns, seed + 2) + noise(rows, columns, seed) * 0.5).add_scalar(3.0)
}

/// Centred data whose covariance has exactly these eigenvalues, along random axes.
pub fn with_spectrum(rows: usize, variances: &[f64], seed: u64) -> DMatrix<f64> {
    let mut scores = noise(rows, variances.len(), seed);
    scores.column_iter_mut().for_each(|mut column| column.add_scalar_mut(-column.mean()));
    let mut scores = scores.qr().q();
    scores
        .column_iter_mut()
        .zip(variances)
        .for_each(|(mut column, variance)| column *= (variance * (rows - 1) as f64).sqrt());
    scores * noise(variances.len(), variances.len(), seed + 1).qr().q()
}

pub fn single(x: &DMatrix<f64>) -> DMatrix<f32> {
    x.map(|value| value as f32)
}

/// With about this share of the values turned to NaN.
pub fn with_holes(x: &DMatrix<f64>, share: f64) -> DMatrix<f64> {
    let mut rng = Rng::with_seed(77);
    x.map(|value| if rng.f64() < share { f64::NAN } else { value })
}

pub fn repeated(x: &DMatrix<f64>, rows: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, x.ncols(), |i, j| x[(i % x.nrows(), j)])
}

/// The components are the axes, with variances 12, 16/3 and 4/3.
pub fn a() -> DMatrix<f64> {
    dmatrix![3.0, 2.0, 1.0; 3.0, -2.0, -1.0; -3.0, 2.0, -1.0; -3.0, -2.0, 1.0]
}

/// The components are (0.6, 0.8) and (0.8, −0.6), with variances 400/3 and 100/3.
pub fn b() -> DMatrix<f64> {
    dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0; -2.0, -11.0]
}
