//! How a file of text is laid out, as its first lines show.

use anyhow::Result;

use super::{
    dialect,
    header::{Body, Top},
    number::{Notation, is_number},
    record::{Record, filled_width, is_comment, is_remark, records},
    split::SPACES,
    tally::Tally,
    totals::{self, Label, survey},
};
use crate::input::{
    LeftOut, Options, Strings,
    shard::{self, Column, Content, check_width},
};

/// The lines that are looked at, unless none of them has a number.
const SURVEYED_LINES: usize = 2_000;
/// The columns whose sums are enough to tell totals by.
const SUMMED_COLUMNS: usize = 64;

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
    pub has_subtotals: bool,
    /// Then an empty line among the samples is an empty cell.
    pub has_one_column: bool,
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
            has_subtotals: false,
            has_one_column: false,
            line_len: f64::INFINITY,
        }
    }

    /// It has no columns if `text` has no sample.
    pub fn survey(text: &[u8], options: &Options, known: &[String]) -> Result<Self> {
        let delimiter = options.delimiter.map_or_else(|| dialect::delimiter(text, options), Ok)?;
        let mut filled = 0;
        let is_wanted = |record: &Record| {
            filled += usize::from(record.fields.iter().any(is_number));
            filled <= SURVEYED_LINES
        };
        let records: Vec<Record> = records(text, delimiter).take_while(is_wanted).collect();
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
        let Top { header, mut first_sample } = body.top(&records, options.header, known)?;
        layout.has_one_column = body.fields == 1;
        if let Some((at, _)) =
            header.as_ref().filter(|_| layout.has_one_column && first_sample < records.len())
        {
            let above = records[at + 1..first_sample].iter().rev();
            first_sample -= above.take_while(|record| filled_width(&record.fields) == 0).count();
        }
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
        if options.decimal.is_none() && !notation.has_decimal_comma && delimiter != b',' {
            // A row such as `Count` has whole numbers under any column.
            let samples = Vec::from_iter(samples.iter().filter(|row| Label::of_row(&row.fields).is_none()));
            layout.numeric().try_for_each(|column| dialect::check_points(&samples, column, notation))?;
        }
        if options.totals != Some(false) {
            layout.find_totals(samples)?;
        }
        Ok(layout)
    }

    fn numeric(&self) -> impl Iterator<Item = usize> {
        (0..self.columns.len()).filter(|&column| self.columns[column].content == Content::Numbers)
    }

    fn find_totals(&mut self, records: &[Record]) -> Result<()> {
        let width = self.columns.len();
        let numeric: Vec<usize> = self.numeric().take(SUMMED_COLUMNS).collect();
        let row = |Record { fields, line, .. }: &Record| survey::Row {
            line: *line,
            label: Label::of_row(fields),
            values: numeric
                .iter()
                .map(|&at| self.notation.number(fields.get(at)).unwrap_or(f64::NAN))
                .collect(),
        };
        let samples = records.iter().filter(|record| self.why_no_sample(&record.fields, width).is_none());
        let rows: Vec<survey::Row> = samples.map(row).collect();
        self.has_subtotals = survey::has_subtotals(&rows, self.totals)?;
        if survey::starts_with_total(&rows, self.totals)? && rows[0].line == self.first_line {
            self.above.add(self.first_line, totals::REASON);
            (self.offset, self.first_line) = (records[1].offset, records[1].line);
        }
        Ok(())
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
        let name = |column| String::from_utf8_lossy(names.get(column)).trim().to_owned();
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
            0 => Some("empty"),
            _ if self.header.as_ref() == Some(fields) => Some("the header again"),
            _ if is_comment(fields, width) => Some("a comment"),
            _ if is_remark(fields, width, self.notation) => Some("a remark"),
            _ => None,
        }
    }
}
