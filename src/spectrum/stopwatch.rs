//! Lets the benchmarks tell the eigensolver's time from that of the passes over the data.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

thread_local! {
    static SPENT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The time that this thread has spent on square eigenproblems since the last call.
pub fn take_eigensolver_time() -> Duration {
    SPENT.take()
}

pub(super) struct Timer(Instant);

impl Timer {
    pub fn start() -> Self {
        Self(Instant::now())
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        SPENT.set(SPENT.get() + self.0.elapsed());
    }
}
