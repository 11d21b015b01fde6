//! Joins matrices, one under another.

use anyhow::{Result, anyhow};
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

    pub fn push(&mut self, matrix: &Matrix) -> Result<()> {
        let (top, columns) = (self.rows, matrix.columns());
        self.rows += matrix.rows();
        match (&mut self.entries, matrix) {
            (Some(entries), Matrix::Sparse(sparse)) => {
                entries
                    .extend(sparse.entries().map(|(row, column, value)| (top as u32 + row, column, value)));
            }
            _ => {
                self.values.try_reserve(matrix.rows() * columns).map_err(|_| {
                    anyhow!("a wide or transposed table must fit in memory, unless it is one .npy file")
                })?;
                self.values.resize(self.rows * columns, 0.0);
                let rows = self.values[top * columns..].par_chunks_mut(columns);
                rows.enumerate().for_each(|(row, values)| matrix.copy_row(row, values));
            }
        }
        Ok(())
    }

    pub fn finish(self, columns: usize) -> Result<Matrix> {
        Ok(match self.entries {
            Some(entries) => Matrix::Sparse(Sparse::new(self.rows, columns, entries)?),
            None => Matrix::from_rows(self.values, self.rows, columns),
        })
    }
}
