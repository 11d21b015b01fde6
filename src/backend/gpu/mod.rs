//! The GPU backend. Each kernel in `shaders/` has one file of the same name in `kernels` that drives it.

mod adapters;
mod budget;
mod buffers;
mod chunks;
mod commands;
mod device;
#[cfg(feature = "test-hooks")]
pub mod hooks;
mod kept;
mod kernels;
mod matrix;
mod measure;
mod operations;
mod pipelines;
mod pool;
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
mod tiling;
#[cfg_attr(not(feature = "test-hooks"), allow(dead_code, reason = "only tests set faults and read counts"))]
mod tuning;
mod upload;

pub use device::Gpu;
pub use matrix::GpuMatrix;
pub(crate) use operations::OnGpu;
