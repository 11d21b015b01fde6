//! Whole numbers that span at most 255 in each column, such as pixels and small counts, in whatever type
//! they are stored. They are multiplied as integers, which is quicker than f32, and exact.

mod dot;

pub use dot::Dot;
use fearless_simd::prelude::*;

use super::{
    column_stats::extremes,
    panel::{Line, Panel, STRIP},
    simd::vectorized,
};
use crate::{
    data::{Table, steps},
    stats::{Column, Mean, Summary},
};

/// Adding this rounds an f32 to a whole number, and leaves that in the low bits.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
const LARGEST_VALUE: f32 = (1 << 21) as f32;

/// One thread's reusable panel of each value less the least in its column.
#[derive(Default)]
pub struct Bytes {
    /// A word holds the values of several rows.
    pub words: Panel<i32>,
    /// Of each lane.
    pub totals: Vec<f64>,
    pub rows: usize,
    values: Panel<f32>,
    wide: Panel<f64>,
}

impl Bytes {
    /// A first look, which saves loading a panel of other data.
    pub fn may_hold(table: &Table<'_>) -> bool {
        (0..table.shape().columns).all(|column| table.cells.get(0, column).fract() == 0.0)
    }

    /// Packs `table` for `dot` and returns its summary, unless it holds other numbers.
    pub fn pack(&mut self, table: &Table<'_>, dot: Dot) -> Option<Summary> {
        if table.needs_f64() || table.has_overlay() {
            self.wide.load(table);
            self.values.round_from(&self.wide);
            self.values.equals(&self.wide).then_some(())?;
        } else {
            self.values.load(table);
        }
        let (rows, lanes) = (self.values.depth(), self.values.lanes());
        self.words.reshape(rows.div_ceil(dot.rows_a_word()), lanes);
        self.totals.resize(lanes.next_multiple_of(STRIP), 0.0);
        self.rows = rows;
        let mut columns = Vec::with_capacity(lanes);
        for lanes in steps(0..lanes, STRIP) {
            let (values, words) = (self.values.strip(lanes.start), self.words.strip_mut(lanes.start));
            let (min, max) = vectorized!(simd => extremes(simd, values));
            let (totals, fractions) = match dot.rows_a_word() {
                2 => vectorized!(simd => pack_strip::<_, 2>(simd, values, &min, words)),
                _ => vectorized!(simd => pack_strip::<_, 4>(simd, values, &min, words)),
            };
            for (index, lane) in lanes.enumerate() {
                let (min, max) = (min.0[index], max.0[index]);
                (fractions.0[index] == 0.0 && max - min <= 255.0 && min.abs() < LARGEST_VALUE)
                    .then_some(())?;
                self.totals[lane] = totals.0[index].into();
                let (whole, rest) = (totals.0[index] / rows as i32, totals.0[index] % rows as i32);
                let mean = Mean::new(f64::from(min) + f64::from(whole), f64::from(rest) / rows as f64);
                columns.push(Column { mean, min: min.into(), max: max.into() });
            }
        }
        Some(Summary { weight: rows as f64, columns })
    }
}

/// Returns each lane's total, and the sum of its values' distances from whole numbers.
#[inline(always)]
fn pack_strip<S: Simd, const ROWS: usize>(
    simd: S,
    values: &[Line<f32>],
    min: &Line<f32>,
    words: &mut [Line<i32>],
) -> (Line<i32>, Line<f32>) {
    let (mut all_totals, mut all_fractions) = (Line::<i32>::default(), Line::<f32>::default());
    for lanes in steps(0..STRIP, S::f32s::LEN) {
        let least = (S::f32s::from_slice(simd, &min.0[lanes.clone()]) + ROUNDER).to_bits().cast_signed();
        let (mut totals, mut fractions) = (S::i32s::splat(simd, 0), S::f32s::splat(simd, 0.0));
        for (lines, words) in values.chunks(ROWS).zip(&mut *words) {
            let (mut word, mut off) = (S::i32s::splat(simd, 0), S::f32s::splat(simd, 0.0));
            for row in 0..ROWS {
                let Some(line) = lines.get(row) else { break };
                let value = S::f32s::from_slice(simd, &line.0[lanes.clone()]);
                let rounded = value + ROUNDER;
                let byte = rounded.to_bits().cast_signed() - least;
                off += (value - (rounded - ROUNDER)).abs();
                totals += byte;
                word |= byte << (row * 32 / ROWS) as u32;
            }
            fractions += off;
            word.store_slice(&mut words.0[lanes.clone()]);
        }
        totals.store_slice(&mut all_totals.0[lanes.clone()]);
        fractions.store_slice(&mut all_fractions.0[lanes]);
    }
    (all_totals, all_fractions)
}
