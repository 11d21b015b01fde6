//! A symmetric matrix that the top-k solver multiplies by again and again.

use faer::{Mat, MatRef};
use once_cell::race::OnceBox;

use super::project::PackedMap;
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Arithmetic, Cells, CellsMut, Table},
    runtime::{Reporter, symmetric_product, zero_mat},
    stats::Standardizer,
};

pub(crate) struct SquareMatrix {
    entries: Mat<f64>,
    /// Made on first use. It has half the bytes to read, and the kernel takes twice as many at once.
    single: OnceBox<PackedMap<f32>>,
}

impl SquareMatrix {
    /// The `entries` must be within f32's range.
    pub fn new(entries: Mat<f64>) -> Self {
        Self { entries, single: OnceBox::new() }
    }

    pub fn entries(&self) -> MatRef<'_, f64> {
        self.entries.as_ref()
    }

    pub fn into_entries(self) -> Mat<f64> {
        self.entries
    }

    pub fn times(&self, vectors: MatRef<'_, f64>, arithmetic: Arithmetic) -> Result<Mat<f64>> {
        if arithmetic == Arithmetic::F64 {
            return symmetric_product(self.entries(), vectors);
        }
        // The vectors are the rows of a transform whose weights are the matrix.
        let order = self.entries.nrows();
        let map = self.single.get_or_try_init(|| {
            PackedMap::new(&vec![Standardizer::IDENTITY; order], self.entries.transpose(), &vec![0.0; order])
                .map(Box::new)
        })?;
        let (x, mut images) = (Table::new(Cells::F64(vectors), None), zero_mat(order, vectors.ncols())?);
        map.project(&x, FeatureAxis::Depth, &Reporter::SILENT, CellsMut::F64(images.transpose_mut()))?;
        Ok(images)
    }
}
