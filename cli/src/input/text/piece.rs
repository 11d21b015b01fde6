//! Parses the records in one stretch of text. Each thread takes its own.

use std::ops::Range;

use super::{
    layout::Layout,
    number::{ASK_MARK, Cell, Notation, is_stand_in, truth},
    record::filled_width,
    split::{SPACES, Splitter, Stop, after_line_end},
    totals::{self, Label, Totals},
};
use crate::input::{
    Strings,
    lines::SKIPPED,
    shard::{Content, Selection},
    spelled,
};

/// Samples, row after row.
#[derive(Default)]
pub struct Parsed {
    pub values: Vec<f64>,
    pub texts: Strings,
    pub lines: Vec<u64>,
}

impl Parsed {
    pub fn remove(&mut self, line: u64) {
        let Ok(row) = self.lines.binary_search(&line) else { return };
        let (width, texts) = (self.values.len() / self.lines.len(), self.texts.len() / self.lines.len());
        self.lines.remove(row);
        self.values.drain(row * width..(row + 1) * width);
        self.texts =
            self.texts.iter().enumerate().filter(|(at, _)| at / texts != row).map(|text| text.1).collect();
    }
}

/// Its lines count from 0.
#[derive(Default)]
pub struct Piece {
    pub samples: Parsed,
    pub skipped: Vec<(u64, &'static str)>,
    pub totals: Totals,
    /// The bytes and the lines that were parsed.
    pub bytes: Range<usize>,
    pub lines: u64,
    /// What is wrong with the line after those.
    pub stop: Option<Stop>,
}

pub struct Parser<'a> {
    layout: &'a Layout,
    selection: &'a Selection,
    /// For each column, its place among the features.
    slots: Vec<Option<u32>>,
}

impl<'a> Parser<'a> {
    pub fn new(layout: &'a Layout, selection: &'a Selection) -> Self {
        let mut slots = vec![None; layout.columns.len()];
        (0..).zip(&selection.features).for_each(|(slot, &column)| slots[column] = Some(slot));
        Self { layout, selection, slots }
    }

    /// Fills `piece` with the records that start within `starts`. `text` finishes with a line end.
    pub fn parse(&self, text: &[u8], starts: Range<usize>, piece: &mut Piece) {
        let (width, mut samples) = (self.selection.features.len(), std::mem::take(&mut piece.samples));
        samples.lines.clear();
        samples.texts.truncate(0);
        *piece = Piece { bytes: starts.start..starts.start, totals: Totals::new(width), ..Piece::default() };
        let (mut splitter, mut fields) =
            (Splitter::new(self.layout.delimiter, self.layout.has_quotes), Strings::default());
        let mut spans = vec![0..0; if self.selection.texts.is_empty() { 0 } else { self.slots.len() }];
        let cells_end = if self.layout.has_one_column { text.trim_ascii_end().len() } else { 0 };

        while piece.bytes.end < starts.end && piece.stop.is_none() {
            let (text, filled) = (&text[piece.bytes.end..], samples.lines.len() * width);
            if samples.values.len() < filled + width {
                samples.values.resize(filled + width, 0.0);
            }
            let row = &mut samples.values[filled..filled + width];
            if let Some(bytes) = self.parse_plain(text, row, &mut spans) {
                for &column in &self.selection.texts {
                    samples.texts.push(text[spans[column].clone()].trim_ascii());
                }
                samples.lines.push(piece.lines);
                (piece.bytes.end, piece.lines) = (piece.bytes.end + bytes, piece.lines + 1);
                continue;
            }
            let parsed = match splitter.split(text, &mut fields) {
                Ok(extent) if piece.bytes.end < cells_end && filled_width(&fields) == 0 => {
                    row.fill(f64::NAN);
                    Ok((true, extent))
                }
                Ok(extent) if fields.get(0) == SKIPPED => Ok((false, extent)),
                Ok(extent) if extent.lines > 1 && self.joins_samples(&text[..extent.bytes], &splitter) => {
                    Err(Stop::Fault(super::UNCLOSED_QUOTE.into()))
                }
                Ok(extent) => self.parse_fields(&fields, row, piece).map(|is_sample| (is_sample, extent)),
                Err(stop) => Err(stop),
            };
            match parsed {
                Ok((is_sample, extent)) => {
                    if is_sample {
                        self.selection
                            .texts
                            .iter()
                            .for_each(|&column| samples.texts.push(fields.get(column)));
                        samples.lines.push(piece.lines);
                    }
                    (piece.bytes.end, piece.lines) =
                        (piece.bytes.end + extent.bytes, piece.lines + extent.lines);
                }
                Err(stop) => piece.stop = Some(stop),
            }
        }
        samples.values.truncate(samples.lines.len() * width);
        piece.totals.add_rows(&samples.lines, &samples.values);
        piece.samples = samples;
    }

