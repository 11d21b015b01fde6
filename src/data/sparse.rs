//! Compressed sparse rows and columns.

use std::{marker::PhantomData, ops::Range};

use bytemuck::Pod;
use faer::MatRef;

use super::{Cells, Element, Input, Readable, Shape, Storage, Stored, row_slice, with_matrix};
use crate::{Error, Result};

/// A borrowed sparse matrix, with one sample a row. It is never made dense in the host's memory.
///
/// The three arrays are SciPy's `indptr`, `indices` and `data`. The indices within each row, or
/// column, must rise strictly, as they do after SciPy's `sum_duplicates`.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<'a, E>(pub(super) Compressed<'a>, PhantomData<E>);

/// A type of sparse index: `i32`, `u32`, `i64`, `u64` or `usize`.
pub trait SparseIndex: Sealed {}

pub trait Sealed: Pod + TryInto<usize> {}

macro_rules! sparse_index {
    ($($type:ty),+) => {
        $(impl SparseIndex for $type {} impl Sealed for $type {})+
    };
}
sparse_index!(i32, u32, i64, u64, usize);

impl<'a, E: Element> Sparse<'a, E> {
    /// Row `i` has the `values` and column `indices` at `starts[i]..starts[i + 1]`.
    pub fn csr<I: SparseIndex>(
        rows: usize,
        columns: usize,
        starts: &'a [I],
        indices: &'a [I],
        values: &'a [E],
    ) -> Result<Self> {
        validated("row", Shape { rows, columns }, starts, indices, values)
            .map(|lines| Self(lines, PhantomData))
    }

    /// Column `j` has the `values` and row `indices` at `starts[j]..starts[j + 1]`.
    pub fn csc<I: SparseIndex>(
        rows: usize,
        columns: usize,
        starts: &'a [I],
        indices: &'a [I],
        values: &'a [E],
    ) -> Result<Self> {
        let lines = validated("column", Shape { rows: columns, columns: rows }, starts, indices, values)?;
        Ok(Self(lines.transposed(), PhantomData))
    }
}

fn validated<'a, I: SparseIndex, E: Element>(
    line_name: &str,
    lines: Shape,
    starts: &'a [I],
    indices: &'a [I],
    stored: &'a [E],
) -> Result<Compressed<'a>> {
    let values = stored.len();
    let bad = |why: String| Err(Error::BadSparse(why));
    let number = |index: I| index.try_into().unwrap_or(usize::MAX);
    if starts.len().checked_sub(1) != Some(lines.rows) {
        return bad(format!(
            "{} {line_name}s need one more start than that, not {}",
            lines.rows,
            starts.len()
        ));
    }
    if number(starts[0]) != 0 || number(starts[lines.rows]) != values || indices.len() != values {
        return bad(format!(
            "the starts must run from 0 to the number of values, {values}, and there must be as many indices"
        ));
    }
    for (line, &[start, end]) in starts.array_windows().enumerate() {
        let Some(indices) = indices.get(number(start)..number(end)) else {
            return bad(format!("{line_name} {line} ends before it starts, or past the last value"));
        };
        if indices.iter().any(|&index| number(index) >= lines.columns) {
            return bad(format!(
                "{line_name} {line} has an index that is negative, or not below {}",
                lines.columns
            ));
        }
        if !indices.is_sorted_by(|&a, &b| number(a) < number(b)) {
            return bad(format!(
                "{line_name} {line} has indices that repeat or are out of order; sort them and sum the duplicates"
            ));
        }
    }
    Ok(Compressed::new(lines, starts, indices, stored))
}

impl<E: Element> Input for Sparse<'_, E> {
    type Element = E;
    type Matrix = nalgebra::DMatrix<E::Score>;
}

