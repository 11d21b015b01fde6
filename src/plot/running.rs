//! The mean and covariance of a few values a row, as the rows go by.

use nalgebra::{SMatrix, SVector};

/// By Welford's update.
#[derive(Clone, Debug)]
pub struct Running<const N: usize> {
    pub count: u64,
    pub mean: SVector<f64, N>,
    comoments: SMatrix<f64, N, N>,
}

impl<const N: usize> Default for Running<N> {
    fn default() -> Self {
        Self { count: 0, mean: SVector::zeros(), comoments: SMatrix::zeros() }
    }
}

impl<const N: usize> Running<N> {
    pub fn push(&mut self, values: [f64; N]) {
        self.count += 1;
        let (step, share) = (SVector::from(values) - self.mean, (self.count as f64).recip());
        self.mean += step * share;
        self.comoments += step * (step * (1.0 - share)).transpose();
    }

    pub fn deviation(&self, i: usize) -> f64 {
        (self.comoments[(i, i)] / (self.count as f64 - 1.0)).sqrt()
    }

    /// 0 if either is constant.
    pub fn correlation(&self, i: usize, j: usize) -> f64 {
        let spread = self.comoments[(i, i)].sqrt() * self.comoments[(j, j)].sqrt();
        (self.comoments[(i, j)] * crate::stats::reciprocal(spread)).clamp(-1.0, 1.0)
    }
}
