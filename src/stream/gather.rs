//! Small batches wait here until there are enough rows to keep the kernels busy.

use super::reduce::LARGEST_VALUE;
use crate::{
    Error, Missing, Result,
    data::{Arithmetic, Cells, Kind, Owned, Shape, Source, with_matrix},
    dataset::Dataset,
};

#[derive(Debug)]
pub(super) struct Gathered {
    values: Owned,
    /// One for each row so far.
    weights: Vec<f64>,
}

impl Gathered {
    /// Enough to repay a d×d merge, and few enough to stay in the cache where they can.
    pub fn capacity(columns: usize) -> usize {
        ((1 << 20) / columns).max(2_048)
    }

    /// Whether copying a batch costs less than running the kernels on so few rows.
    pub fn is_small(shape: Shape) -> bool {
        shape.rows <= Self::capacity(shape.columns) / 2
    }

    /// With room for values of `kind`.
    pub fn new(kind: Kind, columns: usize) -> Result<Self> {
        let shape = Shape { rows: Self::capacity(columns), columns };
        Ok(Self { values: Owned::zeros(Arithmetic::of(kind).kind(), shape, false)?, weights: Vec::new() })
    }

    pub fn holds(&self, kind: Kind) -> bool {
        self.values.cells().kind() == Arithmetic::of(kind).kind()
    }

    pub fn has_room_for(&self, batch: Cells<'_>) -> bool {
        self.holds(batch.kind())
            && self.weights.len() + batch.shape().rows <= self.values.cells().shape().rows
    }

    pub fn clear(&mut self) {
        self.weights.clear();
    }

    /// Refuses now whatever the kernels would refuse later, when the batch could not be taken back.
    pub fn push(&mut self, batch: Cells<'_>, weights: Option<&[f64]>, missing: Missing) -> Result<()> {
        let (Shape { rows, columns }, start) = (batch.shape(), self.weights.len());
        let mut values = self.values.cells_mut();
        let copied =
            with_matrix!(batch, matrix => values.part(start..start + rows, 0..columns).fill_from(matrix));
        let may_be_huge = matches!(batch, Cells::F64(matrix) if matrix.norm_max() > LARGEST_VALUE);
        if copied.is_err() || may_be_huge {
            for (row, column) in (0..rows).flat_map(|row| (0..columns).map(move |column| (row, column))) {
                match batch.get(row, column) {
                    value if value.is_nan() && missing != Missing::Error => {}
                    value if !value.is_finite() => return Err(Error::NotFinite { row, column, value }),
                    value if value.abs() > LARGEST_VALUE => return Err(Error::OutOfRange),
                    _ => {}
                }
            }
        }
        match weights {
            Some(weights) => self.weights.extend_from_slice(weights),
            None => self.weights.resize(start + rows, 1.0),
        }
        Ok(())
    }

    pub fn dataset(&self) -> Dataset<'_> {
        let (cells, is_weighted) = (self.values.cells(), self.weights.iter().any(|&weight| weight != 1.0));
        Dataset::new(
            Source::Host(cells.part(0..self.weights.len(), 0..cells.shape().columns)),
            is_weighted.then_some(&self.weights),
        )
    }
}
