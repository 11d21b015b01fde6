//! Borrowed matrices whose element type is known only at run time, so that the library is
//! compiled once and not again for each caller.

use std::ops::Range;

use faer::{MatMut, MatRef, reborrow::ReborrowMut};
use half::{bf16, f16};

use super::{Kind, Real, Shape, Stored};
use crate::{Error, Result, runtime::join};

/// Values to read.
#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    F32(MatRef<'a, f32>),
    F64(MatRef<'a, f64>),
    F16(MatRef<'a, f16>),
    Bf16(MatRef<'a, bf16>),
    U8(MatRef<'a, u8>),
    I8(MatRef<'a, i8>),
    U16(MatRef<'a, u16>),
    I16(MatRef<'a, i16>),
}

/// Evaluates `$body` with `$matrix` bound to the typed matrix inside `$cells`.
macro_rules! with_matrix {
    ($cells:expr, $matrix:ident => $body:expr) => {
        match $cells {
            $crate::data::Cells::F32($matrix) => $body,
            $crate::data::Cells::F64($matrix) => $body,
            $crate::data::Cells::F16($matrix) => $body,
            $crate::data::Cells::Bf16($matrix) => $body,
            $crate::data::Cells::U8($matrix) => $body,
            $crate::data::Cells::I8($matrix) => $body,
            $crate::data::Cells::U16($matrix) => $body,
            $crate::data::Cells::I16($matrix) => $body,
        }
    };
}
pub(crate) use with_matrix;

impl Cells<'_> {
    pub fn kind(self) -> Kind {
        fn kind_of<E: Stored>(_: MatRef<'_, E>) -> Kind {
            E::KIND
        }
        with_matrix!(self, matrix => kind_of(matrix))
    }

    pub fn shape(self) -> Shape {
        with_matrix!(self, matrix => Shape { rows: matrix.nrows(), columns: matrix.ncols() })
    }

    pub fn is_column_major(self) -> bool {
        with_matrix!(self, matrix => is_column_major(matrix))
    }

    /// Whether neither its rows nor its columns are contiguous.
    pub fn is_scattered(self) -> bool {
        with_matrix!(self, matrix => matrix.row_stride() != 1 && matrix.col_stride() != 1)
    }

    pub fn transposed(self) -> Self {
        with_matrix!(self, matrix => Stored::erase(matrix.transpose()))
    }

    pub fn part(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        with_matrix!(self, matrix => Stored::erase(matrix.get(rows, columns)))
    }

    pub fn get(self, row: usize, column: usize) -> f64 {
        with_matrix!(self, matrix => matrix[(row, column)].to_real())
    }
}

/// Whether walking down a column is the best way through memory.
pub fn is_column_major<E>(matrix: MatRef<'_, E>) -> bool {
    matrix.row_stride() == 1 && (matrix.col_stride() != 1 || matrix.ncols() == 1)
}

/// A row as a slice, if its values are adjacent.
#[inline(always)]
pub fn row_slice<E>(matrix: MatRef<'_, E>, row: usize) -> Option<&[E]> {
    matrix.row(row).try_as_row_major().map(|row| row.as_slice())
}

/// All the rows as one slice, if they follow each other without gaps.
#[inline(always)]
pub fn packed_rows<E>(matrix: MatRef<'_, E>) -> Option<&[E]> {
    let packed = matrix.col_stride() == 1 && matrix.row_stride() == matrix.ncols() as isize;
    #[allow(unsafe_code, reason = "faer has no flat view of a matrix")]
    // SAFETY: with these strides, the slice covers exactly the values that `matrix` borrows.
    packed.then(|| unsafe { std::slice::from_raw_parts(matrix.as_ptr(), matrix.nrows() * matrix.ncols()) })
}

/// Values to write.
#[derive(Debug)]
pub enum CellsMut<'a> {
    F32(MatMut<'a, f32>),
    F64(MatMut<'a, f64>),
}

macro_rules! with_matrix_mut {
    ($cells:expr, $matrix:ident => $body:expr) => {
        match $cells {
            CellsMut::F32($matrix) => $body,
            CellsMut::F64($matrix) => $body,
        }
    };
}

impl<'a> CellsMut<'a> {
    pub fn as_cells(&self) -> Cells<'_> {
        with_matrix_mut!(self, matrix => Stored::erase(matrix.as_ref()))
    }

    pub fn reborrow(&mut self) -> CellsMut<'_> {
        with_matrix_mut!(self, matrix => Real::erase_mut(matrix.rb_mut()))
    }

    pub fn transposed(self) -> Self {
        with_matrix_mut!(self, matrix => Real::erase_mut(matrix.transpose_mut()))
    }

    pub fn part(&mut self, rows: Range<usize>, columns: Range<usize>) -> CellsMut<'_> {
        with_matrix_mut!(self, matrix => Real::erase_mut(matrix.rb_mut().get_mut(rows, columns)))
    }

    pub fn split_at_row(self, row: usize) -> (Self, Self) {
        with_matrix_mut!(self, matrix => {
            let (above, below) = matrix.split_at_row_mut(row);
            (Real::erase_mut(above), Real::erase_mut(below))
        })
    }

    pub fn set(&mut self, row: usize, column: usize, value: f64) {
        with_matrix_mut!(self, matrix => matrix[(row, column)] = value.to_real());
    }

    /// Copies `cells` in, NaN and all, and tells whether they are finite in this type.
    pub fn copy_from(&mut self, cells: Cells<'_>) -> bool {
        with_matrix!(cells, matrix => self.reborrow().fill_from(matrix)).is_ok()
    }

    /// Copies `values` in, or fails if one of them is not finite in the output's type.
    #[inline(always)]
    pub fn fill_from<T: Stored>(self, values: MatRef<'_, T>) -> Result<()> {
        let finite = with_matrix_mut!(self, matrix => convert(values, matrix));
        if finite { Ok(()) } else { Err(Error::OutOfRange) }
    }
}

#[inline(always)]
fn convert<T: Stored, O: Real>(mut from: MatRef<'_, T>, mut to: MatMut<'_, O>) -> bool {
    if is_column_major(from) {
        (from, to) = (from.transpose(), to.transpose_mut());
    }
    let mut finite = true;
    let mut put = |from: &T, to: &mut O| {
        *to = from.to_real();
        finite &= to.is_finite();
    };
    for row in 0..from.nrows() {
        match (row_slice(from, row), to.rb_mut().row_mut(row).try_as_row_major_mut()) {
            (Some(from), Some(to)) => {
                for (from, to) in from.iter().zip(to.as_slice_mut()) {
                    put(from, to);
                }
            }
            _ => {
                for (from, to) in from.row(row).iter().zip(to.rb_mut().row_mut(row).iter_mut()) {
                    put(from, to);
                }
            }
        }
    }
    finite
}

/// Runs `task` in parallel on each `step` rows of `output`, with the index of the first.
pub fn split_rows(
    output: CellsMut<'_>,
    first_row: usize,
    step: usize,
    task: &(dyn Fn(usize, CellsMut<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let rows = output.as_cells().shape().rows;
    if rows <= step {
        return task(first_row, output);
    }
    let middle = rows.div_ceil(step) / 2 * step;
    let (above, below) = output.split_at_row(middle);
    let half = |half, first_row| move || split_rows(half, first_row, step, task);
    let (above, below) = join(true, half(above, first_row), half(below, first_row + middle));
    above.and(below)
}
