//! Fits whose blocks lie on other machines. The library drives them, and calls Python for each pass.

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyBytes};
use wgpca::{Missing, Pca};

use crate::{
    error::exception,
    input::{Matrix, Weights},
    model::Model,
    options::{Options, choice},
    output::bytes,
    run::run,
    threads::threads,
};

/// An error of the library's, or of a callback's.
struct Raised(PyErr);

impl From<wgpca::Error> for Raised {
    fn from(error: wgpca::Error) -> Self {
        Self(exception(error))
    }
}

/// `reduce(in_f64)` returns a saved stream of all the rows.
#[pyfunction]
pub fn fit_batches(py: Python<'_>, options: Options, columns: usize, reduce: Py<PyAny>) -> PyResult<Model> {
    on_this_thread(py, &options, |pca| {
        pca.fit_batches(columns, |stream| {
            let saved = Python::attach(|py| {
                reduce.call1(py, (stream.is_in_f64(),))?.extract::<PyBackedBytes>(py).map_err(PyErr::from)
            });
            Ok(stream.merge(&mut pca.stream_from_bytes(&saved.map_err(Raised)?)?)?)
        })
    })
}

/// The blocks have their first columns, and then their end, at `edges`. `reduce(tasks)` is given a
/// task for each, and returns their joined results.
#[pyfunction]
pub fn fit_columns(
    py: Python<'_>,
    options: Options,
    rows: usize,
    edges: Vec<usize>,
    reduce: Py<PyAny>,
) -> PyResult<Model> {
    on_this_thread(py, &options, |pca| {
        pca.fit_columns(rows, edges.last().copied().unwrap_or(0), |pass| {
            let tasks = edges
                .array_windows()
                .map(|&[first, end]| pass.task(first..end))
                .collect::<Result<Vec<_>, _>>()?;
            let result = Python::attach(|py| {
                reduce.call1(py, (tasks,))?.extract::<PyBackedBytes>(py).map_err(PyErr::from)
            });
            Ok(pass.push_result(&result.map_err(Raised)?)?)
        })
    })
}

#[pyfunction]
pub fn run_column_task<'py>(
    py: Python<'py>,
    options: Options,
    task: &[u8],
    x: Matrix<'_>,
    weights: Weights<'_>,
) -> PyResult<Bound<'py, PyBytes>> {
    let block = x.weighted::<f64>(&weights)?;
    bytes(py, &run(py, || options.pca().run_column_task(task, &block))?)
}

#[pyfunction]
pub fn join_column_results(
    py: Python<'_>,
    options: Options,
    results: Vec<PyBackedBytes>,
) -> PyResult<Bound<'_, PyBytes>> {
    bytes(py, &run(py, || options.pca().join_column_results(&results))?)
}

#[pyfunction]
pub fn prefers_columns(rows: usize, columns: usize) -> bool {
    Pca::prefers_columns(rows, columns)
}

#[pyfunction]
pub fn most_columns(#[pyo3(from_py_with = choice)] missing: Missing) -> usize {
    wgpca::Stream::most_columns(missing)
}

/// Dask's settings belong to the calling thread, so the fit stays on it and looks for Ctrl-C by itself.
fn on_this_thread(
    py: Python<'_>,
    options: &Options,
    fit: impl FnOnce(&Pca) -> Result<wgpca::Model, Raised> + Send,
) -> PyResult<Model> {
    let (signal, threads) = (Arc::new(OnceLock::new()), threads(py));
    let caught = signal.clone();
    let pca = options.pca().progress(move |_| match Python::attach(|py| py.check_signals()) {
        Ok(()) => ControlFlow::Continue(()),
        Err(raised) => ControlFlow::Break(_ = caught.set(raised)),
    });
    match py.detach(|| threads.run(|| fit(&pca))) {
        Ok(model) => Ok(Model(model.with_progress(|_| ControlFlow::Continue(())))),
        Err(Raised(error)) => Err(signal.get().map_or(error, |signal| signal.clone_ref(py))),
    }
}
