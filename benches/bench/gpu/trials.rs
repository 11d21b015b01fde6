//! Two things that the library does not do, timed to see whether it should.

use ash::vk;
use wgpca::{
    Gpu, tuning,
    wgpu::{self, BufferUsages as Usage, Features, hal::api::Vulkan, util::DeviceExt},
};

use super::ceilings::Bench;
use crate::{Failure, timing::seconds};

pub fn run(scale: f64) {
    for (name, trial) in
        [("Imported host memory", import as fn(f64) -> _), ("Cooperative matrices", cooperative)]
    {
        trial(scale).unwrap_or_else(|why| println!("{name} could not be tried: {why}"));
    }
}

/// The GPU copies each chunk straight from the caller's memory, which must be pinned for that.
#[allow(unsafe_code, reason = "wgpu cannot import memory")]
fn import(scale: f64) -> Result<(), Failure> {
    const PAGE: usize = 1 << 16;
    let (adapter, extension) = (tuning::adapter()?, ash::ext::external_memory_host::NAME);
    let descriptor = wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
    // SAFETY: the device asks only for an extension that the adapter has.
    let (device, queue) = unsafe {
        let vulkan = adapter.as_hal::<Vulkan>().ok_or("the adapter is not Vulkan's")?;
        if !vulkan.physical_device_capabilities().supports_extension(extension) {
            return Err("the driver lacks the extension".into());
        }
        let with_extension =
            Box::new(|asked: wgpu::hal::vulkan::CreateDeviceCallbackArgs| asked.extensions.push(extension));
        let open = vulkan.open_with_callback(
            Features::empty(),
            &adapter.limits(),
            &Default::default(),
            Some(with_extension),
        )?;
        adapter.create_device_from_hal(open, &descriptor)?
    };
    let gpu = &*Box::leak(Box::new(Gpu::from_device(device, queue)));
    let chunk = (((64 << 20) as f64 * scale.min(1.0)) as usize).next_multiple_of(PAGE);
    let bench = Bench { gpu, bytes: chunk as u64 };
    let target = bench.buffer(Usage::STORAGE | Usage::COPY_DST);

    let imported = |bytes: &[u8]| -> Result<wgpu::Buffer, Failure> {
        const HOST: vk::ExternalMemoryHandleTypeFlags =
            vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
        // SAFETY: the bytes are whole pages, are only read, and outlive the wait for the copy.
        unsafe {
            let vulkan = gpu.device().as_hal::<Vulkan>().ok_or("the device is not Vulkan's")?;
            let (raw, pointer, size) =
                (vulkan.raw_device(), bytes.as_ptr().cast_mut().cast(), bytes.len() as u64);
            let calls =
                ash::ext::external_memory_host::Device::new(vulkan.shared_instance().raw_instance(), raw);
            let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
            (calls.fp().get_memory_host_pointer_properties_ext)(raw.handle(), HOST, pointer, &mut properties)
                .result()?;
            let mut host =
                vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST).host_pointer(pointer);
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(size).push_next(&mut host);
            let memory = raw.allocate_memory(
                &allocation.memory_type_index(properties.memory_type_bits.trailing_zeros()),
                None,
            )?;
            let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(HOST);
            let info = vk::BufferCreateInfo::default().size(size).usage(vk::BufferUsageFlags::TRANSFER_SRC);
            let buffer = raw.create_buffer(&info.push_next(&mut external), None)?;
            raw.bind_buffer_memory(buffer, memory, 0)?;
            let descriptor = wgpu::BufferDescriptor {
                label: None,
                size,
                usage: Usage::COPY_SRC,
                mapped_at_creation: false,
            };
            let buffer = wgpu::hal::vulkan::Buffer::from_raw_managed(buffer, memory, 0, size);
            Ok(gpu.device().create_buffer_from_hal::<Vulkan>(buffer, &descriptor))
        }
    };
    let small_pages = vec![1_u8; 8 * chunk + PAGE];
    let mut huge_pages = vec![0_u8; 8 * chunk + PAGE];
    let start = huge_pages.as_ptr().align_offset(PAGE);
    // SAFETY: this advice changes no contents.
    unsafe { libc::madvise(huge_pages[start..].as_mut_ptr().cast(), 8 * chunk, libc::MADV_HUGEPAGE) };
    huge_pages.fill(1);
    for (pages, host) in [("ordinary pages", &small_pages), ("huge pages, as NumPy's", &huge_pages)] {
        let upload = || -> Result<(), Failure> {
            for bytes in host[host.as_ptr().align_offset(PAGE)..].chunks_exact(chunk).take(8) {
                let mut encoder = gpu.device().create_command_encoder(&Default::default());
                encoder.copy_buffer_to_buffer(&imported(bytes)?, 0, &target, 0, chunk as u64);
                gpu.queue().submit([encoder.finish()]);
            }
            bench.finish(|_| ());
            Ok(())
        };
        upload()?;
        println!("Imported host memory, {pages}: {:.1} GB/s", (8 * chunk) as f64 / seconds(upload) / 1e9);
    }
    Ok(())
}

