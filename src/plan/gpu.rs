//! Whether a GPU would finish a job before the CPU.

use super::Work;
use crate::data::Arithmetic;

/// A GPU, as the cost model sees it. Rates are a second, and `flops` is for f32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuSpeed {
    /// Seconds to make the device and compile the kernels.
    pub start_up: f64,
    /// Seconds for the smallest job.
    pub latency: f64,
    /// Bytes from the host to the device.
    pub upload: f64,
    /// Bytes from the device to the host.
    pub readback: f64,
    /// Floating-point operations of the covariance kernel.
    pub flops: f64,
    /// The bytes of data that stay on the device from one pass to the next.
    pub memory: f64,
    /// How many times slower f64 is, if the GPU has it.
    pub f64_slowdown: Option<f64>,
}

impl GpuSpeed {
    /// Cautious assumptions, not measurements. The `sweep` benchmark prints a machine's own.
    pub(crate) const DISCRETE: Self = Self {
        start_up: 0.5,
        latency: 2e-3,
        upload: 8e9,
        readback: 6e9,
        flops: 6e12,
        memory: 4e9,
        f64_slowdown: Some(32.0),
    };
    pub(crate) const INTEGRATED: Self = Self { start_up: 0.3, flops: 8e11, memory: 2e9, ..Self::DISCRETE };
}

/// One core with AVX2, and the memory that all cores share.
const CORE_FLOPS: f64 = 4e10;
const CORE_BANDWIDTH: f64 = 1e10;
const MEMORY_BANDWIDTH: f64 = 6e10;

/// Whether `gpu` is expected to finish host data before `cores` cores would.
pub(crate) fn gpu_wins(work: Work, gpu: GpuSpeed, is_started: bool, cores: usize) -> bool {
    let (cpu_slowdown, gpu_slowdown) = match work.arithmetic {
        Arithmetic::F32 => (1.0, 1.0),
        Arithmetic::F64 => (2.0, gpu.f64_slowdown.unwrap_or(f64::INFINITY)),
    };
    let cores = cores as f64;
    let traffic = work.input_bytes * work.passes as f64 + work.output_bytes;
    let on_cpu = work.flops * cpu_slowdown / (cores * CORE_FLOPS)
        + traffic / (cores * CORE_BANDWIDTH).min(MEMORY_BANDWIDTH);
    let uploaded = work.input_bytes + (work.input_bytes - gpu.memory).max(0.0) * (work.passes - 1) as f64;
    let on_gpu = if is_started { 0.0 } else { gpu.start_up }
        + gpu.latency
        + uploaded / gpu.upload
        + work.output_bytes / gpu.readback
        + work.flops * gpu_slowdown / gpu.flops;
    on_gpu < on_cpu
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Keep, Route,
        data::{Kind, Shape},
        options::Options,
    };

    fn wins(rows: usize, columns: usize, kind: Kind, gpu: GpuSpeed, is_started: bool) -> bool {
        let (shape, options) = (Shape { rows, columns }, Options::new(Keep::Count(2)));
        gpu_wins(Work::fit(shape, kind, Route::Covariance, &options), gpu, is_started, 8)
    }

    #[test]
    fn small_and_memory_bound_jobs_stay_on_the_cpu() {
        assert!(!wins(178, 13, Kind::F32, GpuSpeed::DISCRETE, true));
        assert!(!wins(40_000_000, 16, Kind::F32, GpuSpeed::DISCRETE, true));
    }

    #[test]
    fn start_up_counts_until_it_is_paid() {
        assert!(!wins(20_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, false));
        assert!(wins(20_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, true));
        assert!(wins(200_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, false));
    }

    #[test]
    fn f64_never_goes_to_a_gpu_without_it() {
        let gpu = GpuSpeed { f64_slowdown: Some(2.0), ..GpuSpeed::DISCRETE };
        assert!(wins(200_000, 2_048, Kind::F64, gpu, true));
        assert!(!wins(200_000, 2_048, Kind::F64, GpuSpeed { f64_slowdown: None, ..gpu }, true));
    }
}
