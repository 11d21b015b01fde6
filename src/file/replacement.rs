//! Reading a whole file, and replacing one so that a failure leaves it as it was.

use std::{
    fs, io,
    io::Write,
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{Error, Result};

fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Io { path: path.into(), kind: error.kind(), message: error.to_string() }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    // A device or a pipe might never end.
    match fs::metadata(path).map_err(at(path))?.is_file() {
        true => fs::read(path).map_err(at(path)),
        false => Err(at(path)(io::Error::other("not a regular file"))),
    }
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        let replacement = Replacement::create(path)?;
        replacement.file().write_all(bytes)?;
        replacement.commit()
    };
    replace().map_err(at(path))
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
