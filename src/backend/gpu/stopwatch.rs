//! The time of each dispatch in a submission, for the benchmarks.

use std::time::Duration;

use wgpu::BufferUsages as Usage;

use super::{Gpu, buffers::Purpose, pool::Lease};
use crate::Result;

pub(super) struct Stopwatch {
    queries: wgpu::QuerySet,
    resolved: wgpu::Buffer,
    readable: Lease,
}

impl Stopwatch {
    /// `None` unless the tuning asks for timestamps.
    pub fn new(gpu: &Gpu, dispatches: usize) -> Result<Option<Self>> {
        if !gpu.tuning.timestamps {
            return Ok(None);
        }
        let (count, size) = (2 * dispatches as u32, 16 * dispatches as u64);
        let (readable, usage) =
            (gpu.lease(Purpose::Readback, size as usize)?, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
        let queries = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let resolved = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        Ok(Some(gpu.checked(|| Self {
            queries: gpu.device().create_query_set(&queries),
            resolved: gpu.device().create_buffer(&resolved),
            readable,
        })?))
    }

    pub fn around(&self, dispatch: usize) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.queries,
            beginning_of_pass_write_index: Some(2 * dispatch as u32),
            end_of_pass_write_index: Some(2 * dispatch as u32 + 1),
        }
    }

    pub fn resolve(&self, encoder: &mut wgpu::CommandEncoder) {
        encoder.resolve_query_set(&self.queries, 0..self.resolved.size() as u32 / 8, &self.resolved, 0);
        encoder.copy_buffer_to_buffer(&self.resolved, 0, &self.readable, 0, self.resolved.size());
    }

    /// Waits for the submission, and adds its times to the counts.
    pub fn count(self, gpu: &Gpu, kernels: impl Iterator<Item = &'static str>) -> Result<()> {
        let ticks: Vec<[u64; 2]> =
            gpu.with_mapped(&self.readable, 0..self.resolved.size() as usize, |slice| {
                Ok(bytemuck::pod_collect_to_vec(&slice.get_mapped_range()?))
            })?;
        let seconds_a_tick = f64::from(gpu.queue().get_timestamp_period()) * 1e-9;
        for (kernel, [start, end]) in kernels.zip(ticks) {
            *gpu.counts().kernel_times.entry(kernel).or_default() +=
                Duration::from_secs_f64(end.saturating_sub(start) as f64 * seconds_a_tick);
        }
        Ok(())
    }
}
