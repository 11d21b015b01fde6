//! Work is cut by its size alone, never by the number of threads, so results keep the same bits.

use std::ops::Range;

use rayon::prelude::*;

use crate::{Result, data::CellsMut};

/// Computes `leaf` on each step of `range`, and merges the results up a fixed binary tree.
pub fn tree_reduce<R: Send>(
    range: Range<usize>,
    step: usize,
    in_parallel: bool,
    leaf: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: &(dyn Fn(&mut R, R) + Sync),
) -> R {
    if range.len() <= step {
        return leaf(range);
    }
    let middle = range.start + range.len().div_ceil(step) / 2 * step;
    let half = |range| move || tree_reduce(range, step, in_parallel, leaf, merge);
    let (first, second) = (half(range.start..middle), half(middle..range.end));
    let (mut first, second) = if in_parallel { rayon::join(first, second) } else { (first(), second()) };
    merge(&mut first, second);
    first
}

/// Runs `task` on each item. Small jobs pass `false`, and never wake a thread.
pub fn for_each<T: Send>(items: &mut [T], in_parallel: bool, task: impl Fn(&mut T) + Sync) {
    if in_parallel && items.len() > 1 {
        items.par_iter_mut().with_max_len(1).for_each(&task);
    } else {
        items.iter_mut().for_each(task);
    }
}

/// Runs `task` in parallel on each `step` rows of `output`, with the index of the first.
pub fn split_rows(
    output: CellsMut<'_>,
    first_row: usize,
    step: usize,
    task: &(dyn Fn(usize, CellsMut<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let rows = output.as_cells().shape().rows;
    if rows <= step {
        return task(first_row, output);
    }
    let middle = rows.div_ceil(step) / 2 * step;
    let (above, below) = output.split_at_row(middle);
    let (above, below) = rayon::join(
        || split_rows(above, first_row, step, task),
        || split_rows(below, first_row + middle, step, task),
    );
    above.and(below)
}

/// Runs `task` on each item in parallel, until one fails.
pub fn try_for_each<T: Send>(items: &mut [T], task: impl Fn(&mut T) -> Result<()> + Sync) -> Result<()> {
    match items {
        [only] => task(only),
        _ => items.par_iter_mut().try_for_each(&task),
    }
}
