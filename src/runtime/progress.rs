//! Progress reports, and cancellation.

use std::{
    fmt,
    ops::ControlFlow,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
        mpsc::{RecvTimeoutError, channel},
    },
    time::{Duration, Instant},
};

use super::threads::{Threads, thread_count};
use crate::{Error, Result};

const INTERVAL: Duration = Duration::from_millis(20);

/// How far a call has come, counted in passes over its data.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The passes so far. It never falls, and stands still while the eigensolver runs.
    pub done: f64,
    /// The passes that the call is expected to take. A redo or an iteration raises it.
    pub expected: f64,
}

#[derive(Clone)]
pub struct Callback(pub Arc<dyn Fn(Progress) -> ControlFlow<()> + Send + Sync>);

impl fmt::Debug for Callback {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Callback")
    }
}

/// One call's progress. It does nothing if there is no callback.
#[derive(Clone, Default)]
pub struct Reporter(Option<Arc<State>>);

struct State {
    callback: Callback,
    values_a_pass: u64,
    passes: usize,
    values_done: AtomicU64,
    is_cancelled: AtomicBool,
    last_report: Mutex<Option<Instant>>,
}

impl Reporter {
    pub const SILENT: Self = Self(None);

    pub fn new(callback: Option<&Callback>, values_a_pass: u64, passes: usize) -> Self {
        Self(callback.map(|callback| {
            Arc::new(State {
                callback: callback.clone(),
                values_a_pass: values_a_pass.max(1),
                passes,
                values_done: AtomicU64::new(0),
                is_cancelled: AtomicBool::new(false),
                last_report: Mutex::new(None),
            })
        }))
    }

    /// For a call that only solves.
    pub fn without_data(callback: Option<&Callback>) -> Self {
        Self::new(callback, 0, 0)
    }

    /// Counts `values` as read, and fails once the call is cancelled.
    pub fn advance(&self, values: usize) -> Result<()> {
        let Some(state) = &self.0 else { return Ok(()) };
        let done = state.values_done.fetch_add(values as u64, Relaxed) + values as u64;
        let ends_a_pass = values > 0 && done.is_multiple_of(state.values_a_pass);
        let last_report =
            if ends_a_pass { state.last_report.lock().ok() } else { state.last_report.try_lock().ok() };
        if let Some(mut last_report) = last_report
            && (ends_a_pass || last_report.is_none_or(|last| last.elapsed() >= INTERVAL))
            && !state.is_cancelled.load(Relaxed)
        {
            let done = state.values_done.load(Relaxed) as f64 / state.values_a_pass as f64;
            let progress = Progress { done, expected: done.ceil().max(state.passes as f64) };
            state.is_cancelled.store((state.callback.0)(progress).is_break(), Relaxed);
            *last_report = Some(Instant::now());
        }
        if state.is_cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Fails once the call is cancelled.
    pub fn check(&self) -> Result<()> {
        self.advance(0)
    }

    /// Runs a task that cannot be interrupted. If the call is cancelled, it finishes unheeded.
    pub fn watch<R: Send + 'static>(&self, task: impl FnOnce() -> Result<R> + Send + 'static) -> Result<R> {
        if self.0.is_none() {
            return task();
        }
        let ((handover, handed), (sender, outcome)) = (channel(), channel());
        let threads = Threads::new(thread_count());
        let work = move || _ = handed.recv().map(|task| sender.send(threads.run(task)));
        let Ok(worker) = std::thread::Builder::new().spawn(work) else { return task() };
        _ = handover.send(task);
        loop {
            match outcome.recv_timeout(INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => self.check()?,
                Err(RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(worker.join().expect_err("it sent nothing"))
                }
            }
        }
    }
}
