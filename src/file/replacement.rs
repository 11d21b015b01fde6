//! Reading a whole file, and replacing one so that a failure leaves it as it was.

use std::{
    fs, io,
    io::{Read, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result};

pub(crate) fn io_error(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Io { path: path.into(), kind: error.kind(), message: error.to_string() }
}

/// A device or a pipe might never end.
pub(crate) fn open_regular(path: &Path) -> Result<fs::File> {
    match fs::metadata(path).map_err(io_error(path))?.is_file() {
        true => fs::File::open(path).map_err(io_error(path)),
        false => Err(io_error(path)(io::Error::other("not a regular file"))),
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_regular(path)?.read_to_end(&mut bytes).map_err(io_error(path)).map(|_| bytes)
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        let replacement = Replacement::create(path)?;
        replacement.file().write_all(bytes)?;
        replacement.commit()
    };
    replace().map_err(io_error(path))
}

/// A file that is written beside its path and then renamed, so that a reader or a crash sees the
/// earlier file or the new one. Dropping it leaves the earlier one.
#[derive(Debug)]
pub struct Replacement {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    /// An earlier file keeps its permissions, and a link to it stays a link.
    pub fn create(path: &Path) -> io::Result<Self> {
        let (path, earlier) =
            (fs::canonicalize(path).unwrap_or_else(|_| path.into()), fs::metadata(path).ok());
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(io::Error::other("not a regular file"));
        }
        let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let temporary = tempfile::Builder::new()
            .prefix(".wgpca-")
            .make_in(directory, |path| fs::File::create_new(path))?;
        if let Some(earlier) = earlier {
            temporary.as_file().set_permissions(earlier.permissions())?;
        }
        Ok(Self { temporary, path })
    }

    /// What to write to.
    pub fn file(&self) -> &fs::File {
        self.temporary.as_file()
    }

    /// What a process that is interrupted should remove.
    pub fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    /// Puts it in the earlier file's place.
    pub fn commit(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.temporary.persist(self.path).map(drop).map_err(io::Error::from)
    }
}
