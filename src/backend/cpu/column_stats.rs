//! Each column's mean, extremes and sum of squares, accumulated in f64.

use fearless_simd::prelude::*;

use super::{
    Cpu,
    panel::{Line, Panel, STRIP},
    simd::{Vector, vectorized},
};
use crate::{
    backend::RUN,
    data::{Real, Shape, heaviest, steps, total_weight},
    runtime::tree_reduce,
    stats::{Column, ColumnStats, Mean, Summary},
};

/// The values in a panel, and in a thread's task.
const PANEL: usize = 1 << 16;
const TASK: usize = 16 * PANEL;

/// `T` must hold the values exactly.
pub fn column_stats<T: Real>(cpu: &Cpu<'_>) -> ColumnStats {
    let x = &cpu.x;
    let Shape { rows, columns } = x.shape();
    let width = if x.cells.is_column_major() { STRIP } else { 16 * STRIP };
    let depth = PANEL / width.min(columns.next_multiple_of(STRIP));
    let of_columns = |columns: std::ops::Range<usize>| {
        let of_rows = |rows| {
            let (mut panel, mut stats) = (Panel::<T>::default(), ColumnStats::empty(columns.len()));
            for rows in steps(rows, depth) {
                if cpu.reporter.advance(rows.len() * columns.len()).is_err() {
                    break;
                }
                let weights = cpu.weights_of(&rows);
                panel.load(&x.part(rows, columns.clone()));
                let summary = summarize(&mut panel, weights);
                stats.merge(&ColumnStats { squares: squares(&panel, weights, &summary), summary });
            }
            stats
        };
        tree_reduce(0..rows, depth * (TASK / PANEL), true, &of_rows, &|stats, more| stats.merge(&more))
    };
    tree_reduce(0..columns, width, rows * columns > TASK / 4, &of_columns, &ColumnStats::append)
}

/// The summary of a panel whose lanes are columns.
pub fn summarize<T: Real>(panel: &mut Panel<T>, weights: Option<&[f64]>) -> Summary {
    let weight = weights.map_or(panel.depth() as f64, total_weight);
    let anchor_row = weights.map_or(0, |weights| heaviest(weights).0);
    if let Some(weights) = weights {
        panel.hide_weightless(weights, anchor_row);
    }
    if weight == 0.0 {
        return Summary::empty(panel.lanes());
    }
    let mut columns = Vec::with_capacity(panel.lanes());
    for lanes in steps(0..panel.lanes(), STRIP) {
        let strip = panel.strip(lanes.start);
        let anchors = strip[anchor_row].0.map(T::to_real::<f64>);
        let (sums, (min, max)) = vectorized!(simd => (
            sum_deviations(strip, weights, &anchors, #[inline(always)] |_, deviation| deviation),
            extremes(simd, strip),
        ));
        columns.extend((0..lanes.len()).map(|lane| Column {
            mean: Mean::new(anchors[lane], sums[lane] / weight),
            min: min.0[lane].to_real(),
            max: max.0[lane].to_real(),
        }));
    }
    Summary { weight, columns }
}

fn squares<T: Real>(panel: &Panel<T>, weights: Option<&[f64]>, summary: &Summary) -> Vec<f64> {
    let mut squares = Vec::with_capacity(panel.lanes());
    for columns in summary.columns.chunks(STRIP) {
        let mean = |lane: usize| columns.get(lane).map_or(Mean::default(), |column| column.mean);
        let anchors: [f64; STRIP] = std::array::from_fn(|lane| mean(lane).anchor);
        let offsets: [f64; STRIP] = std::array::from_fn(|lane| mean(lane).offset);
        let strip = panel.strip(squares.len());
        let sums = vectorized!(_ => sum_deviations(strip, weights, &anchors, #[inline(always)] |lane, deviation| {
            let centred = deviation - offsets[lane];
            centred * centred
        }));
        squares.extend(&sums[..columns.len()]);
    }
    squares
}

/// The weighted Σ `term(lane, x − anchor)` for each lane.
#[inline(always)]
fn sum_deviations<T: Real>(
    strip: &[Line<T>],
    weights: Option<&[f64]>,
    anchors: &[f64; STRIP],
    term: impl Fn(usize, f64) -> f64,
) -> [f64; STRIP] {
    let mut sums = [0.0; STRIP];
    for run in steps(0..strip.len(), RUN) {
        let weights = weights.map_or(&[1.0; RUN][..], |weights| &weights[run.clone()]);
        let mut run_sums = [0.0; STRIP];
        for (line, weight) in strip[run].iter().zip(weights) {
            for lane in 0..STRIP {
                run_sums[lane] += weight * term(lane, line.0[lane].to_real::<f64>() - anchors[lane]);
            }
        }
        for lane in 0..STRIP {
            sums[lane] += run_sums[lane];
        }
    }
    sums
}

#[inline(always)]
pub fn extremes<S: Simd, T: Real>(simd: S, strip: &[Line<T>]) -> (Line<T>, Line<T>) {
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
