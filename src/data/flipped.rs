//! A copy of a sparse matrix whose lines run the other way: CSC for CSR, and CSR for CSC.

use super::{Arithmetic, Compressed, Indices, Owned, Real, Shape, with_float};
use crate::{Error, Result, memory::zeroed};

pub struct Flipped {
    lines: Shape,
    lines_are_columns: bool,
    starts: Vec<u64>,
    indices: Vec<u32>,
    values: Owned,
}

impl Flipped {
    pub fn new(x: &Compressed<'_>) -> Result<Self> {
        let lines = Shape { rows: x.lines.columns, columns: x.lines.rows };
        u32::try_from(lines.columns).map_err(|_| Error::Unsupported("sparse data of over 2³² lines"))?;
        // One place late, so that each start moves to where it belongs as the line before it fills.
        let mut starts: Vec<u64> = zeroed(lines.rows + 2)?;
        (0..x.stored()).for_each(|at| starts[x.indices.get(at) + 2] += 1);
        (1..starts.len()).for_each(|line| starts[line] += starts[line - 1]);

        let (arithmetic, mut indices) = (Arithmetic::of(x.values.kind()), zeroed(x.stored())?);
        let mut values = Owned::zeros(arithmetic.kind(), Shape { rows: 1, columns: x.stored() }, false)?;
        with_float!(arithmetic, T => {
            let mut values = values.values_mut::<T>();
            x.for_each_by_line(|line, index, value| {
                let at = starts[index + 1] as usize;
                (indices[at], values[(0, at)]) = (line as u32, T::from_f64(value));
                starts[index + 1] += 1;
            });
        });
        Ok(Self { lines, lines_are_columns: !x.lines_are_columns, starts, indices, values })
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
