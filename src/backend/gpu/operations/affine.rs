//! The affine map of all the data, whose chunks may cut the lanes or the depth.

use std::ops::Range;

use faer::MatRef;

use crate::{
    Result,
    backend::{
        FeatureAxis,
        gpu::{
            chunks::Chunks,
            commands::Commands,
            kernels::project::{Product, Total, Weights},
            rect::{Axis, Rect},
            sink::Sink,
            submission::Span,
        },
    },
    data::steps,
    stats::Standardizer,
};

/// Z·weights + bias if the features are the depth, and Zᵀ·weights + bias if they are the lanes.
pub(super) struct Projection<'a> {
    pub commands: &'a Commands<'a>,
    pub chunks: &'a Chunks<'a>,
    pub features: FeatureAxis,
    pub standardizers: &'a [Standardizer],
    pub weights: MatRef<'a, f64>,
    pub bias: Option<&'a [f64]>,
}

/// How many columns, in whole quads, a product may have if its weights and its result have these rows.
pub(super) fn band_width(commands: &Commands<'_>, of_weights: usize, of_result: usize) -> usize {
    let Commands { gpu, arithmetic, .. } = *commands;
    let for_weights = gpu.scratch_limit() / arithmetic.kind().bytes() / (of_weights + 1);
    (for_weights.min(gpu.most_sums(arithmetic) / of_result.next_multiple_of(4)) / 4).max(1) * 4
}

/// How many rows, in whole quads, a product of this width may have.
pub(super) fn most_lanes(commands: &Commands<'_>, width: usize) -> usize {
    (commands.gpu.most_sums(commands.arithmetic) / width.next_multiple_of(4) / 4).max(1) * 4
}

impl Projection<'_> {
    pub fn run(&self, sink: &mut Sink<'_>) -> Result<()> {
        let axis = self.chunks.shape().long_axis();
        let rects = self.chunks.rects(axis);
        let cuts_depth = (axis == Axis::Columns) == (self.features == FeatureAxis::Depth);
        let first = self.oriented(&rects[0]).shape();
        let width = band_width(self.commands, first.rows, if cuts_depth { first.columns } else { 1 });
        steps(0..self.weights.ncols(), width).try_for_each(|band| match cuts_depth {
            true => self.sum_chunks(&rects, band, sink),
            false => self.map_chunks(&rects, band, sink),
        })
    }

    /// Each chunk adds to the whole result.
    fn sum_chunks(&self, rects: &[Rect], band: Range<usize>, sink: &mut Sink<'_>) -> Result<()> {
        let result = Rect { rows: self.oriented(&rects[0]).columns, columns: band.clone() };
        let mut total = Total::new(self.commands, result.shape(), sink.is_column_major());
        let mut terms = Terms::new(self.commands, self.standardizers);
        for rect in rects {
            let chunk = self.chunks.load(self.commands, rect)?;
            let weights = self.upload_weights(self.oriented(rect).rows, band.clone())?;
            total.add(&Product::new(self.commands, self.features, &chunk, terms.of(rect)?, &weights))?;
        }
        sink.put(total.finish()?, &result)
    }

    /// Each chunk gives some rows of the result.
    fn map_chunks(&self, rects: &[Rect], band: Range<usize>, sink: &mut Sink<'_>) -> Result<()> {
        let weights = self.upload_weights(0..self.weights.nrows(), band.clone())?;
        let mut terms = Terms::new(self.commands, self.standardizers);
        for rect in rects {
            let (chunk, first) = (self.chunks.load(self.commands, rect)?, self.oriented(rect).columns.start);
            let whole = Product::new(self.commands, self.features, &chunk, terms.of(rect)?, &weights);
            for lanes in steps(0..whole.shape().rows, most_lanes(self.commands, band.len())) {
                let result = Rect { rows: first + lanes.start..first + lanes.end, columns: band.clone() };
                let product = whole.part(lanes);
                if !sink.direct(&result).map_or(Ok(false), |target| product.try_write(&target))? {
                    sink.put(product.result(sink.is_column_major())?, &result)?;
                }
            }
        }
        Ok(())
    }

    /// A rectangle of the data, with the depth as its rows.
    fn oriented(&self, rect: &Rect) -> Rect {
        if self.features == FeatureAxis::Depth { rect.clone().transposed() } else { rect.clone() }
    }

    /// With the bias, if the depth starts here.
    fn upload_weights(&self, depth: Range<usize>, band: Range<usize>) -> Result<Weights> {
        let bias = self.bias.filter(|_| depth.start == 0).map(|bias| &bias[band.clone()]);
        Weights::upload(self.commands, self.weights.get(depth, band), bias)
    }
}

/// The terms of the latest chunk's features, which the next chunk often shares.
pub(super) struct Terms<'a> {
    commands: &'a Commands<'a>,
    standardizers: &'a [Standardizer],
    latest: Option<(Range<usize>, Span)>,
}

impl<'a> Terms<'a> {
    pub fn new(commands: &'a Commands<'a>, standardizers: &'a [Standardizer]) -> Self {
        Self { commands, standardizers, latest: None }
    }

    pub fn of(&mut self, rect: &Rect) -> Result<&Span> {
        let terms = match self.latest.take() {
            Some((features, terms)) if features == rect.columns => terms,
            _ => self.commands.upload_terms(&self.standardizers[rect.columns.clone()])?,
        };
        Ok(&self.latest.insert((rect.columns.clone(), terms)).1)
    }
}
