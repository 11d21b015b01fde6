//! Output files, which appear whole or not at all, and never in the place of an input.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use same_file::Handle;
use wgpca::Replacement;

use super::{
    earlier::{Product, check_replaceable},
    interrupt::unfinished,
};
use crate::input::side_files;

/// Opens the outputs of one command.
pub struct Outputs {
    inputs: Vec<PathBuf>,
    taken: Vec<PathBuf>,
    is_forced: bool,
}

pub struct Output {
    pub path: PathBuf,
    sink: Sink,
}

enum Sink {
    File(Replacement),
    /// Standard output, a pipe or a device. What follows its closing is discarded.
    Stream {
        stream: Box<dyn Write + Send>,
        is_closed: bool,
    },
}

impl Outputs {
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>, is_forced: bool) -> Self {
        Self { inputs: inputs.into_iter().cloned().collect(), taken: Vec::new(), is_forced }
    }

    /// `-` is standard output.
    pub fn create(&mut self, path: &Path, product: Product) -> Result<Output> {
        let sink = self.sink(path, product).with_context(|| cannot_write(path))?;
        Ok(Output { path: path.into(), sink })
    }

    fn sink(&mut self, path: &Path, product: Product) -> Result<Sink> {
        let stream = |stream: Box<dyn Write + Send>| Sink::Stream { stream, is_closed: false };
        let place = if is_stdout(path) { PathBuf::new() } else { resolved(path)? };
        ensure!(!self.taken.contains(&place), "it is named for two outputs");
        self.taken.push(place);
        if is_stdout(path) {
            return Ok(stream(Box::new(io::stdout())));
        }
        match fs::metadata(path) {
            Ok(earlier) if earlier.is_file() => {
                ensure!(!self.is_input(path), "it is an input");
                if !self.is_forced {
                    check_replaceable(path, product, &self.inputs)?;
                }
            }
            Ok(_) => return Ok(stream(Box::new(File::options().write(true).open(path)?))),
            Err(_) => {}
        }
        // An interrupt waits until the new file is on the list.
        let mut unfinished = unfinished();
        let replacement = Replacement::create(path)?;
        unfinished.push(replacement.temporary_path().into());
        Ok(Sink::File(replacement))
    }

    fn is_input(&self, path: &Path) -> bool {
        let Ok(output) = Handle::from_path(path) else { return false };
        // Opening a named pipe would use it up.
        let handle = |input: PathBuf| match input.to_str() {
            Some("-") => Handle::stdin().ok(),
            _ => input.is_file().then(|| Handle::from_path(input).ok())?,
        };
        let side_files = self.inputs.iter().flat_map(|input| side_files(input));
        self.inputs.iter().cloned().chain(side_files).filter_map(handle).any(|input| input == output)
    }
}

/// The same for all spellings of a path, whether or not its file exists.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    fs::canonicalize(&path).or_else(|error| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => Ok(fs::canonicalize(parent)?.join(name)),
        _ => Err(error),
    })
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-") || path == Path::new("/dev/stdout")
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", if is_stdout(path) { Path::new("standard output") } else { path }.display())
}

impl Output {
    pub fn is_file(&self) -> bool {
        matches!(self.sink, Sink::File(_))
    }

    /// Whether it is a pipe that nobody reads any more.
    pub fn is_closed(&self) -> bool {
        matches!(self.sink, Sink::Stream { is_closed: true, .. })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = match &mut self.sink {
            Sink::File(replacement) => replacement.file().write_all(bytes),
            Sink::Stream { is_closed: true, .. } => Ok(()),
            Sink::Stream { stream, is_closed } => {
                let outcome = stream.write_all(bytes).and_then(|()| stream.flush());
                *is_closed = outcome.as_ref().is_err_and(super::is_closed_pipe);
                if *is_closed { Ok(()) } else { outcome }
            }
        };
        outcome.with_context(|| cannot_write(&self.path))
    }

    /// Writes over the start of a file.
    pub fn rewrite_start(&mut self, bytes: &[u8]) -> Result<()> {
        if let Sink::File(replacement) = &self.sink {
            replacement.file().rewind().with_context(|| cannot_write(&self.path))?;
        }
        self.write(bytes)
    }

    /// Puts the files in place, once all of them have reached the disk.
    pub fn commit(outputs: impl IntoIterator<Item = Self>) -> Result<()> {
        let files = outputs.into_iter().filter_map(|Self { path, sink }| match sink {
            Sink::File(replacement) => Some((path, replacement)),
            Sink::Stream { .. } => None,
        });
        let files: Vec<_> = files.collect();
        for (path, replacement) in &files {
            replacement.file().sync_all().with_context(|| cannot_write(path))?;
        }
        let _uninterrupted = (!files.is_empty()).then(unfinished);
        files.into_iter().try_for_each(|(path, file)| file.commit().with_context(|| cannot_write(&path)))
    }
}
