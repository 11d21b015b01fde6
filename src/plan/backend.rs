//! Whether a GPU would finish a job before the CPU, and whether that is worth finding out.

use super::Cost;
use crate::{
    Backend,
    data::{Arithmetic, Storage},
};

/// Seconds to make a device.
const OPENING: f64 = 0.3;
/// Seconds to compile and check the first kernels, and to measure.
const FIRST_USE: f64 = 0.3;

/// Where a block should run, as far as that is known without looking at a GPU.
pub(crate) enum Wish {
    Cpu,
    Gpu,
    Faster,
}

pub(crate) fn wish(backend: Backend, storage: Storage<'_>) -> Wish {
    match (backend, storage) {
        (Backend::Cpu, _) => Wish::Cpu,
        (Backend::Gpu, _) | (_, Storage::Device(_)) => Wish::Gpu,
        (Backend::Auto, _) => Wish::Faster,
    }
}

/// What a GPU does in a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuRates {
    /// Seconds for the smallest piece of work, there and back.
    pub latency: f64,
    /// Bytes from the host to the device.
    pub upload: f64,
    /// Bytes from the device to the host.
    pub readback: f64,
    /// Operations of the covariance kernel in f32.
    pub flops: f64,
    /// The same in f64, or 0 if it has none.
    pub f64_flops: f64,
    /// The bytes of data that stay on the device from one pass to the next.
    pub memory: f64,
}

impl GpuRates {
    /// About the best that a GPU could be. It decides only whether to look at the real one.
    const HOPED_FOR: Self =
        Self { latency: 1e-4, upload: 4e10, readback: 4e10, flops: 3e13, f64_flops: 1.5e13, memory: 3e10 };

    fn seconds(self, cost: Cost) -> f64 {
        let flops = if cost.arithmetic == Arithmetic::F32 { self.flops } else { self.f64_flops };
        if flops == 0.0 {
            return f64::INFINITY;
        }
        let streamed = (cost.input_bytes - self.memory).max(0.0) * (cost.passes - 1) as f64;
        // A pass waits for the GPU about twice.
        2.0 * self.latency * cost.calls * cost.passes as f64
            + (cost.input_bytes + streamed) / self.upload
            + (cost.output_bytes + cost.square_bytes) / self.readback
            + cost.flops / flops
    }
}

/// What some threads of the CPU do in a second, together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CpuRates {
    /// Operations of the covariance kernel in f32. It does half as many in f64.
    pub flops: f64,
    /// Bytes of a pass that has little arithmetic.
    pub bandwidth: f64,
    /// How many threads that is.
    pub threads: usize,
}

impl CpuRates {
    /// Cores with AVX2. Like [`GpuRates::HOPED_FOR`], it decides only whether to look.
    pub(crate) fn assumed(threads: usize) -> Self {
        Self { flops: 8e10 * threads as f64, bandwidth: (8e9 * threads as f64).min(1e11), threads }
    }

    /// For a call that has another number of threads than were measured.
    pub(crate) fn on(self, threads: usize) -> Self {
        let factor = threads as f64 / self.threads as f64;
        Self { flops: self.flops * factor, bandwidth: self.bandwidth * factor, threads }
    }

    fn seconds(self, cost: Cost) -> f64 {
        let slowdown = if cost.arithmetic == Arithmetic::F32 { 1.0 } else { 2.0 };
        cost.flops * cost.cpu_share * slowdown / self.flops
            + (cost.input_bytes * cost.passes as f64 + cost.output_bytes) / self.bandwidth
    }
}

/// The seconds that `gpu` would save on host data, once started. They are negative if it would lose.
pub(crate) fn saving(cost: Cost, gpu: GpuRates, cpu: CpuRates) -> f64 {
    cpu.seconds(cost) - gpu.seconds(cost)
}

/// The same for the best GPU that there could be, beside this many ordinary cores.
pub(crate) fn hoped_saving(cost: Cost, threads: usize) -> f64 {
    saving(cost, GpuRates::HOPED_FOR, CpuRates::assumed(threads))
}

/// Whether a GPU that could have saved these seconds by now is worth starting and measuring.
pub(crate) fn repays_a_look(saving: f64, is_open: bool) -> bool {
    saving > FIRST_USE + if is_open { 0.0 } else { OPENING }
}

#[cfg(test)]
mod tests;
