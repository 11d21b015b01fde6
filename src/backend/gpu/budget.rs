//! How much memory and time a job may take on a device at once.

use std::sync::Arc;

use super::{Gpu, tuning::Tuning};
use crate::{backend::SLAB, data::Arithmetic};

/// For a device whose driver cannot be asked.
const ASSUMED_MEMORY: u64 = 4 << 30;
/// The chunks that the budget holds at least. Half are left for a job's other buffers.
const CHUNKS_A_BUDGET: usize = 32;

impl Gpu {
    /// The most bytes of its memory that jobs take, and that is kept for the next job. A job that
    /// is larger streams through it. The caller's own [`GpuMatrix`](crate::GpuMatrix) does not count.
    ///
    /// By default it is half of a discrete GPU's memory, or a quarter of memory that the host shares.
    pub fn memory_budget(&self) -> usize {
        let share = self.context.memory.unwrap_or(ASSUMED_MEMORY) / if self.is_discrete() { 2 } else { 4 };
        self.tuning.memory_budget.unwrap_or(share.try_into().unwrap_or(usize::MAX))
    }

    /// The same device, with another [`Gpu::memory_budget`]. A job goes past it only for what it
    /// cannot do without, such as its d×d sums.
    #[must_use]
    pub fn with_memory_budget(self, bytes: usize) -> Self {
        Self {
            tuning: Arc::new(Tuning { memory_budget: Some(bytes), ..Tuning::clone(&self.tuning) }),
            ..self
        }
    }

    /// The bytes of host data that go to the kernels at once.
    pub(super) fn chunk_bytes(&self) -> usize {
        self.tuning.chunk_bytes.min((self.memory_budget() / CHUNKS_A_BUDGET).max(1 << 16))
    }

    /// The part of the budget that may hold data from one pass to the next.
    pub(super) fn room_for_data(&self) -> usize {
        self.memory_budget().saturating_sub(CHUNKS_A_BUDGET / 2 * self.chunk_bytes())
    }

    /// The most bytes that a kernel is given in one binding. It keeps indices within 32 bits.
    pub(super) fn binding_limit(&self) -> usize {
        let limits = &self.context.limits;
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 30) as usize / 256 * 256
    }

    /// The most bytes for a kernel's partial sums, weights or results.
    pub(super) fn scratch_limit(&self) -> usize {
        self.binding_limit().min((4 * self.chunk_bytes()).max(1 << 18))
    }

    /// The most operations in one submission. Windows resets a GPU that is busy for two seconds, and
    /// these take under half a second at 150 GFLOP/s on a discrete GPU, or at 40 on any other.
    pub(super) fn work_limit(&self, arithmetic: Arithmetic) -> usize {
        let limit: u64 = self.tuning.work_limit.unwrap_or(if self.is_discrete() { 1 << 36 } else { 1 << 34 });
        (limit / if arithmetic == Arithmetic::F64 { 16 } else { 1 }).try_into().unwrap_or(usize::MAX)
    }

    /// The most sums of one slab each that a dispatch may write, with room for a tile's padding.
    pub(super) fn most_sums(&self, arithmetic: Arithmetic) -> usize {
        (self.scratch_limit() / arithmetic.kind().bytes()).min(self.work_limit(arithmetic) / (4 * SLAB))
    }
}

/// wgpu does not say how many bytes an adapter has, so this asks the graphics API beneath it.
#[allow(unsafe_code, reason = "only the raw handles can be asked")]
pub(super) fn memory_of(adapter: &wgpu::Adapter) -> Option<u64> {
    let bytes = match adapter.get_info().backend {
        #[cfg(any(windows, target_os = "linux"))]
        // SAFETY: the handles are only read, while the adapter keeps them alive.
        wgpu::Backend::Vulkan => unsafe {
            const DEVICE_LOCAL: u32 = 1;
            let adapter = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
            let instance = adapter.shared_instance().raw_instance();
            let memory = instance.get_physical_device_memory_properties(adapter.raw_physical_device());
            let heaps = memory.memory_heaps_as_slice().iter();
            heaps.filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0).map(|heap| heap.size).max()?
        },
        #[cfg(windows)]
        // SAFETY: as above.
        wgpu::Backend::Dx12 => unsafe {
            let description = adapter.as_hal::<wgpu::hal::api::Dx12>()?.as_raw().GetDesc2().ok()?;
            match super::device::has_unified_memory(&adapter.get_info()) {
                true => (description.DedicatedVideoMemory + description.SharedSystemMemory) as u64,
                false => description.DedicatedVideoMemory as u64,
            }
        },
        #[cfg(target_os = "macos")]
        // SAFETY: the handle is only read, while the adapter keeps it alive.
        wgpu::Backend::Metal => unsafe {
            use objc2_metal::MTLDevice;
            adapter.as_hal::<wgpu::hal::api::Metal>()?.raw_device().recommendedMaxWorkingSetSize()
        },
        _ => 0,
    };
    (bytes > 0).then_some(bytes)
}
