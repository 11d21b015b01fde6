//! The library's errors as the exceptions that scikit-learn and NumPy would raise.

use std::io;

use pyo3::{
    exceptions::{PyMemoryError, PyRuntimeError, PyValueError},
    prelude::*,
};
use wgpca::Error;

pyo3::create_exception!(wgpca, GpuError, PyRuntimeError, "The backend `gpu` could not do the job.");
pyo3::import_exception!(numpy.linalg, LinAlgError);

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Gpu(_) => GpuError::new_err(message),
        Error::Io { kind, .. } => io::Error::new(kind, message).into(),
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Singular(_) | Error::NoConvergence => LinAlgError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
