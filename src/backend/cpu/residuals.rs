//! What the scores leave of each row. Each thread rebuilds a few rows at a time, so no n×d matrix is ever held.

use std::ops::Range;

use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    linalg::matmul::matmul,
    reborrow::{Reborrow, ReborrowMut},
    traits::ComplexField,
};

use super::{packer::Prepared, simd::vectorized, standardize::write_standardized};
use crate::{
    Missing, Result,
    backend::{AffineMap, Basis},
    data::{Block, Real, Storage, Table, row_slice, steps},
    runtime::{check_room, faer_scratch, try_for_each, zeroed},
    stats::Standardizer,
};

const VALUES_A_BLOCK: usize = 1 << 15;
const VALUES_A_TASK: usize = 8 * VALUES_A_BLOCK;

/// One row, as a statistic sees it.
pub(crate) struct Row<'a> {
    /// On the components that have variance, and not whitened.
    pub scores: &'a [f64],
    /// Hotelling's T².
    pub t2: f64,
    /// The squared length of the residual.
    pub q: f64,
    /// What the scores leave of the standardized value in a column. It is 0 at a hole.
    pub residual: &'a dyn Fn(usize) -> f64,
}

/// Σ(value·factor)² for each row of a column-major matrix, with a factor for each column.
#[inline(always)]
fn sums_of_squares<T: Real>(values: MatRef<'_, T>, factors: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; values.nrows()];
    for (column, factor) in factors.iter().enumerate() {
        let values = row_slice(values.transpose(), column).expect("a column is contiguous");
        for (sum, value) in sums.iter_mut().zip(values) {
            *sum += (value.to_real::<f64>() * factor).powi(2);
        }
    }
    sums
}

pub(crate) type Statistic<'a> = &'a (dyn Fn(&Row<'_>, &mut [f64]) + Sync);

pub(crate) struct Residuals<'a, T> {
    statistic: Statistic<'a>,
    missing: Missing,
    /// Takes scores to what they explain of the standardized row, negated: rank×d.
    unexplain: Mat<T>,
    prepared: &'a Prepared<T>,
    means: Vec<f64>,
    score_units: &'a [f64],
    whitening: Vec<f64>,
    residual_units: Vec<f64>,
}

/// Scores and residuals are column-major, so that sums along the rows are vectorized.
impl<'a, T: Real + ComplexField> Residuals<'a, T> {
    pub fn new(
        model: &'a Basis<'_>,
        forward: &'a AffineMap,
        missing: Missing,
        statistic: Statistic<'a>,
    ) -> Result<Self> {
        let (rank, d) = (model.variances.len(), model.features.len());
        check_room((rank + 3) * d)?;
        let unexplain = |c, j| <T as Real>::from_f64(-model.components[(c, j)] * model.score_units[c]);
        Ok(Self {
            statistic,
            missing,
            unexplain: Mat::from_fn(rank, d, unexplain),
            prepared: &forward.packed()?.prepared,
            means: Standardizer::means(&forward.standardizers),
            score_units: &model.score_units,
            whitening: model.whitening().take(rank).collect(),
            residual_units: (0..d).map(|column| model.residual_unit(column)).collect(),
        })
    }

    /// Writes the statistic of each row of `data`, which has these `scores`.
    pub fn run(&self, data: &Block<'_>, scores: MatRef<'_, T>, mut results: MatMut<'_, f64>) -> Result<()> {
        let (rows, (rank, d)) = (scores.nrows(), self.unexplain.shape());
        let scores = scores.subcols(0, rank);
        let block_rows = (VALUES_A_BLOCK / d).max(1).next_multiple_of(16);
        let mut tasks = Vec::new();
        for rows in steps(0..rows, (VALUES_A_TASK / d).max(1).next_multiple_of(block_rows)) {
            let own;
            (own, results) = results.split_at_row_mut(rows.len());
            tasks.push((rows, own));
        }
        try_for_each(&mut tasks, true, |(rows, results)| {
            faer_scratch::reserve()?;
            let mut residuals = zeroed(block_rows.min(rows.len()) * d)?;
            for block in steps(rows.clone(), block_rows) {
                let scores = scores.subrows(block.start, block.len());
                let mut residuals =
                    MatMut::from_column_major_slice_mut(&mut residuals[..block.len() * d], block.len(), d);
                self.find_residuals(data, block.clone(), scores, residuals.rb_mut())?;
                let results = results.rb_mut().subrows_mut(block.start - rows.start, block.len());
                vectorized!(_ => self.conclude(data, block.start, scores, residuals.rb(), results));
            }
            Ok(())
        })
    }

    fn find_residuals(
        &self,
        data: &Block<'_>,
        rows: Range<usize>,
        scores: MatRef<'_, T>,
        mut residuals: MatMut<'_, T>,
    ) -> Result<()> {
        data.reporter.advance(rows.len() * residuals.ncols())?;
        let table = match data.storage() {
            Storage::Genotypes(calls) => Table::of_calls(calls, &self.means),
            _ => data.host_table(),
        };
        let table = table.part(rows.clone(), 0..residuals.ncols());
        write_standardized(table, self.prepared, T::erase_mut(residuals.rb_mut()))?;
        matmul(residuals.rb_mut(), Accum::Add, scores, &self.unexplain, T::from_f32(1.0), Par::Seq);
        if let Some(holes) = &data.holes {
            for (index, row) in rows.enumerate() {
                holes.in_row(row).iter().for_each(|&column| residuals[(index, column)] = T::default());
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn conclude(
        &self,
        data: &Block<'_>,
        first_row: usize,
        scores: MatRef<'_, T>,
        residuals: MatRef<'_, T>,
        mut results: MatMut<'_, f64>,
    ) {
        let sums = sums_of_squares(scores, &self.whitening)
            .into_iter()
            .zip(sums_of_squares(residuals, &self.residual_units));
        let (mut unwhitened, mut row_results) = (vec![0.0; scores.ncols()], vec![0.0; results.ncols()]);
        for (index, (t2, q)) in sums.enumerate() {
            let holes = data.holes.as_ref().map_or(0, |holes| holes.in_row(first_row + index).len());
            if holes == residuals.ncols() || (holes > 0 && self.missing == Missing::Drop) {
                row_results.fill(f64::NAN);
            } else {
                for (c, (unwhitened, unit)) in unwhitened.iter_mut().zip(self.score_units).enumerate() {
                    *unwhitened = scores[(index, c)].to_real::<f64>() * unit;
                }
                let residual = &|column| residuals[(index, column)].to_real();
                (self.statistic)(&Row { scores: &unwhitened, t2, q, residual }, &mut row_results);
            }
            row_results.iter().enumerate().for_each(|(column, &value)| results[(index, column)] = value);
        }
    }
}
