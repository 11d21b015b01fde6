//! The few operations that touch all the data, and the two machines that run them.

pub mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
mod job;

use faer::{Mat, MatRef};
pub(crate) use job::{Job, Place};

use crate::{
    Result,
    data::{Arithmetic, Destination},
    moments::{ColumnStats, Moments},
    standardizer::Standardizer,
};

/// Data X, bound to a machine and an arithmetic. Z is X under the given standardizers. Only the
/// column statistics and the moments heed row weights.
///
/// A NaN or an infinity in X gives [`Error::OutOfRange`](crate::Error::OutOfRange) or statistics
/// that are not finite; [`Job`] then looks for the cell.
pub(crate) trait Engine {
    fn arithmetic(&self) -> Arithmetic;

    fn column_stats(&self) -> Result<ColumnStats>;

    fn moments(&self) -> Result<Moments>;

    /// The lower triangle of Z·Zᵀ.
    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>>;

    /// Z itself.
    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()>;

    /// Z·weights + bias.
    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()>;

    /// Zᵀ·weights, where `weights` has a row for each row of X.
    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>>;
}

/// `x ↦ standardized(x)·weights + bias`: a transform, whitened or not, or its inverse.
#[derive(Clone, Debug)]
pub(crate) struct AffineMap {
    pub standardizers: Vec<Standardizer>,
    pub weights: Mat<f64>,
    pub bias: Vec<f64>,
    /// Whether the weights and the bias are within f32's range.
    pub fits_f32: bool,
    for_cpu: cpu::PackedMaps,
}

impl AffineMap {
    pub fn new(standardizers: Vec<Standardizer>, weights: Mat<f64>, bias: Vec<f64>) -> Self {
        let fits_f32 = weights.col_iter().zip(&bias).all(|(column, bias)| {
            let largest = column.norm_max();
            bias.abs() < 1e37 && (largest == 0.0 || (1e-33..1e33).contains(&largest))
        });
        Self { standardizers, weights, bias, fits_f32, for_cpu: cpu::PackedMaps::default() }
    }

    pub fn linear(standardizers: Vec<Standardizer>, weights: Mat<f64>) -> Self {
        let bias = vec![0.0; weights.ncols()];
        Self::new(standardizers, weights, bias)
    }
}

/// A product sums along its *depth*, and has a result for each *lane*. The features, which say
/// how a value is standardized, run along one or the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeatureAxis {
    Lanes,
    Depth,
}

/// The longest running sum in any kernel. On two-valued data, 1,024 f32 terms break the contract.
pub const RUN: usize = 64;
/// The most terms that a kernel adds in its own arithmetic, as 16 runs.
pub const SLAB: usize = 16 * RUN;
