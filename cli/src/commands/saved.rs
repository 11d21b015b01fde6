//! A saved model, and the files to apply it to.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use wgpca::Model;

use super::{hardware::Hardware, projection::for_all_rows};
use crate::{
    input::{self, Note, Table},
    output::{Outputs, note},
};

#[derive(clap::Args)]
#[group(id = "saved")]
pub struct Arguments {
    /// A file from `fit -o`
    model: PathBuf,

    /// Replace a file even if it does not look like an earlier output
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    hardware: Hardware,

    #[command(flatten)]
    input: input::Options,
}

impl Arguments {
    pub fn outputs(&self) -> Outputs {
        Outputs::new(self.input.files.iter().chain([&self.model]), self.force)
    }

    pub fn open(&self) -> Result<(Model, Table)> {
        let model =
            load(&self.model)?.with_backend(self.hardware.backend).with_device(self.hardware.device.name());
        let table = Table::open(&self.input, Some(&model), false)?;
        Ok((for_all_rows(model, &table), table))
    }
}

pub fn load(path: &Path) -> Result<Model> {
    Model::load(path).map_err(|error| match error {
        wgpca::Error::Io { .. } => error.into(),
        _ => anyhow!("{}: {error}", path.display()),
    })
}

/// Says what is in the files but not in the output.
pub fn note_left_out(table: &Table) {
    for left_out in Note::abridged(table.left_out().iter().filter(|left_out| !left_out.is_carried())) {
        note(&format!("left out {}: {}", left_out.what, left_out.reason));
    }
}
