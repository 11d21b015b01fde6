//! The progress bar, which shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// It leaves the terminal when its last clone is dropped.
#[derive(Clone)]
pub struct Progress(ProgressBar);

impl Progress {
    /// `rows` is a guess, and may be infinite.
    pub fn new(task: &'static str, rows: f64) -> Self {
        let template =
            if rows.is_finite() { "{msg} {wide_bar} {percent}% {elapsed}" } else { "{msg} {human_pos} rows" };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::new(rows as u64).with_style(style).with_message(task);
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn advance(&self, rows: usize) {
        self.0.inc(rows as u64);
    }

    pub fn set_share(&self, share: f64) {
        self.0.set_position((share * self.0.length().unwrap_or(0) as f64) as u64);
    }

    /// Keeps the bar out of the way of other output.
    pub fn suspend<T>(&self, write: impl FnOnce() -> T) -> T {
        self.0.suspend(write)
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}
