//! Some rows of a table, which know where they came from.

use anyhow::{Error, Result, anyhow};
use wgpca::Missing;

use super::{
    Matrix, Strings,
    shard::{Positions, Selection, Shard},
    text::Cell,
};

pub struct Batch<'a> {
    pub features: Matrix,
    /// The id and the labels, row after row.
    pub texts: Strings,
    pub(super) positions: Positions,
    pub(super) file: &'a str,
    pub(super) shard: &'a dyn Shard,
    pub(super) selection: &'a Selection,
}

impl Batch<'_> {
    pub fn rows(&self) -> usize {
        self.features.rows()
    }

    pub fn texts_of(&self, row: usize) -> impl Iterator<Item = &[u8]> {
        let count = self.texts.len() / self.rows();
        (row * count..(row + 1) * count).map(|at| self.texts.get(at))
    }

    /// A label as a number, which is NaN if it is missing, or `None` if it is a word.
    pub fn value_of(&self, label: &[u8]) -> Option<f64> {
        match self.shard.notation().read(label.trim_ascii()) {
            Cell::Number(number) => Some(number),
            Cell::Missing => Some(f64::NAN),
            Cell::Word => None,
        }
    }

    /// Puts the library's error in terms of the user's file.
    pub fn explain(&self, error: wgpca::Error) -> Error {
        let wgpca::Error::NotFinite { row, column, value } = error else { return error.into() };
        let cell = self.shard.locate(self.positions.get(row), self.selection.features[column]);
        let problem = match (value.is_nan(), &self.features) {
            (true, Matrix::Dense(_) | Matrix::Genotypes(_)) => {
                "the value is missing; to allow that, pass --missing drop, mean or em to `fit`"
            }
            (true, Matrix::Sparse(_)) => "the value is missing, which sparse data does not allow",
            (false, _) => "the value is infinite",
        };
        anyhow!("{}: {cell}: {problem}", self.file)
    }

    /// Refuses now the cells that the library would refuse after the batch has lost its places.
    pub(super) fn check(&self, missing: Missing) -> Result<()> {
        let is_refused = |value: f64| value.is_infinite() || (value.is_nan() && missing == Missing::Error);
        match self.features.find(is_refused).first() {
            Some(&(row, column, value)) => Err(self.explain(wgpca::Error::NotFinite { row, column, value })),
            None => Ok(()),
        }
    }
}
