//! Saved models and streams. `docs/file-format.md` describes them.

mod column_task;
mod container;
mod model;
mod replacement;
#[cfg(feature = "serde")]
mod serde;
mod stream;

pub use replacement::Replacement;
#[cfg(feature = "plot")]
pub(crate) use replacement::write;
#[cfg(feature = "plink")]
pub(crate) use replacement::{io_error, open_regular};
