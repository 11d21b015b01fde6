//! The threads that all of a process's calls share.

use std::{
    num::NonZeroUsize,
    sync::{LazyLock, Mutex, PoisonError},
    thread::JoinHandle,
};

use pyo3::prelude::*;
use wgpca::{Pca, Threads, nalgebra::Vector2};

/// Python forks while it holds the GIL, so a lock taken only under the GIL is free in the child.
fn with_threads<R>(_: Python<'_>, visit: impl FnOnce(&mut Threads) -> R) -> R {
    static OF_PROCESS: LazyLock<Mutex<(u32, Threads)>> =
        LazyLock::new(|| Mutex::new((std::process::id(), Threads::new(default_count()))));
    let (owner, threads) = &mut *OF_PROCESS.lock().unwrap_or_else(PoisonError::into_inner);
    if *owner != std::process::id() {
        *owner = std::process::id();
        // To drop the parent's might be to wait for threads that this process does not have.
        std::mem::forget(std::mem::replace(threads, Threads::new(threads.count())));
    }
    visit(threads)
}

/// joblib and Dask set `OMP_NUM_THREADS` in their workers, to share the cores among them.
fn default_count() -> NonZeroUsize {
    let from = |name| std::env::var(name).ok()?.split(',').next()?.trim().parse().ok();
    from("RAYON_NUM_THREADS")
        .or_else(|| from("OMP_NUM_THREADS"))
        .or_else(|| std::thread::available_parallelism().ok())
        .unwrap_or(NonZeroUsize::MIN)
}

pub fn threads(py: Python<'_>) -> Threads {
    with_threads(py, |threads| threads.clone())
}

#[pyfunction]
pub fn thread_count(py: Python<'_>) -> NonZeroUsize {
    threads(py).count()
}

#[pyfunction]
pub fn set_thread_count(py: Python<'_>, count: NonZeroUsize) {
    with_threads(py, |threads| {
        if threads.count() != count {
            *threads = Threads::new(count);
        }
    })
}

/// Has the library look at the machine now, under the GIL, where no fork can catch it halfway.
pub fn warm_up(py: Python<'_>) {
    let (threads, x) = (threads(py), Vector2::new(0.0_f32, 1.0));
    // Row statistics reach faer, whose scratch for the thread is freed as the thread ends.
    let look = move || _ = threads.run(|| Pca::new(1).fit(&x)?.row_statistics(&x));
    _ = std::thread::Builder::new().spawn(look).map(JoinHandle::join);
}
