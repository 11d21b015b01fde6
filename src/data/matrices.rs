//! nalgebra's matrices as input and output.

use faer::{MatMut, MatRef};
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
    let values = rows.checked_mul(columns).and_then(|len| bytemuck::try_zeroed_vec(len).ok());
    let mut values = values.ok_or(Error::OutOfMemory { rows, columns })?;
    prefer_huge_pages(bytemuck::cast_slice_mut(&mut values));
    Ok(DMatrix::from_vec(rows, columns, values))
}

/// Faulting in small pages one by one takes longer than computing the scores that fill them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "the standard library has no madvise")]
fn prefer_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().align_offset(HUGE_PAGE);
    if let Some(aligned) = memory.get_mut(skipped..).filter(|aligned| aligned.len() >= HUGE_PAGE) {
        // SAFETY: the range is ours, and this advice changes no contents.
        unsafe { libc::madvise(aligned.as_mut_ptr().cast(), aligned.len(), libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut [u8]) {}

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
