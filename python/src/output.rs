//! The library's results as Python's objects. An array is never copied.

use numpy::{
    PyArray1, PyArray2, PyArrayDescr,
    ndarray::{Array2, ShapeBuilder},
    prelude::*,
};
use pyo3::{intern, prelude::*, types::PyBytes};
use wgpca::{ViewMut, nalgebra::DMatrix};

use crate::error::exception;

pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
pub type Table<'py> = Bound<'py, PyArray2<f64>>;
pub type Dtype<'py> = Bound<'py, PyArrayDescr>;

/// A type of result.
pub trait Float: wgpca::Float + numpy::Element {}
impl Float for f32 {}
impl Float for f64 {}

/// Evaluates `$body` with the type `$F` set to `f32` if `$dtype` names that, and else to `f64`.
macro_rules! with_float {
    ($dtype:expr, $F:ident => $body:expr) => {
        if numpy::PyArrayDescrMethods::itemsize(&$dtype) == size_of::<f32>() {
            type $F = f32;
            $body
        } else {
            type $F = f64;
            $body
        }
    };
}
pub(crate) use with_float;

/// In Fortran order.
pub fn array<F: Float>(py: Python<'_>, matrix: DMatrix<F>) -> Bound<'_, PyArray2<F>> {
    let array = Array2::from_shape_vec(matrix.shape().f(), matrix.data.into());
    array.expect("the shape is the matrix's own").into_pyarray(py)
}

/// `PyBytes::new` would panic where this raises MemoryError.
pub fn bytes<'py>(py: Python<'py>, contents: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, contents.len(), |bytes| {
        bytes.copy_from_slice(contents);
        Ok(())
    })
}

/// A new array in C order that `write` fills, and what else that returns.
pub fn written<'py, F: Float, R>(
    py: Python<'py>,
    (rows, columns): (usize, usize),
    write: impl FnOnce(&mut ViewMut<'_, F>) -> PyResult<R>,
) -> PyResult<(Bound<'py, PyAny>, R)> {
    // `PyArray::new` would panic where this raises MemoryError.
    let array = numpy::get_array_module(py)?
        .call_method1(intern!(py, "empty"), ((rows, columns), F::get_dtype(py)))?;
    let mut values = array.cast::<PyArray2<F>>()?.try_readwrite()?;
    let result = write(&mut ViewMut::row_major(values.as_slice_mut()?, rows, columns).map_err(exception)?)?;
    Ok((array, result))
}