    /// The quick way through an ordinary line, which converts numbers as it finds their ends.
    /// Returns the line's length, or `None` for anything unusual, which [`Self::parse_fields`] takes.
    #[inline]
    fn parse_plain(&self, text: &[u8], row: &mut [f64], spans: &mut [Range<usize>]) -> Option<usize> {
        let Layout { delimiter, notation, .. } = *self.layout;
        if notation.has_decimal_comma && delimiter == b',' {
            return None;
        }
        let is_delimiter = |byte: u8| byte == delimiter || (delimiter == SPACES && byte == b'\t');
        let is_padding = |byte: u8| byte == b' ' || (delimiter == SPACES && byte == b'\t');
        let (mut at, mut has_number) = (0, false);
        for (column, slot) in self.slots.iter().enumerate() {
            if column > 0 {
                at += is_delimiter(text[at]).then_some(1)?;
            }
            while is_padding(text[at]) {
                at += 1;
            }
            if let Some(slot) = *slot {
                let (value, len) = match notation.leading_number(&text[at..]) {
                    Some(number) => number,
                    None if has_number && text[at] == delimiter => (f64::NAN, 0),
                    None => return None,
                };
                (row[slot as usize], at, has_number) = (value, at + len, true);
                continue;
            }
            let is_quoted = usize::from(text[at] == b'"' && self.layout.has_quotes);
            let ends =
                |&byte: &u8| matches!(byte, b'"' | b'\n' | b'\r') || (is_quoted == 0 && is_delimiter(byte));
            let start = at + is_quoted;
            let span = start..start + text[start..].iter().position(ends)?;
            let field = &text[span.clone()];
            let may_be_no_sample =
                column == 0 && (matches!(field, [] | [b'#', ..]) || Label::of(field).is_some());
            if may_be_no_sample
                || (text[span.end] == b'"') != (is_quoted == 1)
                || (delimiter == SPACES && span.end == at)
            {
                return None;
            }
            at = span.end + is_quoted;
            if let Some(kept) = spans.get_mut(column) {
                *kept = span;
            }
        }
        while text[at] == delimiter || is_padding(text[at]) {
            at += 1;
        }
        (has_number && matches!(text[at], b'\n' | b'\r')).then(|| after_line_end(text, at))
    }

    /// Whether a quoted line break is in truth two samples that each have a lone quote.
    #[cold]
    fn joins_samples(&self, record: &[u8], splitter: &Splitter) -> bool {
        let (mut fields, mut lines) =
            (Strings::default(), record.trim_ascii_end().split(|&byte| byte == b'\n'));
        [lines.next(), lines.next_back()].into_iter().all(|line| {
            splitter.split_line(line.unwrap_or_default(), &mut fields);
            let is_number = |&column: &usize| self.layout.notation.number(fields.get(column)).is_some();
            fields.len() == self.slots.len() && self.selection.features.iter().all(is_number)
        })
    }

    /// Says whether the record is a sample.
    #[inline(never)]
    fn parse_fields(&self, fields: &Strings, row: &mut [f64], piece: &mut Piece) -> Result<bool, Stop> {
        let Layout { notation, ref columns, totals: are_totals, .. } = *self.layout;
        if let Some(reason) = self.layout.why_no_sample(fields, columns.len()) {
            piece.skipped.push((piece.lines, reason));
            return Ok(false);
        }
        let features =
            self.selection.features.iter().map(|&column| (column, notation.read(fields.get(column))));
        let label = Label::of_row(fields).filter(|_| are_totals != Some(false));
        if label == Some(Label::Total) {
            let values =
                features.map(|(_, cell)| if let Cell::Number(value) = cell { value } else { f64::NAN });
            piece.totals.add_total(piece.lines, values.collect());
            piece.skipped.push((piece.lines, totals::REASON));
            return Ok(false);
        }
        if fields.len() < columns.len() || filled_width(fields) > columns.len() {
            let found = if fields.len() < columns.len() { fields.len() } else { filled_width(fields) };
            let advice = match self.layout.delimiter {
                b'\t' if found > columns.len() => "if a run of tabs is one delimiter, pass --delimiter space",
                _ => "if it is no sample, name it in --skip-lines",
            };
            return Err(Stop::Fault(format!(
                ": it has {found} fields, where the table has {}; {advice}",
                columns.len()
            )));
        }
        let first = fields.get(0);
        if self.layout.has_hash_comments
            && first.starts_with(b"#")
            && notation.read(first) == Cell::Word
            && !is_stand_in(first)
        {
            return Err(Stop::Fault(
                " could be a comment, or a sample; pass --comment \"#\" or --comment none".into(),
            ));
        }
        for (value, (column, cell)) in row.iter_mut().zip(features) {
            *value = match cell {
                Cell::Number(number) => number,
                Cell::Missing => f64::NAN,
                Cell::Word => truth(fields.get(column))
                    .filter(|_| columns[column].content == Content::Text)
                    .ok_or_else(|| Stop::Fault(self.stray(column, fields.get(column))))?,
            };
        }
        label.into_iter().for_each(|label| piece.totals.add_statistic(piece.lines, label));
        Ok(true)
    }

    fn stray(&self, column: usize, field: &[u8]) -> String {
        let word: String = spelled(field).chars().take(60).collect();
        let advice = match (Notation::POINT.number(field), Notation::COMMA.number(field)) {
            _ if str::from_utf8(field).is_err() => "if the file is not UTF-8, give its --encoding",
            (None, None) => {
                "name the column in --drop, --label or --id if it is no feature, or the line in --skip-lines"
            }
            _ => ASK_MARK,
        };
        format!(", {}: `{word}` is not a number; {advice}", self.layout.columns[column].describe(column))
    }
}
