//! Buffers that are reused, since first touching a new one costs ten times as much.

use std::{
    collections::VecDeque,
    ops::{Deref, Range},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{RecvTimeoutError, channel},
    },
    time::Duration,
};

use wgpu::BufferUsages as Usage;

use super::{Gpu, device::lock};
use crate::{GpuError, Result};

/// More idle buffers than this would make the search for one slow.
const MOST_IDLE: usize = 4096;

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

#[derive(Default)]
pub(super) struct Pool(Mutex<Buffers>);

#[derive(Default)]
struct Buffers {
    /// The one that has waited longest comes first.
    idle: VecDeque<wgpu::Buffer>,
    idle_bytes: usize,
    leased_bytes: usize,
}

impl Buffers {
    fn take(&mut self, index: usize) -> Option<wgpu::Buffer> {
        self.idle.remove(index).inspect(|buffer| self.idle_bytes -= buffer.size() as usize)
    }

    fn trim_to(&mut self, bytes: usize) {
        while (self.leased_bytes + self.idle_bytes > bytes || self.idle.len() > MOST_IDLE)
            && self.take(0).is_some()
        {}
    }
}

/// A buffer that returns to its pool when the last clone is dropped. Recorded commands hold a clone
/// until they are submitted, and from then on the queue keeps any later use behind them.
#[derive(Clone)]
pub(super) struct Lease(Arc<Leased>);

struct Leased {
    buffer: wgpu::Buffer,
    pool: Arc<Pool>,
    returns: AtomicBool,
}

impl Lease {
    /// The caller's buffer, which joins no pool.
    pub fn borrowed(buffer: wgpu::Buffer) -> Self {
        Self(Arc::new(Leased { buffer, pool: Arc::default(), returns: false.into() }))
    }

    /// Takes it out of the pool and the budget for good.
    pub fn detach(&self) {
        if self.0.returns.swap(false, Relaxed) {
            lock(&self.0.pool.0).leased_bytes -= self.size() as usize;
        }
    }

    pub fn is_host_writable(&self) -> bool {
        self.usage().contains(Usage::MAP_WRITE)
    }
}

impl Deref for Lease {
    type Target = wgpu::Buffer;

    fn deref(&self) -> &wgpu::Buffer {
        &self.0.buffer
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        if *self.returns.get_mut() {
            let (mut buffers, bytes) = (lock(&self.pool.0), self.buffer.size() as usize);
            buffers.leased_bytes -= bytes;
            buffers.idle_bytes += bytes;
            buffers.idle.push_back(self.buffer.clone());
        }
    }
}

/// Sizes are rounded up by at most an eighth, so that like jobs can share their buffers.
pub(super) fn rounded_size(bytes: usize) -> usize {
    bytes.max(1).next_multiple_of((bytes.next_power_of_two() / 16).max(256))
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
        Ok(Lease(Arc::new(Leased { buffer, pool: pool.clone(), returns: true.into() })))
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
