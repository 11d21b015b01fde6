//! Large allocations, and running out of memory as an error where Rust would abort.

use faer::Mat;
use nalgebra::DMatrix;

use crate::{Element, Error, Result};

/// Less than this is not worth asking for: a process that lacks it is lost anyway.
const LEAST_BYTES: usize = 1 << 20;

/// Asks for the room that a step is about to take, in f64 values, and gives it back untouched.
pub fn check_room(values: usize) -> Result<()> {
    let (bytes, mut room) = (values.saturating_mul(size_of::<f64>()), Vec::<u8>::new());
    if bytes >= LEAST_BYTES {
        room.try_reserve_exact(bytes).map_err(|_| Error::OutOfMemory { bytes })?;
        // An allocation that nothing uses may be optimized away.
        std::hint::black_box(&room);
    }
    Ok(())
}

/// Zeros whose pages are first touched by the threads that fill them.
pub fn zeroed<E: bytemuck::Zeroable>(len: usize) -> Result<Vec<E>> {
    let bytes = len.saturating_mul(size_of::<E>());
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfMemory { bytes })?;
    prefer_huge_pages(values.as_mut_ptr(), len);
    Ok(values)
}

pub fn zeros<E: Element>(rows: usize, columns: usize) -> Result<DMatrix<E>> {
    Ok(DMatrix::from_vec(rows, columns, zeroed(rows.saturating_mul(columns))?))
}

/// The caller checks that there is room.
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
