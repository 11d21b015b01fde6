//! The walk that all statistics of rows share. The backend projects a chunk of rows, and each thread
//! then rebuilds a small block of them at a time, so no n×d matrix is ever held.

use std::ops::Range;

use faer::{Accum, MatMut, MatRef, Par, linalg::matmul::matmul, reborrow::ReborrowMut};
use nalgebra::DMatrix;

use crate::{
    Error, Missing, Model, Result,
    backend::{Engine, cpu::Cpu},
    data::{Arithmetic, CellsMut, Destination, Source, as_faer, as_faer_mut, steps, zeros},
    dataset::Dataset,
    features::{Feature, fit_f32},
    parallel::try_for_each,
    standardizer::Standardizer,
};

const SCORES_A_CHUNK: usize = 1 << 20;
const VALUES_A_BLOCK: usize = 1 << 14;
const BLOCKS_A_TASK: usize = 16;

/// One row, as a statistic sees it.
pub(super) struct Row<'a> {
    /// On the components that have variance, and not whitened.
    pub scores: &'a [f64],
    /// What the scores explain of the standardized row.
    pub fitted: &'a [f64],
    /// What they leave. It is 0 at a hole.
    pub residual: &'a [f64],
}

pub(super) fn sum_of_squares(values: &[f64]) -> f64 {
    // Independent sums, which the compiler can vectorize.
    let (chunks, rest) = values.as_chunks::<8>();
    let sums =
        chunks.iter().fold([0.0; 8], |sums, chunk| std::array::from_fn(|i| sums[i] + chunk[i] * chunk[i]));
    sums.into_iter().chain(rest.iter().map(|value| value * value)).sum()
}

type Statistic<'a> = &'a (dyn Fn(&Row<'_>, &mut [f64]) + Sync);

struct Walk<'a> {
    model: &'a Model,
    statistic: Statistic<'a>,
    standardizers: Vec<Standardizer>,
    score_units: Vec<f64>,
    arithmetic: Arithmetic,
}

impl Model {
    /// A matrix with a row of `width` results, from `statistic`, for each row of `x`.
    pub(super) fn per_row(
        &self,
        x: Source<'_>,
        width: usize,
        statistic: Statistic<'_>,
    ) -> Result<DMatrix<f64>> {
        let (shape, monitor) = (x.shape(), self.monitored(x, 2).monitor);
        if shape.columns != self.n_features() {
            return Err(Error::WrongWidth { expected: self.n_features(), found: shape.columns });
        }
        let walk = Walk {
            model: self,
            statistic,
            standardizers: self.features().iter().map(Feature::standardizer).collect(),
            score_units: self.score_units(),
            arithmetic: if fit_f32(self.features()) && !self.has_faint_components() {
                Arithmetic::of(x.kind())
            } else {
                Arithmetic::F64
            },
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

impl Walk<'_> {
    fn chunk(&self, data: Dataset<'_>, scores: &mut Vec<f64>, mut results: MatMut<'_, f64>) -> Result<()> {
        let (rows, (k, d)) = (data.shape().rows, self.model.components().shape());
        scores.resize(rows * k, 0.0);
        let data = self.model.write_scores(
            data,
            Destination::Host(CellsMut::F64(MatMut::from_row_major_slice_mut(scores, rows, k))),
        )?;

        let block_rows = (VALUES_A_BLOCK / d).max(16);
        let mut tasks = Vec::new();
        for (rows, scores) in
            steps(0..rows, BLOCKS_A_TASK * block_rows).zip(scores.chunks_mut(BLOCKS_A_TASK * block_rows * k))
        {
            let own;
            (own, results) = results.split_at_row_mut(rows.len());
            tasks.push((rows, scores, own));
        }
        try_for_each(&mut tasks, |(rows, scores, results)| {
            let mut scratch = vec![0.0; 2 * block_rows.min(rows.len()) * d];
            for (block, scores) in steps(rows.clone(), block_rows).zip(scores.chunks_mut(block_rows * k)) {
                self.block(
                    &data,
                    block.clone(),
                    scores,
                    &mut scratch,
                    results.rb_mut().subrows_mut(block.start - rows.start, block.len()),
                )?;
            }
            Ok(())
        })
    }

    fn block(
        &self,
        data: &Dataset<'_>,
        rows: Range<usize>,
        scores: &mut [f64],
        scratch: &mut [f64],
        mut results: MatMut<'_, f64>,
    ) -> Result<()> {
        let (n, rank, (k, d)) = (rows.len(), self.model.rank(), self.model.components().shape());
        data.monitor.advance(n * d)?;
        let table = data.table().expect("the chunk is on the host").part(rows.clone(), 0..d);
        let (residuals, fitted) = scratch[..2 * n * d].split_at_mut(n * d);
        let z = Destination::Host(CellsMut::F64(MatMut::from_row_major_slice_mut(residuals, n, d)));
        Cpu::plain(table, self.arithmetic).standardize(&self.standardizers, z)?;

        scores.chunks_exact_mut(k).for_each(|scores| {
            scores.iter_mut().zip(&self.score_units).for_each(|(score, unit)| *score *= unit)
        });
        let (kept, components) = (
            MatRef::from_row_major_slice(scores, n, k).subcols(0, rank),
            as_faer(self.model.components()).subrows(0, rank),
        );
        matmul(
            MatMut::from_row_major_slice_mut(fitted, n, d),
            Accum::Replace,
            kept,
            components,
            1.0,
            Par::Seq,
        );

        let mut row_results = vec![0.0; results.ncols()];
        for (index, (residual, fitted)) in
            residuals.chunks_exact_mut(d).zip(fitted.chunks_exact(d)).enumerate()
        {
            residual.iter_mut().zip(fitted).for_each(|(residual, fitted)| *residual -= fitted);
            let holes = data.holes.as_ref().map_or(&[][..], |holes| holes.in_row(rows.start + index));
            holes.iter().for_each(|&column| residual[column] = 0.0);
            if holes.len() == d || (!holes.is_empty() && self.model.options.missing == Missing::Drop) {
                row_results.fill(f64::NAN);
            } else {
                (self.statistic)(
                    &Row { scores: &scores[index * k..][..rank], fitted, residual },
                    &mut row_results,
                );
            }
            results
                .rb_mut()
                .row_mut(index)
                .iter_mut()
                .zip(&row_results)
                .for_each(|(result, value)| *result = *value);
        }
        Ok(())
    }
}
