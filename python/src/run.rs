//! Running a job without the GIL, so that Ctrl-C can stop it.

use std::{
    ops::ControlFlow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{RecvTimeoutError, channel},
    },
    thread,
    time::Duration,
};

use pyo3::prelude::*;
use wgpca::Progress;

use crate::{error::exception, threads::threads};

const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

/// Roughly how many multiplications a job takes.
#[derive(Clone, Copy)]
pub struct Cost(f64);

impl Cost {
    /// Of mapping each row to `width` values. To load a value costs about as much as 64 products.
    pub fn of_product(rows: usize, columns: usize, width: usize) -> Self {
        Self(rows as f64 * columns as f64 * (width + 64) as f64)
    }

    pub fn times(self, factor: f64) -> Self {
        Self(self.0 * factor)
    }

    /// A shorter job ends before a user would notice, and starting a thread would slow it.
    pub fn is_long(self) -> bool {
        self.0 > 1e10
    }
}

/// Stops the library's calls that report to [`Interrupt::callback`].
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn callback(&self) -> impl Fn(Progress) -> ControlFlow<()> + Send + Sync + use<> {
        let is_raised = self.0.clone();
        move |_| if is_raised.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// Python handles signals only on its main thread, so a long job moves to another.
    pub fn run<R: Send>(
        &self,
        py: Python<'_>,
        cost: Cost,
        job: impl FnOnce() -> wgpca::Result<R> + Send,
    ) -> PyResult<R> {
        let threads = threads(py);
        let job = move || threads.run(job).map_err(exception);
        py.detach(|| {
            let mut job = Some(job);
            let mut run = || job.take().expect("only one thread runs it")();
            cost.is_long().then(|| self.watch(&mut run)).flatten().unwrap_or_else(run)
        })
    }

    /// `None` if the system refuses a thread.
    fn watch<R: Send>(&self, job: impl FnOnce() -> PyResult<R> + Send) -> Option<PyResult<R>> {
        let result = thread::scope(|scope| {
            let (sender, outcome) = channel();
            let worker = thread::Builder::new().spawn_scoped(scope, move || _ = sender.send(job())).ok()?;
            loop {
                match outcome.recv_timeout(BETWEEN_SIGNAL_CHECKS) {
                    Ok(result) => return Some(result),
                    Err(RecvTimeoutError::Timeout) => {
                        if let Err(raised) = Python::attach(|py| py.check_signals()) {
                            self.0.store(true, Relaxed);
                            return Some(Err(raised));
                        }
                    }
                    Err(RecvTimeoutError::Disconnected) => {
                        std::panic::resume_unwind(worker.join().expect_err("it sent nothing"))
                    }
                }
            }
        });
        self.0.store(false, Relaxed);
        result
    }
}

/// Runs a job that reports no progress.
pub fn run<R: Send>(py: Python<'_>, job: impl FnOnce() -> wgpca::Result<R> + Send) -> PyResult<R> {
    Interrupt::default().run(py, Cost(0.0), job)
}
