//! Buffers that are reused, since first touching a new one costs ten times as much.

use std::{
    collections::VecDeque,
    ops::Deref,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// More idle buffers than this would make the search for one slow.
const MOST_IDLE: usize = 4096;

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
pub(super) struct Pool(pub Mutex<Buffers>);

#[derive(Default)]
pub(super) struct Buffers {
    /// The one that has waited longest comes first.
    pub idle: VecDeque<wgpu::Buffer>,
    pub idle_bytes: usize,
    pub leased_bytes: usize,
}

impl Buffers {
    pub fn take(&mut self, index: usize) -> Option<wgpu::Buffer> {
        self.idle.remove(index).inspect(|buffer| self.idle_bytes -= buffer.size() as usize)
    }

    pub fn trim_to(&mut self, bytes: usize) {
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
    pub fn new(buffer: wgpu::Buffer, pool: Arc<Pool>) -> Self {
        Self(Arc::new(Leased { buffer, pool, returns: true.into() }))
    }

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
        self.usage().contains(wgpu::BufferUsages::MAP_WRITE)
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
