//! Has the Vulkan driver compile every kernel as the library would, and runs none.
//!
//! `.ci/cross` points this at AMD's driver, told to imitate a GPU, and reads the statistics that it
//! prints. wgpu cannot open such a device, so this uses wgpu-hal, the layer below it.

#![cfg(all(target_os = "linux", feature = "gpu"))]
#![allow(unsafe_code, reason = "all of wgpu-hal is unsafe")]

use std::{borrow::Cow, error::Error, mem::ManuallyDrop};

use naga::{
    AddressSpace, GlobalVariable, StorageAccess,
    valid::{Capabilities, ValidationFlags, Validator},
};
use wgpca::{
    tuning::{self, Kernel},
    wgpu::{
        self,
        hal::{self, Adapter, Device},
    },
};

type Result = std::result::Result<(), Box<dyn Error>>;

#[test]
#[ignore = "`.ci/cross amd` runs it"]
fn the_driver_compiles_every_kernel() -> Result {
    let adapter = tuning::adapter()?;
    // SAFETY: the device asks for nothing that the adapter lacks.
    let open = unsafe {
        let vulkan = adapter.as_hal::<hal::api::Vulkan>().ok_or("the adapter is not Vulkan's")?;
        vulkan.open(
            adapter.features() & wgpu::Features::SHADER_F64,
            &adapter.limits(),
            &Default::default(),
        )?
    };
    // wgpu-hal panics if a device is dropped before all that was made on it is destroyed.
    let open = ManuallyDrop::new(open);
    for kernel in Kernel::all() {
        eprintln!("Compiling: {kernel:?}");
        compile(&open.device, &kernel.source())?;
    }
    Ok(())
}

fn compile(device: &hal::vulkan::Device, source: &str) -> Result {
    let module = naga::front::wgsl::parse_str(source)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let mut entries: Vec<_> =
        module.global_variables.iter().filter_map(|(_, global)| entry(global)).collect();
    entries.sort_by_key(|entry| entry.binding);
    let shader = hal::NagaShader { module: Cow::Owned(module), info, debug_source: None };
    // SAFETY: the shader is valid, the layout is its own, and the pipeline never runs.
    unsafe {
        let group = device.create_bind_group_layout(&hal::BindGroupLayoutDescriptor {
            label: None,
            flags: hal::BindGroupLayoutFlags::empty(),
            entries: &entries,
        })?;
        let layout = device.create_pipeline_layout(&hal::PipelineLayoutDescriptor {
            label: None,
            flags: hal::PipelineLayoutFlags::empty(),
            bind_group_layouts: &[Some(&group)],
            immediate_size: 0,
        })?;
        let module = device.create_shader_module(
            &hal::ShaderModuleDescriptor {
                label: None,
                runtime_checks: wgpu::ShaderRuntimeChecks::unchecked(),
            },
            hal::ShaderInput::Naga(shader),
        )?;
        let stage = hal::ProgrammableStage {
            module: &module,
            entry_point: "main",
            constants: &Default::default(),
            zero_initialize_workgroup_memory: false,
        };
        device.create_compute_pipeline(&hal::ComputePipelineDescriptor {
            label: None,
            layout: &layout,
            stage,
            cache: None,
        })?;
    }
    Ok(())
}

/// Its place in the layout, if it is a buffer.
fn entry(global: &GlobalVariable) -> Option<wgpu::BindGroupLayoutEntry> {
    let ty = match global.space {
        AddressSpace::Uniform => wgpu::BufferBindingType::Uniform,
        AddressSpace::Storage { access } => {
            wgpu::BufferBindingType::Storage { read_only: !access.contains(StorageAccess::STORE) }
        }
        _ => return None,
    };
    Some(wgpu::BindGroupLayoutEntry {
        binding: global.binding?.binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
        count: None,
    })
}
