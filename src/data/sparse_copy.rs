//! Sparse matrices that the library makes from the caller's.

use super::{Arithmetic, Compressed, Indices, Owned, Real, Shape, with_float, with_lines};
use crate::{Error, Result, runtime::zeroed};

pub struct SparseCopy {
    lines: Shape,
    lines_are_columns: bool,
    starts: Vec<u64>,
    indices: Vec<u32>,
    values: Owned,
}

impl SparseCopy {
    fn empty(lines: Shape, lines_are_columns: bool, stored: usize, arithmetic: Arithmetic) -> Result<Self> {
        u32::try_from(lines.columns).map_err(|_| Error::Unsupported("sparse data with a side past 2³²"))?;
        let values = Owned::zeros(arithmetic.kind(), Shape { rows: 1, columns: stored }, false)?;
        Ok(Self {
            lines,
            lines_are_columns,
            starts: zeroed(lines.rows + 2)?,
            indices: zeroed(stored)?,
            values,
        })
    }

    /// With its lines the other way: CSC for CSR, and CSR for CSC.
    pub fn flipped(x: &Compressed<'_>) -> Result<Self> {
        let (lines, arithmetic) =
            (Shape { rows: x.lines.columns, columns: x.lines.rows }, Arithmetic::of(x.values.kind()));
        let mut copy = Self::empty(lines, !x.lines_are_columns, x.stored(), arithmetic)?;
        let Self { starts, indices, values, .. } = &mut copy;
        // One place late, so that each start moves to where it belongs as the line before it fills.
        (0..x.stored()).for_each(|at| starts[x.indices.get(at) + 2] += 1);
        (1..starts.len()).for_each(|line| starts[line] += starts[line - 1]);
        with_float!(arithmetic, T => {
            let mut values = values.values_mut::<T>();
            x.for_each_by_line(|line, index, value| {
                let at = starts[index + 1] as usize;
                (indices[at], values[(0, at)]) = (line as u32, T::from_f64(value));
                starts[index + 1] += 1;
            });
        });
        Ok(copy)
    }

    /// With `shift(column)` taken off every cell of these rising `columns`, whose `zeros` are then stored too.
    pub fn shifted(
        x: &Compressed<'_>,
        columns: &[usize],
        zeros: usize,
        shift: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let mut copy = Self::empty(x.lines, x.lines_are_columns, x.stored() + zeros, Arithmetic::F64)?;
        let (Self { starts, indices, values, .. }, mut at) = (&mut copy, 0);
        let mut values = values.values_mut::<f64>();
        with_lines!(x, entries => for line in 0..x.lines.rows {
            let mut push = |(index, value): (usize, f64)| {
                (indices[at], values[(0, at)]) = (index as u32, value);
                at += 1;
            };
            let mut stored = entries(line).peekable();
            let mut shift_cell = |index, column| {
                std::iter::from_fn(|| stored.next_if(|entry| entry.0 < index)).for_each(&mut push);
                let value = stored.next_if(|entry| entry.0 == index).map_or(0.0, |entry| entry.1);
                push((index, value - shift(column)));
            };
            if !x.lines_are_columns {
                columns.iter().for_each(|&column| shift_cell(column, column));
            } else if columns.binary_search(&line).is_ok() {
                (0..x.lines.columns).for_each(|row| shift_cell(row, line));
            }
            stored.for_each(push);
            starts[line + 1] = at as u64;
        });
        Ok(copy)
    }

    pub fn compressed(&self) -> Compressed<'_> {
        Compressed {
            lines: self.lines,
            lines_are_columns: self.lines_are_columns,
            starts: Indices::Wide(&self.starts),
            indices: Indices::Narrow(&self.indices),
            values: self.values.cells(),
        }
    }
}
