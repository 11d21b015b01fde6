//! The benchmarks: `cargo bench -- [COMMAND] [--only NAME] [--scale FACTOR] [--backend cpu|gpu|auto]`.
//! `docs/performance.md` lists the commands.

mod data;
mod features;
#[cfg(feature = "gpu")]
mod gpu;
mod jobs;
mod linfa;
mod memory;
mod peer;
mod timing;

use data::Workload;
use lexopt::prelude::*;
use wgpca::Backend;

type Failure = Box<dyn std::error::Error>;

struct Settings {
    only: Option<String>,
    /// Multiplies each workload's longer side.
    scale: f64,
    backends: Vec<Backend>,
}

impl Settings {
    fn select(&self, workloads: &[Workload]) -> Vec<Workload> {
        let is_wanted = |workload: &&Workload| self.only.as_ref().is_none_or(|only| only == workload.name);
        workloads.iter().filter(is_wanted).map(|workload| workload.scaled(self.scale)).collect()
    }
}

fn main() -> Result<(), Failure> {
    let mut settings = Settings { only: None, scale: 1.0, backends: Vec::new() };
    let (mut parser, mut words) = (lexopt::Parser::from_env(), Vec::new());
    while let Some(argument) = parser.next()? {
        match argument {
            Long("only") => settings.only = Some(parser.value()?.string()?),
            Long("scale") => settings.scale = parser.value()?.parse()?,
            Long("backend") => settings.backends.push(parser.value()?.parse()?),
            Long("bench") => {}
            Value(word) => words.push(word.string()?),
            _ => return Err(argument.unexpected().into()),
        }
    }
    if settings.backends.is_empty() {
        settings.backends.push(Backend::Cpu);
        #[cfg(feature = "gpu")]
        settings.backends.extend(gpu::hardware().into_iter().flat_map(|_| [Backend::Gpu, Backend::Auto]));
    }
    #[cfg(feature = "gpu")]
    if settings.backends.contains(&Backend::Gpu) {
        gpu::announce()?;
    }

    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["workloads"] => jobs::workloads(&settings),
        ["shapes"] => jobs::shapes(&settings),
        ["eigensolver"] => jobs::eigensolver(&settings),
        ["large"] => jobs::large(&settings),
        ["row"] => println!("{:.3} µs for one row, from 384 to 64", jobs::one_row() * 1e6),
        ["linfa"] => linfa::run(&settings)?,
        ["memory"] => memory::run(&settings),
        #[cfg(feature = "gpu")]
        ["sweep"] => gpu::sweep(&settings)?,
        #[cfg(feature = "gpu")]
        ["counts"] => gpu::counts::run(&settings)?,
        #[cfg(all(feature = "gpu", target_os = "linux"))]
        ["trials"] => gpu::trials::run(settings.scale),
        [script @ ("peer" | "features"), path, rows, columns, k] => {
            let workload = data::workload("", rows.parse()?, columns.parse()?, k.parse()?);
            match script {
                "peer" => peer::run(&settings, path, workload)?,
                _ => features::run(settings.backends[0], path.as_ref(), workload)?,
            }
        }
        _ => return Err(format!("unknown command {words:?}; see docs/performance.md").into()),
    }
    Ok(())
}
