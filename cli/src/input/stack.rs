//! Joins matrices, one under another. Dense ones that outgrow memory go on in a temporary file.

use std::{fs::File, io::Write};

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::{
    Kind, Matrix,
    dense::Dense,
    source::{Source, no_room_for_a_copy},
    sparse::{Entry, Sparse},
};

/// The most values that are kept in memory: 128 MiB.
const MOST_IN_MEMORY: usize = 1 << 24;

#[derive(Default)]
pub struct Stack {
    rows: usize,
    /// Those that are not in the file.
    values: Vec<f64>,
    file: Option<File>,
    /// In place of the values, if every matrix is sparse.
    entries: Option<Vec<Entry>>,
}

impl Stack {
    pub fn new(is_sparse: bool) -> Self {
        Self { entries: is_sparse.then(Vec::new), ..Self::default() }
    }

    pub fn push(&mut self, matrix: &Matrix) -> Result<()> {
        let (top, columns, start) = (self.rows, matrix.columns(), self.values.len());
        self.rows += matrix.rows();
        if let (Some(entries), Matrix::Sparse(sparse)) = (&mut self.entries, matrix) {
            entries.extend(sparse.entries().map(|(row, column, value)| (top as u32 + row, column, value)));
            return Ok(());
        }
        self.values.resize(start + matrix.rows() * columns, 0.0);
        let rows = self.values[start..].par_chunks_mut(columns);
        rows.enumerate().for_each(|(row, values)| matrix.copy_row(row, values));
        if self.file.is_some() || self.values.len() > MOST_IN_MEMORY {
            self.write_out().with_context(no_room_for_a_copy)?;
        }
        Ok(())
    }

    fn write_out(&mut self) -> std::io::Result<()> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        self.file.insert(file).write_all(bytemuck::cast_slice(&self.values))?;
        self.values.clear();
        Ok(())
    }

    pub fn finish(self, columns: usize) -> Result<Matrix> {
        Ok(match (self.entries, self.file) {
            (Some(entries), _) => Matrix::Sparse(Sparse::new(self.rows, columns, entries)?),
            (_, Some(file)) => {
                Matrix::Dense(Dense::new(Source::Spool(file).map()?, Kind::F64, false, self.rows, columns))
            }
            _ => Matrix::from_rows(self.values, self.rows, columns),
        })
    }
}
