//! One command buffer: first its uploads, then its dispatches, then its readbacks.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use bytemuck::{Pod, Zeroable};

use super::{Gpu, pool::Lease, stopwatch::Stopwatch, tuning::Part};
use crate::{GpuError, Result, data::steps};

/// Uniforms start at multiples of at most this.
const SLOT: usize = 256;

/// The struct of the same name in `shaders/grid.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Grid {
    pub width: u32,
    pub groups: u32,
    pub ticket: u32,
    pub unused: u32,
}

impl Grid {
    pub fn new(gpu: &Gpu, groups: usize) -> Self {
        // No two dispatches have the same ticket, so an old receipt cannot pass for a new one.
        static ISSUED: AtomicU32 = AtomicU32::new(0);
        let ticket = fastrand::Rng::with_seed(ISSUED.fetch_add(1, Relaxed).into()).u32(..) | 1;
        let widest = gpu.tuning.grid_width.unwrap_or(gpu.context.limits.max_compute_workgroups_per_dimension);
        let groups = groups as u32;
        Self { width: groups.div_ceil(groups.div_ceil(widest)), groups, ticket, unused: 0 }
    }

    /// What its workgroups add to the receipt.
    pub fn signatures(self) -> u32 {
        self.ticket.wrapping_mul(self.groups.wrapping_mul(self.groups).wrapping_add(1))
    }
}

/// The struct of the same name in `shaders/grid.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Status {
    pub receipt: u32,
    pub saw_non_finite: u32,
}

/// Some bytes of a buffer.
#[derive(Clone)]
pub(super) struct Span {
    pub lease: Lease,
    pub start: usize,
    pub len: usize,
}

impl Span {
    pub fn new(lease: &Lease, start: usize, len: usize) -> Self {
        Self { lease: lease.clone(), start, len }
    }

    fn binding(&self) -> wgpu::BindingResource<'_> {
        let (offset, size) = (self.start as u64, wgpu::BufferSize::new(self.len as u64));
        wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &self.lease, offset, size })
    }
}

/// What a kernel reads and writes: bindings 1 to 6.
#[derive(Default)]
pub(super) struct Bindings {
    pub input: Option<Span>,
    pub quads: Option<Span>,
    pub terms: Option<Span>,
    pub weights: Option<Span>,
    pub row_factors: Option<Span>,
    pub output: Option<Span>,
}

pub(super) struct Dispatch {
    pub name: &'static str,
    pub pipeline: wgpu::ComputePipeline,
    pub params: Vec<u8>,
    /// Bindings 1 to 7.
    pub storage: [Span; 7],
    pub grid: Grid,
}

/// What is known of a submission once it is on the queue.
#[derive(Clone)]
pub(super) struct Sent {
    pub index: wgpu::SubmissionIndex,
    /// How many its operation had made before it.
    pub number: usize,
    pub receipt: u32,
}

#[derive(Default)]
pub(super) struct Submission {
    /// Each is from, and to.
    pub uploads: Vec<(Span, Span)>,
    pub dispatches: Vec<Dispatch>,
    pub readbacks: Vec<(Span, Span)>,
    pub work: usize,
    /// Of the buffers that were leased while it was recorded, which it holds.
    pub leased_bytes: usize,
    pub has_data: bool,
    pub sent: Arc<OnceLock<Sent>>,
}

impl Submission {
    pub fn is_empty(&self) -> bool {
        self.uploads.is_empty() && self.dispatches.is_empty() && self.readbacks.is_empty()
    }

    /// Each dispatch's parameters and grid.
    pub fn uniforms(&self) -> Vec<u8> {
        let mut bytes = vec![0; 2 * SLOT * self.dispatches.len()];
        for (dispatch, slots) in self.dispatches.iter().zip(bytes.chunks_mut(2 * SLOT)) {
            slots[..dispatch.params.len()].copy_from_slice(&dispatch.params);
            slots[SLOT..][..size_of::<Grid>()].copy_from_slice(bytemuck::bytes_of(&dispatch.grid));
        }
        bytes
    }

