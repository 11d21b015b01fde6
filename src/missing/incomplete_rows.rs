//! The scores of a row with holes, by least squares on the cells that it has.
//!
//! With W the components, M their columns at the holes, and b = W·z over the observed cells, the
//! scores solve (D − M·Mᵀ)·s = b, where D is the identity plus a ridge.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Holes;
use crate::{
    Model,
    data::{Cells, Stored, with_matrix},
    features::Feature,
};

/// Picks the shortest scores where the observed cells leave them open.
const LEAST_RIDGE: f64 = 1e-10;

pub(crate) struct IncompleteRows<'a> {
    features: &'a [Feature],
    /// Those that have variance.
    components: DMatrix<f64>,
    diagonal: DVector<f64>,
}

impl<'a> IncompleteRows<'a> {
    /// Plain least squares, which does not shrink the scores.
    pub fn projecting(model: &'a Model) -> Self {
        Self::with_noise(model, 0.0)
    }

    /// Shrinks the scores by as much as the noise calls for, which keeps the iteration from
    /// chasing rows that have few cells.
    pub fn expecting(model: &'a Model) -> Self {
        Self::with_noise(model, model.noise_variance())
    }

    fn with_noise(model: &'a Model, noise: f64) -> Self {
        let variances = &model.explained_variance()[..model.rank()];
        let diagonal = variances
            .iter()
            .map(|&variance| 1.0 + LEAST_RIDGE + noise / (variance - noise).max(LEAST_RIDGE * variance));
        Self {
            features: model.features(),
            components: model.components().rows(0, model.rank()).into_owned(),
            diagonal: DVector::from_iterator(model.rank(), diagonal),
        }
    }

    /// Calls `conclude(row, scores)` on each incomplete row in parallel, and joins what it returns.
    pub fn map<I: IntoIterator<Item = f64>>(
        &self,
        cells: Cells<'_>,
        holes: &Holes,
        conclude: impl Fn(usize, DVector<f64>) -> I + Sync,
    ) -> Vec<f64> {
        let rows: Vec<usize> = holes.rows().collect();
        rows.par_iter()
            .with_min_len(256)
            .flat_map_iter(|&row| conclude(row, self.scores(cells, row, holes.in_row(row))))
            .collect()
    }

    /// A value for each hole, in the original units.
    pub fn fills(&self, cells: Cells<'_>, holes: &Holes) -> Vec<f64> {
        self.map(cells, holes, |row, scores| {
            holes.in_row(row).iter().map(move |&j| {
                self.features[j].mean.anchor + self.features[j].scale * self.components.column(j).dot(&scores)
            })
        })
    }

    fn scores(&self, cells: Cells<'_>, row: usize, holes: &[usize]) -> DVector<f64> {
        let rank = self.diagonal.len();
        let mut b = DVector::zeros(rank);
        if rank == 0 {
            return b;
        }
        let weights = self.components.as_slice().chunks_exact(rank).zip(self.features);
        with_matrix!(cells, matrix => for (value, (weights, feature)) in matrix.row(row).iter().zip(weights) {
            let z = feature.standardized(value.widen());
            if !z.is_nan() {
                b.as_mut_slice().iter_mut().zip(weights).for_each(|(b, weight)| *b += z * weight);
            }
        });

        let at_holes = self.components.select_columns(holes);
        if holes.len() >= rank {
            return solve(DMatrix::from_diagonal(&self.diagonal) - &at_holes * at_holes.transpose(), b);
        }
        // By Woodbury's identity, a system as small as the number of holes.
        let (b, scaled) = (
            b.component_div(&self.diagonal),
            at_holes.map_with_location(|i, _, value| value / self.diagonal[i]),
        );
        let correction = solve(
            DMatrix::identity(holes.len(), holes.len()) - at_holes.tr_mul(&scaled),
            at_holes.tr_mul(&b),
        );
        b + scaled * correction
    }
}

/// The ridge keeps the matrix positive definite, whatever the rounding.
fn solve(matrix: DMatrix<f64>, mut right: DVector<f64>) -> DVector<f64> {
    if let Some(cholesky) = nalgebra::Cholesky::new_with_substitute(matrix, LEAST_RIDGE) {
        cholesky.solve_mut(&mut right);
    }
    right
}
