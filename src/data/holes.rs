//! Where values are missing. The data stays as it is, and the fills are laid over it.

use super::{Compressed, Shape};
use crate::{Result, runtime::zeroed};

/// Compressed by rows.
#[derive(Clone, Debug)]
pub struct Holes {
    shape: Shape,
    starts: Vec<usize>,
    columns: Vec<usize>,
    pub fills: Fills,
    /// Whether rounding the fills to f32 would cost digits that f32 arithmetic keeps.
    pub need_f64: bool,
}

#[derive(Clone, Debug)]
pub enum Fills {
    OfColumns(Vec<f64>),
    OfHoles(Vec<f64>),
}

impl Holes {
    /// From the count in each row, and their `columns` row by row. They are filled with 0.
    pub fn new(shape: Shape, counts: impl Iterator<Item = usize>, columns: Vec<usize>) -> Result<Self> {
        let mut starts = zeroed(shape.rows + 1)?;
        counts.enumerate().for_each(|(row, count)| starts[row + 1] = starts[row] + count);
        Ok(Self { shape, starts, columns, fills: Fills::OfColumns(zeroed(shape.columns)?), need_f64: false })
    }

    /// With one of the `values` in each.
    pub(super) fn compressed<'a>(&'a self, values: &'a [f64]) -> Compressed<'a> {
        Compressed::new(self.shape, &self.starts, &self.columns, values)
    }

    pub fn in_row(&self, row: usize) -> &[usize] {
        &self.columns[self.starts[row]..self.starts[row + 1]]
    }

    /// The rows that have holes.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.rows).filter(|&row| !self.in_row(row).is_empty())
    }

    /// The columns that have holes.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        let mut has_holes = vec![false; self.shape.columns];
        self.columns.iter().for_each(|&column| has_holes[column] = true);
        (0..self.shape.columns).filter(move |&column| has_holes[column])
    }

    pub fn fill(&mut self, fills: Fills, need_f64: bool) {
        (self.fills, self.need_f64) = (fills, need_f64);
    }
}
