//! The GPU backend. Each kernel in `shaders/` has one file of the same name in `kernels` that drives it.

mod adapters;
mod budget;
mod buffers;
mod chunks;
mod commands;
mod device;
mod kernels;
mod measure;
mod operations;
mod pipelines;
mod readback;
mod rect;
mod region;
mod resident;
mod self_check;
mod shader;
mod sink;
mod stopwatch;
mod submission;
mod tiles;
pub mod tuning;
mod upload;

pub use device::Gpu;
pub(crate) use operations::Session;
pub use resident::{GpuMatrix, Resident};
