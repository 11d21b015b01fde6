//! From the user's files to batches of rows.
//!
//! Each file is a `shard` of the `table`, and `roles` says which of its columns are read.

mod array;
mod batch;
mod codec;
mod cohort;
mod dense;
mod doubts;
mod left_out;
mod lines;
mod matrix;
mod matrix_market;
mod names;
mod npy;
mod options;
mod panics;
mod parquet;
mod roles;
mod shard;
mod source;
mod sparse;
mod stack;
mod strings;
mod table;
mod tenx;
mod text;
mod transposed;
mod workbook;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
pub use batch::Batch;
pub use dense::Kind;
use left_out::LeftOut;
pub use left_out::Note;
pub use matrix::Matrix;
pub(crate) use matrix::with_view;
use names::Wanted;
pub use options::Options;
pub use parquet::{footer as parquet_footer, is_parquet};
use shard::Shard;
pub use shard::numbered;
use source::Source;
pub use strings::{Strings, as_text, spelled};
pub use table::{Pass, Table};

pub fn file_name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// The files that are read along with `path`, or in its place if it is a folder.
pub fn side_files(path: &Path) -> Vec<PathBuf> {
    if cohort::is_file_set(path) { wgpca::plink::side_files(path).into() } else { tenx::files_of(path) }
}

/// The format is told by the first bytes. Also says whether the shard has obeyed `--transpose`.
fn open_shard(
    path: &Path,
    options: &Options,
    known: &[String],
    is_read_again: bool,
) -> Result<(Box<dyn Shard>, bool)> {
    let mut source = Source::open(path)?;
    let start = source.head(16)?;
    // The caller puts the file's name before the message.
    wgpca::plink::refuse_other_formats(path, &start)
        .map_err(|error| anyhow!(error.to_string().replacen(&path.display().to_string(), "it", 1)))?;
    Ok(if start.starts_with(npy::MAGIC) {
        (Box::new(npy::open(source.map()?, options.transposes())?), true)
    } else if start.to_ascii_lowercase().starts_with(matrix_market::MAGIC) {
        (Box::new(matrix_market::open(&source, path, options)?), true)
    } else if is_parquet(&start) {
        (Box::new(parquet::Parquet::open(source.map()?, &options.roles, known)?), false)
    } else if workbook::is_workbook(&start) {
        (Box::new(workbook::Sheet::open(source.map()?, options, known)?), false)
    } else if start.starts_with(&wgpca::plink::HEADER) {
        bail!("it holds genotypes, which cannot be piped, compressed or joined to a table")
    } else {
        (Box::new(text::Text::open(source, options, known, is_read_again)?), false)
    })
}
