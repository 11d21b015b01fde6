//! How a file of text is laid out, as its first lines show.

use anyhow::Result;

use super::{
    dialect::{self, Record},
    header::{Body, Top, filled_width},
    number::{Cell, Notation},
    split::SPACES,
    totals,
};
use crate::input::{
    LeftOut, Options, Strings,
    shard::{self, Column, Content, check_width},
};

/// The lines that are looked at, unless none of them has a number.
const SURVEYED_LINES: usize = 2_000;
pub const EMPTY: Content = Content::Unused("it is empty");

pub struct Layout {
    pub delimiter: u8,
    pub notation: Notation,
    pub columns: Vec<Column>,
    pub has_header: bool,
    /// As written, so that a repeat is known, unless it is numbers that a sample could have too.
    header: Option<Strings>,
    /// Where the first sample is.
    pub offset: usize,
    pub first_line: u64,
    pub above: LeftOut,
    pub totals: Option<bool>,
    /// The mean length of a sample's line.
    pub line_len: f64,
}

impl Layout {
    /// Numbers between spaces, and nothing else.
    pub fn plain(width: usize, first_line: u64) -> Self {
        Self {
            delimiter: SPACES,
            notation: Notation::ASSUMED,
            columns: vec![Column { name: None, content: Content::Numbers }; width],
            has_header: false,
            header: None,
            offset: 0,
            first_line,
            above: LeftOut::default(),
            totals: Some(false),
            line_len: f64::INFINITY,
        }
    }

    /// It has no columns if `text` has no sample.
    pub fn survey(text: &[u8], options: &Options) -> Result<Self> {
        let delimiter = options.delimiter.unwrap_or_else(|| dialect::delimiter(text));
        let mut filled = 0;
        let is_wanted = |record: &Record| {
            filled += usize::from(record.fields.iter().any(super::number::is_number));
            filled <= SURVEYED_LINES
        };
        let records: Vec<Record> = dialect::records(text, delimiter).take_while(is_wanted).collect();
        records.iter().try_for_each(|record| check_width(record.fields.len()))?;
        let notation = match options.decimal {
            Some(b',') => Notation::COMMA,
            Some(_) => Notation::POINT,
            None => {
                dialect::notation(records.iter().filter(|record| !is_comment(&record.fields, 0)), delimiter)?
            }
        };
        let mut layout = Self { delimiter, notation, totals: options.totals, ..Self::plain(0, 1) };
        let Some(body) = Body::of(&records, notation) else { return Ok(layout) };
        let Top { header, first_sample } = body.top(&records, options.header)?;
        let (above, samples) = records.split_at(first_sample);
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return Ok(layout) };

        let header_at = header.as_ref().map(|header| header.0);
        for (at, record) in above.iter().enumerate().filter(|&(at, _)| Some(at) != header_at) {
            let reason = match header_at {
                _ if filled_width(&record.fields) == 0 => "empty",
                _ if is_comment(&record.fields, body.width) => "a comment",
                Some(header_at) if at > header_at => "units or notes under the header",
                _ => "text above the table",
            };
            layout.above.add(record.line, reason);
        }
        (layout.offset, layout.first_line) = (first.offset, first.line);
        layout.line_len = (last.offset - first.offset + 1) as f64 / (samples.len() - 1).max(1) as f64;
        layout.has_header = header.is_some();
        let is_words =
            header.as_ref().is_some_and(|(_, names)| names.get(0).is_empty() || body.is_wordy(names));
        layout.header = header_at.filter(|_| is_words).map(|at| records[at].fields.clone());
        let names = header.map(|header| header.1).unwrap_or_default();
        layout.find_columns(&names, body.width.max(filled_width(&names)), samples);
        Ok(layout)
    }

    fn find_columns(&mut self, names: &Strings, width: usize, records: &[Record]) {
        let mut tallies = vec![Tally::default(); width];
        for Record { fields, .. } in records {
            if self.why_no_sample(fields, width).is_none() && !totals::is_labelled(fields) {
                tallies
                    .iter_mut()
                    .zip(fields.iter())
                    .for_each(|(tally, field)| tally.add(field, self.notation));
            }
        }
        let name = |column| String::from_utf8_lossy(names.get(column)).trim().to_owned();
        self.columns =
            shard::columns(tallies.iter().enumerate().map(|(at, tally)| (name(at), tally.content())));
        if let Some(first) = self.columns.iter_mut().find(|column| column.content != EMPTY)
            && first.name.is_none()
            && self.has_header
        {
            first.content = Content::RowNames;
        }
    }

    pub fn why_no_sample(&self, fields: &Strings, width: usize) -> Option<&'static str> {
        match filled_width(fields) {
            0 => Some("empty"),
            _ if self.header.as_ref() == Some(fields) => Some("the header again"),
            _ if is_comment(fields, width) => Some("a comment"),
            _ if is_remark(fields, width, self.notation) => Some("a remark"),
            _ => None,
        }
    }
}

/// A full line whose first field merely starts with `#`, as `#N/A` and `#ff0000` do, is none.
pub fn is_comment(fields: &Strings, width: usize) -> bool {
    match fields.get(0) {
        [b'#', b' ' | b'#', ..] | [b'#'] => true,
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

/// What a column's fields have been so far.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    numbers: usize,
    words: usize,
}

impl Tally {
    pub fn add(&mut self, field: &[u8], notation: Notation) {
        match notation.read(field) {
            Cell::Missing => {}
            Cell::Word if !Notation::is_dressed_number(field) => self.words += 1,
            _ => self.numbers += 1,
        }
    }

    /// Words must far outnumber the numbers. Otherwise they are strays, and reading names the first.
    pub fn content(self) -> Content {
        match self {
            Self { numbers: 0, words: 0 } => EMPTY,
            Self { numbers, words } if words > 9 * numbers => Content::Text,
            _ => Content::Numbers,
        }
    }
}
