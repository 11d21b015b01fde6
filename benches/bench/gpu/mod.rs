//! All that is needed to tune for a GPU: what it offers, its ceilings, and sweeps of our choices.

mod ceilings;
pub mod counts;
#[cfg(target_os = "linux")]
pub mod trials;

use std::sync::OnceLock;

use ceilings::Ceilings;
use wgpca::{
    Backend, Gpu, GpuMatrix, Layout, Pca, take_eigensolver_time,
    tuning::{self, COVARIANCE_TILES, PROJECTION_TILES, Tile, Tuning},
    wgpu,
};

use crate::{
    Failure, Settings,
    data::{WORKLOADS, Workload, workload},
    jobs::whole_job,
    timing::{least, ms, once, seconds},
};

/// The seconds that making the device took.
static DEVICE_START: OnceLock<f64> = OnceLock::new();

fn start() -> wgpca::Result<Gpu> {
    DEVICE_START.get_or_init(|| once(Gpu::shared));
    Gpu::shared()
}

pub fn hardware() -> Option<Gpu> {
    start().ok().filter(|gpu| !gpu.is_software())
}

pub fn announce() -> Result<(), Failure> {
    let gpu = start()?;
    let warning =
        if gpu.is_software() { ". This is a software driver: its times say nothing about a GPU" } else { "" };
    eprintln!("GPU: {}{warning}", gpu.name());
    Ok(())
}

fn scores_on(gpu: &Gpu, workload: Workload) -> Result<GpuMatrix<f32>, Failure> {
    let size = (workload.rows * workload.k * 4) as u64;
    let descriptor = wgpu::BufferDescriptor {
        label: None,
        size,
        usage: wgpu::BufferUsages::STORAGE,
        mapped_at_creation: false,
    };
    Ok(gpu.wrap(&gpu.device().create_buffer(&descriptor), workload.rows, workload.k, Layout::RowMajor)?)
}

/// The whole job from GPU memory to GPU memory, and the eigensolver's part of it.
pub fn resident_job(gpu: &Gpu, workload: Workload, values: &[f32]) -> Result<(f64, f64), Failure> {
    let (x, mut scores) = (gpu.upload(&workload.view(values, Layout::RowMajor))?, scores_on(gpu, workload)?);
    let pca = Pca::new(workload.k).backend(Backend::Gpu);
    Ok(least(|| {
        take_eigensolver_time();
        (
            once(|| pca.fit_transform_into(&x, &mut scores).expect("the job is valid")),
            take_eigensolver_time().as_secs_f64(),
        )
    }))
}

pub fn sweep(settings: &Settings) -> Result<(), Failure> {
    let (gpu, adapter) = (start()?, tuning::adapter()?);
    announce()?;
    println!("{:?}\n\n{:?}\n\n{:?}\n", adapter.get_info(), adapter.features(), adapter.limits());
    println!("Cooperative matrices: {:?}\n", adapter.cooperative_matrix_properties());

    let (small, pca) = (WORKLOADS[0].generate(), Pca::new(2).backend(Backend::Gpu));
    let small = WORKLOADS[0].view(&small, Layout::RowMajor);
    let start_up = DEVICE_START.get().copied().unwrap_or_default() + once(|| pca.fit_transform(&small));
    println!(
        "Start-up and a first small job: {} ms; another: {}\n",
        ms(start_up),
        ms(whole_job(&pca, &small).0)
    );
    let (of_gpu, of_cpu, time) = tuning::measure(&gpu)?;
    println!("What `auto` measures, in {} ms:\n{of_gpu:?}\n{of_cpu:?}\n", ms(time.as_secs_f64()));
    let ceilings = ceilings::measure(&gpu, settings.scale);
    sweep_uploads(&gpu, WORKLOADS[2].scaled(settings.scale));
    if !gpu.device().features().contains(wgpu::Features::TIMESTAMP_QUERY) {
        return Err("this adapter has no timestamp queries, so kernels cannot be timed".into());
    }

    let mut workloads = vec![
        workload("d3", 20_000_000, 3, 2),
        workload("d32", 2_000_000, 32, 8),
        workload("d256", 500_000, 256, 32),
    ];
    workloads.extend(&WORKLOADS[1..]);
    for workload in settings.select(&workloads) {
        sweep_tiles(&gpu, workload, &ceilings)?;
    }
    Ok(())
}

