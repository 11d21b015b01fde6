//! From text to the fields of one record.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr, memchr2, memrchr};

use super::UNCLOSED_QUOTE;
use crate::input::{Strings, shard::MOST_COLUMNS};

/// Stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';

pub struct Splitter {
    delimiter: u8,
    has_quotes: bool,
    /// Built for the first record with a quote.
    quoted: Option<Box<Reader>>,
    field: Vec<u8>,
}

/// How much text a record takes, with its line end.
pub struct Extent {
    pub bytes: usize,
    pub lines: u64,
}

pub enum Stop {
    /// The text ends within quotes.
    Cut,
    /// What is wrong with the record.
    Fault(String),
}

impl Splitter {
    pub fn new(delimiter: u8, has_quotes: bool) -> Self {
        Self { delimiter, has_quotes, quoted: None, field: Vec::new() }
    }

    /// Splits the first record of `text`, which must finish with a line end. Fields are trimmed.
    pub fn split(&mut self, text: &[u8], fields: &mut Strings) -> Result<Extent, Stop> {
        let line = first_line(text);
        if !self.has_quotes || memchr(b'"', line).is_none() || line.starts_with(b"# ") {
            return Ok(self.split_line(text, fields));
        }
        if self.delimiter != SPACES {
            return self.split_quoted(text, fields);
        }
        // The reader knows one delimiter. Among spaces, a quote that stays open is more likely a word.
        let spaced = line.iter().map(|&byte| if byte == b'\t' { SPACES } else { byte }).chain(*b"\n");
        self.split_quoted(&Vec::from_iter(spaced), fields).map_err(|_| Stop::Fault(UNCLOSED_QUOTE.into()))?;
        Ok(Extent { bytes: after_line_end(text, line.len()), lines: 1 })
    }

    /// Splits the first line, with no regard to quotes.
    pub fn split_line(&self, text: &[u8], fields: &mut Strings) -> Extent {
        fields.truncate(0);
        let line = first_line(text);
        let parts = line.split(|&byte| byte == self.delimiter || (self.delimiter == SPACES && byte == b'\t'));
        let parts = parts.filter(|part| self.delimiter != SPACES || !part.is_empty());
        parts.take(MOST_COLUMNS + 1).for_each(|part| fields.push(part.trim_ascii()));
        Extent { bytes: after_line_end(text, line.len()), lines: 1 }
    }

    fn split_quoted(&mut self, text: &[u8], fields: &mut Strings) -> Result<Extent, Stop> {
        let delimiter = self.delimiter;
        let reader =
            self.quoted.get_or_insert_with(|| Box::new(ReaderBuilder::new().delimiter(delimiter).build()));
        reader.reset();
        fields.truncate(0);
        let (mut at, mut lines, mut is_last) = (0, 1, false);
        while !is_last {
            // The reader would take a quote after a space for part of the text.
            at += text[at..].iter().take_while(|&&byte| byte == b' ').count();
            let (start, mut len) = (at, 0);
            is_last = loop {
                self.field.resize(self.field.len().max(2 * len + 64), 0);
                let (result, read, written) = reader.read_field(&text[at..], &mut self.field[len..]);
                (at, len) = (at + read, len + written);
                match result {
                    ReadFieldResult::Field { record_end } if read > 0 => break record_end,
                    ReadFieldResult::OutputFull if at < text.len() => {}
                    _ => return Err(Stop::Cut),
                }
            };
            let (raw, field) = (&text[start..at - 1], &self.field[..len]);
            if memchr2(b'\n', b'\r', field).is_some() {
                let closing = memrchr(b'"', raw).unwrap_or_default();
                if !raw[closing + 1..].trim_ascii().is_empty() {
                    return Err(Stop::Fault(UNCLOSED_QUOTE.into()));
                }
                lines += count_line_ends(field);
            }
            if (delimiter != SPACES || !raw.is_empty()) && fields.len() <= MOST_COLUMNS {
                fields.push(field.trim_ascii());
            }
        }
        Ok(Extent { bytes: after_line_end(text, at - 1), lines })
    }
}

fn first_line(text: &[u8]) -> &[u8] {
    &text[..memchr2(b'\n', b'\r', text).unwrap_or(text.len())]
}

/// Where the next line starts, given where a line's end does.
#[inline(always)]
pub fn after_line_end(text: &[u8], end: usize) -> usize {
    text.len().min(end + 1 + usize::from(text[end..].starts_with(b"\r\n")))
}

fn count_line_ends(text: &[u8]) -> u64 {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n")).count() as u64
}

/// The whole lines at the start of a text that goes on. A last `\r` may be half a line end.
pub fn whole_lines(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\r").unwrap_or(text);
    &text[..memchr::memrchr2(b'\n', b'\r', text).map_or(0, |end| end + 1)]
}