impl<E: Element> Readable for Sparse<'_, E> {
    fn storage(&self) -> Storage<'_> {
        Storage::Sparse(&self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Indices<'a> {
    Narrow(&'a [u32]),
    Wide(&'a [u64]),
}

impl<'a> Indices<'a> {
    fn new<I: SparseIndex>(indices: &'a [I]) -> Self {
        if size_of::<I>() == 4 {
            Self::Narrow(bytemuck::cast_slice(indices))
        } else {
            Self::Wide(bytemuck::cast_slice(indices))
        }
    }

    #[inline(always)]
    pub fn get(self, at: usize) -> usize {
        match self {
            Self::Narrow(indices) => indices[at] as usize,
            Self::Wide(indices) => indices[at] as usize,
        }
    }

    /// The first place in `within` whose index is at least `index`.
    fn search(self, within: Range<usize>, index: usize) -> usize {
        within.start
            + match self {
                Self::Narrow(indices) => indices[within].partition_point(|&other| (other as usize) < index),
                Self::Wide(indices) => indices[within].partition_point(|&other| (other as usize) < index),
            }
    }
}

/// Compiles `$body` for each type of index and value, with `$entries(line)` giving their pairs.
macro_rules! with_lines {
    ($x:expr, $entries:ident => $body:expr) => {
        match $x.indices {
            $crate::data::Indices::Narrow(indices) => $crate::data::with_lines!($x, indices, $entries => $body),
            $crate::data::Indices::Wide(indices) => $crate::data::with_lines!($x, indices, $entries => $body),
        }
    };
    ($x:expr, $indices:ident, $entries:ident => $body:expr) => {
        $crate::data::with_matrix!($x.values, values => {
            let values = $crate::data::row_slice(values, 0).unwrap_or_default();
            let $entries = |line: usize| {
                let pairs = $indices[$x.line(line)].iter().zip(&values[$x.line(line)]);
                pairs.map(|(&index, &value)| (index as usize, $crate::data::Stored::to_real::<f64>(value)))
            };
            $body
        })
    };
}
pub(crate) use with_lines;

/// A valid sparse matrix of any types, as *lines* that are its rows or its columns.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    /// With a row for each line.
    pub lines: Shape,
    pub lines_are_columns: bool,
    pub(super) starts: Indices<'a>,
    pub indices: Indices<'a>,
    /// A single row.
    pub values: Cells<'a>,
}

impl<'a> Compressed<'a> {
    pub fn new<I: SparseIndex, E: Element>(
        lines: Shape,
        starts: &'a [I],
        indices: &'a [I],
        values: &'a [E],
    ) -> Self {
        let values = E::erase(MatRef::from_row_major_slice(values, 1, values.len()));
        Self {
            lines,
            lines_are_columns: false,
            starts: Indices::new(starts),
            indices: Indices::new(indices),
            values,
        }
    }

    pub fn transposed(self) -> Self {
        Self { lines_are_columns: !self.lines_are_columns, ..self }
    }

    pub fn shape(&self) -> Shape {
        let (rows, columns) = self.oriented(self.lines.rows, self.lines.columns);
        Shape { rows, columns }
    }

    /// How many values are stored.
    pub fn stored(&self) -> usize {
        self.values.shape().columns
    }

    /// Where a line's values are stored.
    #[inline(always)]
    pub fn line(&self, line: usize) -> Range<usize> {
        self.starts.get(line)..self.starts.get(line + 1)
    }

    /// Calls `visit(row, column, value)` for what is stored in a rectangle.
    pub fn for_each_in(
        &self,
        rows: Range<usize>,
        columns: Range<usize>,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let (lines, indices) = self.oriented(rows, columns);
        with_matrix!(self.values, values => {
            let values = row_slice(values, 0).unwrap_or_default();
            for line in lines {
                let stored = self.line(line);
                let start = if indices.start == 0 { stored.start } else { self.indices.search(stored.clone(), indices.start) };
                for (at, value) in (start..).zip(&values[start..stored.end]) {
                    let index = self.indices.get(at);
                    if index >= indices.end {
                        break;
                    }
                    let (row, column) = self.oriented(line, index);
                    visit(row, column, value.to_real());
                }
            }
        });
    }

    /// The same for all that is stored, in the order of its storage.
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        self.for_each_by_line(|line, index, value| {
            let (row, column) = self.oriented(line, index);
            visit(row, column, value);
        });
    }

    /// Calls `visit(line, index, value)`.
    pub fn for_each_by_line(&self, mut visit: impl FnMut(usize, usize, f64)) {
        with_lines!(self, entries => for line in 0..self.lines.rows {
            entries(line).for_each(|(index, value)| visit(line, index, value));
        });
    }

    /// Turns (line, index) into (row, column), and back.
    fn oriented<T>(&self, first: T, second: T) -> (T, T) {
        if self.lines_are_columns { (second, first) } else { (first, second) }
    }
}