fn sweep_uploads(gpu: &Gpu, workload: Workload) {
    let values = workload.generate();
    let x = workload.view(&values, Layout::RowMajor);
    println!(
        "Fitting {} from the host:\n\n| Chunk, MiB | Submissions ahead | GB/s |\n|---|---|---|",
        workload.label()
    );
    let mut best = (0.0, String::new());
    for (chunk, in_flight) in [(4, 3), (16, 2), (16, 3), (16, 6), (64, 2), (64, 3), (256, 2)] {
        let tuned = Tuning { chunk_bytes: chunk << 20, in_flight, ..Tuning::default() }.on(gpu);
        let pca = Pca::new(workload.k).backend(Backend::Gpu).gpu(&tuned);
        let rate = size_of_val(&values[..]) as f64 / seconds(|| pca.fit(&x).expect("the job is valid"));
        let row = format!("| {chunk} | {in_flight} | {:.2} |", rate / 1e9);
        println!("{row}");
        if rate > best.0 {
            best = (rate, row);
        }
    }
    println!("\nWinner: {}\n", best.1);
}

fn sweep_tiles(gpu: &Gpu, workload: Workload, ceilings: &Ceilings) -> Result<(), Failure> {
    let values = workload.generate();
    let (whole, eigensolver) = resident_job(gpu, workload, &values)?;
    println!(
        "{}, already on the GPU: {} ms, of which the eigensolver takes {}\n",
        workload.label(),
        ms(whole),
        ms(eigensolver)
    );
    println!("| Kernel | Tile | ms | Of FMA peak | Of copy bandwidth |\n|---|---|---|---|---|");
    let (order, cells) = (workload.rows.min(workload.columns), (workload.rows * workload.columns) as f64);
    let projections = if workload.rows < workload.columns { 2.0 } else { 1.0 };
    let row = |kernel: &str, tile: &str, seconds: f64| {
        let (flops, bytes) = match kernel {
            "covariance" => (cells * order as f64, 4.0 * cells),
            "project" => (
                projections * 2.0 * cells * workload.k as f64,
                projections * 4.0 * cells + (4 * workload.rows * workload.k) as f64,
            ),
            "column_stats" => (0.0, 4.0 * cells),
            _ => (0.0, 0.0),
        };
        format!(
            "| {kernel} | {tile} | {} | {:.0}% | {:.0}% |",
            ms(seconds),
            100.0 * flops / seconds / ceilings.flops,
            100.0 * bytes / seconds / ceilings.bandwidth
        )
    };
    for (kernel, seconds) in kernel_times(gpu, Tuning::default(), workload, &values)? {
        println!("{}", row(kernel, "as chosen", seconds));
    }

    let suits =
        |tile: &Tile| if order <= 32 { (order..=64).contains(&tile.size().0) } else { !tile.stands_alone() };
    let covariance = COVARIANCE_TILES
        .into_iter()
        .filter(suits)
        .map(|tile| (tile, Tuning { covariance_tile: Some(tile), ..Tuning::default() }));
    let projection =
        PROJECTION_TILES.map(|tile| (tile, Tuning { projection_tile: Some(tile), ..Tuning::default() }));
    let mut winners = Vec::new();
    for (kernel, candidates) in
        [("covariance", covariance.collect::<Vec<_>>()), ("project", projection.into())]
    {
        let mut best = (f64::INFINITY, String::new());
        for (tile, tuning) in candidates {
            let seconds = kernel_times(gpu, tuning, workload, &values)?
                .iter()
                .filter(|time| time.0 == kernel)
                .map(|time| time.1)
                .sum();
            let name = format!("{:?} in blocks of {:?}", tile.size(), tile.blocks);
            println!("{}", row(kernel, &name, seconds));
            if seconds < best.0 {
                best = (seconds, format!("{kernel} {name}"));
            }
        }
        winners.push(best.1);
    }
    println!("\nWinners: {}\n", winners.join("; "));
    Ok(())
}

/// Each kernel's seconds, from timestamp queries, in the last of three runs of the job.
fn kernel_times(
    gpu: &Gpu,
    tuning: Tuning,
    workload: Workload,
    values: &[f32],
) -> Result<Vec<(&'static str, f64)>, Failure> {
    let gpu = Tuning { timestamps: true, ..tuning }.on(gpu);
    let (x, mut scores) = (gpu.upload(&workload.view(values, Layout::RowMajor))?, scores_on(&gpu, workload)?);
    let mut times = Default::default();
    for _ in 0..3 {
        Pca::new(workload.k).backend(Backend::Gpu).fit_transform_into(&x, &mut scores)?;
        times = tuning::take_counts(&gpu).kernel_times;
    }
    Ok(times.into_iter().map(|(kernel, time)| (kernel, time.as_secs_f64())).collect())
}
