//! Running one kernel. All kernels share one list of bindings, and use those that they need.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use bytemuck::Pod;
use wgpu::{BindingResource, BufferBinding, BufferUsages};

use super::{
    Gpu,
    buffers::{Lease, Purpose},
    device::lock,
    readback::Readback,
    shader::Kernel,
};
use crate::{GpuError, Result};

/// Bindings 1 to 7, after the parameters.
#[derive(Default)]
pub(super) struct Bindings<'a> {
    pub input: Option<BufferBinding<'a>>,
    pub quads: Option<BufferBinding<'a>>,
    pub terms: Option<BufferBinding<'a>>,
    pub weights: Option<BufferBinding<'a>>,
    pub row_factors: Option<BufferBinding<'a>>,
    pub output: Option<BufferBinding<'a>>,
    pub non_finite: Option<BufferBinding<'a>>,
}

const FIRST_WRITTEN: u32 = 6;

/// The timestamps of the dispatches so far.
#[derive(Default)]
pub(super) struct Stopwatch(Vec<(&'static str, f32, Readback)>);

impl Stopwatch {
    pub fn totals(self) -> Result<Vec<(&'static str, Duration)>> {
        let mut totals = std::collections::BTreeMap::<_, Duration>::new();
        for (name, period, readback) in self.0 {
            let ticks = readback.read(|times: &[u64]| Ok(times[1].saturating_sub(times[0])))?;
            *totals.entry(name).or_default() +=
                Duration::from_secs_f64(ticks as f64 * f64::from(period) * 1e-9);
        }
        Ok(totals.into_iter().collect())
    }
}

impl Gpu {
    /// Binds all of a leased buffer that a kernel may address.
    pub(super) fn binding<'a>(&self, lease: &'a Lease) -> Option<BufferBinding<'a>> {
        let size = lease.buffer.size().min(self.binding_limit() as u64);
        Some(BufferBinding { buffer: &lease.buffer, offset: 0, size: wgpu::BufferSize::new(size) })
    }

    pub(super) fn dispatch(
        &self,
        kernel: Kernel,
        params: &impl Pod,
        bindings: Bindings<'_>,
        groups: usize,
    ) -> Result<()> {
        let pipeline = self.pipeline(kernel)?;
        let (device, params) = (self.device(), bytemuck::bytes_of(params));
        let across = groups
            .div_ceil(groups.div_ceil(self.context.limits.max_compute_workgroups_per_dimension as usize));
        let (unread, unwritten) = (self.lease(Purpose::Storage, 0)?, self.lease(Purpose::Storage, 0)?);
        let times = self.tuning.timestamps.then(|| self.lease(Purpose::Storage, 16)).transpose()?;
        self.submit(|encoder| {
            let uniform = self.small_buffer(params.len(), BufferUsages::UNIFORM | BufferUsages::COPY_DST);
            self.queue().write_buffer(&uniform, 0, params);
            let Bindings { input, quads, terms, weights, row_factors, output, non_finite } = bindings;
            let listed = [
                Some(uniform.as_entire_buffer_binding()),
                input,
                quads,
                terms,
                weights,
                row_factors,
                output,
                non_finite,
            ];
            let entries: Vec<_> = (0..)
                .zip(listed)
                .map(|(binding, listed)| {
                    let unused = if binding < FIRST_WRITTEN { &unread } else { &unwritten };
                    let resource =
                        BindingResource::Buffer(listed.unwrap_or(unused.buffer.as_entire_buffer_binding()));
                    wgpu::BindGroupEntry { binding, resource }
                })
                .collect();
            let group = device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: self.layout(),
                entries: &entries,
            });

            let queries = times.as_ref().map(|_| {
                device.create_query_set(&wgpu::QuerySetDescriptor {
                    label: None,
                    ty: wgpu::QueryType::Timestamp,
                    count: 2,
                })
            });
            let timestamp_writes = queries.as_ref().map(|query_set| wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(0),
                end_of_pass_write_index: Some(1),
            });
            let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                label: Some(kernel.name()),
                timestamp_writes,
            });
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &group, &[]);
            pass.dispatch_workgroups(across as u32, groups.div_ceil(across) as u32, 1);
            drop(pass);
            if let (Some(queries), Some(times)) = (&queries, &times) {
                let resolved = self.small_buffer(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
                encoder.resolve_query_set(queries, 0..2, &resolved, 0);
                encoder.copy_buffer_to_buffer(&resolved, 0, &times.buffer, 0, 16);
            }
        })?;
        if let Some(times) = times {
            let timing = (kernel.name(), self.queue().get_timestamp_period(), self.read_back(&times, 16)?);
            lock(&self.context.stopwatch).0.push(timing);
        }
        Ok(())
    }

    /// Each submission is short, so that no watchdog resets the GPU.
    pub(super) fn submit(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        if self.tuning.lose_device_after == Some(self.submissions.fetch_add(1, Relaxed)) {
            self.device().destroy();
        }
        let submission = self.checked(|| {
            let mut encoder = self.device().create_command_encoder(&Default::default());
            record(&mut encoder);
            self.queue().submit([encoder.finish()])
        })?;
        submission.ok_or_else(|| GpuError::Lost("it took no more work".into()).into())
    }

    /// Waits for one submission, or for all.
    pub(super) fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<(), GpuError> {
        self.check_alive()?;
        // wgpu panics if the driver loses the device during the wait.
        let polled = catch_unwind(AssertUnwindSafe(|| {
            self.device().poll(wgpu::PollType::Wait { submission_index, timeout: None })
        }));
        self.check_alive()?;
        match polled {
            Ok(Ok(_)) => Ok(()),
            _ => Err(GpuError::Lost("it stopped answering".into())),
        }
    }

    fn small_buffer(&self, bytes: usize, usage: BufferUsages) -> wgpu::Buffer {
        self.device().create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        })
    }

    fn layout(&self) -> &wgpu::BindGroupLayout {
        self.context.layout.get_or_init(|| {
            let entries = [0, 1, 2, 3, 4, 5, 6, 7].map(|binding| {
                let ty = match binding {
                    0 => wgpu::BufferBindingType::Uniform,
                    _ => wgpu::BufferBindingType::Storage { read_only: binding < FIRST_WRITTEN },
                };
                let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
                wgpu::BindGroupLayoutEntry {
                    binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty,
                    count: None,
                }
            });
            self.device().create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: Some("wgpca"),
                entries: &entries,
            })
        })
    }

    fn pipeline(&self, kernel: Kernel) -> Result<wgpu::ComputePipeline> {
        let key = (kernel, self.tuning.checked_shaders);
        if let Some(pipeline) = lock(&self.context.pipelines).get(&key) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.checked(|| self.compile(kernel))?;
        Ok(lock(&self.context.pipelines).entry(key).or_insert(pipeline).clone())
    }

    fn compile(&self, kernel: Kernel) -> wgpu::ComputePipeline {
        let (device, label, is_checked) = (self.device(), Some(kernel.name()), self.tuning.checked_shaders);
        let descriptor =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(kernel.source().into()) };
        let checks = if is_checked {
            wgpu::ShaderRuntimeChecks::checked()
        } else {
            wgpu::ShaderRuntimeChecks::unchecked()
        };
        #[allow(unsafe_code, reason = "naga's index clamps and loop counters slow the kernels severalfold")]
        // SAFETY: each kernel bounds its own indices and loops by its parameters, which describe
        // buffers whose sizes were checked, and divides by no zero.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(self.layout())],
            ..Default::default()
        });
        device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label,
            layout: Some(&layout),
            module: &module,
            entry_point: Some("main"),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: is_checked,
            },
            cache: None,
        })
    }
}
