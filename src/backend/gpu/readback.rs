//! Results on their way to the host, each with the proof that the work before it ran.

use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::{
    Gpu,
    buffers::Purpose,
    commands::Commands,
    pool::Lease,
    submission::{Sent, Span, Status},
};
use crate::{Error, GpuError, Result};

/// The status comes first, and the result after it at an offset that any copy allows.
const HEADER: usize = 256;

pub(super) struct Readback {
    gpu: Gpu,
    lease: Lease,
    bytes: usize,
    sent: Arc<OnceLock<Sent>>,
}

impl Commands<'_> {
    /// Starts to copy `source`, which no later dispatch may write, to the host.
    pub fn read_back(&self, source: &Span) -> Result<Readback> {
        let lease = self.lease(Purpose::Readback, HEADER + source.len)?;
        let mut open = self.open.borrow_mut();
        // The status is copied last, so that it vouches for the copy before it.
        for (from, start) in [(source, HEADER), (&self.status, 0)] {
            open.readbacks.push((from.clone(), Span::new(&lease, start, from.len)));
        }
        self.gpu.counts().downloaded_bytes += source.len;
        let (gpu, sent) = (self.gpu.clone(), open.sent.clone());
        Ok(Readback { gpu, lease, bytes: source.len, sent })
    }

    /// Waits for all the work so far, and fails unless it ran and met only finite values.
    pub fn finish(&self) -> Result<()> {
        self.read_back(&self.status)?.wait_and_read(self, |_: &[Status]| Ok(()))
    }
}

impl Readback {
    /// Whether the GPU has later work, so that waiting for this does not leave it idle.
    pub fn is_followed(&self, commands: &Commands<'_>) -> bool {
        self.sent.get().is_some_and(|sent| commands.is_followed(sent))
    }

    pub fn wait(&self, commands: &Commands<'_>) -> Result<()> {
        if self.sent.get().is_none() {
            commands.submit()?;
        }
        commands.wait(self.sent.get().expect("it was just submitted"))
    }

    /// Any thread can do this, after [`Readback::wait`]. It fails if a kernel has met a NaN or an infinity.
    pub fn read<T: Pod, R>(self, consume: impl FnOnce(&[T]) -> Result<R>) -> Result<R> {
        let receipt = self.sent.get().expect("it was waited for").receipt;
        self.gpu.with_mapped(&self.lease, 0..HEADER + self.bytes, |slice| {
            let bytes = slice.get_mapped_range()?;
            let status: Status = bytemuck::pod_read_unaligned(&bytes[..size_of::<Status>()]);
            Ok(match status {
                _ if status.receipt != receipt => Err(GpuError::Unfinished.into()),
                _ if status.saw_non_finite != 0 => Err(Error::OutOfRange),
                _ => consume(bytemuck::cast_slice(&bytes[HEADER..])),
            })
        })?
    }

    pub fn wait_and_read<T: Pod, R>(
        self,
        commands: &Commands<'_>,
        consume: impl FnOnce(&[T]) -> Result<R>,
    ) -> Result<R> {
        self.wait(commands)?;
        self.read(consume)
    }
}
