//! Compressed input.

use std::io::{self, Read};

#[derive(Clone, Copy)]
pub enum Codec {
    Gzip,
    Zstandard,
}

impl Codec {
    /// Also returns the bytes that it has used up.
    pub fn of(reader: &mut impl Read) -> io::Result<(Option<Self>, Vec<u8>)> {
        let mut start = Vec::new();
        reader.take(4).read_to_end(&mut start)?;
        let codec = match start[..] {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd] => Some(Self::Zstandard),
            _ => None,
        };
        Ok((codec, start))
    }

    pub fn unpack(codec: Option<Self>, reader: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        Ok(match codec {
            Some(Self::Gzip) => Box::new(Unpacked(flate2::read::MultiGzDecoder::new(reader))),
            Some(Self::Zstandard) => Box::new(Unpacked(zstd::Decoder::new(reader)?)),
            None => Box::new(reader),
        })
    }
}

/// A decoder's own words, such as "incomplete frame", do not say what went wrong.
struct Unpacked<R>(R);

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("its compressed data is cut short or damaged: {error}"))
        };
        self.0.read(buffer).map_err(explain)
    }
}
