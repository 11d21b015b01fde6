//! Where a file's bytes come from: the disk, or a pipe that can be read only once.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::{self, IsTerminal, Read, Seek},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tempfile::{SpooledData, SpooledTempFile};

use super::codec::Codec;

pub enum Source {
    File {
        path: PathBuf,
        codec: Option<Codec>,
        stamp: Stamp,
    },
    /// What has been looked at, and the rest.
    Pipe(Vec<u8>, RefCell<Option<Box<dyn Read>>>),
    /// A copy on the disk.
    Spool(File),
    /// A small copy, which takes up no open file.
    Memory(Bytes),
}

/// A file's size and time of change.
type Stamp = (u64, Option<SystemTime>);

fn stamp_of(metadata: &fs::Metadata) -> Stamp {
    (metadata.len(), metadata.modified().ok())
}

pub fn no_room_for_a_copy() -> String {
    format!("cannot keep a copy in {}", std::env::temp_dir().display())
}

impl From<SpooledTempFile> for Source {
    fn from(copy: SpooledTempFile) -> Self {
        match copy.into_inner() {
            SpooledData::InMemory(bytes) => Self::Memory(bytes.into_inner().into()),
            SpooledData::OnDisk(file) => Self::Spool(file),
        }
    }
}

impl Source {
    /// `-` is standard input. What is compressed is unpacked.
    pub fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            ensure!(!io::stdin().is_terminal(), "it is a terminal; name a file, or pipe one in");
            return Self::pipe(io::stdin());
        }
        let bed = path.with_added_extension("bed");
        ensure!(
            path.exists() || !bed.exists(),
            "there is no such file; for a PLINK file set, name {}",
            bed.display()
        );
        let metadata = fs::metadata(path)?;
        ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
        if !metadata.is_file() {
            return Self::pipe(File::open(path)?);
        }
        let (codec, _) = Codec::of(&mut File::open(path)?)?;
        Ok(Self::File { path: path.into(), codec, stamp: stamp_of(&metadata) })
    }

    fn pipe(mut reader: impl Read + 'static) -> Result<Self> {
        let (codec, start) = Codec::of(&mut reader)?;
        let reader = Codec::unpack(codec, io::Cursor::new(start).chain(reader))?;
        Ok(Self::Pipe(Vec::new(), RefCell::new(Some(reader))))
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self, Self::Pipe(..))
    }

    /// Every pass must see the rows that the first did.
    pub fn check_unchanged(&self) -> Result<()> {
        if let Self::File { path, stamp, .. } = self {
            let is_unchanged = fs::metadata(path).is_ok_and(|metadata| stamp_of(&metadata) == *stamp);
            ensure!(is_unchanged, "it changed while it was read; wait until it is whole, or pipe it in");
        }
        Ok(())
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

    /// Unknown for a pipe, and for what is compressed.
    pub fn size(&self) -> Result<Option<u64>> {
        if let Self::Memory(bytes) = self {
            return Ok(Some(bytes.len() as u64));
        }
        Ok(self.file()?.map(|file| file.metadata()).transpose()?.map(|metadata| metadata.len()))
    }

    /// From the start.
    pub fn reader(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Pipe(head, rest) => {
                Box::new(head.as_slice().chain(rest.take().context("a pipe cannot be read twice")?))
            }
            Self::File { path, codec, .. } => Codec::unpack(*codec, File::open(path)?)?,
            Self::Spool(_) => Box::new(self.file()?.expect("a spool is a file")),
            Self::Memory(bytes) => Box::new(&bytes[..]),
        })
    }

    /// Makes it a plain file, which can be read again and has a size.
    pub fn spool(&mut self) -> Result<()> {
        if let Self::Pipe(..) | Self::Memory(_) | Self::File { codec: Some(_), .. } = self {
            let mut copy = tempfile::tempfile().with_context(no_room_for_a_copy)?;
            io::copy(&mut self.reader()?, &mut copy).with_context(no_room_for_a_copy)?;
            *self = Self::Spool(copy);
        }
        Ok(())
    }

    #[allow(unsafe_code, reason = "a file is mapped")]
    pub fn map(mut self) -> Result<Bytes> {
        self.spool()?;
        let file = self.file()?.expect("it is a plain file");
        // SAFETY: this program replaces files and never writes into them. As for any tool that maps
        // its input, another program must not change the file meanwhile; the manual says so.
        Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(&file) }?))
    }

    /// Files are opened anew each time, as there may be more shards than can be open at once.
    fn file(&self) -> io::Result<Option<File>> {
        match self {
            Self::File { path, codec: None, .. } => File::open(path).map(Some),
            Self::File { .. } | Self::Pipe(..) | Self::Memory(_) => Ok(None),
            Self::Spool(copy) => (&*copy).rewind().and_then(|()| copy.try_clone()).map(Some),
        }
    }
}
