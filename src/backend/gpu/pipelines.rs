//! Compiled kernels. None is handed out before it has passed its check on the device.

use super::{Gpu, pool::lock, shader::Kernel};
use crate::{Error, GpuError, Result};

/// The bindings that all kernels share. Each uses those that it needs.
const PARAMS: u32 = 0;
const WRITTEN: [u32; 2] = [6, 7];
const GRID: u32 = 8;

impl Gpu {
    /// Fails if the device is gone, or any kernel has failed its check on it.
    pub(crate) fn check_trusted(&self) -> Result<(), GpuError> {
        self.check_alive()?;
        self.context.pipelines.first_failure.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn pipeline(&self, kernel: Kernel) -> Result<wgpu::ComputePipeline> {
        let (pipelines, key) = (&self.context.pipelines, (kernel, self.tuning.checked_shaders));
        let known = lock(&pipelines.compiled).get(&key).cloned();
        let (pipeline, has_passed) = match known {
            Some(known) => known,
            None => {
                let compiled = self.checked(|| self.compile(kernel))?;
                lock(&pipelines.compiled).entry(key).or_insert((compiled, false)).clone()
            }
        };
        if !has_passed && self.on_trial != Some(kernel) {
            (self.context.check_kernel)(self, kernel).inspect_err(|error| {
                if let Error::Gpu(failure @ GpuError::FailedCheck { .. }) = error {
                    _ = pipelines.first_failure.set(failure.clone());
                }
            })?;
            lock(&pipelines.compiled).insert(key, (pipeline.clone(), true));
        }
        Ok(pipeline)
    }

    pub(super) fn layout(&self) -> &wgpu::BindGroupLayout {
        self.context.pipelines.layout.get_or_init(|| {
            let entry = |binding| {
                let ty = match binding {
                    PARAMS | GRID => wgpu::BufferBindingType::Uniform,
                    _ => wgpu::BufferBindingType::Storage { read_only: !WRITTEN.contains(&binding) },
                };
                let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
                wgpu::BindGroupLayoutEntry {
                    binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty,
                    count: None,
                }
            };
            self.device().create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: Some("wgpca"),
                entries: &(PARAMS..=GRID).map(entry).collect::<Vec<_>>(),
            })
        })
    }

    fn compile(&self, kernel: Kernel) -> wgpu::ComputePipeline {
        let (device, label, is_checked) = (self.device(), Some(kernel.name()), self.tuning.checked_shaders);
        let source = self
            .tuning
            .miscompile
            .iter()
            .fold(kernel.source(), |source, (from, to)| source.replace(from, to));
        let descriptor =
            wgpu::ShaderModuleDescriptor { label, source: wgpu::ShaderSource::Wgsl(source.into()) };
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
