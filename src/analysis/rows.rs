//! The walk that all statistics of rows share. The backend projects a chunk of rows, and each thread
//! then rebuilds a small block of them at a time, so no n×d matrix is ever held.

use std::ops::Range;

use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    linalg::matmul::matmul,
    reborrow::{Reborrow, ReborrowMut},
    traits::ComplexField,
};
use nalgebra::DMatrix;

use crate::{
    Error, Missing, Model, Result,
    backend::{
        Engine,
        cpu::{Cpu, simd::vectorized},
    },
    data::{Destination, Real, Source, as_faer_mut, row_slice, steps, with_float},
    dataset::Dataset,
    features::Feature,
    memory::{check_room, faer_scratch, zeroed, zeros},
    parallel::try_for_each,
    standardizer::Standardizer,
};

const SCORES_A_CHUNK: usize = 1 << 20;
const VALUES_A_BLOCK: usize = 1 << 15;
const VALUES_A_TASK: usize = 8 * VALUES_A_BLOCK;

/// One row, as a statistic sees it.
pub(super) struct Row<'a> {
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

type Statistic<'a> = &'a (dyn Fn(&Row<'_>, &mut [f64]) + Sync);

struct Walk<'a, T> {
    model: &'a Model,
    statistic: Statistic<'a>,
    /// Takes scores to what they explain of the standardized row, negated: rank×d.
    unexplain: Mat<T>,
    standardizers: Vec<Standardizer>,
    score_units: Vec<f64>,
    /// What takes each score to a variance of 1.
    whitening: Vec<f64>,
    residual_units: &'a [f64],
}

impl Model {
    /// A matrix with a row of `width` results, from `statistic`, for each row of `x`.
    pub(super) fn per_row(
        &self,
        x: Source<'_>,
        width: usize,
        statistic: Statistic<'_>,
    ) -> Result<DMatrix<f64>> {
        self.per_row_in(&vec![1.0; self.n_features()], x, width, statistic)
    }

    /// The same, with each residual multiplied by its column's unit on the way into `q`.
    pub(super) fn per_row_in(
        &self,
        residual_units: &[f64],
        x: Source<'_>,
        width: usize,
        statistic: Statistic<'_>,
    ) -> Result<DMatrix<f64>> {
        if x.shape().columns != self.n_features() {
            return Err(Error::WrongWidth { expected: self.n_features(), found: x.shape().columns });
        }
        with_float!(self.arithmetic_for_residuals(x.kind()), T => self.walk::<T>(residual_units, x, width, statistic))
    }

    fn walk<T: Real + ComplexField>(
        &self,
        residual_units: &[f64],
        x: Source<'_>,
        width: usize,
        statistic: Statistic<'_>,
    ) -> Result<DMatrix<f64>> {
        let (shape, monitor, score_units) = (x.shape(), self.monitored(x, 2).monitor, self.score_units());
        check_room((self.rank() + 3) * shape.columns)?;
        let walk = Walk {
            model: self,
            statistic,
            unexplain: Mat::from_fn(self.rank(), shape.columns, |c, j| {
                <T as Real>::from_f64(-self.components()[(c, j)] * score_units[c])
            }),
            standardizers: self.features().iter().map(Feature::standardizer).collect(),
            whitening: score_units
                .iter()
                .zip(self.explained_variance())
                .take(self.rank())
                .map(|(unit, variance)| unit / variance.sqrt())
                .collect(),
            residual_units,
            score_units,
        };
        let (mut results, mut scores) = (zeros(shape.rows, width)?, Vec::new());
        let chunk_rows = match x {
            Source::Host(_) => SCORES_A_CHUNK / self.n_components(),
            Source::Device(_) => 8 * SCORES_A_CHUNK / shape.columns,
            Source::Sparse(_) => shape.rows,
        };
        for rows in steps(0..shape.rows, chunk_rows.max(1)) {
            let downloaded;
            let chunk = match x {
                Source::Host(cells) => Source::Host(cells.part(rows.clone(), 0..shape.columns)),
                Source::Device(resident) => {
                    downloaded = resident.download(rows.clone())?;
                    Source::Host(downloaded.cells())
                }
                Source::Sparse(_) => x,
            };
            let mut chunk = Dataset::new(chunk, None);
            chunk.monitor = monitor.clone();
            walk.chunk(chunk, &mut scores, as_faer_mut(&mut results).get_mut(rows.clone(), ..)).map_err(
                |error| match error {
                    Error::NotFinite { row, column, value } => {
                        Error::NotFinite { row: rows.start + row, column, value }
                    }
                    error => error,
                },
            )?;
        }
        Ok(results)
    }
}

/// Scores and residuals are column-major, so that sums along the rows are vectorized.
impl<T: Real + ComplexField> Walk<'_, T> {
    fn chunk(&self, data: Dataset<'_>, scores: &mut Vec<T>, mut results: MatMut<'_, f64>) -> Result<()> {
        let (rows, (k, d)) = (data.shape().rows, self.model.components().shape());
        check_room((rows * k).saturating_sub(scores.len()))?;
        scores.resize(rows * k, T::default());
        let mut scores = MatMut::from_column_major_slice_mut(scores, rows, k);
        let data = self.model.write_scores(data, Destination::Host(T::erase_mut(scores.rb_mut())))?;
        let scores = scores.rb().subcols(0, self.unexplain.nrows());

        let block_rows = (VALUES_A_BLOCK / d).max(1).next_multiple_of(16);
        let mut tasks = Vec::new();
        for rows in steps(0..rows, (VALUES_A_TASK / d).max(1).next_multiple_of(block_rows)) {
            let own;
            (own, results) = results.split_at_row_mut(rows.len());
            tasks.push((rows, own));
        }
        try_for_each(&mut tasks, |(rows, results)| {
            faer_scratch::reserve()?;
            let mut residuals = zeroed(block_rows.min(rows.len()) * d)?;
            for block in steps(rows.clone(), block_rows) {
                let scores = scores.subrows(block.start, block.len());
                let mut residuals =
                    MatMut::from_column_major_slice_mut(&mut residuals[..block.len() * d], block.len(), d);
                self.find_residuals(&data, block.clone(), scores, residuals.rb_mut())?;
                let results = results.rb_mut().subrows_mut(block.start - rows.start, block.len());
                vectorized!(_ => self.conclude(&data, block.start, scores, residuals.rb(), results));
            }
            Ok(())
        })
    }

    fn find_residuals(
        &self,
        data: &Dataset<'_>,
        rows: Range<usize>,
        scores: MatRef<'_, T>,
        mut residuals: MatMut<'_, T>,
    ) -> Result<()> {
        data.monitor.advance(rows.len() * residuals.ncols())?;
        let table = data.table().expect("the chunk is on the host").part(rows.clone(), 0..residuals.ncols());
        Cpu::plain(table, T::ARITHMETIC)
            .standardize(&self.standardizers, Destination::Host(T::erase_mut(residuals.rb_mut())))?;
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
        data: &Dataset<'_>,
        first_row: usize,
        scores: MatRef<'_, T>,
        residuals: MatRef<'_, T>,
        mut results: MatMut<'_, f64>,
    ) {
        let sums = sums_of_squares(scores, &self.whitening)
            .into_iter()
            .zip(sums_of_squares(residuals, self.residual_units));
        let (mut unwhitened, mut row_results) = (vec![0.0; scores.ncols()], vec![0.0; results.ncols()]);
        for (index, (t2, q)) in sums.enumerate() {
            let holes = data.holes.as_ref().map_or(0, |holes| holes.in_row(first_row + index).len());
            if holes == residuals.ncols() || (holes > 0 && self.model.options.missing == Missing::Drop) {
                row_results.fill(f64::NAN);
            } else {
                for (c, (unwhitened, unit)) in unwhitened.iter_mut().zip(&self.score_units).enumerate() {
                    *unwhitened = scores[(index, c)].to_real::<f64>() * unit;
                }
                let residual = &|column| residuals[(index, column)].to_real();
                (self.statistic)(&Row { scores: &unwhitened, t2, q, residual }, &mut row_results);
            }
            row_results.iter().enumerate().for_each(|(column, &value)| results[(index, column)] = value);
        }
    }
}
