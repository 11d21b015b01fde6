//! Where values are missing. The data stays as it is, and the fills are laid over it.

use faer::MatRef;

use crate::{
    Error, Result,
    data::{
        Cells, Compressed, Kind, Shape, Stored, is_column_major, packed_rows, row_slice, steps, with_matrix,
    },
    memory::check_room,
    parallel,
};

const VALUES_A_TASK: usize = 1 << 18;

/// Compressed by rows.
#[derive(Clone, Debug)]
pub(crate) struct Holes {
    shape: Shape,
    starts: Vec<usize>,
    columns: Vec<usize>,
    pub fills: Vec<f64>,
}

impl Holes {
    /// The cells that are NaN, filled with 0. An infinity is an error.
    pub fn find(cells: Cells<'_>) -> Result<Option<Self>> {
        let shape = cells.shape();
        let in_rows = |rows: std::ops::Range<usize>| with_matrix!(cells, matrix => non_finite(matrix.get(rows.clone(), ..), rows.start));
        let tasks = steps(0..shape.rows, (VALUES_A_TASK / shape.columns.max(1)).max(64)).collect();
        let found: Vec<_> = parallel::map::<_, _, Result<_>>(tasks, 1, in_rows)?;
        let count: usize = found.iter().map(Vec::len).sum();
        if count == 0 {
            return Ok(None);
        }
        // A column and two fills for each hole. A start, a weight and an index for each row.
        check_room(3 * (count + shape.rows))?;
        let (mut starts, mut columns) = (vec![0; shape.rows + 1], Vec::with_capacity(count));
        for (row, column) in found.into_iter().flatten() {
            let value = cells.get(row, column);
            if value.is_infinite() {
                return Err(Error::NotFinite { row, column, value });
            }
            starts[row + 1] += 1;
            columns.push(column);
        }
        for row in 0..shape.rows {
            starts[row + 1] += starts[row];
        }
        Ok(Some(Self { shape, starts, fills: vec![0.0; count], columns }))
    }

    pub fn compressed(&self) -> Compressed<'_> {
        Compressed::new(self.shape, &self.starts, &self.columns, &self.fills)
    }

    pub fn in_row(&self, row: usize) -> &[usize] {
        &self.columns[self.starts[row]..self.starts[row + 1]]
    }

    /// The rows that have holes.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.rows).filter(|&row| !self.in_row(row).is_empty())
    }

    /// Fills each hole with its column's value.
    pub fn fill_columns(&mut self, values: &[f64]) {
        self.fills = self.columns.iter().map(|&column| values[column]).collect();
    }
}

/// The cells that are not finite, row by row.
fn non_finite<E: Stored>(matrix: MatRef<'_, E>, first_row: usize) -> Result<Vec<(usize, usize)>> {
    const BLOCK: usize = 32;
    let is_bad = |value: &E| {
        !if E::KIND == Kind::F64 {
            value.to_real::<f64>().is_finite()
        } else {
            value.to_real::<f32>().is_finite()
        }
    };
    let by_columns = is_column_major(matrix);
    let runs = if by_columns { matrix.transpose() } else { matrix };
    let cell = |at: usize| {
        let (run, index) = (at / runs.ncols(), at % runs.ncols());
        if by_columns { (first_row + index, run) } else { (first_row + run, index) }
    };
    let mut found = Vec::new();
    let mut scan = |start: usize, values: &[E]| {
        for (block, values) in values.chunks(BLOCK).enumerate() {
            // Without an early exit, this first look is vectorized.
            if values.iter().fold(false, |any, value| any | is_bad(value)) {
                found
                    .try_reserve(BLOCK)
                    .map_err(|_| Error::OutOfMemory { bytes: 2 * size_of_val(&found[..]) })?;
                let bad = (0..values.len()).filter(|&index| is_bad(&values[index]));
                found.extend(bad.map(|index| cell(start + block * BLOCK + index)));
            }
        }
        Ok::<_, Error>(())
    };
    match packed_rows(runs) {
        Some(values) => scan(0, values)?,
        None => (0..runs.nrows()).try_for_each(|run| match row_slice(runs, run) {
            Some(values) => scan(run * runs.ncols(), values),
            None => scan(run * runs.ncols(), &runs.row(run).iter().copied().collect::<Vec<E>>()),
        })?,
    }
    found.sort_unstable();
    Ok(found)
}
