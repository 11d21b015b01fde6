//! `wgpca transform` and `wgpca reconstruct`.

use std::path::PathBuf;

use anyhow::Result;

use super::{projection::Projection, saved};
use crate::output::{Output, Product, RowWriter};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .csv, .tsv, .parquet or .npy file. `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,

    #[command(flatten)]
    saved: saved::Arguments,
}

pub fn transform(arguments: &Arguments) -> Result<()> {
    run(arguments, false)
}

pub fn reconstruct(arguments: &Arguments) -> Result<()> {
    run(arguments, true)
}

fn run(arguments: &Arguments, rebuilds: bool) -> Result<()> {
    let product = if rebuilds { Product::RebuiltRows } else { Product::Scores };
    let mut writer = RowWriter::new(arguments.saved.outputs().create(&arguments.output, product)?)?;
    if rebuilds {
        writer.mark_as_rebuilt();
    }
    let (model, mut table) = arguments.saved.open()?;
    Projection { model: &model, rebuilds, writer: Some(&mut writer), survey: None, is_only_output: true }
        .run(&mut table)?;
    Output::commit([writer.finish()?])?;
    saved::note_left_out(&table);
    Ok(())
}
