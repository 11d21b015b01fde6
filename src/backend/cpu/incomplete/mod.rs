//! The scores of a row with holes, by least squares on the cells that it has.
//!
//! In mixed units, least squares would heed only the largest columns, and go far astray when one of
//! them is missing. There the holes get their expected values, with each cell weighed by how well the
//! components explain its column, and the scores are those of the filled row.

mod least_squares;
mod systems;

use std::ops::Range;

use least_squares::LeastSquares;
use nalgebra::DMatrix;

use super::simd::vectorized;
use crate::{
    Result,
    backend::Basis,
    data::{Cells, CellsMut, Holes, as_faer, split_rows},
    runtime::{Reporter, check_room, try_tree_reduce},
    stats::{Feature, reciprocal},
};

/// Picks the shortest scores where the observed cells leave them open.
const LEAST_RIDGE: f64 = 1e-10;
/// Least squares is trusted while its error has at most this many times a component's variance.
const WORST_TRUSTED: f64 = 4.0;
/// Units are mixed if the largest variance of a column is this many times the median.
const MIXED_UNITS: f64 = 1e4;
/// At least this share of a column's variance is taken to be noise.
const LEAST_NOISE: f64 = 1e-6;
const PRODUCTS_A_TASK: usize = 1 << 22;

pub(crate) struct IncompleteRows<'a> {
    pub model: &'a Basis<'a>,
    pub cells: Cells<'a>,
    pub holes: &'a Holes,
    pub reporter: &'a Reporter,
}

