//! Statistics and moments of all the rows.
//!
//! A batch of chunks is centred on its own mean, which the host must know before the product starts.
//! So three batches are under way at once: one is uploaded, the one before it is multiplied, and an
//! earlier one is merged on other threads. The host waits only for work that has more behind it.

use std::{collections::VecDeque, ops::Range};

use super::OnGpu;
use crate::{
    Error, Result,
    backend::{
        FeatureAxis,
        gpu::{
            commands::Commands,
            kernels::{
                column_stats::{Anchor, PendingStats},
                covariance::{PendingTriangle, Triangle},
            },
            rect::{Axis, Rect},
            region::Region,
        },
    },
    data::heaviest,
    plan,
    runtime::{beside, zero_mat},
    stats::{ColumnStats, Moments, Standardizer, Summary, reciprocal},
};

/// Merging a smaller matrix takes less time than waking a thread.
const NARROWEST_TO_MERGE_ASIDE: usize = 128;

/// Chunks on the device, whose statistics are on their way to the host.
struct Batch<'r> {
    rects: &'r [Rect],
    chunks: Vec<Region>,
    stats: Stats<'r>,
}

/// The statistics of chunks that cut either the rows or the columns.
#[derive(Default)]
struct Stats<'r> {
    /// With the rows of the first chunk.
    joined: Option<(ColumnStats, Range<usize>)>,
    pending: VecDeque<(&'r Rect, PendingStats)>,
}

impl<'r> Stats<'r> {
    /// Loads a chunk, and returns it.
    fn start(
        &mut self,
        on_gpu: &OnGpu<'_>,
        commands: &Commands<'_>,
        rect: &'r Rect,
        anchor: Anchor,
    ) -> Result<Region> {
        let (chunk, weights) = (on_gpu.chunks.load(commands, rect)?, on_gpu.chunks.weights_of(rect));
        self.pending.push_back((rect, PendingStats::start(commands, &chunk, weights, anchor)?));
        Ok(chunk)
    }

    fn join_next(&mut self, commands: &Commands<'_>) -> Result<()> {
        let Some((rect, pending)) = self.pending.pop_front() else { return Ok(()) };
        let more = pending.read(commands)?;
        match &mut self.joined {
            None => self.joined = Some((more, rect.rows.clone())),
            Some((stats, rows)) if *rows == rect.rows => stats.append(more),
            Some((stats, _)) => stats.merge(&more),
        }
        Ok(())
    }

    fn finish(mut self, commands: &Commands<'_>) -> Result<ColumnStats> {
        commands.submit()?;
        (0..self.pending.len()).try_for_each(|_| self.join_next(commands))?;
        let (stats, _) = self.joined.expect("the data has rows and columns");
        let is_finite = stats.summary.columns.iter().all(|column| column.mean.anchor.is_finite());
        if is_finite { Ok(stats) } else { Err(Error::OutOfRange) }
    }
}

struct PendingMoments {
    summary: Summary,
    /// What takes each column's products back to its own unit.
    factors: Vec<f64>,
    triangle: PendingTriangle,
}

impl PendingMoments {
    /// Chan's update, as in [`Moments::merge`], straight from the device's sums.
    fn merge_into(self, total: &mut Moments) -> Result<()> {
        let (gap, factors) = (total.summary.merge(&self.summary), self.factors);
        self.triangle.read(total.comoments.as_mut(), |entry, product, i, j| {
            entry + (product * (factors[i] * factors[j]) + gap[i] * gap[j])
        })
    }
}

