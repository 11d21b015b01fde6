//! Where the samples start, and which of the lines above them names the columns.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};

use super::{
    number::{Cell, Notation, is_amount, is_stand_in},
    numeric_header,
    record::{Record, filled_width, is_comment, is_remark},
};
use crate::input::Strings;

/// The shape that the lines of numbers have in common.
pub struct Body {
    notation: Notation,
    /// The fields of a line.
    pub fields: usize,
    /// The same, up to the last column that has any value.
    pub width: usize,
    numeric: Vec<usize>,
    /// Whether the first column is text, quoted or counts up, as row names are.
    starts_with_names: bool,
}

pub struct Top {
    /// The header's place among the records, and its names, one a column.
    pub header: Option<(usize, Strings)>,
    pub first_sample: usize,
}

impl Body {
    /// `None` if no line has a number.
    pub fn of(records: &[Record], notation: Notation) -> Option<Self> {
        let has_number = |fields: &&Strings| fields.iter().any(|field| notation.number(field).is_some());
        let lines =
            records.iter().map(|record| &record.fields).filter(|fields| !is_comment(fields, fields.len()));
        let mut lines: Vec<&Strings> = lines.filter(has_number).collect();
        let mut counts: HashMap<usize, usize> = HashMap::new();
        lines.iter().for_each(|fields| *counts.entry(fields.len()).or_default() += 1);
        let (fields, _) = counts.into_iter().max_by_key(|&(fields, count)| (count, fields))?;
        lines.retain(|line| line.len() == fields);

        let width = lines.iter().map(|line| filled_width(line)).max()?;
        // The later lines are the likeliest to be samples.
        let lines = &lines[lines.len().saturating_sub(20)..];
        let lean = |column| {
            let vote = |line: &&Strings| match notation.read(line.get(column)) {
                Cell::Number(_) => 1,
                Cell::Missing => 0,
                Cell::Word => -1,
            };
            lines.iter().map(vote).sum::<i32>()
        };
        let numeric: Vec<usize> = (0..width)
            .filter(|&column| {
                lean(column) >= 0 && lines.iter().any(|line| notation.number(line.get(column)).is_some())
            })
            .collect();
        let firsts: Option<Vec<f64>> = lines.iter().map(|line| notation.number(line.get(0))).collect();
        // One word over two columns of numbers is more likely a title.
        let counts_up = |firsts: Vec<f64>| width > 2 && firsts.is_sorted_by(|a, b| a < b && a.fract() == 0.0);
        let is_quoted = |record: &Record| record.starts_with_quote && !record.ends_with_quote;
        let starts_with_names = firsts.is_none_or(counts_up)
            || records.iter().rfind(|record| record.fields.len() == fields).is_some_and(is_quoted);
        Some(Self { notation, fields, width, numeric, starts_with_names })
    }

    /// `known` are the names that a model or an earlier file has for the features.
    pub fn top(&self, records: &[Record], has_header: Option<bool>, known: &[String]) -> Result<Top> {
        let is_mostly_numbers = |record: &Record| {
            self.could_be_sample(&record.fields) && 2 * self.count(&record.fields).0 > self.numeric.len()
        };
        let above = &records[..records.iter().position(is_mostly_numbers).unwrap_or(records.len())];
        let sample_from = |from: usize| {
            let is_sample = |fields| {
                self.could_be_sample(fields) && (has_header == Some(false) || !self.is_wordy(fields))
            };
            (from..records.len()).find(|&at| is_sample(&records[at].fields)).unwrap_or(records.len())
        };
        if has_header == Some(false) {
            return Ok(Top { header: None, first_sample: sample_from(0) });
        }
        if let Some((at, names)) = self.header_of_words(above)? {
            let first = (at + 1..above.len()).find(|&at| self.is_faulty_sample(&records[at].fields));
            let first = first.unwrap_or(records.len());
            return Ok(Top { header: Some((at, names)), first_sample: first.min(sample_from(at + 1)) });
        }
        let first = sample_from(0);
        // Single digits could as well be a sample's counts.
        let has_known_names = |fields: &Strings| {
            let mut rest = fields.iter();
            !known.is_empty()
                && fields.iter().any(|field| field.len() > 1)
                && known.iter().all(|name| rest.any(|field| field == name.as_bytes()))
        };
        Ok(match records.get(first) {
            Some(record)
                if has_header == Some(true)
                    || has_known_names(&record.fields)
                    || numeric_header::is_header(
                        record,
                        &records[first + 1..],
                        &self.numeric,
                        self.notation,
                    )? =>
            {
                Top { header: Some((first, record.fields.clone())), first_sample: sample_from(first + 1) }
            }
            _ => Top { header: None, first_sample: first },
        })
    }

