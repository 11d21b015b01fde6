//! What a forked child must not take over from its parent, whose threads may have left it half done.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

/// A value that a forked child replaces before it first uses it.
pub struct PerProcess<T>(Mutex<(u32, T)>);

impl<T> PerProcess<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new((std::process::id(), value)))
    }

    /// Calls `visit` with the value, which in a child `renew` first makes from the parent's.
    ///
    /// Python forks while it holds the GIL, so a lock taken only under the GIL is free in the child.
    pub fn with<R>(
        &self,
        _: Python<'_>,
        renew: impl FnOnce(&T) -> PyResult<T>,
        visit: impl FnOnce(&mut T) -> R,
    ) -> PyResult<R> {
        let (mut slot, process) = (self.0.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
        if slot.0 != process {
            let renewed = (process, renew(&slot.1)?);
            // To drop it might be to wait for threads that this process does not have.
            std::mem::forget(std::mem::replace(&mut *slot, renewed));
        }
        Ok(visit(&mut slot.1))
    }
}
