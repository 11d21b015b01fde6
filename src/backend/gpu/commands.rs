//! Records one operation's work, and submits it in parts that keep the GPU busy but never for long.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    ops::Range,
};

use bytemuck::Pod;
use wgpu::WriteOnly;

use super::{
    Gpu,
    buffers::Purpose,
    kept::Kept,
    pool::{Lease, rounded_size},
    shader::{Kernel, Operation},
    submission::{Bindings, Dispatch, Grid, Sent, Span, Status, Submission},
};
use crate::{
    GpuError, Result,
    data::{Arithmetic, Kind},
};

/// Keeps the GPU from waiting while very many small dispatches are recorded.
const MOST_DISPATCHES: usize = 256;

/// The size of a dispatch.
pub(super) struct Extent {
    pub groups: usize,
    /// Its operations, padding included.
    pub work: usize,
}

pub(super) struct Commands<'a> {
    pub gpu: &'a Gpu,
    pub arithmetic: Arithmetic,
    /// Data that is given up when memory runs short.
    kept: Option<&'a Kept>,
    pub(super) status: Span,
    /// Fills the bindings that a kernel does not use.
    blank: Span,
    pub(super) open: RefCell<Submission>,
    /// The latest submissions, each with the buffers that the host wrote for it.
    in_flight: RefCell<VecDeque<(Sent, Vec<Lease>)>>,
    /// How many submissions are known to be done.
    done: Cell<usize>,
}

impl<'a> Commands<'a> {
    pub fn new(gpu: &'a Gpu, arithmetic: Arithmetic, kept: Option<&'a Kept>) -> Result<Self> {
        let small =
            |len| lease_or_make_room(gpu, kept, Purpose::Storage, len).map(|lease| Span::new(&lease, 0, len));
        let commands = Self {
            gpu,
            arithmetic,
            kept,
            status: small(size_of::<Status>())?,
            blank: small(256)?,
            open: RefCell::default(),
            in_flight: RefCell::default(),
            done: Cell::new(0),
        };
        commands.write(&commands.status.lease, 0..size_of::<Status>(), |mut status| status.fill(0))?;
        Ok(commands)
    }

    /// A buffer of at least `bytes`, with arbitrary contents.
    pub fn lease(&self, purpose: Purpose, bytes: usize) -> Result<Lease> {
        if matches!(purpose, Purpose::Storage) && self.open.borrow().leased_bytes > self.gpu.scratch_limit() {
            self.submit()?;
        }
        let lease = lease_or_make_room(self.gpu, self.kept, purpose, bytes)?;
        if matches!(purpose, Purpose::Storage) {
            self.open.borrow_mut().leased_bytes += bytes;
        }
        Ok(lease)
    }

