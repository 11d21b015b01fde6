//! `wgpca info`.

use std::{io, path::PathBuf};

use anyhow::Result;

use super::saved::load;
use crate::output::Summary;

#[derive(clap::Args)]
pub struct Arguments {
    /// A file from `fit -o`
    model: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (model, source) = (&load(&arguments.model)?, arguments.model.display().to_string());
    Ok(Summary { model, source, left_out: &[] }.print(arguments.json, io::stdout())?)
}
