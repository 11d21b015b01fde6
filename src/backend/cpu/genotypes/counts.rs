//! Each variant's statistics, from how often it has each code.

use std::ops::Range;

use super::super::simd::vectorized;
use crate::{
    Result,
    data::{CALLS_A_WORD, Calls, LOW_BITS, Shape, total_weight},
    runtime::{Reporter, try_tree_reduce},
    stats::{Column, ColumnStats, Mean},
};

const CALLS_A_TASK: usize = 1 << 22;

/// With each missing call at its variant's mean.
pub fn column_stats(calls: Calls<'_>, weights: Option<&[f64]>, reporter: &Reporter) -> Result<ColumnStats> {
    let Shape { rows: people, columns: variants } = calls.shape();
    let of_variants = |variants: Range<usize>| {
        reporter.advance(people * variants.len())?;
        let mut words = vec![0; people.div_ceil(2 * CALLS_A_WORD) * 2];
        let mut stats = ColumnStats::empty(0);
        stats.summary.weight = weights.map_or(people as f64, total_weight);
        vectorized!(_ => for variant in variants {
            calls.read(variant, false, &mut words);
            let (column, squares) = summarize(match weights {
                Some(weights) => weigh(&words, weights),
                None => count(&words, people),
            });
            stats.summary.columns.push(column);
            stats.squares.push(squares);
        });
        Ok(stats)
    };
    try_tree_reduce(0..variants, (CALLS_A_TASK / people).max(1), true, &of_variants, &ColumnStats::append)
}

/// How many people have 0, 1 and 2 copies.
#[inline(always)]
fn count(words: &[u32], people: usize) -> [f64; 3] {
    let (mut low, mut high, mut missing) = (0, 0, 0);
    for &[near, far] in words.as_chunks().0 {
        let (lows, highs) = (near & LOW_BITS | (far & LOW_BITS) << 1, near >> 1 & LOW_BITS | far & !LOW_BITS);
        low += lows.count_ones() as usize;
        high += highs.count_ones() as usize;
        missing += (lows & highs).count_ones() as usize;
    }
    [people + missing - low - high, low - missing, high - missing].map(|count| count as f64)
}

/// Their weights.
fn weigh(words: &[u32], weights: &[f64]) -> [f64; 3] {
    let mut totals = [0.0; 3];
    for (words, weights) in words.chunks(64).zip(weights.chunks(64 * CALLS_A_WORD)) {
        let mut sums = [0.0; 4];
        for (person, weight) in weights.iter().enumerate() {
            sums[(words[person / CALLS_A_WORD] >> (2 * (person % CALLS_A_WORD)) & 3) as usize] += weight;
        }
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }
    totals
}

/// Also returns the sum of squares. A variant with no call at all is constant at 0.
fn summarize(weights: [f64; 3]) -> (Column, f64) {
    let present = || (0..3).filter(|&copies| weights[copies] > 0.0).map(|copies| copies as f64);
    let Some((min, max)) = present().next().zip(present().next_back()) else { return Default::default() };
    let mean = (weights[1] + 2.0 * weights[2]) / weights.iter().sum::<f64>();
    let squares = present().map(|copies| weights[copies as usize] * (copies - mean).powi(2)).sum();
    (Column { mean: Mean::new(mean, 0.0), min, max }, squares)
}
