//! What the CPU's panels are loaded from.

use std::ops::Range;

use faer::MatRef;

use super::{Calls, Cells, Compressed, Fills, Holes, Kind, MISSING_CALL, Shape};

/// Cells, with other values laid over some of them: what fills the holes of dense data, or what
/// sparse data or genotypes store among their zeros.
#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub cells: Cells<'a>,
    pub overlay: Overlay<'a>,
    pub is_sparse: bool,
    overlay_needs_f64: bool,
}

#[derive(Clone, Copy)]
pub enum Overlay<'a> {
    None,
    /// With the row and column in it of the table's first cell.
    Listed(Compressed<'a>, usize, usize),
    /// What stands in for a NaN in each column, or in each row.
    ByColumn(&'a [f64]),
    ByRow(&'a [f64]),
    /// With what each variant's missing calls stand for.
    Calls {
        calls: Calls<'a>,
        means: &'a [f64],
        is_transposed: bool,
    },
}

impl<'a> Table<'a> {
    pub fn new(cells: Cells<'a>, holes: Option<&'a Holes>) -> Self {
        let overlay = holes.map_or(Overlay::None, |holes| match &holes.fills {
            Fills::OfColumns(fills) => Overlay::ByColumn(fills),
            Fills::OfHoles(fills) => Overlay::Listed(holes.compressed(fills), 0, 0),
        });
        Self {
            cells,
            overlay,
            is_sparse: false,
            overlay_needs_f64: holes.is_some_and(|holes| holes.need_f64),
        }
    }

    pub fn sparse(stored: Compressed<'a>) -> Self {
        Self::over_zeros(stored.shape(), Overlay::Listed(stored, 0, 0))
    }

    /// With each missing call at its variant's entry in `means`.
    pub fn of_calls(calls: Calls<'a>, means: &'a [f64]) -> Self {
        Self::over_zeros(calls.shape(), Overlay::Calls { calls, means, is_transposed: false })
    }

    fn over_zeros(Shape { rows, columns }: Shape, overlay: Overlay<'a>) -> Self {
        let cells = Cells::F64(MatRef::from_repeated_ref(&0.0, rows, columns));
        Self { cells, overlay, is_sparse: true, overlay_needs_f64: true }
    }

    /// Whether its values must be centred before they are rounded to f32.
    pub fn needs_f64(&self) -> bool {
        self.cells.kind() == Kind::F64 || self.overlay_needs_f64
    }

    pub fn shape(&self) -> Shape {
        self.cells.shape()
    }

    pub fn has_overlay(&self) -> bool {
        !matches!(self.overlay, Overlay::None)
    }

    pub fn part(&self, rows: Range<usize>, columns: Range<usize>) -> Self {
        let overlay = match self.overlay {
            Overlay::None => Overlay::None,
            Overlay::Listed(values, row, column) => {
                Overlay::Listed(values, row + rows.start, column + columns.start)
            }
            Overlay::ByColumn(fills) => Overlay::ByColumn(&fills[columns.clone()]),
            Overlay::ByRow(fills) => Overlay::ByRow(&fills[rows.clone()]),
            Overlay::Calls { calls, means, is_transposed } => {
                let (people, variants) = if is_transposed { (&columns, &rows) } else { (&rows, &columns) };
                let calls = calls.part(people.clone(), variants.clone());
                Overlay::Calls { calls, means: &means[variants.clone()], is_transposed }
            }
        };
        Self { cells: self.cells.part(rows, columns), overlay, ..*self }
    }

    pub fn transposed(&self) -> Self {
        let overlay = match self.overlay {
            Overlay::None => Overlay::None,
            Overlay::Listed(values, row, column) => Overlay::Listed(values.transposed(), column, row),
            Overlay::ByColumn(fills) => Overlay::ByRow(fills),
            Overlay::ByRow(fills) => Overlay::ByColumn(fills),
            Overlay::Calls { calls, means, is_transposed } => {
                Overlay::Calls { calls, means, is_transposed: !is_transposed }
            }
        };
        Self { cells: self.cells.transposed(), overlay, ..*self }
    }

    /// Calls `visit(row, column, value)` for each value of an overlay that has its own places.
    pub fn for_each_listed(&self, mut visit: impl FnMut(usize, usize, f64)) {
        let Shape { rows, columns } = self.shape();
        match self.overlay {
            Overlay::Listed(values, top, left) => {
                values.for_each_in(top..top + rows, left..left + columns, |row, column, value| {
                    visit(row - top, column - left, value)
                })
            }
            Overlay::Calls { calls, means, is_transposed } => calls.for_each_code(|person, variant, code| {
                let value = if code == MISSING_CALL { means[variant] } else { code.into() };
                if is_transposed { visit(variant, person, value) } else { visit(person, variant, value) }
            }),
            _ => {}
        }
    }
}
