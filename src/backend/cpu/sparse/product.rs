//! Stored values times a dense operand, a band of its columns at a time.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::MatRef;

use crate::{
    Result,
    backend::cpu::simd::vectorized,
    data::{Compressed, with_lines},
    runtime::{filled, for_each, try_tree_reduce, zeroed},
};

/// The columns of a dense operand that are taken at once: one cache line.
pub const BAND: usize = 8;
const STORED_A_TASK: usize = 1 << 16;
const MOST_PARTIAL_RESULTS: usize = 32;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Row([f64; BAND]);

impl Row {
    pub fn padded(values: impl IntoIterator<Item = f64>) -> Self {
        let mut row = Self::default();
        row.0.iter_mut().zip(values).for_each(|(to, value)| *to = value);
        row
    }

    #[inline(always)]
    pub fn add(&mut self, factor: f64, other: &Self) {
        *self = Self(std::array::from_fn(|i| self.0[i] + factor * other.0[i]));
    }

    #[inline(always)]
    pub fn scaled(self, factor: f64) -> Self {
        Self(self.0.map(|value| value * factor))
    }

    /// Σ `factor(i)·rows[i]`.
    pub fn sum(rows: &[Self], factor: impl Fn(usize) -> f64) -> Self {
        let mut sum = Self::default();
        rows.iter().enumerate().for_each(|(index, row)| sum.add(factor(index), row));
        sum
    }
}

/// The rows of a band, each times its factor.
pub fn rows_of(band: MatRef<'_, f64>, factor: impl Fn(usize) -> f64) -> Result<Vec<Row>> {
    let mut rows = zeroed(band.nrows())?;
    for (index, (row, values)) in rows.iter_mut().zip(band.row_iter()).enumerate() {
        *row = Row::padded(values.iter().copied()).scaled(factor(index));
    }
    Ok(rows)
}

pub fn as_band(rows: &[Row], width: usize) -> MatRef<'_, f64> {
    MatRef::from_row_major_slice(bytemuck::cast_slice(rows), rows.len(), BAND).subcols(0, width)
}

/// x·operand.
pub fn product(x: &Compressed<'_>, operand: &[Row]) -> Result<Vec<Row>> {
    if x.lines_are_columns {
        return sum_over_lines(x, x.lines.columns, &|lines, result| {
            with_lines!(x, entries => vectorized!(_ => for line in lines {
                scatter(entries(line), operand[line], result);
            }));
        });
    }
    let mut result = zeroed(x.lines.rows)?;
    let lines_a_task = x.lines.rows.div_ceil(x.stored() / STORED_A_TASK + 1).max(1);
    let mut tasks: Vec<_> = result.chunks_mut(lines_a_task).enumerate().collect();
    for_each(&mut tasks, true, |(task, rows)| {
        with_lines!(x, entries => vectorized!(_ => for (line, row) in (*task * lines_a_task..).zip(rows.iter_mut()) {
            *row = gather(entries(line), operand);
        }));
    });
    Ok(result)
}

/// Each line adds to many of the `len` rows of the result, so each task has a result of its own.
pub fn sum_over_lines(
    x: &Compressed<'_>,
    len: usize,
    add_lines: &(dyn Fn(Range<usize>, &mut [Row]) + Sync),
) -> Result<Vec<Row>> {
    let of_lines = |lines| {
        let mut result = zeroed(len)?;
        add_lines(lines, &mut result);
        Ok(result)
    };
    let merge = |sums: &mut Vec<Row>, more: Vec<Row>| {
        sums.iter_mut().zip(&more).for_each(|(sum, row)| sum.add(1.0, row))
    };
    try_tree_reduce(0..x.lines.rows, lines_a_task(x, len), true, &of_lines, &merge)
}

/// For tasks that each have a result of `len` rows.
fn lines_a_task(x: &Compressed<'_>, len: usize) -> usize {
    let tasks = (x.stored() / (16 * len).max(STORED_A_TASK)).clamp(1, MOST_PARTIAL_RESULTS);
    x.lines.rows.div_ceil(1 << tasks.ilog2())
}

/// Adds each stored value to the tally of its column, in parallel if the tallies are small beside the data.
pub fn tally<T: Clone + Default + Send>(
    x: &Compressed<'_>,
    add: impl Fn(&mut T, usize, usize, f64) + Sync,
    merge: impl Fn(&mut T, T) + Sync,
) -> Result<Vec<T>> {
    let columns = x.shape().columns;
    let of_lines = |lines: Range<usize>| {
        let mut tallies = filled(columns, T::default())?;
        with_lines!(x, entries => for line in lines {
            for (index, value) in entries(line) {
                let (row, column) = if x.lines_are_columns { (index, line) } else { (line, index) };
                add(&mut tallies[column], row, column, value);
            }
        });
        Ok(tallies)
    };
    try_tree_reduce(0..x.lines.rows, lines_a_task(x, 4 * columns), true, &of_lines, &|tallies, more| {
        tallies.iter_mut().zip(more).for_each(|(tally, more)| merge(tally, more))
    })
}

/// A line times `operand`.
#[inline(always)]
pub fn gather(line: impl Iterator<Item = (usize, f64)>, operand: &[Row]) -> Row {
    let mut sum = Row::default();
    for (index, value) in line {
        sum.add(value, &operand[index]);
    }
    sum
}

/// Adds a line, as a column, times `row`.
#[inline(always)]
pub fn scatter(line: impl Iterator<Item = (usize, f64)>, row: Row, result: &mut [Row]) {
    for (index, value) in line {
        result[index].add(value, &row);
    }
}
