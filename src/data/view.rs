//! Slices seen as matrices.

use faer::{MatMut, MatRef, reborrow::ReborrowMut};

use super::{Destination, Element, Float, Input, Output, Readable, Storage, Writable};
use crate::{Error, Result};

/// A borrowed slice, read as a matrix with one sample a row.
///
/// ```
/// let values = [1.0_f32, 2.0, 2.0, 4.1, 3.0, 5.9];
/// let x = wgpca::View::row_major(&values, 3, 2)?;
/// assert!(wgpca::Pca::new(1).fit(&x)?.explained_variance_ratio()[0] > 0.99);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a, E>(pub(super) MatRef<'a, E>);

/// A borrowed slice, written as a matrix with one sample a row.
#[derive(Debug)]
pub struct ViewMut<'a, F>(MatMut<'a, F>);

/// How a matrix lies in flat storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Row after row, with nothing between or after them.
    RowMajor,
    /// Column after column, with nothing between or after them.
    ColumnMajor,
    /// Each row starts this many values after the one before.
    RowStride(usize),
    /// Each column starts this many values after the one before.
    ColumnStride(usize),
}

/// A checked [`Layout`]: `count` runs of `len` adjacent values, whose starts are `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Runs {
    pub count: usize,
    pub len: usize,
    pub stride: usize,
    pub are_columns: bool,
}

impl Layout {
    /// Checks that storage for `stored` values holds such a matrix.
    pub(crate) fn runs(self, rows: usize, columns: usize, stored: usize) -> Result<Runs> {
        let (count, len, stride, are_columns) = match self {
            Self::RowMajor => (rows, columns, columns, false),
            Self::ColumnMajor => (columns, rows, rows, true),
            Self::RowStride(stride) => (rows, columns, stride, false),
            Self::ColumnStride(stride) => (columns, rows, stride, true),
        };
        let needed = if count == 0 || len == 0 {
            Some(0)
        } else {
            (count - 1).checked_mul(stride).and_then(|start| start.checked_add(len))
        };
        let fits = match self {
            Self::RowMajor | Self::ColumnMajor => needed == Some(stored),
            _ => stride >= len && needed.is_some_and(|needed| needed <= stored),
        };
        // A stride that leads to no value may be anything, and must not reach an address.
        let stride = if count <= 1 || len == 0 { len } else { stride };
        if fits {
            Ok(Runs { count, len, stride, are_columns })
        } else {
            Err(Error::BadLayout { rows, columns, stride, len: stored })
        }
    }
}

impl<'a, E: Element> View<'a, E> {
    /// Sees `values` as a matrix, or fails if they do not match the shape and layout.
    pub fn new(values: &'a [E], rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        let runs = layout.runs(rows, columns, values.len())?;
        let matrix = MatRef::from_column_major_slice_with_stride(values, runs.len, runs.count, runs.stride);
        Ok(Self(if runs.are_columns { matrix } else { matrix.transpose() }))
    }

    /// Short for [`Layout::RowMajor`].
    pub fn row_major(values: &'a [E], rows: usize, columns: usize) -> Result<Self> {
        Self::new(values, rows, columns, Layout::RowMajor)
    }
}

impl<'a, F: Float> ViewMut<'a, F> {
    /// Sees `values` as a matrix, or fails if they do not match the shape and layout.
    pub fn new(values: &'a mut [F], rows: usize, columns: usize, layout: Layout) -> Result<Self> {
        let runs = layout.runs(rows, columns, values.len())?;
        let matrix =
            MatMut::from_column_major_slice_with_stride_mut(values, runs.len, runs.count, runs.stride);
        Ok(Self(if runs.are_columns { matrix } else { matrix.transpose_mut() }))
    }

    /// Short for [`Layout::RowMajor`].
    pub fn row_major(values: &'a mut [F], rows: usize, columns: usize) -> Result<Self> {
        Self::new(values, rows, columns, Layout::RowMajor)
    }
}

impl<E: Element> Input for View<'_, E> {
    type Element = E;
    type Matrix = nalgebra::DMatrix<E::Score>;
}

impl<E: Element> Readable for View<'_, E> {
    fn storage(&self) -> Storage<'_> {
        Storage::Host(E::erase(self.0))
    }
}

impl<F: Float> Output<F> for ViewMut<'_, F> {}

impl<F: Float> Writable for ViewMut<'_, F> {
    fn destination(&mut self) -> Destination<'_> {
        Destination::Host(F::erase_mut(self.0.rb_mut()))
    }
}
