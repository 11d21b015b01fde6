//! The products of standardized genotypes, a tile at a time.

use std::ops::Range;

use faer::{Mat, MatMut, MatRef, reborrow::ReborrowMut};

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::{
    super::{
        panel::{Line, Panel, STRIP},
        simd::vectorized,
    },
    lookup::{Lookup, Product},
    tile::{Codes, Tile},
};
use crate::{
    Result,
    backend::{FeatureAxis, SLAB},
    data::{Calls, MISSING_CALL, Real, Shape, steps},
    runtime::{Reporter, check_room, filled, for_each, mat_from_fn, try_for_each, try_tree_reduce, zero_mat},
    stats::Standardizer,
};

/// Enough lanes to repay a table, and few enough for their sums to stay in the cache. A tile is one slab deep.
const LANES_A_TILE: usize = 2_048;
const DEPTH_A_TASK: usize = 8 * SLAB;

/// Z, for some variants. Each counts its rarer allele, so that taking off its mean cancels few digits.
pub struct Standardized<'a, T> {
    calls: Calls<'a>,
    reporter: &'a Reporter,
    swaps: Vec<bool>,
    means: Vec<T>,
    gains: Vec<f64>,
}

impl<'a, T: Real> Standardized<'a, T> {
    pub fn new(calls: Calls<'a>, standardizers: &[Standardizer], reporter: &'a Reporter) -> Self {
        let of_rarer = |&Standardizer { mean, gain }: &Standardizer| match mean.anchor > 1.0 {
            true => (true, T::from_f64((2.0 - mean.anchor) - mean.offset), -gain),
            false => (false, T::from_f64(mean.anchor), gain),
        };
        let (swaps, means, gains) = standardizers.iter().map(of_rarer).collect();
        Self { calls, reporter, swaps, means, gains }
    }

    /// Adds Z·weights to `sums`.
    pub fn add_product(&self, weights: MatRef<'_, f64>, sums: MatMut<'_, f64>) -> Result<()> {
        let scaled = mat_from_fn(weights.nrows(), weights.ncols(), |j, c| weights[(j, c)] * self.gains[j])?;
        self.multiply(FeatureAxis::Depth, &Panel::of(scaled.as_ref())?, sums, |_, _, sum| sum)
    }

    /// Adds Zᵀ·weights to `sums`, given the `totals` of the weights' columns.
    pub fn add_transposed_product(
        &self,
        weights: &Panel<T>,
        totals: &[f64],
        sums: MatMut<'_, f64>,
    ) -> Result<()> {
        self.multiply(FeatureAxis::Lanes, weights, sums, |variant, column, sum| {
            (sum - self.means[variant].to_real::<f64>() * totals[column]) * self.gains[variant]
        })
    }

    /// Adds `conclude(lane, column, sum)` to each cell of `output`.
    fn multiply(
        &self,
        axis: FeatureAxis,
        operand: &Panel<T>,
        mut output: MatMut<'_, f64>,
        conclude: impl Fn(usize, usize, f64) -> f64 + Sync,
    ) -> Result<()> {
        let (mut tasks, in_parallel) = (Vec::new(), self.calls.shape().values() >= 1 << 20);
        for lanes in even_steps(output.nrows()) {
            let own;
            (own, output) = output.split_at_row_mut(lanes.len());
            tasks.push((lanes, own));
        }
        try_for_each(&mut tasks, in_parallel, |(lanes, output)| {
            let of_depth = |depth| self.sums_of(axis, lanes, depth, operand);
            let sums =
                try_tree_reduce(0..operand.depth(), DEPTH_A_TASK, in_parallel, &of_depth, &|sums, more| {
                    let sums = sums.iter_mut().flat_map(|line| &mut line.0);
                    sums.zip(more.iter().flat_map(|line| line.0)).for_each(|(sum, more)| *sum += more);
                })?;
            for (column, output) in output.rb_mut().col_iter_mut().enumerate() {
                let sums = lanes.clone().zip(&sums[column / STRIP * lanes.len()..]);
                for (cell, (lane, sums)) in output.iter_mut().zip(sums) {
                    *cell += conclude(lane, column, sums.0[column % STRIP]);
                }
            }
            Ok(())
        })
    }

    /// A line for each lane, for one strip of the operand after another.
    fn sums_of(
        &self,
        axis: FeatureAxis,
        lanes: &Range<usize>,
        depth: Range<usize>,
        operand: &Panel<T>,
    ) -> Result<Vec<Line<f64>>> {
        let mut sums = filled(operand.lanes().div_ceil(STRIP) * lanes.len(), Line::default())?;
        let (mut tile, mut lookup) = (Tile::default(), Lookup::new());
        for depth in steps(depth, SLAB) {
            self.reporter.advance(lanes.len() * depth.len())?;
            let (people, variants) = if axis == FeatureAxis::Depth {
                (lanes.clone(), depth.clone())
            } else {
                (depth.clone(), lanes.clone())
            };
            tile.load(self.calls.part(people, variants.clone()), &self.swaps[variants.clone()], axis);
            for (strip, sums) in sums.chunks_exact_mut(lanes.len()).enumerate() {
                let (means, operand) =
                    (&self.means[variants.clone()], &operand.strip(strip * STRIP)[depth.clone()]);
                lookup.add(&Product { tile: &tile, lanes: 0..lanes.len(), axis, means, operand }, sums);
            }
        }
        Ok(sums)
    }

