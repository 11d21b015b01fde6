//! Joins matrices, one under another.

use anyhow::Result;
use rayon::prelude::*;

use super::{
    Matrix,
    sparse::{Entry, Sparse},
};

#[derive(Default)]
pub struct Stack {
    rows: usize,
    values: Vec<f64>,
    /// In place of the values, if every matrix is sparse.
    entries: Option<Vec<Entry>>,
}

impl Stack {
    pub fn new(is_sparse: bool) -> Self {
        Self { entries: is_sparse.then(Vec::new), ..Self::default() }
    }

    pub fn push(&mut self, matrix: &Matrix) {
        let (top, columns) = (self.rows, matrix.columns());
        self.rows += matrix.rows();
        match (&mut self.entries, matrix) {
            (Some(entries), Matrix::Sparse(sparse)) => {
                entries
                    .extend(sparse.entries().map(|(row, column, value)| (top as u32 + row, column, value)));
            }
            _ => {
                self.values.resize(self.rows * columns, 0.0);
                let rows = self.values[top * columns..].par_chunks_mut(columns);
                rows.enumerate().for_each(|(row, values)| matrix.copy_row(row, values));
            }
        }
    }

    pub fn finish(self, columns: usize) -> Result<Matrix> {
        Ok(match self.entries {
            Some(entries) => Matrix::Sparse(Sparse::new(self.rows, columns, entries)?),
            None => Matrix::from_rows(self.values, self.rows, columns),
        })
    }
}
