//! The kernel for genotypes: `sums[lane] += Σ call[depth][lane]·operand[depth]`, for sixteen columns of an operand.
//!
//! Four calls can add only 81 different things to a sum. A table of those serves every lane, so one lookup and
//! one addition stand for four multiplications.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::{
    super::{
        panel::{Line, STRIP},
        simd::{Vector, vectorized},
    },
    tile::{MissingCall, SWEEP, Tile},
};
use crate::{
    backend::FeatureAxis,
    data::{CALLS_A_WORD, Real, steps},
};

const ENTRIES: usize = 81;
const TABLES: usize = SWEEP / 4;
/// With room for any byte as an index into the last table, so that no bound need be checked.
const LINES: usize = (TABLES - 1) * ENTRIES + 256;

/// One thread's reusable tables and sums.
pub struct Lookup<T> {
    tables: Box<[Line<T>; LINES]>,
    sums: Vec<Line<T>>,
}

/// A tile's calls, each less its variant's mean if the variants are the depth, times an operand.
/// A missing call stands for that mean.
pub struct Product<'a, T> {
    pub tile: &'a Tile,
    /// Those that are wanted, up to the tile's last.
    pub lanes: Range<usize>,
    pub axis: FeatureAxis,
    /// For each of the tile's variants.
    pub means: &'a [T],
    /// For each of its depths.
    pub operand: &'a [Line<T>],
}

impl<T: Real> Lookup<T> {
    pub fn new() -> Self {
        let tables = vec![Line::default(); LINES].try_into().expect("it has that length");
        Self { tables, sums: Vec::new() }
    }

    /// `totals` has a line for each of the product's lanes.
    pub fn add(&mut self, product: &Product<'_, T>, totals: &mut [Line<f64>]) {
        let Product { tile, lanes, .. } = product;
        self.sums.clear();
        self.sums.resize(lanes.len(), Line::default());
        vectorized!(simd => {
            for first in (0..tile.indices.depth).step_by(SWEEP) {
                for (table, first) in self.tables.as_chunks_mut().0.iter_mut().zip((first..first + SWEEP).step_by(4)) {
                    product.tabulate(simd, first, table);
                }
                let [near, far] = [first, first + CALLS_A_WORD];
                sweep(&self.tables, [&tile.indices.row(near)[lanes.clone()], &tile.indices.row(far)[lanes.clone()]], &mut self.sums);
                product.fill_in(simd, tile.missing(near, lanes), &mut self.sums);
                product.fill_in(simd, tile.missing(far, lanes), &mut self.sums);
            }
            for (totals, sums) in totals.iter_mut().zip(&self.sums) {
                let mut updated = totals.0;
                for column in 0..STRIP {
                    updated[column] += sums.0[column].to_real::<f64>();
                }
                totals.0 = updated;
            }
        });
    }
}

impl<T: Real> Product<'_, T> {
    /// For the four depths from `first` on.
    #[inline(always)]
    fn tabulate<S: Simd>(&self, simd: S, first: usize, table: &mut [Line<T>; ENTRIES]) {
        for columns in steps(0..STRIP, Vector::<S, T>::LEN) {
            let zero = Vector::<S, T>::splat(simd, T::default());
            let mut terms = [[zero; 3]; 4];
            for (terms, depth) in terms.iter_mut().zip(first..self.operand.len()) {
                let operand = Vector::<S, T>::from_slice(simd, &self.operand[depth].0[columns.clone()]);
                let mean = if self.axis == FeatureAxis::Depth { self.means[depth] } else { T::default() };
                for (copies, term) in terms.iter_mut().enumerate() {
                    *term = operand * (T::from_f32(copies as f32) - mean);
                }
            }
            let mut near = [zero; 9];
            for (pair, near) in near.iter_mut().enumerate() {
                *near = terms[0][pair % 3] + terms[1][pair / 3];
            }
            for (pair, entries) in table.as_chunks_mut::<9>().0.iter_mut().enumerate() {
                let far = terms[2][pair % 3] + terms[3][pair / 3];
                for (entry, near) in entries.iter_mut().zip(near) {
                    (near + far).store_slice(&mut entry.0[columns.clone()]);
                }
            }
        }
    }

    /// The tables took these calls for 0.
    #[inline(always)]
    fn fill_in<S: Simd>(&self, simd: S, missing: &[MissingCall], sums: &mut [Line<T>]) {
        let (&Self { axis, means, operand, .. }, first_lane) = (self, self.lanes.start);
        for call in missing {
            let (lane, depth) = (usize::from(call.lane), usize::from(call.depth));
            let mean =
                Vector::<S, T>::splat(simd, means[if axis == FeatureAxis::Depth { depth } else { lane }]);
            let sums = &mut sums[lane - first_lane];
            let mut total = vectors_of(simd, sums);
            for (total, operand) in total.iter_mut().zip(vectors_of(simd, &operand[depth])) {
                *total = operand.mul_add(mean, *total);
            }
            store::<S, T>(&total, sums);
        }
    }
}

/// It is compiled by itself, so that its loop has all the registers.
#[inline(never)]
fn sweep<T: Real>(tables: &[Line<T>; LINES], [near, far]: [&[u32]; 2], sums: &mut [Line<T>]) {
    vectorized!(simd => sweep_with(simd, tables, bytemuck::cast_slice(near), bytemuck::cast_slice(far), sums));
}

#[inline(always)]
fn sweep_with<S: Simd, T: Real>(
    simd: S,
    tables: &[Line<T>; LINES],
    near: &[[u8; 4]],
    far: &[[u8; 4]],
    sums: &mut [Line<T>],
) {
    for ((near, far), sums) in near.iter().zip(far).zip(sums) {
        let mut total = vectors_of(simd, &tables[usize::from(near[0])]);
        for table in 1..TABLES {
            let index = if table < 4 { near[table] } else { far[table - 4] };
            add_line(simd, &mut total, &tables[usize::from(index)..][table * ENTRIES]);
        }
        add_line(simd, &mut total, sums);
        store::<S, T>(&total, sums);
    }
}

/// A line in registers. There is room for the narrowest vectors, and what wider ones leave over is never read.
type Vectors<S, T> = [Vector<S, T>; STRIP / 2];

#[inline(always)]
fn vectors_of<S: Simd, T: Real>(simd: S, line: &Line<T>) -> Vectors<S, T> {
    let mut vectors = [Vector::<S, T>::splat(simd, T::default()); _];
    for (vector, values) in vectors.iter_mut().zip(line.0.chunks_exact(Vector::<S, T>::LEN)) {
        *vector = Vector::<S, T>::from_slice(simd, values);
    }
    vectors
}

#[inline(always)]
fn add_line<S: Simd, T: Real>(simd: S, total: &mut Vectors<S, T>, line: &Line<T>) {
    for (total, more) in total.iter_mut().zip(vectors_of(simd, line)) {
        *total += more;
    }
}

#[inline(always)]
fn store<S: Simd, T: Real>(vectors: &Vectors<S, T>, line: &mut Line<T>) {
    for (vector, values) in vectors.iter().zip(line.0.chunks_exact_mut(Vector::<S, T>::LEN)) {
        vector.store_slice(values);
    }
}
