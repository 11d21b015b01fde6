//! What a forked child must not take over from its parent: threads, and whatever they had half done.

use std::{
    num::NonZeroUsize,
    sync::{Mutex, PoisonError},
};

use pyo3::prelude::*;
use wgpca::{Pca, Threads, nalgebra::Vector2};

/// A value that a forked child replaces before it first uses it.
pub struct PerProcess<T>(Mutex<Option<(u32, T)>>);

impl<T: Clone> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Some((std::process::id(), value))))
    }

    /// Calls `visit` with the value, which `renew` makes from the parent's, if there is one.
    ///
    /// Python forks while it holds the GIL, so a lock taken only under the GIL is free in the child.
    fn with<R>(
        &self,
        _: Python<'_>,
        renew: impl FnOnce(Option<&T>) -> T,
        visit: impl FnOnce(&mut T) -> R,
    ) -> R {
        let (mut slot, process) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        // To drop it might be to wait for threads that this process does not have.
        let inherited = std::mem::ManuallyDrop::new(slot.take_if(|(owner, _)| *owner != process));
        let parents = inherited.as_ref().map(|(_, value)| value);
        visit(&mut slot.get_or_insert_with(|| (process, renew(parents))).1)
    }

    /// The value from [`PerProcess::new`], or what `renew` made of it.
    pub fn get(&self, py: Python<'_>, renew: impl FnOnce(&T) -> T) -> T {
        self.with(py, |parents| renew(parents.expect("`new` put it there")), |value| value.clone())
    }
}

fn with_threads<R>(py: Python<'_>, visit: impl FnOnce(&mut Threads) -> R) -> R {
    static THREADS: PerProcess<Threads> = PerProcess(Mutex::new(None));
    THREADS.with(py, |parents| Threads::new(parents.map_or_else(default_count, Threads::count)), visit)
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
    });
}

/// Has the library look at the machine now, under the GIL, where no fork can catch it halfway.
pub fn warm_up(py: Python<'_>) {
    _ = threads(py).run(|| Pca::new(1).fit_transform(&Vector2::new(0.0_f32, 1.0)));
}