    /// Of the lines that could name the columns, the one that tells the most of them apart. That
    /// is neither a title, nor a line of units or of groups.
    fn header_of_words(&self, above: &[Record]) -> Result<Option<(usize, Strings)>> {
        let (mut best, mut most, mut is_after_gap) = (None, 0, false);
        for (at, Record { fields, .. }) in above.iter().enumerate() {
            is_after_gap |= filled_width(fields) == 0;
            let Some(names) = self.names(fields).filter(|_| !is_comment(fields, self.width)) else {
                continue;
            };
            let distinct =
                self.numeric.iter().map(|&column| names.get(column)).filter(|name| !name.is_empty());
            let distinct = distinct.collect::<HashSet<_>>().len();
            // Units have nothing over the rows' names, and may differ where the names repeat.
            let is_units = names.get(0).is_empty()
                && matches!(&best, Some((above, header)) if above + 1 == at && Strings::iter(header).all(|name| !name.is_empty()));
            if (distinct > most && !is_units) || (distinct == most && is_after_gap) {
                (best, most, is_after_gap) = (Some((at, names)), distinct, false);
            }
        }
        let last = above.iter().rposition(|record| filled_width(&record.fields) > 0);
        let (None, Some(at)) = (&best, last) else { return Ok(best) };
        let Record { fields, line, .. } = &above[at];
        if is_comment(fields, self.width) {
            // As `numpy.savetxt` writes it, or with `#` alone over the rows' numbers.
            let first = fields.get(0).strip_prefix(b"#").unwrap_or_default().trim_ascii();
            let first = Some(first).filter(|first| !first.is_empty() || fields.len() == self.width);
            let fields: Strings = first.into_iter().chain(fields.iter().skip(1)).collect();
            return Ok(self.names(&fields).filter(|_| fields.len() == self.width).map(|names| (at, names)));
        }
        let count = filled_width(fields);
        if self.is_wordy(fields) && count > 1 && 2 * count > self.width && !self.could_be_sample(fields) {
            bail!(
                "line {line} has {count} names, but the lines under it have {} fields; if it is a title, pass --header no",
                self.width
            );
        }
        Ok(None)
    }

    /// A name for each column, if the line could be a header.
    fn names(&self, fields: &Strings) -> Option<Strings> {
        let names = match fields.len() {
            // R writes no name for the row names.
            len if len + 1 == self.width && self.starts_with_names => {
                [&[][..]].into_iter().chain(fields.iter()).collect()
            }
            len if len >= self.width && filled_width(fields) <= self.fields => fields.clone(),
            _ => return None,
        };
        (self.is_wordy(&names) && 2 * self.count(&names).1 >= self.numeric.len()).then_some(names)
    }

    fn could_be_sample(&self, fields: &Strings) -> bool {
        fields.len() >= self.width
            && filled_width(fields) > 0
            && !is_remark(fields, self.width, self.notation)
            && !is_comment(fields, self.width)
    }

    /// Whether a line under the header is a sample, if a bad one, rather than units. One bare word
    /// does not make a line of units, and `1` or `-` is a unit only beside others.
    fn is_faulty_sample(&self, fields: &Strings) -> bool {
        let cells = || self.numeric.iter().map(|&column| fields.get(column)).filter(|cell| !cell.is_empty());
        let is_bare_word = |cell: &[u8]| {
            self.notation.read(cell) == Cell::Word && !matches!(cell, [b'-'] | [b'(' | b'[', ..])
        };
        let is_value =
            |cell: &[u8]| !matches!(cell, b"1" | b"-" | [b'(', ..]) && (is_amount(cell) || is_stand_in(cell));
        // Under such a name, `1000` is a unit too.
        let is_named_as_units = !self.numeric.contains(&0)
            && ["", "unit", "units"].iter().any(|name| fields.get(0).eq_ignore_ascii_case(name.as_bytes()));
        let has_values = !is_named_as_units && (cells().any(is_value) || cells().all(|cell| cell == b"-"));
        match self.count(fields) {
            _ if is_comment(fields, self.width) => false,
            _ if self.could_be_sample(fields) && has_values => true,
            (0, 1) => self.could_be_sample(fields) && cells().any(is_bare_word),
            (numbers, words) => numbers >= words && numbers > 0,
        }
    }

    pub fn is_wordy(&self, fields: &Strings) -> bool {
        let (numbers, words) = self.count(fields);
        words > numbers
    }

    /// The numbers and the words that a line has in the numeric columns.
    fn count(&self, fields: &Strings) -> (usize, usize) {
        let columns = self.numeric.iter().take_while(|&&column| column < fields.len());
        columns.fold((0, 0), |(numbers, words), &column| match self.notation.read(fields.get(column)) {
            Cell::Number(_) => (numbers + 1, words),
            Cell::Missing => (numbers, words),
            Cell::Word if matches!(fields.get(column), cell @ [_, _, ..] if is_stand_in(cell) && cell != b"...") => (numbers + 1, words),
            Cell::Word => (numbers, words + 1),
        })
    }
}
