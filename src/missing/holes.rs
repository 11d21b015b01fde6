//! Where values are missing. The data stays as it is, and the fills are laid over it.

use faer::MatRef;

use crate::{
    Error, Result,
    data::{Cells, Compressed, Kind, Shape, Stored, is_column_major, packed_rows, row_slice, with_matrix},
    parallel::tree_reduce,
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
        let found = tree_reduce(
            0..shape.rows,
            (VALUES_A_TASK / shape.columns.max(1)).max(64),
            true,
            &in_rows,
            &Vec::extend,
        );
        if found.is_empty() {
            return Ok(None);
        }
        let mut starts = vec![0; shape.rows + 1];
        for &(row, column) in &found {
            let value = cells.get(row, column);
            if value.is_infinite() {
                return Err(Error::NotFinite { row, column, value });
            }
            starts[row + 1] += 1;
        }
        for row in 0..shape.rows {
            starts[row + 1] += starts[row];
        }
        Ok(Some(Self {
            shape,
            starts,
            fills: vec![0.0; found.len()],
            columns: found.into_iter().map(|cell| cell.1).collect(),
        }))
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
fn non_finite<E: Stored>(matrix: MatRef<'_, E>, first_row: usize) -> Vec<(usize, usize)> {
    const BLOCK: usize = 32;
    let is_bad = |value: &E| {
        !if E::KIND == Kind::F64 {
            value.widen::<f64>().is_finite()
        } else {
            value.widen::<f32>().is_finite()
        }
    };
    let by_columns = is_column_major(matrix);
    let runs = if by_columns { matrix.transpose() } else { matrix };
    let mut found = Vec::new();
    let mut note = |at: usize| {
        let (run, index) = (at / runs.ncols(), at % runs.ncols());
        found.push(if by_columns { (first_row + index, run) } else { (first_row + run, index) });
    };
    let mut scan = |start: usize, values: &[E]| {
        for (block, values) in values.chunks(BLOCK).enumerate() {
            // Without an early exit, this first look is vectorized.
            if values.iter().fold(false, |any, value| any | is_bad(value)) {
                (0..values.len())
                    .filter(|&index| is_bad(&values[index]))
                    .for_each(|index| note(start + block * BLOCK + index));
            }
        }
    };
    match packed_rows(runs) {
        Some(values) => scan(0, values),
        None => (0..runs.nrows()).for_each(|run| match row_slice(runs, run) {
            Some(values) => scan(run * runs.ncols(), values),
            None => scan(run * runs.ncols(), &runs.row(run).iter().copied().collect::<Vec<E>>()),
        }),
    }
    found.sort_unstable();
    found
}
