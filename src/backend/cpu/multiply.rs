//! The one multiply kernel: `sums[i][j] += Σₚ a[p][i]·b[p][j]`, a register tile at a time.
//!
//! A tile broadcasts a few lanes of `a` against up to three vectors of `b`. It adds runs of 64
//! products in registers, up to 16 such runs on the stack, and everything beyond that in f64.

use std::{
    marker::PhantomData,
    ops::{AddAssign, Range},
};

use fearless_simd::prelude::*;

use super::{
    panel::{Line, Panel, STRIP},
    prefetch::Prefetcher,
    simd::{Vector, vectorized},
};
use crate::{
    backend::{RUN, SLAB},
    data::{Real, steps},
};

/// The lanes of `b` that fill a whole number of tiles on every machine.
pub const BAND: usize = 3 * STRIP;

/// How the kernel multiplies the words of its panels.
pub trait Multiplier<S: Simd>: Copy {
    type Word: Copy + Default;
    type Vector: SimdBase<S, Element = Self::Word> + AddAssign;
    /// The most vectors in a row of a tile, for which the registers must suffice.
    const VECTORS: usize = 3;
    /// The longest running sum. Integers do not round, so theirs need not be short.
    const RUN: usize = SLAB;

    fn multiply_add(self, a: Self::Vector, b: Self::Vector, sums: Self::Vector) -> Self::Vector;

    /// What a `sum` of products adds to the result, given the [`PerLane`] of its two lanes.
    fn conclude(self, sum: Self::Word, a: f64, b: f64) -> f64;
}

#[derive(Clone, Copy)]
struct Floats<T>(PhantomData<T>);

impl<S: Simd, T: Real> Multiplier<S> for Floats<T> {
    type Word = T;
    type Vector = Vector<S, T>;
    const RUN: usize = RUN;

    #[inline(always)]
    fn multiply_add(self, a: Self::Vector, b: Self::Vector, sums: Self::Vector) -> Self::Vector {
        a.mul_add(b, sums)
    }

    #[inline(always)]
    fn conclude(self, sum: T, a: f64, b: f64) -> f64 {
        sum.to_real::<f64>() * (a * b)
    }
}

/// One product's operands.
pub struct Product<'a, T> {
    pub a: Operand<'a, T>,
    pub b: Operand<'a, T>,
    pub depth: usize,
    /// Whether `a` and `b` are one panel, and only `j ≥ i` is wanted.
    pub triangular: bool,
}

/// Some lanes of a panel, from some depth on. The lanes start at a strip.
pub struct Operand<'a, T> {
    pub panel: &'a Panel<T>,
    pub lanes: Range<usize>,
    pub first_depth: usize,
}

impl<'a, T: Copy + Default> Operand<'a, T> {
    pub fn whole(panel: &'a Panel<T>) -> Self {
        Self { panel, lanes: 0..panel.lanes(), first_depth: 0 }
    }

    #[inline(always)]
    fn lines(&self, lane: usize, depth: &Range<usize>) -> &'a [Line<T>] {
        &self.panel.strip(lane)[self.first_depth..][depth.clone()]
    }
}

/// A number for each lane of `a` and of `b`: a factor for floats, and the lane's total for integers.
#[derive(Clone, Copy)]
pub struct PerLane<'a> {
    pub a: &'a [f64],
    pub b: &'a [f64],
}

impl<T: Real> Product<'_, T> {
    /// Adds the product to `sums`, which has a row for each lane of `a`.
    pub fn add_to(&self, sums: &mut [f64], per_lane: Option<PerLane<'_>>, ahead: &mut Prefetcher) {
        vectorized!(simd => self.add_with(simd, Floats(PhantomData), sums, per_lane, ahead));
    }
}