#[allow(unsafe_code, reason = "cooperative matrices are experimental in wgpu")]
fn cooperative(scale: f64) -> Result<(), Failure> {
    const SLAB: usize = 2_048;
    let adapter = tuning::adapter()?;
    let (device, queue) = pollster::block_on(adapter.request_device(&wgpu::DeviceDescriptor {
        required_features: Features::EXPERIMENTAL_COOPERATIVE_MATRIX | Features::SHADER_F16,
        required_limits: adapter.limits(),
        // SAFETY: a fault here costs only this trial.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        ..Default::default()
    }))?;
    if adapter.get_info().subgroup_max_size > 32 {
        return Err("the kernel is for subgroups of at most 32".into());
    }
    let gpu = &*Box::leak(Box::new(Gpu::from_device(device, queue)));
    // Padding spreads the rows over the memory banks, where there is room for it.
    let pitch = if adapter.limits().max_compute_workgroup_storage_size > 32 << 10 { 34 } else { 32 };
    for (columns, rows) in [(256, 500_000.0), (768, 60_000.0), (2_048, 20_000.0)] {
        let (slabs, tiles) =
            (((rows * scale) as usize).div_ceil(SLAB), columns / 128 * (columns / 128 + 1) / 2);
        let mut rng = fastrand::Rng::with_seed(0);
        let values: Vec<f32> = (0..slabs * SLAB * columns).map(|_| 2.0 * rng.f32() - 1.0).collect();
        let contents = bytemuck::cast_slice(&values);
        let input = gpu.device().create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: None,
            contents,
            usage: Usage::STORAGE,
        });
        let bench = Bench { gpu, bytes: (4 * slabs * tiles * 128 * 128) as u64 };
        let partials = bench.buffer(Usage::STORAGE | Usage::COPY_SRC);
        let source = format!(
            "enable f16; enable wgpu_cooperative_matrix; const COLUMNS = {columns}u; const TILES = {tiles}u; const SLAB = {SLAB}u; const PITCH = {pitch}u; {}",
            include_str!("cooperative.wgsl")
        );
        let time = bench.kernel(&source, "main", &input, &partials, [tiles as u32, slabs as u32]);

        let readable = bench.buffer(Usage::MAP_READ | Usage::COPY_DST);
        bench.finish(|encoder| encoder.copy_buffer_to_buffer(&partials, 0, &readable, 0, bench.bytes));
        bench.map(&readable, wgpu::MapMode::Read);
        let found: Vec<f32> = bytemuck::pod_collect_to_vec(&readable.get_mapped_range(..)?);
        let exact = |i: usize, j: usize| {
            values.chunks(columns).take(SLAB).map(|row| f64::from(row[i]) * f64::from(row[j])).sum::<f64>()
        };
        let error = |at: usize| {
            (f64::from(found[at]) / 2f64.powi(28) - exact(at / 128, at % 128)).abs() / exact(0, 0)
        };
        println!(
            "Cooperative matrices, {}×{columns}: {:.1} TFLOP/s of the triangle, off by {:.0e}",
            slabs * SLAB,
            (values.len() * columns) as f64 / time / 1e12,
            (0..128 * 128).map(error).fold(0.0, f64::max)
        );
    }
    Ok(())
}