    /// Has `fill` write some `bytes` of a buffer that no dispatch has been given yet.
    pub fn write(
        &self,
        target: &Lease,
        bytes: Range<usize>,
        fill: impl FnOnce(WriteOnly<'_, [u8]>),
    ) -> Result<()> {
        let fill =
            |slice: wgpu::BufferSlice<'_>| slice.get_mapped_range_mut().map(|mut view| fill(view.slice(..)));
        if target.is_host_writable() {
            return Ok(self.gpu.with_mapped(target, bytes, fill)?);
        }
        let (start, len) = (bytes.start, bytes.len());
        let staging = self.lease(Purpose::Staging, len)?;
        self.gpu.with_mapped(&staging, 0..len, fill)?;
        self.gpu.counts().staged_bytes += len;
        self.open.borrow_mut().uploads.push((Span::new(&staging, 0, len), Span::new(target, start, len)));
        Ok(())
    }

    /// A buffer that holds `contents`, for a kernel's small inputs.
    pub fn storage_with<T: Pod>(&self, contents: &[T]) -> Result<Span> {
        let contents: &[u8] = bytemuck::cast_slice(contents);
        let lease = self.lease(Purpose::Input, contents.len())?;
        self.write(&lease, 0..contents.len(), |mut bytes| bytes.copy_from_slice(contents))?;
        Ok(Span::new(&lease, 0, contents.len()))
    }

    /// Scratch for a kernel to write, of this many values.
    pub fn scratch(&self, values: usize) -> Result<Span> {
        let len = values * self.arithmetic.kind().bytes();
        Ok(Span::new(&self.lease(Purpose::Storage, len)?, 0, len))
    }

    /// The variant of `operation` that reads values of `element` in this arithmetic.
    pub fn kernel(&self, operation: Operation, element: Kind) -> Kernel {
        Kernel { operation, element, arithmetic: self.arithmetic }
    }

    pub fn dispatch(
        &self,
        kernel: Kernel,
        params: &impl Pod,
        bindings: Bindings,
        extent: Extent,
    ) -> Result<()> {
        let pipeline = self.gpu.pipeline(kernel)?;
        let is_full = |open: &Submission| {
            (open.work > 0 && open.work + extent.work > self.gpu.work_limit(kernel.arithmetic))
                || open.dispatches.len() == MOST_DISPATCHES
        };
        if is_full(&self.open.borrow()) {
            self.submit()?;
        }
        let Bindings { input, quads, terms, weights, row_factors, output } = bindings;
        let storage = [input, quads, terms, weights, row_factors, output, Some(self.status.clone())];
        let mut open = self.open.borrow_mut();
        open.work += extent.work;
        *self.gpu.counts().work.entry(kernel.name()).or_default() += extent.work;
        open.dispatches.push(Dispatch {
            name: kernel.name(),
            pipeline,
            params: bytemuck::bytes_of(params).to_vec(),
            storage: storage.map(|span| span.unwrap_or_else(|| self.blank.clone())),
            grid: Grid::new(self.gpu, extent.groups),
        });
        Ok(())
    }

    /// Comes before the host writes more data, so that the GPU works on the last in the meantime.
    pub fn start_upload(&self) -> Result<()> {
        if self.open.borrow().has_data {
            self.submit()?;
        }
        self.open.borrow_mut().has_data = true;
        Ok(())
    }

    /// Sends what has been recorded. It waits only if the host is several submissions ahead.
    pub fn submit(&self) -> Result<()> {
        if self.open.borrow().is_empty() {
            return Ok(());
        }
        if self.open.borrow().dispatches.is_empty() {
            // Only a dispatch can sign for the copies around it. With no parameters, this one does nothing else.
            let kernel =
                Kernel { operation: Operation::Reduce, element: Kind::F32, arithmetic: Arithmetic::F32 };
            let output = lease_or_make_room(self.gpu, self.kept, Purpose::Storage, 256)?;
            let bindings = Bindings { output: Some(Span::new(&output, 0, 256)), ..Bindings::default() };
            self.dispatch(kernel, &(), bindings, Extent { groups: 1, work: 0 })?;
        }
        // The uniforms are copied last, so tickets that arrive vouch for the other uploads too.
        let contents = self.open.borrow().uniforms();
        let uniforms = self.lease(Purpose::Uniform, contents.len())?;
        self.write(&uniforms, 0..contents.len(), |mut bytes| bytes.copy_from_slice(&contents))?;

        let (submission, mut in_flight) = (self.open.take(), self.in_flight.borrow_mut());
        let (number, receipt) = in_flight.back().map_or((0, 0), |(last, _)| (last.number + 1, last.receipt));
        let signatures = submission.dispatches.iter().map(|dispatch| dispatch.grid.signatures());
        let receipt = signatures.fold(receipt, u32::wrapping_add);
        let sent = Sent { index: submission.submit(self.gpu, &uniforms)?, number, receipt };
        _ = submission.sent.set(sent.clone());
        in_flight.push_back((sent, submission.host_writable(&uniforms)));
        let oldest = (in_flight.len() > self.gpu.tuning.in_flight).then(|| in_flight.pop_front()).flatten();
        drop(in_flight);
        oldest.map_or(Ok(()), |(oldest, _written)| self.wait(&oldest))
    }

    /// Whether the GPU has later work to go on with once this is done.
    pub fn is_followed(&self, sent: &Sent) -> bool {
        self.in_flight.borrow().back().is_some_and(|(last, _)| last.number > sent.number)
    }

    pub fn wait(&self, sent: &Sent) -> Result<()> {
        if self.done.get() <= sent.number {
            self.gpu.counts().drains += usize::from(!self.is_followed(sent));
            self.gpu
                .poll(wgpu::PollType::Wait { submission_index: Some(sent.index.clone()), timeout: None })?;
            self.done.set(sent.number + 1);
        }
        Ok(())
    }
}

/// Kept data makes way for a buffer that is past the budget, or that the driver refuses. It can be
/// uploaded again, so the job goes on from where it is.
fn lease_or_make_room(gpu: &Gpu, kept: Option<&Kept>, purpose: Purpose, bytes: usize) -> Result<Lease> {
    let is_past_budget = || gpu.leased_bytes() + rounded_size(bytes) > gpu.memory_budget();
    while is_past_budget() && kept.is_some_and(Kept::give_up_one) {}
    match gpu.lease(purpose, bytes) {
        Err(GpuError::OutOfMemory) => {
            kept.into_iter().for_each(Kept::give_up_all);
            gpu.release_memory();
            Ok(gpu.lease(purpose, bytes)?)
        }
        lease => Ok(lease?),
    }
}