impl OnGpu<'_> {
    pub(super) fn stats_on_device(&self) -> Result<ColumnStats> {
        let (commands, rects) = (&self.commands()?, self.chunks.rects(self.chunks.shape().long_axis()));
        let mut stats = Stats::default();
        for rect in &rects {
            stats.start(self, commands, rect, Anchor::Exact)?;
            while stats.pending.front().is_some_and(|(_, pending)| pending.is_followed(commands)) {
                stats.join_next(commands)?;
            }
        }
        stats.finish(commands)
    }

    /// For rows whose summary is known.
    pub(super) fn moments_about(&self, summary: Summary) -> Result<Moments> {
        let (commands, rects) = (&self.commands()?, self.chunks.rects(Axis::Rows));
        let chunks = rects.iter().map(|rect| self.chunks.load(commands, rect));
        let pending = self.start_product(commands, summary, &rects, chunks)?;
        let mut total = self.no_moments()?;
        pending.triangle.end().wait(commands)?;
        pending.merge_into(&mut total).map(|()| total)
    }

    pub(super) fn moments_by_batches(&self, anchor: Anchor) -> Result<Moments> {
        let (commands, rects, columns) =
            (&self.commands()?, self.chunks.rects(Axis::Rows), self.chunks.shape().columns);
        let batch_len = match self.chunks.are_resident(&rects) {
            true => rects.len(),
            false => plan::chunks_a_batch(rects[0].shape()),
        };
        let (mut total, mut loaded, mut multiplied) =
            (self.no_moments()?, None, VecDeque::<PendingMoments>::new());
        for rects in rects.chunks(batch_len).chain([&[][..]]) {
            let is_followed = |pending: &&PendingMoments| pending.triangle.end().is_followed(commands);
            let arrived: Vec<_> =
                multiplied.drain(..multiplied.iter().take_while(is_followed).count()).collect();
            arrived.iter().try_for_each(|pending| pending.triangle.end().wait(commands))?;
            let (merged, next) = beside(
                !arrived.is_empty() && columns >= NARROWEST_TO_MERGE_ASIDE,
                || arrived.into_iter().try_for_each(|pending| pending.merge_into(&mut total)),
                || self.load_and_multiply(commands, rects, anchor, loaded.take()),
            );
            let (batch, product) = merged.and(next)?;
            loaded = Some(batch);
            multiplied.extend(product);
        }
        commands.submit()?;
        for pending in multiplied {
            pending.triangle.end().wait(commands)?;
            pending.merge_into(&mut total)?;
        }
        Ok(total)
    }

    /// Loads the chunks at `rects` in turns with multiplying those of the `earlier` batch.
    fn load_and_multiply<'r>(
        &self,
        commands: &Commands<'_>,
        rects: &'r [Rect],
        anchor: Anchor,
        earlier: Option<Batch<'_>>,
    ) -> Result<(Batch<'r>, Option<PendingMoments>)> {
        let mut batch = Batch { rects, chunks: Vec::new(), stats: Stats::default() };
        let mut load_next = || {
            let Some(rect) = rects.get(batch.chunks.len()) else { return Ok(()) };
            batch.chunks.push(batch.stats.start(self, commands, rect, anchor)?);
            commands.submit()
        };
        let Some(earlier) = earlier else {
            return rects.iter().try_for_each(|_| load_next()).map(|()| (batch, None));
        };
        // This gives the GPU work while the host waits for the earlier statistics.
        load_next()?;
        let summary = earlier.stats.finish(commands)?.summary;
        let in_turn = |(index, chunk)| if index == 0 { Ok(chunk) } else { load_next().map(|()| chunk) };
        let chunks = earlier.chunks.into_iter().enumerate().map(in_turn);
        let product = self.start_product(commands, summary, earlier.rects, chunks)?;
        Ok((batch, Some(product)))
    }

    fn start_product(
        &self,
        commands: &Commands<'_>,
        summary: Summary,
        rects: &[Rect],
        chunks: impl Iterator<Item = Result<Region>>,
    ) -> Result<PendingMoments> {
        let standardizers = Standardizer::to_unit_range(&summary);
        let terms = commands.upload_terms(&self.remaining(&standardizers))?;
        let weights = rects.iter().filter_map(|rect| self.chunks.weights_of(rect));
        let largest = weights.map(|weights| heaviest(weights).1).reduce(f64::max).unwrap_or(1.0);
        let roots = |weights: &[f64]| {
            commands.upload_reals(weights.iter().map(|weight| (weight * reciprocal(largest)).sqrt()))
        };
        let mut triangle = Triangle::new(commands, FeatureAxis::Lanes, standardizers.len());
        for (rect, chunk) in rects.iter().zip(chunks) {
            triangle.add(&chunk?, &terms, self.chunks.weights_of(rect).map(roots).transpose()?.as_ref())?;
        }
        Ok(PendingMoments {
            summary,
            factors: Standardizer::undoing(&standardizers, largest),
            triangle: triangle.finish()?,
        })
    }

    fn no_moments(&self) -> Result<Moments> {
        let columns = self.chunks.shape().columns;
        Ok(Moments { summary: Summary::empty(columns), comoments: zero_mat(columns, columns)? })
    }
}
