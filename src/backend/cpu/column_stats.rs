//! Each column's mean, extremes and sum of squares, accumulated in f64.

use fearless_simd::prelude::*;

use super::{
    panel::{Line, Panel, STRIP},
    simd::{Vector, vectorized},
};
use crate::{
    backend::RUN,
    data::{Cells, Real, Shape, steps},
    moments::{Column, ColumnStats, Mean, Summary},
    parallel::tree_reduce,
};

/// The values in a panel, and in a thread's task.
const PANEL: usize = 1 << 16;
const TASK: usize = 16 * PANEL;

/// `T` must hold the values exactly.
pub fn column_stats<T: Real>(x: Cells<'_>) -> ColumnStats {
    let Shape { rows, columns } = x.shape();
    let width = if x.is_column_major() { STRIP } else { 16 * STRIP };
    let depth = PANEL / width.min(columns.next_multiple_of(STRIP));
    let of_columns = |columns: std::ops::Range<usize>| {
        let of_rows = |rows| {
            let (mut panel, mut stats) = (Panel::<T>::default(), ColumnStats::empty(columns.len()));
            for rows in steps(rows, depth) {
                panel.load(x.part(rows, columns.clone()));
                let summary = summarize(&panel);
                stats.merge(&ColumnStats { squares: squares(&panel, &summary), summary });
            }
            stats
        };
        tree_reduce(0..rows, depth * (TASK / PANEL), true, &of_rows, &|stats, more| stats.merge(&more))
    };
    tree_reduce(0..columns, width, rows * columns > TASK / 4, &of_columns, &ColumnStats::append)
}

/// The summary of a panel whose lanes are columns.
pub fn summarize<T: Real>(panel: &Panel<T>) -> Summary {
    let weight = panel.depth() as f64;
    let mut columns = Vec::with_capacity(panel.lanes());
    for lanes in steps(0..panel.lanes(), STRIP) {
        let strip = panel.strip(lanes.start);
        let anchors = strip[0].0.map(T::widen::<f64>);
        let (sums, (min, max)) = vectorized!(simd => (
            sum_deviations(strip, &anchors, #[inline(always)] |_, deviation| deviation),
            extremes(simd, strip),
        ));
        columns.extend((0..lanes.len()).map(|lane| Column {
            mean: Mean::new(anchors[lane], sums[lane] / weight),
            min: min.0[lane].widen(),
            max: max.0[lane].widen(),
        }));
    }
    Summary { weight, columns }
}

fn squares<T: Real>(panel: &Panel<T>, summary: &Summary) -> Vec<f64> {
    let mut squares = Vec::with_capacity(panel.lanes());
    for columns in summary.columns.chunks(STRIP) {
        let mean = |lane: usize| columns.get(lane).map_or(Mean::default(), |column| column.mean);
        let anchors: [f64; STRIP] = std::array::from_fn(|lane| mean(lane).anchor);
        let offsets: [f64; STRIP] = std::array::from_fn(|lane| mean(lane).offset);
        let strip = panel.strip(squares.len());
        let sums = vectorized!(_ => sum_deviations(strip, &anchors, #[inline(always)] |lane, deviation| {
            let centred = deviation - offsets[lane];
            centred * centred
        }));
        squares.extend(&sums[..columns.len()]);
    }
    squares
}

/// Σ `term(lane, x − anchor)` for each lane.
#[inline(always)]
fn sum_deviations<T: Real>(
    strip: &[Line<T>],
    anchors: &[f64; STRIP],
    term: impl Fn(usize, f64) -> f64,
) -> [f64; STRIP] {
    let mut sums = [0.0; STRIP];
    for run in strip.chunks(RUN) {
        let mut run_sums = [0.0; STRIP];
        for line in run {
            for lane in 0..STRIP {
                run_sums[lane] += term(lane, line.0[lane].widen::<f64>() - anchors[lane]);
            }
        }
        for lane in 0..STRIP {
            sums[lane] += run_sums[lane];
        }
    }
    sums
}

#[inline(always)]
fn extremes<S: Simd, T: Real>(simd: S, strip: &[Line<T>]) -> (Line<T>, Line<T>) {
    let (mut least, mut greatest) = (strip[0], strip[0]);
    for lanes in steps(0..STRIP, Vector::<S, T>::LEN) {
        let mut min = Vector::<S, T>::from_slice(simd, &least.0[lanes.clone()]);
        let mut max = min;
        for line in strip {
            let values = Vector::<S, T>::from_slice(simd, &line.0[lanes.clone()]);
            (min, max) = (min.min(values), max.max(values));
        }
        min.store_slice(&mut least.0[lanes.clone()]);
        max.store_slice(&mut greatest.0[lanes]);
    }
    (least, greatest)
}
