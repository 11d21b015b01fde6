//! The symmetric product ZᵀZ, over one triangle and in one pass over the data.
//!
//! The depth is cut into segments, which run in parallel and merge up a fixed tree. A segment goes
//! a panel at a time: it packs each group of lanes once, then multiplies each pair of groups.

use std::ops::Range;

use faer::Mat;

use super::{
    Cpu,
    bytes::{Bytes, Dot},
    multiply::{BAND, Operand, PerLane, Product},
    packer::{Packer, Prepared},
    panel::{Panel, STRIP},
    prefetch::Prefetcher,
    simd::vectorized,
};
use crate::{
    Result,
    backend::{FeatureAxis, SLAB},
    data::{Real, Shape, Table, steps},
    runtime::{Reporter, check_room, for_each, thread_count, try_for_each, try_tree_reduce, zero_mat},
    stats::{Moments, Standardizer, Summary},
};

/// The lanes that are packed together.
const GROUP: usize = 4 * BAND;
/// The bytes in a narrow panel: enough to hide its bookkeeping, and well inside the L2 cache.
const PANEL_BYTES: usize = 256 << 10;
// Integers are centred once a panel, so its pairs of rows must fit one slab, even at just two strips.
const _: () = assert!(PANEL_BYTES / size_of::<f32>() / (2 * STRIP) <= 2 * SLAB);
/// Past this width, a matrix of sums for each thread would take too much memory.
const WIDEST_IN_PARALLEL: usize = 1024;
/// In panels.
const LONGEST_SEGMENT: usize = 256;

/// Each panel is centred on its own mean, and merged into the moments so far. A segment is multiplied as
/// integers until it comes to a panel that has other numbers.
pub fn moments<T: Real>(cpu: &Cpu<'_>) -> Result<Moments> {
    let blocking = Blocking::new::<T>(cpu.x, cpu.reporter);
    // Rows of one strip wait for memory, whatever their arithmetic.
    let dot = Dot::best().filter(|_| cpu.weights.is_none() && blocking.lanes > STRIP);
    let of_segment = |rows: Range<usize>| {
        let part = |group: &Group<T>, rows: &Range<usize>| cpu.x.part(rows.clone(), group.lanes.clone());
        let mut dot = dot.filter(|_| Bytes::may_hold(&cpu.x.part(rows.clone(), 0..blocking.lanes)));
        let (groups, comoments) = blocking.triangle::<T>(rows, &mut |groups, rows, in_parallel| {
            if let Some(form) = dot {
                for_each(groups, in_parallel, |group| {
                    group.of_bytes = group.bytes.pack(&part(group, &rows), form)
                });
                dot.take_if(|_| groups.iter().any(|group| group.of_bytes.is_none()));
            }
            for_each(groups, in_parallel && dot.is_none(), |group| {
                let summary = group.of_bytes.take().filter(|_| dot.is_some()).unwrap_or_else(|| {
                    let (summary, factors) =
                        group.packer.pack_centred(&part(group, &rows), cpu.weights_of(&rows));
                    group.factors[..factors.len()].copy_from_slice(&factors);
                    summary
                });
                group.gap[..summary.columns.len()].copy_from_slice(&group.summary.merge(&summary));
            });
            dot
        })?;
        let weight = groups[0].summary.weight;
        let columns = groups.into_iter().flat_map(|group| group.summary.columns).collect();
        Ok(Moments { summary: Summary { weight, columns }, comoments })
    };
    blocking.over_segments(&of_segment, &|moments, more| moments.merge(&more))
}

pub fn gram<T: Real>(cpu: &Cpu<'_>, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
    let (x, prepared) = (cpu.x.transposed(), Prepared::<T>::new(standardizers)?);
    let blocking = Blocking::new::<T>(x, cpu.reporter);
    let pack = |groups: &mut [Group<T>], features: Range<usize>, in_parallel| {
        for_each(groups, in_parallel, |group| {
            let part = x.part(features.clone(), group.lanes.clone());
            group.packer.pack(&part, &prepared, FeatureAxis::Depth, features.start);
        });
        None
    };
    blocking.over_segments(&|features| Ok(blocking.triangle(features, &mut { pack })?.1), &|gram, more| {
        *gram += more
    })
}

/// Packs the groups at some depths, in parallel or not. Returns their form, if that is integers.
type Pack<'a, T> = dyn FnMut(&mut [Group<T>], Range<usize>, bool) -> Option<Dot> + 'a;

struct Blocking<'a> {
    x: Table<'a>,
    reporter: &'a Reporter,
    depth: usize,
    lanes: usize,
    panel_depth: usize,
}

impl<'a> Blocking<'a> {
    fn new<T>(x: Table<'a>, reporter: &'a Reporter) -> Self {
        let Shape { rows: depth, columns: lanes } = x.shape();
        // Wide panels leave the cache anyway, and deep ones add to the f64 sums less often.
        let least_depth = if lanes > 2 * GROUP { SLAB } else { SLAB / 2 };
        let panel_depth = (PANEL_BYTES / size_of::<T>() / lanes.next_multiple_of(STRIP)).max(least_depth);
        Self { x, reporter, depth, lanes, panel_depth: panel_depth / STRIP * STRIP }
    }

