//! Where values are missing. The data stays as it is, and the fills are laid over it.

use super::{Compressed, Shape};

/// Compressed by rows.
#[derive(Clone, Debug)]
pub struct Holes {
    shape: Shape,
    starts: Vec<usize>,
    columns: Vec<usize>,
    pub fills: Vec<f64>,
}

impl Holes {
    /// At these `cells`, which come row by row, and filled with 0.
    pub fn new(shape: Shape, cells: impl Iterator<Item = (usize, usize)>, count: usize) -> Self {
        let (mut starts, mut columns) = (vec![0; shape.rows + 1], Vec::with_capacity(count));
        for (row, column) in cells {
            starts[row + 1] += 1;
            columns.push(column);
        }
        (0..shape.rows).for_each(|row| starts[row + 1] += starts[row]);
        Self { shape, starts, fills: vec![0.0; count], columns }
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
