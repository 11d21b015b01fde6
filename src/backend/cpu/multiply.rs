//! The one multiply kernel: `sums[i][j] += Σₚ a[p][i]·b[p][j]`, a register tile at a time.
//!
//! A tile broadcasts a few lanes of `a` against up to three vectors of `b`. It adds runs of 64
//! products in registers, up to 16 such runs on the stack, and everything beyond that in f64.

use std::ops::Range;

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
const MAX_VECTORS: usize = 3;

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

impl<'a, T: Real> Operand<'a, T> {
    pub fn whole(panel: &'a Panel<T>) -> Self {
        Self { panel, lanes: 0..panel.lanes(), first_depth: 0 }
    }

    #[inline(always)]
    fn lines(&self, lane: usize, depth: &Range<usize>) -> &'a [Line<T>] {
        &self.panel.strip(lane)[self.first_depth..][depth.clone()]
    }
}

/// Factors for each lane of `a` and of `b`.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    pub a: &'a [f64],
    pub b: &'a [f64],
}

impl<T: Real> Product<'_, T> {
    /// The values in a row of the sums.
    pub fn pitch(&self) -> usize {
        self.b.lanes.len().next_multiple_of(STRIP)
    }

    /// Adds the product to `sums`, which has a row for each lane of `a`.
    pub fn add_to(&self, sums: &mut [f64], factors: Option<Factors<'_>>, ahead: &mut Prefetcher) {
        vectorized!(simd => self.add_tiles(simd, sums, factors, ahead));
    }

    #[inline(always)]
    fn add_tiles<S: Simd>(
        &self,
        simd: S,
        sums: &mut [f64],
        factors: Option<Factors<'_>>,
        ahead: &mut Prefetcher,
    ) {
        let width = Vector::<S, T>::LEN;
        // 8×3 accumulators need 32 registers.
        let roomy = const { size_of::<Vector<S, T>>() == 64 || cfg!(target_arch = "aarch64") };
        for depth in steps(0..self.depth, SLAB) {
            for band in steps(self.b.lanes.clone(), MAX_VECTORS * width) {
                let end = if self.triangular { band.end } else { self.a.lanes.end };
                for rows in steps(self.a.lanes.start..end, if roomy { 8 } else { 4 }) {
                    let start =
                        if self.triangular { band.start.max(rows.start / width * width) } else { band.start };
                    let tile = Tile { product: self, rows, first_lane: start, depth: depth.clone() };
                    match (roomy && tile.rows.len() > 4, (band.end - start).div_ceil(width)) {
                        (true, 3) => tile.add_to::<S, 8, 3>(simd, sums, factors, ahead),
                        (true, 2) => tile.add_to::<S, 8, 2>(simd, sums, factors, ahead),
                        (true, _) => tile.add_to::<S, 8, 1>(simd, sums, factors, ahead),
                        (false, 3) => tile.add_to::<S, 4, 3>(simd, sums, factors, ahead),
                        (false, 2) => tile.add_to::<S, 4, 2>(simd, sums, factors, ahead),
                        (false, _) => tile.add_to::<S, 4, 1>(simd, sums, factors, ahead),
                    }
                }
            }
        }
    }
}

struct Tile<'a, T> {
    product: &'a Product<'a, T>,
    rows: Range<usize>,
    first_lane: usize,
    depth: Range<usize>,
}

impl<T: Real> Tile<'_, T> {
    #[inline(always)]
    fn add_to<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        sums: &mut [f64],
        factors: Option<Factors<'_>>,
        ahead: &mut Prefetcher,
    ) {
        let Product { a, b, .. } = self.product;
        let width = Vector::<S, T>::LEN;
        let mut tile = [[Vector::<S, T>::splat(simd, T::default()); VECTORS]; ROWS];
        self.multiply(simd, &mut tile, ahead);
        for (i, row) in self.rows.clone().zip(&tile) {
            let sums = &mut sums[(i - a.lanes.start) * self.product.pitch()..];
            for (vector, values) in row.iter().enumerate() {
                let j = self.first_lane + vector * width;
                let sums = &mut sums[j - b.lanes.start..][..width];
                let (row_factor, lane_factors) = match factors {
                    Some(factors) => (factors.a[i], &factors.b[j..][..width]),
                    None => (1.0, &[1.0; STRIP][..width]),
                };
                let mut updated = [0.0; STRIP];
                for lane in 0..width {
                    updated[lane] =
                        sums[lane] + values[lane].to_real::<f64>() * (row_factor * lane_factors[lane]);
                }
                sums.copy_from_slice(&updated[..width]);
            }
        }
    }

    #[inline(always)]
    fn multiply<S: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        tile: &mut [[Vector<S, T>; VECTORS]; ROWS],
        ahead: &mut Prefetcher,
    ) {
        let width = Vector::<S, T>::LEN;
        let zero = Vector::<S, T>::splat(simd, T::default());
        let a_lane = self.rows.start % STRIP / ROWS * ROWS;
        for run in steps(self.depth.clone(), RUN) {
            let a = self.product.a.lines(self.rows.start, &run);
            let mut b = [(a, 0); VECTORS];
            for (vector, b) in b.iter_mut().enumerate() {
                let lane = self.first_lane + vector * width;
                *b = (&self.product.b.lines(lane, &run)[..a.len()], lane % STRIP / width * width);
            }
            let mut run_sums = [[zero; VECTORS]; ROWS];
            let mut hints = ahead.hints(a.len());
            for (p, a) in a.iter().enumerate() {
                hints.next();
                let mut right = [zero; VECTORS];
                for (right, (lines, lane)) in right.iter_mut().zip(&b) {
                    *right = Vector::<S, T>::from_slice(simd, &lines[p].0[*lane..][..width]);
                }
                for (row, &left) in run_sums.iter_mut().zip(&a.0[a_lane..][..ROWS]) {
                    let left = Vector::<S, T>::splat(simd, left);
                    for (sum, right) in row.iter_mut().zip(right) {
                        *sum = left.mul_add(right, *sum);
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
