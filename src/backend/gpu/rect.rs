//! Rectangles of a matrix.

use std::ops::Range;

use crate::data::{Shape, steps};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Axis {
    Rows,
    Columns,
}

impl Axis {
    pub fn other(self) -> Self {
        if self == Self::Rows { Self::Columns } else { Self::Rows }
    }
}

impl Shape {
    pub(super) fn along(self, axis: Axis) -> usize {
        if axis == Axis::Rows { self.rows } else { self.columns }
    }

    /// The axis that chunks cut, so that a chunk holds whole lines of the other.
    pub(super) fn long_axis(self) -> Axis {
        if self.rows < self.columns { Axis::Columns } else { Axis::Rows }
    }

    pub(super) fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows }
    }

    /// With a row for each line that is contiguous in memory.
    pub(super) fn in_lines(self, is_column_major: bool) -> Self {
        if is_column_major { self.transposed() } else { self }
    }

    /// The values of a row-major matrix whose rows are padded to whole quads.
    pub(super) fn padded_len(self) -> usize {
        self.rows * self.columns.next_multiple_of(4)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Rect {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Rect {
    pub fn whole(shape: Shape) -> Self {
        Self { rows: 0..shape.rows, columns: 0..shape.columns }
    }

    pub fn shape(&self) -> Shape {
        Shape { rows: self.rows.len(), columns: self.columns.len() }
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows }
    }

    /// Parts of `step` rows, or columns.
    pub fn split(self, axis: Axis, step: usize) -> impl Iterator<Item = Self> {
        let Self { rows: cut, columns: whole } = if axis == Axis::Rows { self } else { self.transposed() };
        steps(cut, step)
            .map(move |cut| Self { rows: cut, columns: whole.clone() })
            .map(move |part| if axis == Axis::Rows { part } else { part.transposed() })
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let shared = |a: &Range<usize>, b: &Range<usize>| {
            Some(a.start.max(b.start)..a.end.min(b.end)).filter(|shared| !shared.is_empty())
        };
        Some(Self { rows: shared(&self.rows, &other.rows)?, columns: shared(&self.columns, &other.columns)? })
    }

    /// Counted from the corner of `outer`.
    pub fn within(&self, outer: &Self) -> Self {
        let from = |range: &Range<usize>, start: usize| range.start - start..range.end - start;
        Self { rows: from(&self.rows, outer.rows.start), columns: from(&self.columns, outer.columns.start) }
    }
}