    /// Adds Z·Zᵀ to `gram`.
    pub fn add_gram(&self, gram: &mut Gram) -> Result<()> {
        let Shape { rows: people, columns: variants } = self.calls.shape();
        let in_parallel = people * people * variants >= 1 << 24;
        for variants in steps(0..variants, DEPTH_A_TASK / 2) {
            let squares = steps(variants.clone(), SLAB)
                .flat_map(|variants| even_steps(people).map(move |people| (people, variants.clone())));
            let count = squares.clone().count();
            gram.blocks.resize_with(count, Block::default);
            gram.blocks.iter_mut().zip(squares).for_each(|(block, at)| (block.people, block.variants) = at);
            for_each(&mut gram.blocks, in_parallel, |block| block.load(self));
            try_for_each(&mut gram.strips, in_parallel, |(first, sums)| {
                self.add_strip(&gram.blocks, *first, sums);
                self.reporter.check()
            })?;
            self.reporter.advance(people * variants.len())?;
        }
        Ok(())
    }

    /// For sixteen people from the `first` on, against themselves and all later ones.
    fn add_strip(&self, blocks: &[Block], first: usize, sums: &mut [Line<f64>]) {
        let (mut lookup, mut operand) = (Lookup::new(), Vec::new());
        for Block { people, variants, tile, codes } in blocks.iter().filter(|block| block.people.end > first)
        {
            let means = &self.means[variants.clone()];
            if people.contains(&first) {
                operand.resize(variants.len(), Line::default());
                expand(codes.row(first - people.start), means, &self.gains[variants.clone()], &mut operand);
            }
            let start = people.start.max(first);
            let lanes = start - people.start..people.len();
            let product = Product { tile, lanes, axis: FeatureAxis::Depth, means, operand: &operand };
            lookup.add(&product, &mut sums[start - first..]);
        }
    }
}

/// Sixteen people's standardized values, times their variants' gains once more.
fn expand<T: Real>(words: &[u32], means: &[T], gains: &[f64], lines: &mut [Line<T>]) {
    vectorized!(simd => for (((&word, &mean), gain), line) in words.iter().zip(means).zip(gains).zip(lines) {
        let shifts = u32x16::from_fn(simd, |person| 2 * person as u32);
        let codes = (u32x16::splat(simd, word) >> shifts) & 3;
        let copies: [f32; STRIP] = codes.cast_signed().to_float::<f32x16<_>>().into();
        let (square, mut values) = (T::from_f64(gain * gain), [T::default(); STRIP]);
        for (value, copies) in values.iter_mut().zip(copies) {
            let product = (T::from_f32(copies) - mean) * square;
            *value = if copies == MISSING_CALL as f32 { T::default() } else { product };
        }
        line.0 = values;
    });
}

/// Cuts lanes into tiles of about one size, each starting at a strip.
fn even_steps(lanes: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    steps(0..lanes, lanes.div_ceil(lanes.div_ceil(LANES_A_TILE)).next_multiple_of(STRIP))
}

/// The lower triangle of Z·Zᵀ so far.
pub struct Gram {
    /// Sixteen columns each, with the first of them and their rows from that one on.
    strips: Vec<(usize, Vec<Line<f64>>)>,
    blocks: Vec<Block>,
}

/// Some calls as both sides of the Gram matrix need them.
#[derive(Default)]
struct Block {
    people: Range<usize>,
    variants: Range<usize>,
    tile: Tile,
    codes: Codes,
}

impl Block {
    fn load<T>(&mut self, z: &Standardized<'_, T>) {
        let calls = z.calls.part(self.people.clone(), self.variants.clone());
        self.tile.load(calls, &z.swaps[self.variants.clone()], FeatureAxis::Depth);
        self.codes.load(calls, &z.swaps[self.variants.clone()], FeatureAxis::Lanes);
    }
}

impl Gram {
    pub fn new(people: usize) -> Result<Self> {
        check_room(people * people / 2)?;
        let strip = |first| Ok((first, filled(people - first, Line::default())?));
        Ok(Self { strips: (0..people).step_by(STRIP).map(strip).collect::<Result<_>>()?, blocks: Vec::new() })
    }

    pub fn finish(self) -> Result<Mat<f64>> {
        let people = self.strips[0].1.len();
        let mut gram = zero_mat(people, people)?;
        for (first, sums) in self.strips {
            for column in first..people.min(first + STRIP) {
                let cells = gram.col_as_slice_mut(column)[first..].iter_mut();
                cells.zip(&sums).for_each(|(cell, sums)| *cell = sums.0[column - first]);
            }
        }
        Ok(gram)
    }
}
