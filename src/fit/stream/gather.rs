//! Rows that a stream holds as they are: until there are enough to keep the kernels busy, or for as
//! long as they take less room than their moments.

use crate::{
    Error, Missing, Result,
    data::{Arithmetic, Block, Cells, CellsMut, Kind, Owned, Shape, Storage},
    plan,
    stats::LARGEST_VALUE,
};

#[derive(Debug)]
pub(super) struct Gathered {
    /// In f32, until a batch needs more. There may be spare rows at the end.
    values: Owned,
    /// One for each row so far.
    weights: Vec<f64>,
}

impl Gathered {
    pub fn new(columns: usize) -> Self {
        Self { values: Owned::without_rows(Kind::F32, columns), weights: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    pub fn block(&self) -> Block<'_> {
        let (cells, is_weighted) = (self.values.cells(), self.weights.iter().any(|&weight| weight != 1.0));
        Block::new(
            Storage::Host(cells.part(0..self.rows(), 0..cells.shape().columns)),
            is_weighted.then_some(&self.weights),
        )
    }

    /// Keeps the room for the next small batches, but no more.
    pub fn clear(&mut self) {
        let Shape { rows, columns } = self.values.cells().shape();
        if rows > plan::rows_to_gather(columns) {
            *self = Self::new(columns);
        }
        self.weights.clear();
    }

    /// After an error, it holds what it did before.
    pub fn push(&mut self, mut batch: Block<'_>, missing: Missing) -> Result<()> {
        batch.bring_to_host()?;
        let (kind, start, Shape { rows, columns }) =
            (Arithmetic::of(batch.storage().kind()).kind(), self.rows(), batch.shape());
        let changes_type = self.values.cells().kind() != kind && (kind == Kind::F64 || start == 0);
        let mut retyped = changes_type
            .then(|| Owned::copy_of(self.values.cells().part(0..start, 0..columns), kind))
            .transpose()?;
        let values = retyped.as_mut().unwrap_or(&mut self.values);
        values.grow_to(start + rows)?;
        let weights =
            copy_checked(&batch, values.cells_mut().part(start..start + rows, 0..columns), missing)?;
        self.weights.extend(weights);
        retyped.into_iter().for_each(|values| self.values = values);
        Ok(())
    }
}

/// Refuses now whatever the kernels would refuse later, when the batch could not be taken back.
/// Returns the rows' weights, which are 0 for those that are dropped.
fn copy_checked(batch: &Block<'_>, mut copy: CellsMut<'_>, missing: Missing) -> Result<Vec<f64>> {
    let (table, Shape { rows, columns }) = (batch.host_table(), batch.shape());
    let is_huge =
        matches!(batch.storage(), Storage::Host(Cells::F64(matrix)) if matrix.norm_max() > LARGEST_VALUE);
    let mut is_suspect = !copy.copy_from(table.cells) || is_huge;
    table.for_each_listed(|row, column, value| {
        copy.set(row, column, value);
        is_suspect |= !(..=LARGEST_VALUE).contains(&value.abs());
    });
    let mut weights = batch.weights.as_deref().map_or_else(|| vec![1.0; rows], Vec::from);
    let suspects = if is_suspect { 0..rows } else { 0..0 };
    for (row, column) in suspects.flat_map(|row| (0..columns).map(move |column| (row, column))) {
        match copy.as_cells().get(row, column) {
            value if value.is_nan() && missing == Missing::Drop => {
                weights[row] = 0.0;
                copy.set(row, column, 0.0);
            }
            value if value.is_nan() && missing != Missing::Error => {}
            value if !value.is_finite() => return Err(Error::NotFinite { row, column, value }),
            value if value.abs() > LARGEST_VALUE => return Err(Error::OutOfRange),
            _ => {}
        }
    }
    Ok(weights)
}
