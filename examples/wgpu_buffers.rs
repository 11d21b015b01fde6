//! A wgpu program whose data is already in a buffer gets its scores in another. Neither visits the host.
//!
//!     cargo run --release --example wgpu_buffers

use wgpca::{Gpu, Layout, Pca, Scaling, wgpu};

// The shader has the same numbers.
const POINTS: usize = 65_536;
const DIMENSIONS: usize = 3;
const WORKGROUP: usize = 64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The program's own device, and its own work.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let [points, flattened] = [DIMENSIONS, 2].map(|columns| {
        device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: (POINTS * columns * size_of::<f32>()) as u64,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        })
    });
    simulate(&device, &queue, &points);

    // wgpca shares the queue, so it runs after what was submitted. Only the 3×3 covariance is read back.
    let gpu = Gpu::from_device(device, queue);
    let x = gpu.wrap::<f32>(&points, POINTS, DIMENSIONS, Layout::RowMajor)?;
    let mut scores = gpu.wrap::<f32>(&flattened, POINTS, 2, Layout::RowMajor)?;
    let model = Pca::new(2).scaling(Scaling::Center).fit_transform_into(&x, &mut scores)?;

    // `flattened` now holds a vec2<f32> for each point, ready for the next pass to draw.
    println!("Ran on {} ({})", model.device(), model.backend());
    println!("Variances of the ring in its own plane: {:.2?}", model.explained_variance());
    Ok(())
}

/// Fills `points` with a tilted ring.
fn simulate(device: &wgpu::Device, queue: &wgpu::Queue, points: &wgpu::Buffer) {
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("ring.wgsl")),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry { binding: 0, resource: points.as_entire_binding() }],
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &bindings, &[]);
    pass.dispatch_workgroups((POINTS / WORKGROUP) as u32, 1, 1);
    drop(pass);
    queue.submit([encoder.finish()]);
}
