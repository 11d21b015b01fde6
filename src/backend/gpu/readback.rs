//! Mapping buffers, and reading results without stopping the queue.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError, channel},
    time::Duration,
};

use bytemuck::Pod;

use super::{
    Gpu,
    buffers::{Lease, Purpose},
};
use crate::{Error, GpuError, Result};

/// A buffer that becomes mapped once a submission is done.
pub(super) struct Mapping {
    gpu: Gpu,
    lease: Lease,
    submission: wgpu::SubmissionIndex,
    outcome: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    pub fn start(
        gpu: &Gpu,
        mut lease: Lease,
        mode: wgpu::MapMode,
        submission: wgpu::SubmissionIndex,
    ) -> Result<Self> {
        let (sender, outcome) = channel();
        lease.is_reusable = false;
        gpu.checked(|| lease.buffer.map_async(mode, .., move |outcome| _ = sender.send(outcome)))?;
        Ok(Self { gpu: gpu.clone(), lease, submission, outcome })
    }

    pub fn wait(self) -> Result<Lease> {
        loop {
            self.gpu.wait(Some(self.submission.clone()))?;
            // Another thread's wait may be the one that runs the callback.
            match self.outcome.recv_timeout(Duration::from_millis(1)) {
                Ok(Ok(())) => return Ok(self.lease),
                Err(RecvTimeoutError::Timeout) => {}
                _ => return Err(unmappable("mapping failed")),
            }
        }
    }
}

pub(super) fn unmappable(why: impl ToString) -> Error {
    GpuError::Lost(why.to_string()).into()
}

/// A result on its way to the host.
pub(super) struct Readback {
    mapping: Mapping,
    bytes: usize,
}

impl Readback {
    pub fn read<T: Pod, R>(self, consume: impl FnOnce(&[T]) -> Result<R>) -> Result<R> {
        let gpu = self.mapping.gpu.clone();
        let mut lease = self.mapping.wait()?;
        let view = lease.buffer.get_mapped_range(..self.bytes as u64).map_err(unmappable)?;
        let result = consume(bytemuck::cast_slice(&view));
        drop(view);
        gpu.checked(|| lease.buffer.unmap())?;
        lease.is_reusable = true;
        result
    }
}

impl Gpu {
    /// Starts to copy the first `bytes` of `source` to the host.
    pub(super) fn read_back(&self, source: &Lease, bytes: usize) -> Result<Readback> {
        let lease = self.lease(Purpose::Readback, bytes)?;
        let submission = self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(&source.buffer, 0, &lease.buffer, 0, bytes as u64)
        })?;
        Ok(Readback { mapping: Mapping::start(self, lease, wgpu::MapMode::Read, submission)?, bytes })
    }
}

/// The word that a kernel sets when it meets a NaN or an infinity.
pub(super) struct NonFiniteFlag(pub Lease);

impl NonFiniteFlag {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        gpu.storage_with(&[0; 4]).map(Self)
    }

    /// Waits for all the work so far, and fails if the flag is set.
    pub fn check(self, gpu: &Gpu) -> Result<()> {
        gpu.read_back(&self.0, 4)?
            .read(|flag: &[u32]| if flag[0] == 0 { Ok(()) } else { Err(Error::OutOfRange) })
    }
}
