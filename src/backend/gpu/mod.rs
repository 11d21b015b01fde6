//! The GPU backend. Each kernel in `shaders/` has one file of the same name here that drives it.

mod buffers;
mod chunks;
mod column_stats;
mod covariance;
mod device;
mod dispatch;
mod project;
mod readback;
mod rect;
mod reduce;
mod region;
mod resident;
mod session;
mod shader;
mod sink;
mod standardize;
mod tiles;
pub mod tuning;
mod upload;

pub use device::Gpu;
pub use resident::{GpuMatrix, Resident};
pub(crate) use session::Session;
