//! The seam for this crate's own tests and benchmarks. It is not a stable interface.

use std::{sync::Arc, time::Duration};

use super::{
    Gpu,
    device::{self, lock},
};
pub use super::{
    shader::Kernel,
    tiles::{COVARIANCE_TILES, PROJECTION_TILES, Tile},
};
use crate::Result;
pub use crate::plan::GpuSpeed;

/// What the library otherwise decides, and faults to inject.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// Has `auto` treat the adapter, a software one too, as hardware of this speed.
    pub speed: Option<GpuSpeed>,
    /// The bytes of host data that go to the kernels at once.
    pub chunk_bytes: usize,
    /// The bytes in each staging buffer.
    pub staging_bytes: usize,
    /// The staging buffers in the ring.
    pub ring_len: usize,
    /// Used wherever it can do the job.
    pub covariance_tile: Option<Tile>,
    /// Used for every projection.
    pub projection_tile: Option<Tile>,
    /// Keeps naga's bounds checks, loop counters and zeroing.
    pub checked_shaders: bool,
    /// Times each dispatch, for [`take_kernel_times`].
    pub timestamps: bool,
    /// Fails allocations once buffers of this many bytes are in use.
    pub memory_limit: Option<u64>,
    /// Destroys the device after this many submissions.
    pub lose_device_after: Option<usize>,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            speed: None,
            chunk_bytes: 64 << 20,
            staging_bytes: 32 << 20,
            ring_len: 4,
            covariance_tile: None,
            projection_tile: None,
            checked_shaders: false,
            timestamps: false,
            memory_limit: None,
            lose_device_after: None,
        }
    }
}

impl Tuning {
    /// A handle to the device of `gpu` that follows this tuning.
    pub fn on(self, gpu: &Gpu) -> Gpu {
        Gpu { context: gpu.context.clone(), tuning: Arc::new(self), submissions: Arc::default() }
    }
}

/// The adapter that the library would use.
pub fn adapter() -> Result<wgpu::Adapter> {
    Ok(device::adapter()?)
}

/// A device of its own, with the features and limits that `adjust` leaves.
pub fn open(adjust: impl FnOnce(&mut wgpu::DeviceDescriptor<'_>)) -> Result<Gpu> {
    Ok(Gpu::open(adjust)?)
}

/// The GPU's time in each kernel since the last call.
pub fn take_kernel_times(gpu: &Gpu) -> Result<Vec<(&'static str, Duration)>> {
    let stopwatch = std::mem::take(&mut *lock(&gpu.context.stopwatch));
    stopwatch.totals()
}

/// How many command buffers this handle has submitted.
pub fn submissions(gpu: &Gpu) -> usize {
    gpu.submissions.load(std::sync::atomic::Ordering::Relaxed)
}

/// The bytes of data that have been uploaded to this device.
pub fn uploaded_bytes(gpu: &Gpu) -> u64 {
    gpu.context.pool.uploaded.load(std::sync::atomic::Ordering::Relaxed)
}
