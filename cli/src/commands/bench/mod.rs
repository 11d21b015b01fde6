//! `wgpca bench`.

mod data;
mod job;

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use job::{JOBS, Job, TOLERANCE, Timing};
use serde_json::{Value, json};
use wgpca::{Error, Gpu, GpuError};

use super::hardware::Device;
use crate::output::{Grid, Progress, note};

/// For each job, so that all of them take under a minute.
const TIME_A_JOB: Duration = Duration::from_secs(7);
/// A job starts with its sides halved this often.
const HALVINGS: u32 = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    device: Device,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let gpu = open(arguments.device.name())?;
    let progress = Progress::new("Timing", JOBS.len() as f64);
    let timed = |job: Job| largest_in_time(job, gpu.as_ref()).inspect(|_| progress.advance(1));
    let timings = JOBS.into_iter().map(timed).collect::<Result<Vec<_>>>()?;
    progress.clear();

    let (mut stdout, threads) = (io::stdout(), rayon::current_num_threads());
    if arguments.json {
        let (name, is_software) = (gpu.as_ref().map(Gpu::name), gpu.as_ref().map(Gpu::is_software));
        let jobs: Vec<Value> = timings.iter().map(as_json).collect();
        writeln!(
            stdout,
            "{}",
            json!({ "threads": threads, "gpu": name, "is_software": is_software, "jobs": jobs })
        )?;
    } else {
        let name = gpu.as_ref().map_or("none".into(), Gpu::name);
        writeln!(
            stdout,
            "Fit and transform, from the host's memory and back\nCPU: {threads} threads\nGPU: {name}\n"
        )?;
        write!(stdout, "{}", table(&timings))?;
        writeln!(
            stdout,
            "\n`auto` picks as shown once the GPU is running. It starts one only for work that repays that."
        )?;
    }
    ensure!(
        timings.iter().all(|timing| timing.agrees() != Some(false)),
        "the GPU's answers differ from the CPU's by over {TOLERANCE:e}"
    );
    Ok(())
}

fn open(name: &str) -> Result<Option<Gpu>> {
    match Gpu::named(name) {
        Err(error @ Error::Gpu(GpuError::Unavailable(_))) => note(&error.to_string()),
        Ok(gpu) if gpu.is_software() => {
            note("this is a software driver, whose times say nothing about a GPU");
            return Ok(Some(gpu));
        }
        gpu => return Ok(Some(gpu.and_then(|gpu| gpu.measure().map(|()| gpu))?)),
    }
    Ok(None)
}

/// Doubles the job's sides while there is time, so that a slow machine gets a smaller one.
fn largest_in_time(job: Job, gpu: Option<&Gpu>) -> Result<Timing> {
    let (start, mut halvings) = (Instant::now(), HALVINGS);
    loop {
        let timing = job.halved(halvings).time(gpu)?;
        if halvings == 0 || start.elapsed() + timing.time_for(job.halved(halvings - 1)) > TIME_A_JOB {
            return Ok(timing);
        }
        halvings -= 1;
    }
}

fn table(timings: &[Timing]) -> Grid {
    let header =
        ["Data", "k", "CPU, ms", "GPU, ms", "Speed-up", "auto picks", "Answers"].map(String::from).into();
    let row = |timing: &Timing| {
        let Timing { job, cpu, gpu, auto, .. } = timing;
        let of_gpu = |text: Option<String>| text.unwrap_or("-".into());
        vec![
            format!("{}×{} {}", job.rows, job.columns, job.element()),
            job.k.to_string(),
            format!("{:.1}", cpu * 1e3),
            of_gpu(gpu.map(|gpu| format!("{:.1}", gpu * 1e3))),
            of_gpu(gpu.map(|gpu| format!("{:.2}×", cpu / gpu))),
            auto.to_string(),
            of_gpu(timing.agrees().map(|agrees| if agrees { "agree" } else { "DIFFER" }.into())),
        ]
    };
    Grid { rows: [header].into_iter().chain(timings.iter().map(row)).collect(), omitted: None }
}

fn as_json(timing: &Timing) -> Value {
    let Timing { job, cpu, gpu, auto, difference } = timing;
    json!({
        "n_rows": job.rows,
        "n_features": job.columns,
        "element": job.element(),
        "n_components": job.k,
        "cpu_seconds": cpu,
        "gpu_seconds": gpu,
        "auto": auto.to_string(),
        "difference": difference,
        "agrees": timing.agrees(),
    })
}
