//! What the CPU's panels are loaded from.

use std::ops::Range;

use faer::MatRef;

use super::{Cells, Compressed, Holes, Kind, Shape};

/// Cells, with other values laid over some of them: what fills the holes of dense data, or what
/// sparse data stores among its zeros.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub cells: Cells<'a>,
    /// With the row and column in it of our first cell.
    overlay: Option<(Compressed<'a>, usize, usize)>,
    pub is_sparse: bool,
    overlay_needs_f64: bool,
}

impl<'a> Table<'a> {
    pub fn new(cells: Cells<'a>, holes: Option<&'a Holes>) -> Self {
        let overlay = holes.map(|holes| (holes.compressed(), 0, 0));
        Self { cells, overlay, is_sparse: false, overlay_needs_f64: holes.is_some_and(Holes::need_f64) }
    }

    pub fn sparse(stored: Compressed<'a>) -> Self {
        let Shape { rows, columns } = stored.shape();
        let cells = Cells::F64(MatRef::from_repeated_ref(&0.0, rows, columns));
        Self { cells, overlay: Some((stored, 0, 0)), is_sparse: true, overlay_needs_f64: true }
    }

    /// Whether its values must be centred before they are rounded to f32.
    pub fn needs_f64(&self) -> bool {
        self.cells.kind() == Kind::F64 || self.overlay_needs_f64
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
