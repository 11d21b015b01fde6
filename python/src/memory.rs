//! Allocations that raise `MemoryError` where Rust would abort the interpreter.

use pyo3::prelude::*;
use wgpca::{Error, nalgebra::DMatrix};

use crate::error::exception;

pub fn with_capacity<T>(len: usize) -> PyResult<Vec<T>> {
    let (mut values, bytes) = (Vec::new(), len.saturating_mul(size_of::<T>()));
    values.try_reserve_exact(len).map_err(|_| exception(Error::OutOfMemory { bytes }))?;
    Ok(values)
}

/// Goes before a call that allocates this many f64 values and has no way to fail.
pub fn check_room(values: usize) -> PyResult<()> {
    // An allocation that nothing uses may be optimized away.
    std::hint::black_box(with_capacity::<f64>(values)?);
    Ok(())
}

pub fn copied(array: numpy::ndarray::ArrayView2<'_, f64>) -> PyResult<DMatrix<f64>> {
    let mut values = with_capacity(array.len())?;
    array.t().iter().for_each(|&value| values.push(value));
    Ok(DMatrix::from_vec(array.nrows(), array.ncols(), values))
}
