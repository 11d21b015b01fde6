//! Where values are missing. The data stays as it is, and the fills are laid over it.

use super::{Compressed, Shape};
use crate::{Result, runtime::zeroed};

/// Compressed by rows.
#[derive(Clone, Debug)]
pub struct Holes {
    shape: Shape,
    starts: Vec<usize>,
    columns: Vec<usize>,
    fills: Vec<f64>,
    need_f64: bool,
}

impl Holes {
    /// From the count in each row, and their `columns` row by row. They are filled with 0.
    pub fn new(shape: Shape, counts: impl Iterator<Item = usize>, columns: Vec<usize>) -> Result<Self> {
        let mut starts = zeroed(shape.rows + 1)?;
        counts.enumerate().for_each(|(row, count)| starts[row + 1] = starts[row] + count);
        Ok(Self { shape, starts, fills: zeroed(columns.len())?, columns, need_f64: false })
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
    pub fn fill_columns(&mut self, values: &[f64], need_f64: bool) {
        self.fills.iter_mut().zip(&self.columns).for_each(|(fill, &column)| *fill = values[column]);
        self.need_f64 = need_f64;
    }

    /// Gives each hole a value of its own.
    pub fn fill(&mut self, fills: Vec<f64>, need_f64: bool) {
        (self.fills, self.need_f64) = (fills, need_f64);
    }

    /// Whether rounding the fills to f32 would cost digits that f32 arithmetic keeps.
    pub fn need_f64(&self) -> bool {
        self.need_f64
    }
}
