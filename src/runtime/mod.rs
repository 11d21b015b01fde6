//! What any large job needs of the machine: memory, threads, and a way to report and be stopped.

mod algebra;
mod memory;
mod progress;
mod threads;

pub use algebra::*;
pub use memory::*;
pub use progress::*;
pub use threads::*;
