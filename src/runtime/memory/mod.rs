//! Large allocations, and running out of memory as an error where Rust would abort.

pub mod faer_scratch;
mod thread_room;

use std::hint::black_box;

use faer::{Mat, MatRef};
use nalgebra::DMatrix;
pub use thread_room::threads_with_room;

use crate::{Error, Result};

/// Less than this is not worth asking for: a process that lacks it is lost anyway.
const LEAST_BYTES: usize = 1 << 20;
/// What a large allocation leaves for the small ones after it, which cannot report a failure.
const HEADROOM: usize = 16 << 20;

/// Asks for the room that is about to be taken, in f64 values, and gives it back untouched.
/// Another thread may take it first, so prefer the allocations below, which can fail.
pub fn check_room(values: usize) -> Result<()> {
    let bytes = values.saturating_mul(size_of::<f64>());
    if bytes < LEAST_BYTES { Ok(()) } else { ask_for(bytes.saturating_add(HEADROOM)) }
}

pub fn check_headroom() -> Result<()> {
    ask_for(HEADROOM)
}

fn ask_for(bytes: usize) -> Result<()> {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
    // An allocation that nothing uses may be optimized away.
    black_box(&room);
    Ok(())
}

/// What follows each allocation that may be large.
fn settle<E>(start: *mut E, len: usize) -> Result<()> {
    prefer_huge_pages(start, len);
    if len * size_of::<E>() < LEAST_BYTES { Ok(()) } else { check_headroom() }
}

/// Zeros whose pages are first touched by the threads that fill them.
pub fn zeroed<E: bytemuck::Zeroable>(len: usize) -> Result<Vec<E>> {
    let bytes = len.saturating_mul(size_of::<E>());
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes })?;
    settle(values.as_mut_ptr(), len).map(|()| values)
}

pub fn filled<E: Clone>(len: usize, value: E) -> Result<Vec<E>> {
    let (mut values, bytes) = (Vec::new(), len.saturating_mul(size_of::<E>()));
    values.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { bytes })?;
    settle(values.as_mut_ptr(), len)?;
    values.resize(len, value);
    Ok(values)
}

/// Adds zeros until there are `len` values. Room for more is reserved, if there is any, but not touched.
pub fn grow<E: bytemuck::Zeroable + Clone>(values: &mut Vec<E>, len: usize) -> Result<()> {
    let more = len.saturating_sub(values.len());
    if len > values.capacity() {
        let reserved = values.try_reserve(more).or_else(|_| values.try_reserve_exact(more));
        reserved.map_err(|_| Error::OutOfMemory { bytes: more.saturating_mul(size_of::<E>()) })?;
        check_room(len.min(LEAST_BYTES))?;
    }
    values.resize(values.len() + more, E::zeroed());
    Ok(())
}

pub fn zeros<E: bytemuck::Zeroable + nalgebra::Scalar>(rows: usize, columns: usize) -> Result<DMatrix<E>> {
    Ok(DMatrix::from_vec(rows, columns, zeroed(rows.saturating_mul(columns))?))
}

pub fn mat_from_fn<E>(rows: usize, columns: usize, entry: impl FnMut(usize, usize) -> E) -> Result<Mat<E>> {
    let mut matrix = Mat::new();
    reserve(&mut matrix, rows, columns)?;
    matrix.resize_with(rows, columns, entry);
    Ok(matrix)
}

pub fn copy(matrix: MatRef<'_, f64>) -> Result<Mat<f64>> {
    mat_from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)])
}

pub fn zero_mat(rows: usize, columns: usize) -> Result<Mat<f64>> {
    mat_from_fn(rows, columns, |_, _| 0.0)
}

/// Lets `matrix` grow to this shape without allocating.
pub fn reserve<E>(matrix: &mut Mat<E>, rows: usize, columns: usize) -> Result<()> {
    let (before, bytes) = (matrix.as_ptr(), rows.saturating_mul(columns).saturating_mul(size_of::<E>()));
    matrix.try_reserve(rows, columns).map_err(|_| Error::OutOfMemory { bytes })?;
    if matrix.as_ptr() == before { Ok(()) } else { settle(matrix.as_ptr_mut(), rows * columns) }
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
