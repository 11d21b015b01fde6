//! Taking a buffer from the pool within the budget, and mapping it.

use std::{
    ops::Range,
    sync::mpsc::{RecvTimeoutError, channel},
    time::Duration,
};

use wgpu::BufferUsages as Usage;

use super::{
    Gpu,
    pool::{Lease, lock, rounded_size},
};
use crate::{GpuError, Result};

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Storage,
    /// Storage that the host fills.
    Input,
    Uniform,
    Staging,
    Readback,
}

impl Purpose {
    fn usage(self, gpu: &Gpu) -> Usage {
        let filled = if gpu.reads_host_memory() { Usage::MAP_WRITE } else { Usage::COPY_DST };
        match self {
            Self::Storage => Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST,
            Self::Input => Usage::STORAGE | Usage::COPY_SRC | filled,
            Self::Uniform => Usage::UNIFORM | filled,
            Self::Staging => Usage::MAP_WRITE | Usage::COPY_SRC,
            Self::Readback => Usage::MAP_READ | Usage::COPY_DST,
        }
    }
}

impl Gpu {
    /// A buffer of at least `bytes`, with arbitrary contents.
    pub(super) fn lease(&self, purpose: Purpose, bytes: usize) -> Result<Lease, GpuError> {
        self.check_alive()?;
        let (pool, usage) = (&self.context.pool, purpose.usage(self));
        let size = (rounded_size(bytes) as u64).min(self.context.limits.max_buffer_size).max(bytes as u64);
        let mut buffers = lock(&pool.0);
        if self.tuning.memory_limit.is_some_and(|limit| buffers.leased_bytes + size as usize > limit) {
            return Err(GpuError::OutOfMemory);
        }
        let suitable = buffers.idle.iter().rposition(|idle| idle.usage() == usage && idle.size() == size);
        let reused = suitable.and_then(|index| buffers.take(index));
        buffers.leased_bytes += size as usize;
        buffers.trim_to(self.memory_budget());
        let mut counts = self.counts();
        counts.peak_bytes = counts.peak_bytes.max(buffers.leased_bytes + buffers.idle_bytes);
        counts.buffers_made += usize::from(reused.is_none());
        drop((buffers, counts));

        let descriptor =
            wgpu::BufferDescriptor { label: Some("wgpca"), size, usage, mapped_at_creation: false };
        let buffer = reused.map_or_else(|| self.checked(|| self.device().create_buffer(&descriptor)), Ok);
        let buffer = buffer.inspect_err(|_| lock(&pool.0).leased_bytes -= size as usize)?;
        Ok(Lease::new(buffer, pool.clone()))
    }

    /// The bytes that all the jobs on this device are using.
    pub(super) fn leased_bytes(&self) -> usize {
        lock(&self.context.pool.0).leased_bytes
    }

    pub(super) fn trim_to_budget(&self) {
        if self.check_alive().is_ok() {
            lock(&self.context.pool.0).trim_to(self.memory_budget());
        }
    }

    /// Frees the idle buffers that are kept, within [`Gpu::memory_budget`], to speed up the next job.
    pub fn release_memory(&self) {
        if self.check_alive().is_ok() {
            lock(&self.context.pool.0).trim_to(0);
            // A device that fails here fails the next job too, and that reports it.
            _ = self.poll(wgpu::PollType::wait_indefinitely());
        }
    }

    /// Runs `access` while some `bytes` of a buffer are mapped. The GPU should be done with it.
    pub(super) fn with_mapped<R>(
        &self,
        lease: &Lease,
        bytes: Range<usize>,
        access: impl FnOnce(wgpu::BufferSlice<'_>) -> Result<R, wgpu::MapRangeError>,
    ) -> Result<R, GpuError> {
        let mode = if lease.is_host_writable() { wgpu::MapMode::Write } else { wgpu::MapMode::Read };
        let mapped = || {
            let (sender, outcome) = channel();
            self.checked(|| lease.map_async(mode, .., move |outcome| _ = sender.send(outcome)))?;
            // Another thread's poll may be the one that runs the callback.
            loop {
                self.poll(wgpu::PollType::Poll)?;
                match outcome.recv_timeout(Duration::from_micros(200)) {
                    Ok(Ok(())) => break,
                    Err(RecvTimeoutError::Timeout) => {}
                    _ => return Err(GpuError::Lost("a buffer could not be mapped".into())),
                }
            }
            let result = access(lease.slice(bytes.start as u64..bytes.end as u64));
            self.checked(|| lease.unmap())?;
            result.map_err(|error| GpuError::Lost(error.to_string()))
        };
        mapped().inspect_err(|_| lease.detach())
    }
}
