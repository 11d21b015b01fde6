//! From a source of data to a model. `driver.rs` is the place to start.

mod columns;
mod driver;
mod em;
mod routes;
mod source;
mod stages;
mod stream;
mod whole;

pub use columns::ColumnPass;
pub(crate) use columns::{Part, Task, Wanted};
pub use stream::Stream;
