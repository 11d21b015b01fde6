//! Buffers that are reused, since first touching a new one costs ten times as much.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use wgpu::BufferUsages;

use super::{Gpu, device::lock};
use crate::{GpuError, Result};

/// The most that idle buffers hold on to.
const IDLE_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Storage,
    /// Idle ones are mapped.
    Staging,
    Readback,
}

impl Purpose {
    fn usage(self) -> BufferUsages {
        match self {
            Self::Storage => BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            Self::Staging => BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC,
            Self::Readback => BufferUsages::MAP_READ | BufferUsages::COPY_DST,
        }
    }
}

#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<wgpu::Buffer>>,
    leased_bytes: AtomicU64,
    pub uploaded: AtomicU64,
}

/// A buffer that returns to its pool. That is safe even while the GPU still uses it, because all
/// commands are submitted as soon as they are recorded, and the queue keeps their order.
pub(super) struct Lease {
    pub buffer: wgpu::Buffer,
    /// False while a mapping is under way.
    pub is_reusable: bool,
    pool: Option<Arc<Pool>>,
}

impl Lease {
    /// The caller's buffer, which joins no pool.
    pub fn borrowed(buffer: wgpu::Buffer) -> Self {
        Self { buffer, is_reusable: false, pool: None }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(pool) = &self.pool else { return };
        pool.leased_bytes.fetch_sub(self.buffer.size(), Relaxed);
        if self.is_reusable && self.buffer.size() <= IDLE_BYTES / 2 {
            let mut idle = lock(&pool.idle);
            idle.push(self.buffer.clone());
            while idle.len() > 256 || idle.iter().map(wgpu::Buffer::size).sum::<u64>() > IDLE_BYTES {
                idle.remove(0);
            }
        }
    }
}

impl Gpu {
    /// The most bytes that a kernel is given in one binding. It keeps indices within 32 bits.
    pub(super) fn binding_limit(&self) -> usize {
        let limits = &self.context.limits;
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 30) as usize / 256 * 256
    }

    /// The most bytes for a kernel's partial sums, weights or results.
    pub(super) fn scratch_limit(&self) -> usize {
        self.binding_limit().min(4 * self.tuning.chunk_bytes).max(self.binding_limit().min(1 << 18))
    }

    /// A buffer of at least `bytes`, with arbitrary contents.
    pub(super) fn lease(&self, purpose: Purpose, bytes: usize) -> Result<Lease> {
        let (pool, usage, size) =
            (&self.context.pool, purpose.usage(), bytes.max(1).next_multiple_of(256) as u64);
        if self.tuning.memory_limit.is_some_and(|limit| pool.leased_bytes.load(Relaxed) + size > limit) {
            return Err(GpuError::OutOfMemory.into());
        }
        let reused = {
            let mut idle = lock(&pool.idle);
            let suits = |buffer: &wgpu::Buffer| {
                buffer.usage() == usage && (size..=size + size / 2).contains(&buffer.size())
            };
            idle.iter().rposition(suits).map(|index| idle.remove(index))
        };
        let descriptor = wgpu::BufferDescriptor {
            label: Some("wgpca"),
            size,
            usage,
            mapped_at_creation: matches!(purpose, Purpose::Staging),
        };
        let create = || self.checked(|| self.device().create_buffer(&descriptor));
        let buffer = match reused.map_or_else(create, Ok) {
            Err(GpuError::OutOfMemory) => {
                self.release_memory();
                create()?
            }
            result => result?,
        };
        pool.leased_bytes.fetch_add(buffer.size(), Relaxed);
        Ok(Lease { buffer, is_reusable: true, pool: Some(pool.clone()) })
    }

    /// Frees the idle buffers, up to 1 GiB, that are kept to speed up the next job.
    pub fn release_memory(&self) {
        lock(&self.context.pool.idle).clear();
        // A device that fails here fails the next job too, and that reports it.
        _ = self.wait(None);
    }

    /// A buffer that holds `contents`, for a kernel's small inputs.
    pub(super) fn storage_with(&self, contents: &[u8]) -> Result<Lease> {
        let lease = self.lease(Purpose::Storage, contents.len())?;
        self.checked(|| self.queue().write_buffer(&lease.buffer, 0, contents))?;
        Ok(lease)
    }
}
