//! From bytes to the lines that the user has not asked to skip.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    LeftOut,
    options::{Comment, Lines},
};

/// All that is left of a skipped line, so that the others keep their numbers.
pub const SKIPPED: &[u8] = b"\x1e";

pub fn decoded<R: Read>(reader: R, options: &Lines) -> impl Read + use<R> {
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.encoding(options.encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(reader)
}

pub struct Skipper<'a, R> {
    reader: BufReader<R>,
    options: &'a Lines,
    line: u64,
    last_byte: u8,
    is_skipping: bool,
    pub left_out: LeftOut,
}

pub fn skipper<'a>(reader: impl Read + 'a, options: &'a Lines) -> Skipper<'a, impl Read> {
    let (reader, left_out) = (BufReader::new(decoded(reader, options)), LeftOut::default());
    Skipper { reader, options, line: 0, last_byte: b'\n', is_skipping: false, left_out }
}

impl<R: Read> Read for Skipper<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Lines { skip_lines, comment, .. } = self.options;
        if buffer.is_empty() || (skip_lines.is_empty() && comment.is_none()) {
            return self.reader.read(buffer);
        }
        while let text @ &[first, ..] = self.reader.fill_buf()? {
            if self.last_byte == b'\n' || (self.last_byte == b'\r' && first != b'\n') {
                self.line += 1;
                self.is_skipping = *comment == Some(Comment::Mark(first))
                    || skip_lines.iter().any(|lines| lines.contains(&self.line));
                if self.is_skipping {
                    self.left_out.add(self.line, "skipped");
                    (buffer[0], self.last_byte) = (SKIPPED[0], SKIPPED[0]);
                    return Ok(1);
                }
            }
            let end = memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len());
            if !self.is_skipping || end == 0 {
                let len = (end + 1).min(text.len()).min(buffer.len());
                self.last_byte = text[len - 1];
                return self.reader.read(&mut buffer[..len]);
            }
            self.reader.consume(end);
        }
        Ok(0)
    }
}
