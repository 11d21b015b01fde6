//! The repeated products of the top-k solver: with the square of the data, or with a square matrix.

use faer::{Mat, MatRef};

use super::{
    OnGpu,
    affine::{Terms, band_width},
};
use crate::{
    Result,
    backend::{
        FeatureAxis, Multiply, Passes,
        gpu::{
            Gpu,
            chunks::Chunks,
            commands::Commands,
            kernels::project::{Product, Total, Weights},
            rect::{Axis, Rect},
            region::Region,
            sink::{self, Sink},
            submission::Span,
        },
    },
    data::{Arithmetic, Block, Cells, CellsMut, Destination, Shape, Storage, heaviest, steps},
    runtime::zero_mat,
    stats::Standardizer,
};

impl Gpu {
    /// Multiplies by a symmetric `matrix` that stays on the device. `None` if it is too small to
    /// repay the trips there and back, or too large for half of the budget.
    pub(crate) fn multiplier<'a>(
        &self,
        matrix: MatRef<'a, f64>,
        arithmetic: Arithmetic,
    ) -> Option<Box<Multiply<'a>>> {
        let (order, room) = (matrix.nrows(), self.memory_budget() / 2);
        // Buffers are rounded up.
        let needed = order * order * arithmetic.kind().bytes() / 8 * 9;
        if order < self.tuning.smallest_for_solver || needed > room || !self.can_do(arithmetic) {
            return None;
        }
        // Its transpose is the same matrix, with each chunk of rows in one piece.
        let data = Block::new(Storage::Host(Cells::F64(matrix.transpose())), None);
        let on_gpu = OnGpu { chunks: Chunks::new(self.clone(), data, room), arithmetic };
        let as_it_is = vec![Standardizer::IDENTITY; order];
        Some(Box::new(move |vectors| on_gpu.project_transposed(&as_it_is, vectors)))
    }
}

/// Zᵀ·diag(weights/heaviest)·Z·V, whose scores Z·V never leave the device.
struct Square<'a> {
    commands: &'a Commands<'a>,
    chunks: &'a Chunks<'a>,
    rects: &'a [Rect],
    standardizers: &'a [Standardizer],
    heaviest: f64,
}

impl OnGpu<'_> {
    pub(super) fn times_square(
        &self,
        standardizers: &[Standardizer],
        vectors: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let (commands, chunks, axis) = (&self.commands()?, &self.chunks, self.chunks.shape().long_axis());
        let (rects, heaviest) =
            (&chunks.rects(axis), chunks.data.weights.as_deref().map_or(1.0, |all| heaviest(all).1));
        let square = Square { commands, chunks, rects, standardizers, heaviest };
        let longer_side = rects[0].rows.len().max(rects[0].columns.len());
        let mut images = zero_mat(vectors.nrows(), vectors.ncols())?;
        sink::fill(commands, Destination::Host(CellsMut::F64(images.as_mut())), |sink| {
            steps(0..vectors.ncols(), band_width(commands, longer_side, longer_side)).try_for_each(|band| {
                let (result, vectors) =
                    (Rect { rows: 0..vectors.nrows(), columns: band.clone() }, vectors.get(.., band));
                match axis {
                    Axis::Rows => sink.put(square.by_rows(vectors)?, &result),
                    Axis::Columns => square.by_columns(vectors, &result, sink),
                }
            })
        })?;
        images *= faer::Scale(heaviest);
        Ok(images)
    }
}

impl<'a> Square<'a> {
    /// Each chunk serves both products, so data that streams is uploaded once for the two.
    fn by_rows(&self, vectors: MatRef<'_, f64>) -> Result<Region> {
        let commands = self.commands;
        let (terms, weights) =
            (commands.upload_terms(self.standardizers)?, Weights::upload(commands, vectors, None)?);
        let mut images =
            Total::new(commands, Shape { rows: vectors.nrows(), columns: vectors.ncols() }, true);
        for rect in self.rects {
            let chunk = self.chunks.load(commands, rect)?;
            let scores =
                Product::new(commands, FeatureAxis::Depth, &chunk, &terms, &weights).result(false)?;
            self.chunks.data.reporter.advance(rect.rows.len() * rect.columns.len())?;
            images.add(&self.back(&chunk, &terms, &Weights::of(&scores), self.row_factors(rect)?))?;
        }
        images.finish()
    }

    fn by_columns(&self, vectors: MatRef<'_, f64>, result: &Rect, sink: &mut Sink<'_>) -> Result<()> {
        let (commands, mut terms) = (self.commands, Terms::new(self.commands, self.standardizers));
        let mut scores =
            Total::new(commands, Shape { rows: self.rects[0].rows.len(), columns: vectors.ncols() }, false);
        for rect in self.rects {
            let chunk = self.chunks.load(commands, rect)?;
            let weights = Weights::upload(commands, vectors.get(rect.columns.clone(), ..), None)?;
            scores.add(&Product::new(commands, FeatureAxis::Depth, &chunk, terms.of(rect)?, &weights))?;
        }
        let (scores, row_factors) = (Weights::of(&scores.finish()?), self.row_factors(&self.rects[0])?);
        for rect in self.rects {
            let chunk = self.chunks.load(commands, rect)?;
            let images = self.back(&chunk, terms.of(rect)?, &scores, row_factors.clone()).result(true)?;
            sink.put(images, &Rect { rows: rect.columns.clone(), columns: result.columns.clone() })?;
        }
        Ok(())
    }

    fn back<'p>(
        &'p self,
        chunk: &Region,
        terms: &'p Span,
        scores: &'p Weights,
        row_factors: Option<Span>,
    ) -> Product<'p> {
        Product::new(self.commands, FeatureAxis::Lanes, chunk, terms, scores).with_row_factors(row_factors)
    }

    fn row_factors(&self, rect: &Rect) -> Result<Option<Span>> {
        let shares =
            |weights: &[f64]| self.commands.upload_reals(weights.iter().map(|weight| weight / self.heaviest));
        self.chunks.weights_of(rect).map(shares).transpose()
    }
}
