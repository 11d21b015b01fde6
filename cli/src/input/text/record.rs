//! The records of a survey, and those that are plainly no samples.

use super::{
    number::{Cell, Notation, is_number},
    split::{Splitter, Stop},
};
use crate::input::{Options, Strings, lines::SKIPPED};

/// Past this many lines, those that cannot be split are no title, and end the survey.
pub const LONGEST_PREAMBLE: u64 = 100;

pub struct Record {
    pub fields: Strings,
    pub offset: usize,
    pub line: u64,
    pub starts_with_quote: bool,
    pub ends_with_quote: bool,
}

/// A quote that is not closed is passed over here, and reported if it turns out to be in a sample.
pub fn records(text: &[u8], delimiter: u8, options: &Options) -> impl Iterator<Item = Record> {
    let (mut splitter, mut offset, mut line) = (Splitter::new(delimiter, !options.no_quotes), 0, 1);
    std::iter::from_fn(move || {
        let mut fields = Strings::default();
        let text = text.get(offset..).filter(|rest| !rest.is_empty())?;
        let extent = match splitter.split(text, &mut fields) {
            Ok(extent) => extent,
            Err(Stop::Cut) if line > LONGEST_PREAMBLE => return None,
            Err(_) => splitter.split_line(text, &mut fields),
        };
        let raw = text[..extent.bytes].trim_ascii();
        let (starts_with_quote, ends_with_quote) = (raw.starts_with(b"\""), raw.ends_with(b"\""));
        let record = Record { fields, offset, line, starts_with_quote, ends_with_quote };
        (offset, line) = (offset + extent.bytes, line + extent.lines);
        Some(record)
    })
    .filter(|record| record.fields.get(0) != SKIPPED)
}

pub fn filled_width(fields: &Strings) -> usize {
    fields.iter().rposition(|field| !field.is_empty()).map_or(0, |last| last + 1)
}

/// A full line is none if it has mostly numbers, or if its first field is like `#N/A` or `#ff0000`.
pub fn is_comment(fields: &Strings, width: usize) -> bool {
    let has_numbers = || 2 * fields.iter().filter(|field| is_number(field)).count() >= width;
    match fields.get(0) {
        [b'#', b' ' | b'#', ..] | [b'#'] => {
            !(fields.len() >= width && filled_width(fields) <= width && has_numbers())
        }
        [b'#', ..] => fields.len() < width || width == 0,
        _ => false,
    }
}

/// Text alone on its line, as a footnote is. Followed by empty fields it must read like a phrase,
/// or else it names a sample whose values are missing.
pub fn is_remark(fields: &Strings, width: usize, notation: Notation) -> bool {
    let text = fields.get(0);
    let is_phrase =
        || text.windows(2).any(|pair| pair == b": ") || text.split(|&byte| byte == b' ').count() > 3;
    width > 1
        && filled_width(fields) == 1
        && notation.read(text) == Cell::Word
        && (fields.len() == 1 || is_phrase())
}
