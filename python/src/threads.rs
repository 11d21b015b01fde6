//! The threads that all of a process's calls share.

use std::{num::NonZeroUsize, sync::LazyLock, thread::JoinHandle};

use pyo3::prelude::*;
use wgpca::{Pca, Threads, nalgebra::Vector2};

use crate::process::PerProcess;

fn with_threads<R>(py: Python<'_>, visit: impl FnOnce(&mut Threads) -> R) -> PyResult<R> {
    static THREADS: LazyLock<PerProcess<Threads>> =
        LazyLock::new(|| PerProcess::new(Threads::new(default_count())));
    THREADS.with(py, |parents| Ok(Threads::new(parents.count())), visit)
}

/// joblib and Dask set `OMP_NUM_THREADS` in their workers, to share the cores among them.
fn default_count() -> NonZeroUsize {
    let from = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    from("RAYON_NUM_THREADS")
        .or_else(|| from("OMP_NUM_THREADS"))
        .or_else(|| std::thread::available_parallelism().ok())
        .unwrap_or(NonZeroUsize::MIN)
}

pub fn threads(py: Python<'_>) -> PyResult<Threads> {
    with_threads(py, |threads| threads.clone())
}

#[pyfunction]
pub fn thread_count(py: Python<'_>) -> PyResult<NonZeroUsize> {
    Ok(threads(py)?.count())
}

#[pyfunction]
pub fn set_thread_count(py: Python<'_>, count: NonZeroUsize) -> PyResult<()> {
    with_threads(py, |threads| {
        if threads.count() != count {
            *threads = Threads::new(count);
        }
    })
}

/// Has the library look at the machine now, under the GIL, where no fork can catch it halfway.
pub fn warm_up(py: Python<'_>) -> PyResult<()> {
    let (threads, x) = (threads(py)?, Vector2::new(0.0_f32, 1.0));
    // Row statistics reach faer, whose scratch for the thread is freed as the thread ends.
    let look = move || _ = threads.run(|| Pca::new(1).fit(&x)?.row_statistics(&x));
    _ = std::thread::Builder::new().spawn(look).map(JoinHandle::join);
    Ok(())
}
