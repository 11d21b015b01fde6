//! nalgebra's matrices as input and output.

use faer::{Mat, MatMut, MatRef};
use nalgebra::{DMatrix, Dim, Matrix, RawStorage, RawStorageMut};

use super::{Destination, Element, Float, Input, Output, Readable, Source, Writable};
use crate::{Error, Result};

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

/// A matrix of zeros whose pages are first touched by the threads that fill it.
pub fn zeros<E: Element>(rows: usize, columns: usize) -> Result<DMatrix<E>> {
    let values: Option<Vec<E>> = rows.checked_mul(columns).and_then(|len| bytemuck::try_zeroed_vec(len).ok());
    let mut values = values.ok_or(Error::OutOfMemory { rows, columns })?;
    prefer_huge_pages(values.as_mut_ptr(), values.len());
    Ok(DMatrix::from_vec(rows, columns, values))
}

/// A square matrix of zeros, which may be large.
pub fn square_zeros(order: usize) -> Mat<f64> {
    let mut matrix = Mat::with_capacity(order, order);
    prefer_huge_pages(matrix.as_ptr_mut(), order * order);
    matrix.resize_with(order, order, |_, _| 0.0);
    matrix
}

/// Faulting in small pages one by one takes longer than computing the values that fill them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library has no madvise")]
fn prefer_huge_pages<E>(start: *mut E, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let (aligned, end) = (start.addr().next_multiple_of(HUGE_PAGE), start.addr() + len * size_of::<E>());
    if aligned + HUGE_PAGE <= end {
        // SAFETY: this advice changes no contents, whatever the range.
        unsafe { libc::madvise(start.with_addr(aligned).cast(), end - aligned, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<E>(_: *mut E, _: usize) {}

impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> Input for Matrix<E, R, C, S> {
    type Element = E;
}

impl<E: Element, R: Dim, C: Dim, S: RawStorage<E, R, C>> Readable for Matrix<E, R, C, S> {
    fn source(&self) -> Source<'_> {
        Source::Host(E::erase(as_faer(self)))
    }
}

impl<F: Float, R: Dim, C: Dim, S: RawStorageMut<F, R, C>> Output<F> for Matrix<F, R, C, S> {}

impl<F: Float, R: Dim, C: Dim, S: RawStorageMut<F, R, C>> Writable for Matrix<F, R, C, S> {
    fn destination(&mut self) -> Destination<'_> {
        Destination::Host(F::erase_mut(as_faer_mut(self)))
    }
}
