//! The walk that all statistics of rows share. The backend projects a chunk of rows, and each thread
//! then rebuilds a small block of them at a time, so no n×d matrix is ever held.

use std::ops::Range;

use faer::{
    Accum, Mat, MatMut, MatRef, Par, linalg::matmul::matmul, reborrow::ReborrowMut, traits::ComplexField,
};
use nalgebra::DMatrix;

use crate::{
    Error, Missing, Model, Result,
    backend::{
        Engine,
        cpu::{Cpu, simd::vectorized},
    },
    data::{Destination, Real, Source, as_faer_mut, steps, with_float},
    dataset::Dataset,
    features::Feature,
    memory::zeros,
    parallel::try_for_each,
    standardizer::Standardizer,
};

const SCORES_A_CHUNK: usize = 1 << 20;
const VALUES_A_BLOCK: usize = 1 << 15;
const BLOCKS_A_TASK: usize = 8;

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

/// Σ(value·factor)², in independent sums that the compiler can vectorize.
#[inline(always)]
fn sum_of_squares<T: Real>(values: &[T], factors: &[f64]) -> f64 {
    let ((values, last_values), (factors, last_factors)) =
        (values.as_chunks::<16>(), factors.as_chunks::<16>());
    let mut sums = [0.0; 16];
    for (values, factors) in values.iter().zip(factors) {
        for i in 0..16 {
            sums[i] += (values[i].to_real::<f64>() * factors[i]).powi(2);
        }
    }
    let mut last = 0.0;
    for (value, factor) in last_values.iter().zip(last_factors) {
        last += (value.to_real::<f64>() * factor).powi(2);
    }
    for half in [8, 4, 2, 1] {
        for i in 0..half {
            sums[i] += sums[i + half];
        }
    }
    sums[0] + last
}

type Statistic<'a> = &'a (dyn Fn(&Row<'_>, &mut [f64]) + Sync);

struct Walk<'a, T> {
    model: &'a Model,
    statistic: Statistic<'a>,
    /// Takes scores to what they explain of the standardized row, negated: d×rank.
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
        let walk = Walk {
            model: self,
            statistic,
            unexplain: Mat::from_fn(shape.columns, self.rank(), |j, c| {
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

impl<T: Real + ComplexField> Walk<'_, T> {
    fn chunk(&self, data: Dataset<'_>, scores: &mut Vec<T>, mut results: MatMut<'_, f64>) -> Result<()> {
        let (rows, (k, d)) = (data.shape().rows, self.model.components().shape());
        scores.resize(rows * k, T::default());
        let data = self.model.write_scores(data, by_rows(scores, k))?;

        let block_rows = (VALUES_A_BLOCK / d).max(16);
        let mut tasks = Vec::new();
        for rows in steps(0..rows, BLOCKS_A_TASK * block_rows) {
            let own;
            (own, results) = results.split_at_row_mut(rows.len());
            tasks.push((rows, own));
        }
        try_for_each(&mut tasks, |(rows, results)| {
            let mut residuals = vec![T::default(); block_rows.min(rows.len()) * d];
            for block in steps(rows.clone(), block_rows) {
                let (scores, residuals) =
                    (&scores[block.start * k..block.end * k], &mut residuals[..block.len() * d]);
                self.find_residuals(&data, block.clone(), scores, residuals)?;
                let results = results.rb_mut().subrows_mut(block.start - rows.start, block.len());
                vectorized!(_ => self.conclude(&data, block.start, scores, residuals, results));
            }
            Ok(())
        })
    }

    fn find_residuals(
        &self,
        data: &Dataset<'_>,
        rows: Range<usize>,
        scores: &[T],
        residuals: &mut [T],
    ) -> Result<()> {
        let (n, (k, d)) = (rows.len(), self.model.components().shape());
        data.monitor.advance(n * d)?;
        let table = data.table().expect("the chunk is on the host").part(rows, 0..d);
        Cpu::plain(table, T::ARITHMETIC).standardize(&self.standardizers, by_rows(residuals, d))?;
        let scores = MatRef::from_column_major_slice(scores, k, n).subrows(0, self.unexplain.ncols());
        let residuals = MatMut::from_column_major_slice_mut(residuals, d, n);
        matmul(residuals, Accum::Add, &self.unexplain, scores, T::from_f32(1.0), Par::Seq);
        Ok(())
    }

    #[inline(always)]
    fn conclude(
        &self,
        data: &Dataset<'_>,
        first_row: usize,
        scores: &[T],
        residuals: &mut [T],
        mut results: MatMut<'_, f64>,
    ) {
        let (k, d) = self.model.components().shape();
        let (mut unwhitened, mut row_results) =
            (vec![0.0; self.unexplain.ncols()], vec![0.0; results.ncols()]);
        for (index, (residual, scores)) in
            residuals.chunks_exact_mut(d).zip(scores.chunks_exact(k)).enumerate()
        {
            let holes = data.holes.as_ref().map_or(&[][..], |holes| holes.in_row(first_row + index));
            if holes.len() == d || (!holes.is_empty() && self.model.options.missing == Missing::Drop) {
                row_results.fill(f64::NAN);
            } else {
                holes.iter().for_each(|&column| residual[column] = T::default());
                for ((unwhitened, score), unit) in unwhitened.iter_mut().zip(scores).zip(&self.score_units) {
                    *unwhitened = score.to_real::<f64>() * unit;
                }
                let row = Row {
                    scores: &unwhitened,
                    t2: sum_of_squares(&scores[..unwhitened.len()], &self.whitening),
                    q: sum_of_squares(residual, self.residual_units),
                    residual: &|column| residual[column].to_real(),
                };
                (self.statistic)(&row, &mut row_results);
            }
            results
                .rb_mut()
                .row_mut(index)
                .iter_mut()
                .zip(&row_results)
                .for_each(|(result, value)| *result = *value);
        }
    }
}

fn by_rows<T: Real>(values: &mut [T], columns: usize) -> Destination<'_> {
    let rows = values.len() / columns;
    Destination::Host(T::erase_mut(MatMut::from_row_major_slice_mut(values, rows, columns)))
}