impl IncompleteRows<'_> {
    /// Writes the scores of the incomplete rows, by plain least squares, which does not shrink them. That would
    /// blow noise up in a row whose cells say next to nothing of some component, so such a row gets the
    /// expected scores. `project` writes the scores of all the rows, with their holes filled with means.
    pub fn write_scores(
        &self,
        mut output: CellsMut<'_>,
        project: impl FnOnce(CellsMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let Self { model, cells, holes, reporter } = *self;
        let (shape, rank, noise) = (cells.shape(), model.variances.len(), model.noise_variance);
        let weighted = has_mixed_units(model).then(|| self.in_units_of_noise()).transpose()?;
        // With all the components, any value in a hole fits exactly, and its mean gives the shortest scores.
        if weighted.is_none()
            && rank == model.features.iter().filter(|feature| feature.variance > 0.0).count()
        {
            return project(output);
        }
        // Taking a few complete rows along costs less than a pass over all the rows.
        let takes_all = rank == model.score_units.len() && 2 * holes.rows().count() > shape.rows;
        if !takes_all {
            project(output.reborrow())?;
        }
        let trusted =
            [diagonal(model, |_| 0.0), diagonal(model, |variance| -noise / (WORST_TRUSTED * variance))];
        let solver = self.solver(Some(trusted))?;
        let factors: Vec<f64> = model.score_units.iter().map(|&unit| reciprocal(unit)).collect();
        split_rows(output, 0, self.rows_a_task(), &|first, mut output| {
            let all = first..first + output.as_cells().shape().rows;
            let rows = if takes_all { all.clone().collect() } else { self.incomplete(all.clone()) };
            let scores = match &weighted {
                Some(weighted) => self.of_filled_rows(&solver, weighted, &rows)?,
                None => solver.scores(cells, holes, &rows, reporter)?,
            };
            let mut scores = scores.resize_vertically(factors.len(), 0.0);
            for row in scores.as_mut_slice().chunks_exact_mut(factors.len()) {
                row.iter_mut().zip(&factors).for_each(|(score, factor)| *score *= factor);
            }
            let mut left = as_faer(&scores).transpose();
            for run in rows.chunk_by(|row, next| row + 1 == *next) {
                let (scores, top) = (left.subrows(0, run.len()), run[0] - first);
                vectorized!(_ => output.part(top..top + run.len(), 0..factors.len()).fill_from(scores))?;
                left = left.get(run.len().., ..);
            }
            reporter.advance(if takes_all { all.len() * shape.columns } else { 0 })
        })
    }

    /// A value for each hole, in the original units. The scores behind them are shrunk by as much as the
    /// noise calls for, which keeps an iteration from chasing rows that have few cells.
    pub fn expected_fills(&self) -> Result<Vec<f64>> {
        let solver = self.solver(None)?;
        let of_rows = |rows| {
            let rows = self.incomplete(rows);
            let (scores, mut fills) =
                (solver.scores(self.cells, self.holes, &rows, self.reporter)?, Vec::new());
            for (&row, scores) in rows.iter().zip(scores.column_iter()) {
                fills.extend(self.holes.in_row(row).iter().map(|&j| {
                    let Feature { mean, scale, .. } = self.model.features[j];
                    mean.anchor + scale * solver.components.column(j).dot(&scores)
                }));
            }
            Ok(fills)
        };
        try_tree_reduce(0..self.cells.shape().rows, self.rows_a_task(), true, &of_rows, &Vec::extend)
    }

    fn rows_a_task(&self) -> usize {
        (PRODUCTS_A_TASK / (self.cells.shape().columns * (self.model.variances.len() + 8))).clamp(32, 256)
    }

    fn incomplete(&self, rows: Range<usize>) -> Vec<usize> {
        rows.filter(|&row| !self.holes.in_row(row).is_empty()).collect()
    }

    /// A row that is not `trusted` gets the expected scores under probabilistic PCA.
    fn solver(&self, trusted: Option<[Vec<f64>; 2]>) -> Result<LeastSquares> {
        let (model, noise) = (self.model, self.model.noise_variance);
        let shrinking = diagonal(model, |variance| noise / (variance - noise).max(LEAST_RIDGE * variance));
        check_room(model.components.len() + 3 * model.features.len())?;
        let components = model.components.rows(0, model.variances.len()).into_owned();
        LeastSquares::new(model.features, components, shrinking, trusted, self.holes)
    }

    /// The same model, with each column in a unit in which what the components leave of it has variance 1.
    fn in_units_of_noise(&self) -> Result<Weighted> {
        let model = self.model;
        check_room(3 * model.components.len())?;
        let loading = |j, c: usize| model.components[(c, j)] * model.variances[c].sqrt();
        let mut loadings = DMatrix::from_fn(model.features.len(), model.variances.len(), loading);
        let (mut features, mut units) = (model.features.to_vec(), vec![1.0; model.features.len()]);
        for ((feature, unit), mut loadings) in
            features.iter_mut().zip(&mut units).zip(loadings.row_iter_mut())
        {
            if feature.variance > 0.0 {
                *unit =
                    (feature.variance - loadings.norm_squared()).max(LEAST_NOISE * feature.variance).sqrt();
                feature.scale *= *unit;
                loadings /= *unit;
            }
        }
        let eigen = loadings.tr_mul(&loadings).symmetric_eigen();
        let variances = eigen.eigenvalues.map(|variance| variance.max(LEAST_RIDGE));
        let components = (loadings * eigen.eigenvectors)
            .transpose()
            .map_with_location(|c, _, value| value / variances[c].sqrt());
        let shrinking = variances.iter().map(|variance| 1.0 + variance.recip()).collect();
        Ok(Weighted { solver: LeastSquares::new(&features, components, shrinking, None, self.holes)?, units })
    }

    fn of_filled_rows(
        &self,
        solver: &LeastSquares,
        weighted: &Weighted,
        rows: &[usize],
    ) -> Result<DMatrix<f64>> {
        let mut scores = solver.of_observed(self.cells, rows)?;
        let expected = weighted.solver.scores(self.cells, self.holes, rows, self.reporter)?;
        for ((&row, mut scores), expected) in
            rows.iter().zip(scores.column_iter_mut()).zip(expected.column_iter())
        {
            for &j in self.holes.in_row(row) {
                let fill = weighted.units[j] * weighted.solver.components.column(j).dot(&expected);
                scores.axpy(fill, &solver.components.column(j), 1.0);
            }
        }
        Ok(scores)
    }
}

/// What fills the holes, for a model in mixed units.
struct Weighted {
    solver: LeastSquares,
    /// Of each column, in the model's own units.
    units: Vec<f64>,
}

fn has_mixed_units(model: &Basis<'_>) -> bool {
    let variances = model.features.iter().map(|feature| feature.variance).filter(|&variance| variance > 0.0);
    let largest = variances.clone().fold(0.0, f64::max);
    let small = variances.clone().filter(|variance| variance * MIXED_UNITS < largest).count();
    small > 0 && 2 * small >= variances.count() && !model.variances.is_empty()
}

/// 1 plus the `ridge` for each component's variance.
fn diagonal(model: &Basis<'_>, ridge: impl Fn(f64) -> f64) -> Vec<f64> {
    model.variances.iter().map(|&variance| 1.0 + LEAST_RIDGE + ridge(variance)).collect()
}