impl<T: Copy + Default> Product<'_, T> {
    #[inline(always)]
    pub fn add_with<S: Simd, M: Multiplier<S, Word = T>>(
        &self,
        simd: S,
        multiplier: M,
        sums: &mut [f64],
        per_lane: Option<PerLane<'_>>,
        ahead: &mut Prefetcher,
    ) {
        let width = M::Vector::LEN;
        // Eight rows of several vectors need 32 registers.
        let roomy = const { size_of::<M::Vector>() == 64 || cfg!(target_arch = "aarch64") };
        for depth in steps(0..self.depth, SLAB) {
            for band in steps(self.b.lanes.clone(), M::VECTORS * width) {
                let (mut row, end) =
                    (self.a.lanes.start, if self.triangular { band.end } else { self.a.lanes.end });
                while row < end {
                    let start =
                        if self.triangular { band.start.max(row / width * width) } else { band.start };
                    let tile = Tile {
                        product: self,
                        simd,
                        multiplier,
                        rows: row..end,
                        first_lane: start,
                        depth: depth.clone(),
                    };
                    row += match ((band.end - start).div_ceil(width), row % 8 == 0 && end - row > 4) {
                        (3, true) if roomy => tile.add_to::<8, 3>(sums, per_lane, ahead),
                        (2, true) if roomy => tile.add_to::<8, 2>(sums, per_lane, ahead),
                        (1, true) => tile.add_to::<8, 1>(sums, per_lane, ahead),
                        (3, _) => tile.add_to::<4, 3>(sums, per_lane, ahead),
                        (2, _) => tile.add_to::<4, 2>(sums, per_lane, ahead),
                        _ => tile.add_to::<4, 1>(sums, per_lane, ahead),
                    };
                }
            }
        }
    }
}

struct Tile<'a, S: Simd, M: Multiplier<S>> {
    product: &'a Product<'a, M::Word>,
    simd: S,
    multiplier: M,
    /// Those that are left, of which it takes the first few.
    rows: Range<usize>,
    first_lane: usize,
    depth: Range<usize>,
}

impl<S: Simd, M: Multiplier<S>> Tile<'_, S, M> {
    /// Returns `ROWS`.
    #[inline(always)]
    fn add_to<const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: &mut [f64],
        per_lane: Option<PerLane<'_>>,
        ahead: &mut Prefetcher,
    ) -> usize {
        let (Product { a, b, .. }, width) = (self.product, M::Vector::LEN);
        let mut tile = [[M::Vector::splat(self.simd, Default::default()); VECTORS]; ROWS];
        self.multiply(&mut tile, ahead);
        for (i, row) in self.rows.clone().zip(&tile) {
            let sums = &mut sums[(i - a.lanes.start) * b.lanes.len().next_multiple_of(STRIP)..];
            for (vector, values) in row.iter().enumerate() {
                let j = self.first_lane + vector * width;
                let sums = &mut sums[j - b.lanes.start..][..width];
                let (of_row, of_lanes) = match per_lane {
                    Some(per_lane) => (per_lane.a[i], &per_lane.b[j..][..width]),
                    None => (1.0, &[1.0; STRIP][..width]),
                };
                let mut updated = [0.0; STRIP];
                for lane in 0..width {
                    updated[lane] =
                        sums[lane] + self.multiplier.conclude(values[lane], of_row, of_lanes[lane]);
                }
                sums.copy_from_slice(&updated[..width]);
            }
        }
        ROWS
    }

    #[inline(always)]
    fn multiply<const ROWS: usize, const VECTORS: usize>(
        &self,
        tile: &mut [[M::Vector; VECTORS]; ROWS],
        ahead: &mut Prefetcher,
    ) {
        let (simd, width) = (self.simd, M::Vector::LEN);
        let zero = M::Vector::splat(simd, Default::default());
        let a_lane = self.rows.start % STRIP / ROWS * ROWS;
        for run in steps(self.depth.clone(), M::RUN) {
            let a = self.product.a.lines(self.rows.start, &run);
            let mut b = [(a, 0); VECTORS];
            for (vector, b) in b.iter_mut().enumerate() {
                let lane = self.first_lane + vector * width;
                *b = (&self.product.b.lines(lane, &run)[..a.len()], lane % STRIP / width * width);
            }
            let (mut run_sums, mut hints) = ([[zero; VECTORS]; ROWS], ahead.hints(a.len()));
            for p in 0..a.len() {
                hints.next();
                let mut right = [zero; VECTORS];
                for (right, (lines, lane)) in right.iter_mut().zip(&b) {
                    *right = M::Vector::from_slice(simd, &lines[p].0[*lane..][..width]);
                }
                for (row, &left) in run_sums.iter_mut().zip(&a[p].0[a_lane..][..ROWS]) {
                    let left = M::Vector::splat(simd, left);
                    for (sum, right) in row.iter_mut().zip(right) {
                        *sum = self.multiplier.multiply_add(left, right, *sum);
                    }
                }
            }
            for (row, run_row) in tile.iter_mut().zip(run_sums) {
                for (sum, run_sum) in row.iter_mut().zip(run_row) {
                    *sum += run_sum;
                }
            }
        }
    }
}