    /// The buffers that the host must not write again until this is done.
    pub fn host_writable(&self, uniforms: &Lease) -> Vec<Lease> {
        let bound = self.dispatches.iter().flat_map(|dispatch| &dispatch.storage);
        let leases = self.uploads.iter().map(|(from, _)| from).chain(bound).map(|span| &span.lease);
        leases.chain([uniforms]).filter(|lease| lease.is_host_writable()).cloned().collect()
    }

    pub fn submit(&self, gpu: &Gpu, uniforms: &Lease) -> Result<wgpu::SubmissionIndex> {
        let number = gpu.counts().add_submission(self.work);
        if gpu.tuning.lose_device_after == Some(number) {
            gpu.device().destroy();
        }
        let runs = |part| gpu.tuning.kill != Some((number, part));
        let stopwatch = Stopwatch::new(gpu, self.dispatches.len())?;
        let index = gpu.checked(|| {
            let mut encoder = gpu.device().create_command_encoder(&Default::default());
            self.uploads.iter().filter(|_| runs(Part::Uploads)).for_each(|spans| copy(&mut encoder, spans));
            // Only a whole pass can be timed.
            let a_pass = if stopwatch.is_some() { 1 } else { self.dispatches.len() };
            for indices in steps(0..self.dispatches.len(), a_pass).filter(|_| runs(Part::Dispatches)) {
                let timestamp_writes = stopwatch.as_ref().map(|stopwatch| stopwatch.around(indices.start));
                let mut pass = encoder
                    .begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
                indices.for_each(|index| {
                    self.dispatches[index].record(gpu, &mut pass, uniforms, 2 * SLOT * index)
                });
            }
            self.readbacks
                .iter()
                .filter(|_| runs(Part::Readbacks))
                .for_each(|spans| copy(&mut encoder, spans));
            stopwatch.iter().for_each(|stopwatch| stopwatch.resolve(&mut encoder));
            gpu.queue().submit([encoder.finish()])
        })?;
        if let Some(stopwatch) = stopwatch {
            stopwatch.count(gpu, self.dispatches.iter().map(|dispatch| dispatch.name))?;
        }
        index.ok_or_else(|| GpuError::Lost("it took no more work".into()).into())
    }
}

impl Dispatch {
    fn record(&self, gpu: &Gpu, pass: &mut wgpu::ComputePass<'_>, uniforms: &Lease, start: usize) {
        let [params, grid] = [start, start + SLOT].map(|start| Span::new(uniforms, start, SLOT));
        let spans = [&params].into_iter().chain(&self.storage).chain([&grid]);
        let entry =
            |(binding, span): (u32, _)| wgpu::BindGroupEntry { binding, resource: Span::binding(span) };
        let entries: Vec<_> = (0..).zip(spans).map(entry).collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: gpu.layout(), entries: &entries };
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &gpu.device().create_bind_group(&descriptor), &[]);
        pass.dispatch_workgroups(self.grid.width, self.grid.groups.div_ceil(self.grid.width), 1);
    }
}

fn copy(encoder: &mut wgpu::CommandEncoder, (from, to): &(Span, Span)) {
    encoder.copy_buffer_to_buffer(
        &from.lease,
        from.start as u64,
        &to.lease,
        to.start as u64,
        from.len as u64,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dispatch_of_any_size_leaves_a_mark_that_depends_on_its_ticket() {
        for groups in (0..24).flat_map(|power| [1 << power, (3 << power) - 1]) {
            let signatures = |ticket| Grid { width: 1, groups, ticket, unused: 0 }.signatures();
            let distinct: std::collections::HashSet<u32> =
                (0..100).map(|half| signatures(2 * half + 1)).collect();
            assert!(distinct.len() == 100 && !distinct.contains(&0), "{groups}");
        }
    }
}
