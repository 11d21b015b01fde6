//! The most that the device and its bus can do.

use rayon::prelude::*;
use wgpca::{
    Gpu,
    wgpu::{self, BufferUsages as Usage},
};

use crate::timing::{least, once, seconds};

/// Rates a second.
pub struct Ceilings {
    pub flops: f64,
    /// Bytes read plus bytes written.
    pub bandwidth: f64,
}

pub struct Bench<'a> {
    pub gpu: &'a Gpu,
    /// Of each buffer.
    pub bytes: u64,
}

pub fn measure(gpu: &Gpu, scale: f64) -> Ceilings {
    let bytes = (((512 << 20) as f64 * scale.min(1.0)) as u64)
        .min(gpu.device().limits().max_storage_buffer_binding_size)
        .next_multiple_of(1 << 20);
    let bench = Bench { gpu, bytes };
    let host: Vec<f32> = (0..bytes / 4).map(|index| (index % 1000) as f32 / 2000.0).collect();
    let host: &[u8] = bytemuck::cast_slice(&host);
    let storage = || bench.buffer(Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
    let (source, destination) = (storage(), storage());
    let report = |what: &str, seconds: f64| println!("| {what} | {:.1} GB/s |", bytes as f64 / seconds / 1e9);

    println!("| Ceiling | Rate |\n|---|---|");
    report(
        "upload by write_buffer",
        seconds(|| bench.finish(|_| gpu.queue().write_buffer(&source, 0, host))),
    );
    let staging = bench.buffer(Usage::MAP_WRITE | Usage::COPY_SRC);
    report("filling a mapped buffer, one thread", least(|| bench.fill(&staging, host, host.len())));
    report("filling a mapped buffer, all threads", least(|| bench.fill(&staging, host, 1 << 20)));
    report(
        "copy from that buffer to storage",
        seconds(|| bench.finish(|encoder| encoder.copy_buffer_to_buffer(&staging, 0, &source, 0, bytes))),
    );
    let (readable, mut landed) = (bench.buffer(Usage::MAP_READ | Usage::COPY_DST), host.to_vec());
    let readback = seconds(|| {
        bench.finish(|encoder| encoder.copy_buffer_to_buffer(&source, 0, &readable, 0, bytes));
        bench.map(&readable, wgpu::MapMode::Read);
        let view = readable.get_mapped_range(..).expect("it is mapped");
        landed
            .par_chunks_mut(1 << 20)
            .zip(view.par_chunks(1 << 20))
            .for_each(|(to, from)| to.copy_from_slice(from));
        drop(view);
        readable.unmap();
    });
    report("readback", readback);

    let groups = (bytes / 16 / 256).min(32_768) as u32;
    let kernel = |name| bench.kernel(include_str!("ceilings.wgsl"), name, &source, &destination, [groups, 1]);
    let copy = kernel("copy") / 2.0;
    report("copy on the device, read plus written", copy);
    let flops = f64::from(groups) * 256.0 * 512.0 * 64.0 / kernel("multiply_add");
    println!("| f32 FMA | {:.0} GFLOP/s |\n", flops / 1e9);
    Ceilings { flops, bandwidth: bytes as f64 / copy }
}

impl Bench<'_> {
    pub fn buffer(&self, usage: Usage) -> wgpu::Buffer {
        self.gpu.device().create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: self.bytes,
            usage,
            mapped_at_creation: false,
        })
    }

    pub fn finish(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) {
        let mut encoder = self.gpu.device().create_command_encoder(&Default::default());
        record(&mut encoder);
        self.gpu.queue().submit([encoder.finish()]);
        self.gpu.device().poll(wgpu::PollType::wait_indefinitely()).expect("the device works");
    }

    pub fn map(&self, buffer: &wgpu::Buffer, mode: wgpu::MapMode) {
        buffer.map_async(mode, .., |outcome| outcome.expect("the device works"));
        self.finish(|_| ());
    }

    /// The seconds to fill `buffer` in parallel tasks of `task_bytes`.
    fn fill(&self, buffer: &wgpu::Buffer, host: &[u8], task_bytes: usize) -> f64 {
        self.map(buffer, wgpu::MapMode::Write);
        let mut view = buffer.get_mapped_range_mut(..).expect("it is mapped");
        let mut rest = view.slice(..);
        let tasks: Vec<_> = host
            .chunks(task_bytes)
            .map(|from| (from, rest.split_off(..from.len()).expect("the sizes match")))
            .collect();
        let seconds = once(|| tasks.into_par_iter().for_each(|(from, mut to)| to.copy_from_slice(from)));
        drop(view);
        buffer.unmap();
        seconds
    }

    /// The seconds for one dispatch, from a run of several.
    pub fn kernel(
        &self,
        wgsl: &str,
        entry_point: &str,
        source: &wgpu::Buffer,
        destination: &wgpu::Buffer,
        [across, down]: [u32; 2],
    ) -> f64 {
        let (device, repeats) = (self.gpu.device(), if self.gpu.is_software() { 1 } else { 16 });
        #[allow(unsafe_code, reason = "a ceiling must not pay for naga's loop counters")]
        // SAFETY: the kernels stay within their two buffers, and their loops end.
        let module = unsafe {
            device.create_shader_module_trusted(
                wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(wgsl.into()) },
                wgpu::ShaderRuntimeChecks::unchecked(),
            )
        };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        });
        let entries = [(0, source), (1, destination)]
            .map(|(binding, buffer)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries,
        });
        let record = |encoder: &mut wgpu::CommandEncoder| {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            (0..repeats).for_each(|_| pass.dispatch_workgroups(across, down, 1));
        };
        seconds(|| self.finish(record)) / f64::from(repeats)
    }
}
