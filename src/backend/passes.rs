//! What a backend can be asked, and the operands that go with it.

use faer::{Mat, MatRef};
use nalgebra::DMatrix;

use super::{cpu, gpu::Gpu};
use crate::{
    Result,
    data::{Arithmetic, CellsMut, Destination},
    runtime::{copy, zero_mat},
    stats::{ColumnStats, Feature, Moments, Standardizer, reciprocal},
};

/// Data X, bound to a machine and an arithmetic. Z is X under the given standardizers. Only the
/// column statistics and the moments heed row weights.
///
/// A NaN or an infinity in X gives [`Error::OutOfRange`](crate::Error::OutOfRange) or statistics
/// that are not finite; [`PlacedBlock`](super::PlacedBlock) then looks for the cell.
pub(crate) trait Passes {
    fn arithmetic(&self) -> Arithmetic;

    /// The device, if it is one.
    fn gpu(&self) -> Option<&Gpu> {
        None
    }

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

    /// Z·Zᵀ·vectors.
    fn times_gram(&self, standardizers: &[Standardizer], vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        scores_of(self, standardizers, self.project_transposed(standardizers, vectors)?, vectors.nrows())
    }

    /// Multiplies by the square of Z, with each row times the root of its weight, and never forms it.
    fn operator<'s>(
        &'s self,
        standardizers: Vec<Standardizer>,
        weights: Option<&'s [f64]>,
        rows: usize,
    ) -> Result<Operator<'s>> {
        Ok(Operator::of_projections(self, standardizers, weights, rows))
    }
}

/// Z·weights, where Z has these `rows`.
fn scores_of(
    passes: &(impl Passes + ?Sized),
    standardizers: &[Standardizer],
    weights: Mat<f64>,
    rows: usize,
) -> Result<Mat<f64>> {
    let mut scores = zero_mat(rows, weights.ncols())?;
    let output = Destination::Host(CellsMut::F64(scores.as_mut()));
    passes.project(&AffineMap::linear(standardizers.to_vec(), weights), output).map(|()| scores)
}

pub(crate) type Multiply<'a> = dyn Fn(MatRef<'_, f64>) -> Result<Mat<f64>> + 'a;

pub(crate) struct Operator<'a> {
    pub multiply: Box<Multiply<'a>>,
    pub side: Side,
}

impl<'a> Operator<'a> {
    /// Of the two squares it takes the smaller, so that the solver's vectors are short.
    pub fn of_projections(
        passes: &'a (impl Passes + ?Sized),
        standardizers: Vec<Standardizer>,
        weights: Option<&'a [f64]>,
        rows: usize,
    ) -> Self {
        let is_wide = rows < standardizers.len();
        let weighted = move |mut scores: Mat<f64>| {
            for column in scores.col_iter_mut() {
                let cells = column.iter_mut().zip(weights.unwrap_or_default());
                cells.for_each(|(score, weight)| *score *= weight.sqrt());
            }
            scores
        };
        let multiply = move |vectors: MatRef<'_, f64>| match is_wide {
            true => passes.times_gram(&standardizers, weighted(copy(vectors)?).as_ref()).map(weighted),
            false => {
                let scores = scores_of(passes, &standardizers, copy(vectors)?, rows)?;
                passes.project_transposed(&standardizers, weighted(weighted(scores)).as_ref())
            }
        };
        Self { multiply: Box::new(multiply), side: if is_wide { Side::Rows(None) } else { Side::Features } }
    }
}

/// Which square of Z an [`Operator`] stands for.
pub(crate) enum Side {
    /// ZᵀZ.
    Features,
    /// Z·Zᵀ, with its diagonal if that costs little.
    Rows(Option<Vec<f64>>),
}

/// `x ↦ standardized(x)·weights + bias`: a transform, whitened or not, or its inverse.
#[derive(Debug)]
pub(crate) struct AffineMap {
    pub standardizers: Vec<Standardizer>,
    pub weights: Mat<f64>,
    pub bias: Vec<f64>,
    /// Whether its numbers are within f32's range.
    pub fits_f32: bool,
    /// Whether the means are known to cancel no digits if they are taken off after the product.
    pub has_small_means: bool,
    pub(super) for_cpu: cpu::PackedMaps,
}

impl AffineMap {
    pub fn new(standardizers: Vec<Standardizer>, weights: Mat<f64>, bias: Vec<f64>) -> Self {
        let fits_f32 = weights.col_iter().zip(&bias).all(|(column, bias)| {
            let largest = column.norm_max();
            bias.abs() < 1e37 && (largest == 0.0 || (1e-33..1e33).contains(&largest))
        });
        Self {
            standardizers,
            weights,
            bias,
            fits_f32,
            has_small_means: false,
            for_cpu: cpu::PackedMaps::default(),
        }
    }

    pub fn linear(standardizers: Vec<Standardizer>, weights: Mat<f64>) -> Self {
        let bias = vec![0.0; weights.ncols()];
        Self::new(standardizers, weights, bias)
    }
}

/// A model, as the backends need it to tell what its components leave of a row.
pub(crate) struct Basis<'a> {
    pub features: &'a [Feature],
    /// k×d.
    pub components: &'a DMatrix<f64>,
    /// Of the components that have any.
    pub variances: &'a [f64],
    pub noise_variance: f64,
    /// What a unit of each score stands for.
    pub score_units: Vec<f64>,
    /// Whether Q is measured before each column's scaling.
    pub in_original_units: bool,
}

impl Basis<'_> {
    /// What takes each score to a variance of 1.
    pub fn whitening(&self) -> impl Iterator<Item = f64> {
        let variances = self.variances.iter().chain(std::iter::repeat(&0.0));
        self.score_units.iter().zip(variances).map(|(unit, variance)| unit * reciprocal(variance.sqrt()))
    }

    pub fn residual_unit(&self, column: usize) -> f64 {
        if self.in_original_units { self.features[column].scale } else { 1.0 }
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