    fn over_segments<R: Send>(
        &self,
        leaf: &(dyn Fn(Range<usize>) -> Result<R> + Sync),
        merge: &(dyn Fn(&mut R, R) + Sync),
    ) -> Result<R> {
        // Long enough that a merge costs nothing beside it, and short enough for f64 sums.
        let shortest = if self.lanes > WIDEST_IN_PARALLEL {
            LONGEST_SEGMENT
        } else {
            (32 * self.lanes).div_ceil(self.panel_depth)
        };
        let panels = self.depth.div_ceil(64 * self.panel_depth).min(LONGEST_SEGMENT).max(shortest);
        // A power of two shares out evenly among the usual numbers of cores.
        let count = self.depth.div_ceil(panels * self.panel_depth).next_power_of_two();
        let segment = self.depth.div_ceil(count).next_multiple_of(STRIP);
        let in_parallel = self.lanes <= WIDEST_IN_PARALLEL;
        // A segment at work holds a panel, its sums and their copy, and one sum for each level above.
        let at_once = if in_parallel && count > 1 { count.min(thread_count().get()) } else { 1 };
        let (lanes, squares) = (self.lanes.next_multiple_of(STRIP), 2 + count.ilog2() as usize);
        check_room(at_once * lanes * (self.panel_depth + squares * lanes))?;
        try_tree_reduce(0..self.depth, segment, in_parallel, leaf, merge)
    }

    /// The lower triangle of the product over `depth`, with the groups as `pack` left them.
    fn triangle<T: Real>(
        &self,
        depth: Range<usize>,
        pack: &mut Pack<'_, T>,
    ) -> Result<(Vec<Group<T>>, Mat<f64>)> {
        self.reporter.check()?;
        let mut groups: Vec<Group<T>> = steps(0..self.lanes, GROUP).map(Group::new).collect();
        let mut blocks = Sums::cover(&groups);
        let in_parallel = self.lanes > GROUP / 2 && depth.len() * self.lanes * self.lanes > 1 << 23;
        for depth in steps(depth, self.panel_depth) {
            self.reporter.advance(depth.len() * self.lanes)?;
            let dot = pack(&mut groups, depth.clone(), in_parallel);
            let next = self.x.part(depth.end..self.depth.min(depth.end + self.panel_depth), 0..self.lanes);
            let count = blocks.len();
            try_for_each(&mut blocks, in_parallel, |block| {
                block.add(&groups, dot, &mut Prefetcher::new(next.cells, (block.index, count)));
                // One panel of wide data takes seconds, which is too long to wait for a cancellation.
                self.reporter.check()
            })?;
        }
        let mut triangle = zero_mat(self.lanes, self.lanes)?;
        for block in blocks {
            block.copy_to(&mut triangle, &groups);
        }
        Ok((groups, triangle))
    }
}

/// Some lanes of the current panel. A panel adds `product·factorᵢ·factorⱼ + gapᵢ·gapⱼ`.
struct Group<T> {
    lanes: Range<usize>,
    packer: Packer<T>,
    bytes: Bytes,
    /// The summary of `bytes`, until it is known that every group has them.
    of_bytes: Option<Summary>,
    factors: Vec<f64>,
    gap: Vec<f64>,
    summary: Summary,
}

impl<T: Real> Group<T> {
    fn new(lanes: Range<usize>) -> Self {
        let padded = lanes.len().next_multiple_of(STRIP);
        Self {
            packer: Packer::default(),
            bytes: Bytes::default(),
            of_bytes: None,
            factors: vec![1.0; padded],
            gap: vec![0.0; padded],
            summary: Summary::empty(lanes.len()),
            lanes,
        }
    }
}

/// The sums for the lanes of group `a` against one band of group `b`.
struct Sums {
    index: usize,
    a: usize,
    b: usize,
    band: Range<usize>,
    pitch: usize,
    sums: Vec<f64>,
}

impl Sums {
    fn cover<T>(groups: &[Group<T>]) -> Vec<Self> {
        let mut blocks = Vec::new();
        for (a, group) in groups.iter().enumerate() {
            for (b, other) in groups.iter().enumerate().skip(a) {
                for band in steps(0..other.lanes.len(), BAND) {
                    let rows = if a == b { band.end } else { group.lanes.len() };
                    let pitch = band.len().next_multiple_of(STRIP);
                    blocks.push(Self {
                        index: blocks.len(),
                        a,
                        b,
                        band,
                        pitch,
                        sums: vec![0.0; rows * pitch],
                    });
                }
            }
        }
        blocks
    }

    fn product<'p, W: Copy + Default>(&self, a: &'p Panel<W>, b: &'p Panel<W>) -> Product<'p, W> {
        let b = Operand { lanes: self.band.clone(), ..Operand::whole(b) };
        Product { a: Operand::whole(a), b, depth: a.depth(), triangular: self.a == self.b }
    }

    fn add<T: Real>(&mut self, groups: &[Group<T>], dot: Option<Dot>, ahead: &mut Prefetcher) {
        let (a, b) = (&groups[self.a], &groups[self.b]);
        match dot {
            Some(dot) => {
                let totals = PerLane { a: &a.bytes.totals, b: &b.bytes.totals };
                dot.add(
                    &self.product(&a.bytes.words, &b.bytes.words),
                    a.bytes.rows,
                    &mut self.sums,
                    totals,
                    ahead,
                );
            }
            None => {
                let factors = PerLane { a: &a.factors, b: &b.factors };
                self.product(&a.packer.panel, &b.packer.panel).add_to(&mut self.sums, Some(factors), ahead);
            }
        }
        vectorized!(_ => for (sums, gap_i) in self.sums.chunks_exact_mut(self.pitch).zip(&a.gap) {
            for (sum, gap_j) in sums.iter_mut().zip(&b.gap[self.band.start..]) {
                *sum += gap_i * gap_j;
            }
        });
    }

    fn copy_to<T>(self, triangle: &mut Mat<f64>, groups: &[Group<T>]) {
        let first_row = groups[self.b].lanes.start + self.band.start;
        for (column, sums) in groups[self.a].lanes.clone().zip(self.sums.chunks_exact(self.pitch)) {
            triangle.col_as_slice_mut(column)[first_row..][..self.band.len()]
                .copy_from_slice(&sums[..self.band.len()]);
        }
    }
}
