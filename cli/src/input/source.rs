//! Where a file's bytes come from: the disk, or a pipe that can be read only once.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{self, IsTerminal, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;

pub enum Source {
    File(PathBuf),
    /// What has been looked at, and the rest.
    Pipe(Vec<u8>, RefCell<Option<Box<dyn Read>>>),
    /// A pipe's copy on the disk.
    Spool(File),
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self> {
        let pipe = |reader: Box<dyn Read>| Self::Pipe(Vec::new(), RefCell::new(Some(reader)));
        if path == Path::new("-") {
            ensure!(!io::stdin().is_terminal(), "it is a terminal; name a file, or pipe one in");
            return Ok(pipe(Box::new(io::stdin())));
        }
        let metadata = fs::metadata(path)?;
        ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
        Ok(if metadata.is_file() { Self::File(path.into()) } else { pipe(Box::new(File::open(path)?)) })
    }

    /// The first `len` bytes, or all if there are fewer. They are not used up.
    pub fn head(&mut self, len: usize) -> Result<Vec<u8>> {
        if let Self::Pipe(head, rest) = self {
            let rest = rest.get_mut().as_mut().expect("a pipe is looked at before it is read");
            rest.take(len.saturating_sub(head.len()) as u64).read_to_end(head)?;
            return Ok(head[..len.min(head.len())].to_vec());
        }
        let mut head = Vec::new();
        self.reader()?.take(len as u64).read_to_end(&mut head)?;
        Ok(head)
    }

    pub fn size(&self) -> Result<Option<u64>> {
        Ok(self.file()?.map(|file| file.metadata()).transpose()?.map(|metadata| metadata.len()))
    }

    /// From the start.
    pub fn reader(&self) -> Result<Box<dyn Read + '_>> {
        if let Self::Pipe(head, rest) = self {
            return Ok(Box::new(head.as_slice().chain(rest.take().context("a pipe cannot be read twice")?)));
        }
        Ok(Box::new(self.file()?.expect("it is no pipe")))
    }

    /// Makes it fit to be read again.
    pub fn spool(&mut self) -> Result<()> {
        if let Self::Pipe(..) = self {
            let failure = || format!("cannot keep a copy in {}", std::env::temp_dir().display());
            let mut copy = tempfile::tempfile().with_context(failure)?;
            io::copy(&mut self.reader()?, &mut copy).with_context(failure)?;
            *self = Self::Spool(copy);
        }
        Ok(())
    }

    #[allow(unsafe_code, reason = "a file is mapped")]
    pub fn map(mut self) -> Result<Bytes> {
        self.spool()?;
        let file = self.file()?.expect("it is no pipe");
        // SAFETY: this program replaces files and never writes into them. As for any tool that maps
        // its input, another program must not change the file meanwhile; the manual says so.
        Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }?))
    }

    /// Files are opened anew each time, as there may be more shards than can be open at once.
    fn file(&self) -> io::Result<Option<File>> {
        match self {
            Self::File(path) => File::open(path).map(Some),
            Self::Pipe(..) => Ok(None),
            Self::Spool(copy) => (&*copy).rewind().and_then(|()| copy.try_clone()).map(Some),
        }
    }
}
