//! The `wgpca` command: files in, through the library, and files out.

mod commands;
mod input;
mod out_of_memory;
mod output;

use std::{io, io::Write, process::ExitCode};

use clap::Parser;
use commands::{apply, bench, check, devices, fit, info};
use rayon::ThreadPoolBuilder;

const EXAMPLES: &str = "\
Examples:
  wgpca fit wine.csv --report wine.html          look at a table
  wgpca fit wine.csv -k 2 -o wine.safetensors    save a model
  wgpca transform wine.safetensors new.csv       print the scores of new rows
  wgpca check wine.safetensors new.csv           list the unusual ones

`wgpca fit --help` explains how many components are kept, and what becomes of missing values.";

/// Principal component analysis of a table, on a GPU or the CPU.
#[derive(Parser)]
#[command(name = "wgpca", version, after_help = EXAMPLES)]
enum Command {
    /// Find the components of a table
    Fit(fit::Arguments),
    /// Write the scores of rows under a saved model
    Transform(apply::Arguments),
    /// Write rows as a saved model's components rebuild them
    Reconstruct(apply::Arguments),
    /// Find the rows that a saved model does not expect, by T² and Q
    Check(check::Arguments),
    /// Describe a saved model
    Info(info::Arguments),
    /// List the GPUs, and check that they compute correctly
    Devices(devices::Arguments),
    /// Time this machine's CPU against its GPU, within a minute
    Bench(bench::Arguments),
}

fn main() -> ExitCode {
    let command = Command::parse();
    let this_thread_alone = || ThreadPoolBuilder::new().num_threads(1).use_current_thread().build();
    let _pool = (!wgpca::Threads::start_global_pool()).then(this_thread_alone);
    let outcome = match command {
        Command::Fit(arguments) => fit::run(&arguments),
        Command::Transform(arguments) => apply::transform(&arguments),
        Command::Reconstruct(arguments) => apply::reconstruct(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Info(arguments) => info::run(&arguments),
        Command::Devices(arguments) => devices::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(output::is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(io::stderr(), "error: {}", output::printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
