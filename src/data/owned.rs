//! A matrix of any element type that the library holds itself.

use faer::{MatMut, MatRef};

use super::{Arithmetic, Cells, CellsMut, Kind, Real, Shape, Stored, with_element, with_float, with_matrix};
use crate::{
    Result,
    runtime::{grow, map_in_parallel, zeroed},
};

const VALUES_A_TASK: usize = 1 << 17;

/// Packed values, row after row or column after column.
#[derive(Debug)]
pub struct Owned {
    /// Words, so that the storage is aligned for every element type.
    words: Vec<u64>,
    kind: Kind,
    shape: Shape,
    is_column_major: bool,
}

impl Owned {
    pub fn zeros(kind: Kind, shape: Shape, is_column_major: bool) -> Result<Self> {
        let words = zeroed((shape.values() as usize).saturating_mul(kind.bytes()).div_ceil(8))?;
        Ok(Self { words, kind, shape, is_column_major })
    }

    /// Row after row, for [`Owned::grow_to`].
    pub fn without_rows(kind: Kind, columns: usize) -> Self {
        Self { words: Vec::new(), kind, shape: Shape { rows: 0, columns }, is_column_major: false }
    }

    /// Row after row, as floats of this `kind`.
    pub fn copy_of(cells: Cells<'_>, kind: Kind) -> Result<Self> {
        let mut copy = Self::zeros(kind, cells.shape(), false)?;
        copy.cells_mut().copy_from(cells);
        Ok(copy)
    }

    /// In the same type, and in the order that reads `cells` with the shorter steps.
    pub fn packed(cells: Cells<'_>) -> Result<Self> {
        fn copy<E: Stored>(from: MatRef<'_, E>, to: &mut [E]) {
            let rows_a_task = (VALUES_A_TASK / from.ncols()).max(1);
            let tasks = Vec::from_iter(to.chunks_mut(rows_a_task * from.ncols()).enumerate());
            map_in_parallel::<_, _, ()>(tasks, 1, |(task, to)| {
                for (row, to) in (task * rows_a_task..).zip(to.chunks_exact_mut(from.ncols())) {
                    to.iter_mut().zip(from.row(row).iter()).for_each(|(to, from)| *to = *from);
                }
            });
        }
        let is_column_major =
            with_matrix!(cells, matrix => matrix.row_stride().abs() < matrix.col_stride().abs());
        let mut packed = Self::zeros(cells.kind(), cells.shape(), is_column_major)?;
        let (lines, len) =
            (if is_column_major { cells.transposed() } else { cells }, cells.shape().values() as usize);
        with_matrix!(lines, lines => copy(lines, &mut bytemuck::cast_slice_mut(&mut packed.words)[..len]));
        Ok(packed)
    }

    /// Adds rows of zeros to a row-major matrix, until it has at least this many.
    pub fn grow_to(&mut self, rows: usize) -> Result<()> {
        let shape = Shape { rows: rows.max(self.shape.rows), ..self.shape };
        grow(&mut self.words, (shape.values() as usize).saturating_mul(self.kind.bytes()).div_ceil(8))?;
        self.shape = shape;
        Ok(())
    }

    /// With each value rounded to `kind`.
    pub fn from_fn(
        kind: Kind,
        shape: Shape,
        is_column_major: bool,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let mut owned = Self::zeros(kind, shape, is_column_major)?;
        with_element!(kind, E => for (j, column) in owned.values_mut::<E>().col_iter_mut().enumerate() {
            column.iter_mut().enumerate().for_each(|(i, cell)| *cell = E::narrowed(value(i, j)));
        });
        Ok(owned)
    }

    pub fn cells(&self) -> Cells<'_> {
        let Shape { rows, columns } = self.shape;
        with_element!(self.kind, E => {
            let values = &bytemuck::cast_slice::<_, E>(&self.words)[..rows * columns];
            E::erase(match self.is_column_major {
                true => MatRef::from_column_major_slice(values, rows, columns),
                false => MatRef::from_row_major_slice(values, rows, columns),
            })
        })
    }

    pub fn values_mut<E: Stored>(&mut self) -> MatMut<'_, E> {
        assert_eq!(E::KIND, self.kind);
        let Shape { rows, columns } = self.shape;
        let values = &mut bytemuck::cast_slice_mut(&mut self.words)[..rows * columns];
        match self.is_column_major {
            true => MatMut::from_column_major_slice_mut(values, rows, columns),
            false => MatMut::from_row_major_slice_mut(values, rows, columns),
        }
    }

    /// For a matrix of floats.
    pub fn cells_mut(&mut self) -> CellsMut<'_> {
        with_float!(Arithmetic::of(self.kind), T => T::erase_mut(self.values_mut()))
    }
}
