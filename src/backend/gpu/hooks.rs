//! The seam for this crate's own tests and benchmarks. It is not a stable interface.

use std::time::Duration;

use super::{Gpu, adapters};
pub use super::{
    shader::Kernel,
    tiles::{COVARIANCE_TILES, PROJECTION_TILES, Tile},
    tuning::{Counts, Part, Tuning},
};
use crate::Result;
pub use crate::plan::{CpuRates, GpuRates};

impl Tuning {
    /// A handle to the device of `gpu` that follows this tuning, and has counts of its own.
    pub fn on(self, gpu: &Gpu) -> Gpu {
        gpu.tuned(self)
    }
}

/// The counts of this handle and its clones since the last call.
pub fn take_counts(gpu: &Gpu) -> Counts {
    std::mem::take(&mut gpu.counts())
}

/// The adapter that the library would use.
pub fn adapter() -> Result<wgpu::Adapter> {
    Ok(adapters::find(&adapters::default_name())?.1)
}

/// A device of its own, with the features and limits that `adjust` leaves.
pub fn open(adjust: impl FnOnce(&mut wgpu::DeviceDescriptor<'_>)) -> Result<Gpu> {
    Ok(adapters::open(&adapter()?, adjust)?)
}

/// Measures afresh, as `auto` does once. Also returns the time that it took, without compiling.
pub fn measure(gpu: &Gpu) -> Result<(GpuRates, CpuRates, Duration)> {
    super::measure::measure(gpu)
}
