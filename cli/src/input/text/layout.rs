//! How a file of text is laid out, as its first lines show.

use anyhow::{Result, bail};

use super::{
    dialect,
    header::{Body, Top},
    number::{Notation, is_number},
    record::{Record, filled_width, is_comment, is_remark, records},
    split::SPACES,
    tally::Tally,
    totals::Label,
};
use crate::input::{
    LeftOut, Note, Options, Strings,
    shard::{self, Column, Content, check_width},
    spelled,
};

/// The lines that are looked at, unless none of them has a number.
const SURVEYED_LINES: usize = 2_000;
pub const EMPTY: &str = "empty";
pub const HEADER_AGAIN: &str = "the header again";
pub const REMARK: &str = "a remark";

#[derive(Default)]
pub struct Layout {
    pub delimiter: u8,
    pub notation: Notation,
    pub has_quotes: bool,
    /// Whether `#` may start a comment, which it does unless the user has said what does.
    pub has_hash_comments: bool,
    pub columns: Vec<Column>,
    pub has_header: bool,
    /// As written, so that a repeat is known, unless it is numbers that a sample could have too.
    header: Option<Strings>,
    /// Where the first sample is.
    pub offset: usize,
    pub first_line: u64,
    pub above: LeftOut,
    pub totals: Option<bool>,
    pub all_samples: bool,
    pub lines_of_labels: Vec<Strings>,
    /// Then an empty line among the samples is an empty cell.
    pub has_one_column: bool,
    /// The mean length of a sample's line.
    pub line_len: f64,
}

impl Layout {
    /// Numbers between spaces, and nothing else.
    pub fn plain(width: usize, first_line: u64) -> Self {
        let columns = vec![Column { name: None, content: Content::Numbers }; width];
        let (totals, all_samples) = (Some(false), true);
        Self { delimiter: SPACES, columns, first_line, totals, all_samples, ..Self::default() }
    }

    /// It has no columns if `text` has no sample.
    pub fn survey(text: &[u8], options: &Options, known: &[String]) -> Result<Self> {
        let delimiter = options.delimiter.map_or_else(|| dialect::delimiter(text, options), Ok)?;
        let mut filled = 0;
        let is_wanted = |record: &Record| {
            filled += usize::from(record.fields.iter().any(is_number));
            filled <= SURVEYED_LINES
        };
        let records: Vec<Record> = records(text, delimiter, options).take_while(is_wanted).collect();
        records.iter().try_for_each(|record| check_width(record.fields.len()))?;
        let notation = match options.decimal {
            Some(b',') => Notation::COMMA,
            Some(_) => Notation::POINT,
            None if options.assumes_point => Notation::ASSUMED,
            None => {
                dialect::notation(records.iter().filter(|record| !is_comment(&record.fields, 0)), delimiter)?
            }
        };
        let mut layout = Self {
            delimiter,
            notation,
            has_quotes: !options.no_quotes,
            has_hash_comments: options.lines.comment.is_none(),
            totals: options.totals,
            all_samples: options.all_samples,
            ..Self::default()
        };
        let Some(body) = Body::of(&records, notation) else { return Ok(layout) };
        let Top { header, mut first_sample } = body.top(&records, options.header, known)?;
        layout.has_one_column = body.fields == 1;
        if let Some((lines, _)) =
            header.as_ref().filter(|_| layout.has_one_column && first_sample < records.len())
        {
            let above = records[lines.end..first_sample].iter().rev();
            first_sample -= above.take_while(|record| filled_width(&record.fields) == 0).count();
        }
        let (above, samples) = records.split_at(first_sample);
        let (Some(first), Some(last)) = (samples.first(), samples.last()) else { return Ok(layout) };

        let header_lines = header.as_ref().map_or(0..0, |header| header.0.clone());
        let given = options.roles.label.iter().chain(&options.roles.id);
        for (at, Record { fields, line, .. }) in above.iter().enumerate() {
            let holds_labels = options.transposes()
                && header.as_ref().is_some_and(|(_, names)| names.get(0) != fields.get(0))
                && given.clone().any(|name| fields.get(0).eq_ignore_ascii_case(name.as_bytes()));
            layout.lines_of_labels.extend(holds_labels.then(|| fields.clone()));
            let reason = match header {
                _ if header_lines.contains(&at) => continue,
                _ if holds_labels => Note::LABELS,
                _ if filled_width(fields) == 0 => EMPTY,
                _ if is_comment(fields, body.width) => "a comment",
                Some(_) if at >= header_lines.end => "units or notes under the header",
                _ => "text above the table",
            };
            layout.above.add(*line, reason);
        }
        (layout.offset, layout.first_line) = (first.offset, first.line);
        layout.line_len = (last.offset - first.offset + 1) as f64 / (samples.len() - 1).max(1) as f64;
        layout.has_header = header.is_some();
        let is_words =
            header.as_ref().is_some_and(|(_, names)| names.get(0).is_empty() || body.is_wordy(names));
        layout.header = is_words.then(|| records[header_lines.start].fields.clone());
        let names = header.map(|header| header.1).unwrap_or_default();
        layout.find_columns(&names, body.width.max(filled_width(&names)), samples);
        let is_detected = options.decimal.is_none() && !options.assumes_point;
        if is_detected && !notation.has_decimal_comma && delimiter != b',' {
            // A row such as `Count` has whole numbers under any column.
            let samples = Vec::from_iter(samples.iter().filter(|row| Label::of_row(&row.fields).is_none()));
            let mut numeric =
                (0..layout.columns.len()).filter(|&at| layout.columns[at].content == Content::Numbers);
            numeric.try_for_each(|column| dialect::check_points(&samples, column, notation))?;
        }
        let is_header = |record: &&Record| {
            body.is_another_header(&record.fields)
                && layout.why_no_sample(&record.fields, body.width).is_none()
        };
        match samples[1..].iter().rfind(is_header) {
            Some(Record { line, .. }) => {
                bail!("{}, or --skip-lines {line} to leave out just that line", another_table(*line))
            }
            None => Ok(layout),
        }
    }

    fn find_columns(&mut self, names: &Strings, width: usize, records: &[Record]) {
        let mut tallies = vec![Tally::default(); width];
        for Record { fields, .. } in records {
            if self.why_no_sample(fields, width).is_none() && Label::of_row(fields) != Some(Label::Total) {
                tallies
                    .iter_mut()
                    .zip(fields.iter())
                    .for_each(|(tally, field)| tally.add(field, self.notation));
            }
        }
        let name = |column| spelled(names.get(column)).trim().to_owned();
        self.columns =
            shard::columns(tallies.iter().enumerate().map(|(at, tally)| (name(at), tally.content())));
        // pandas writes no names over the levels of an index.
        let filled = self.columns.iter_mut().filter(|column| column.content != Content::EMPTY);
        for (level, column) in
            filled.take_while(|column| self.has_header && column.name.is_none()).enumerate()
        {
            column.content = if level == 0 { Content::RowNames } else { Content::Text };
        }
    }

    pub fn why_no_sample(&self, fields: &Strings, width: usize) -> Option<&'static str> {
        match filled_width(fields) {
            0 => Some(EMPTY),
            _ if self.header.as_ref() == Some(fields) => Some(HEADER_AGAIN),
            _ if self.has_hash_comments && is_comment(fields, width) => Some("a comment"),
            _ if is_remark(fields, width, self.notation) => Some(REMARK),
            _ => None,
        }
    }
}

pub fn another_table(line: u64) -> String {
    format!(
        "line {line} may start another table; pass --skip-lines {line}- to read the one above, \
         --skip-lines 1-{} to read this one",
        line - 1
    )
}
