//! What the CPU's panels are loaded from.

use std::ops::Range;

use faer::MatRef;

use super::{Cells, Compressed, Shape};

/// Cells, with other values laid over some of them: what fills the holes of dense data, or what
/// sparse data stores among its zeros.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub cells: Cells<'a>,
    /// With the row and column in it of our first cell.
    overlay: Option<(Compressed<'a>, usize, usize)>,
    pub is_sparse: bool,
}

impl<'a> Table<'a> {
    pub fn new(cells: Cells<'a>, overlay: Option<Compressed<'a>>) -> Self {
        Self { cells, overlay: overlay.map(|overlay| (overlay, 0, 0)), is_sparse: false }
    }

    pub fn sparse(stored: Compressed<'a>) -> Self {
        let Shape { rows, columns } = stored.shape();
        Self {
            is_sparse: true,
            ..Self::new(Cells::F64(MatRef::from_repeated_ref(&0.0, rows, columns)), Some(stored))
        }
    }

    pub fn shape(&self) -> Shape {
        self.cells.shape()
    }

    pub fn has_overlay(&self) -> bool {
        self.overlay.is_some()
    }

    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let overlay =
            self.overlay.map(|(overlay, row, column)| (overlay, row + rows.start, column + columns.start));
        Self { cells: self.cells.part(rows, columns), overlay, ..*self }
    }

    pub fn transposed(&self) -> Self {
        let overlay = self.overlay.map(|(overlay, row, column)| (overlay.transposed(), column, row));
        Self { cells: self.cells.transposed(), overlay, ..*self }
    }

    /// Calls `visit(row, column, value)` for each value that is laid over a cell.
    pub fn for_each_overlaid(&self, mut visit: impl FnMut(usize, usize, f64)) {
        if let Some((overlay, top, left)) = &self.overlay {
            let Shape { rows, columns } = self.shape();
            overlay.for_each_in(*top..top + rows, *left..left + columns, |row, column, value| {
                visit(row - top, column - left, value)
            });
        }
    }
}
