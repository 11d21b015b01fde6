//! How a job from the host uses the queue and the memory. The counts do not depend on the GPU's speed.

use wgpca::{
    Backend, Gpu, Layout, Pca,
    tuning::{self, Tuning},
    wgpu::DeviceType,
};

use crate::{Failure, Settings, data::workload};

pub fn run(settings: &Settings) -> Result<(), Failure> {
    let shapes = [
        workload("d11", 30_000_000, 11, 3),
        workload("d90", 7_000_000, 90, 3),
        workload("d320", 1_200_000, 320, 3),
        workload("d1100", 300_000, 1_100, 3),
    ];
    // The same on every machine: a discrete GPU with 16 GiB.
    let tuning = Tuning { device_type: Some(DeviceType::DiscreteGpu), ..Tuning::default() };
    let gpu = tuning.on(&Gpu::shared()?).with_memory_budget(8 << 30);
    println!(
        "| Fit and transform | Chunks | Submissions | Drains | Buffers made | By a second call | Covariance, over its useful arithmetic | Projection |\n|---|---|---|---|---|---|---|---|"
    );
    for workload in settings.select(&shapes) {
        let (values, pca) = (workload.generate(), Pca::new(workload.k).backend(Backend::Gpu).gpu(&gpu));
        gpu.release_memory();
        let call = || {
            pca.fit_transform(&workload.view(&values, Layout::RowMajor)).map(|_| tuning::take_counts(&gpu))
        };
        let (first, second) = (call()?, call()?);
        let padding = |kernel, a_value: usize| first.work[kernel] as f64 / (values.len() * a_value) as f64;
        println!(
            "| {} | {} | {} | {} | {} | {} | {:.2}× | {:.2}× |",
            workload.label(),
            // Both passes take each chunk.
            first.chunks / 2,
            first.submissions,
            first.drains,
            first.buffers_made,
            second.buffers_made,
            padding("covariance", workload.columns + 1),
            padding("project", 2 * workload.k),
        );
    }
    Ok(())
}
