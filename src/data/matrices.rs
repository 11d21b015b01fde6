//! nalgebra's matrices as input and output.

use faer::{MatMut, MatRef};
use nalgebra::{DMatrix, Dim, Matrix, RawStorage, RawStorageMut};

use super::{Destination, Element, Float, Input, Output, Readable, Storage, Writable, Zeros};
use crate::{Result, runtime::zeros};

#[allow(unsafe_code, reason = "a view with gaps cannot be borrowed as a slice")]
pub fn as_faer<E, R: Dim, C: Dim, S: RawStorage<E, R, C>>(matrix: &Matrix<E, R, C, S>) -> MatRef<'_, E> {
    let ((rows, columns), (down, across)) = (matrix.shape(), matrix.strides());
    // SAFETY: nalgebra's storage holds a value at each index under these strides, and stays borrowed.
    unsafe { MatRef::from_raw_parts(matrix.as_ptr(), rows, columns, down as isize, across as isize) }
}

#[allow(unsafe_code, reason = "a view with gaps cannot be borrowed as a slice")]
pub fn as_faer_mut<E, R: Dim, C: Dim, S: RawStorageMut<E, R, C>>(
    matrix: &mut Matrix<E, R, C, S>,
) -> MatMut<'_, E> {
    let ((rows, columns), (down, across)) = (matrix.shape(), matrix.strides());
    // SAFETY: as above; nalgebra also ensures that no two indices of mutable storage share a value.
    unsafe { MatMut::from_raw_parts_mut(matrix.as_mut_ptr(), rows, columns, down as isize, across as isize) }
}

impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> Input for Matrix<E, R, C, S> {
    type Element = E;
    type Matrix = DMatrix<E::Score>;
}

impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> Readable for Matrix<E, R, C, S> {
    fn storage(&self) -> Storage<'_> {
        Storage::Host(E::erase(as_faer(self)))
    }
}

impl<F: Float, R: Dim, C: Dim, S: RawStorageMut<F, R, C>> Output<F> for Matrix<F, R, C, S> {}

impl<F: Float, R: Dim, C: Dim, S: RawStorageMut<F, R, C>> Writable for Matrix<F, R, C, S> {
    fn destination(&mut self) -> Destination<'_> {
        Destination::Host(F::erase_mut(as_faer_mut(self)))
    }
}

impl<F: Float> Zeros for DMatrix<F> {
    fn zeros(rows: usize, columns: usize) -> Result<Self> {
        zeros(rows, columns)
    }
}
