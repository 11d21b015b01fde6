//! Where the samples start, and which of the lines above them names the columns.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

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
    /// The header's places among the records, and its names, one a column.
    pub header: Option<(Range<usize>, Strings)>,
    pub first_sample: usize,
}

impl Body {
    /// `None` if no line has a number.
    pub fn of(records: &[Record], notation: Notation) -> Option<Self> {
        let has_number = |fields: &&Strings| fields.iter().any(|field| notation.number(field).is_some());
        let lines = records.iter().map(|record| &record.fields).filter(|fields| !is_comment(fields, 1));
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
        if has_header != Some(false)
            && let Some((at, names)) = self.header_of_words(above)?
        {
            let (lines, names) = self.with_levels(above, at, names);
            let first = (lines.end..above.len()).find(|&at| self.is_faulty_sample(&records[at].fields));
            let first_sample = first.unwrap_or(records.len()).min(sample_from(lines.end));
            return Ok(Top { header: Some((lines, names)), first_sample });
        }
        let first = sample_from(0);
        let header =
            |at: usize, names| Top { header: Some((at..at + 1, names)), first_sample: sample_from(at + 1) };
        let is_short_sample = |Record { fields, .. }: &Record| {
            let numbers = fields.iter().filter(|field| self.notation.number(field).is_some()).count();
            2 * numbers > self.numeric.len().max(2) && !is_comment(fields, self.width)
        };
        if let Some(at) = records[..first].iter().rposition(is_short_sample) {
            let Record { fields, line, ends_with_quote, .. } = &records[at];
            return match self.aligned(fields).filter(|_| has_header != Some(false)) {
                Some(names) if *ends_with_quote || has_header.is_some() => Ok(header(at, names)),
                names => bail!(
                    "line {line} has numbers, but fewer fields than the lines under it; pass {}--skip-lines {line} to leave it out",
                    if names.is_some() { "--header yes if it names the columns, or " } else { "" }
                ),
            };
        }
        let is_header = match (records.get(first), has_header) {
            (Some(_), Some(has_header)) => has_header,
            (Some(record), None) => {
                numeric_header::has_known_names(record, known)?
                    || numeric_header::is_header(record, &records[first + 1..], &self.numeric, self.notation)?
            }
            (None, _) => false,
        };
        Ok(if is_header {
            header(first, records[first].fields.clone())
        } else {
            Top { header: None, first_sample: first }
        })
    }

    /// If the line `at` repeats its `names`, the lines beside it are joined to it, as in `Close AAA`.
    fn with_levels(&self, above: &[Record], at: usize, names: Strings) -> (Range<usize>, Strings) {
        // Units have nothing over the rows' names.
        let level = |record: &Record| {
            self.names(&record.fields).filter(|level| level.get(0).is_empty() == names.get(0).is_empty())
        };
        let start = at - above[..at].iter().rev().map_while(level).count();
        let levels: Vec<Strings> = above[start..].iter().map_while(level).collect();
        let repeats = |names: &Strings| self.distinct(names) < self.count(names).1;
        if levels.len() < 2 || !repeats(&levels[0]) {
            return (at..at + 1, names);
        }
        // Under several levels, pandas gives the name of the index a line of its own.
        let end = start + levels.len();
        let end = end + usize::from(above.get(end).is_some_and(|record| filled_width(&record.fields) == 1));
        let joined = |column| match self.numeric.binary_search(&column) {
            Ok(_) if repeats(&names) => {
                Vec::from_iter(levels.iter().map(|level| level.get(column))).join(&b' ')
            }
            _ => names.get(column).to_vec(),
        };
        (start..end, (0..names.len()).map(joined).collect())
    }

    /// How many of the numeric columns the names tell apart.
    fn distinct(&self, names: &Strings) -> usize {
        let names = self.numeric.iter().map(|&column| names.get(column)).filter(|name| !name.is_empty());
        names.collect::<HashSet<_>>().len()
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
            let distinct = self.distinct(&names);
            // Units have nothing over the rows' names, and may differ where the names repeat.
            let is_units = names.get(0).is_empty()
                && matches!(&best, Some((above, header)) if *above + 1 == at && Strings::iter(header).all(|name| !name.is_empty()));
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
        self.aligned(fields)
            .filter(|names| self.is_wordy(names) && 2 * self.count(names).1 >= self.numeric.len())
    }

    fn aligned(&self, fields: &Strings) -> Option<Strings> {
        match fields.len() {
            // R writes no name for the row names.
            len if len + 1 == self.width && self.starts_with_names => {
                Some([&[][..]].into_iter().chain(fields.iter()).collect())
            }
            len => (len >= self.width && filled_width(fields) <= self.fields).then(|| fields.clone()),
        }
    }

    /// Whether a line has a name in every column of numbers, and so heads a table of its own.
    pub fn is_another_header(&self, fields: &Strings) -> bool {
        let has_amount = || fields.iter().any(is_amount);
        self.numeric.len() > 1 && self.count(fields).1 == self.numeric.len() && !has_amount()
    }

    fn could_be_sample(&self, fields: &Strings) -> bool {
        fields.len() >= self.width
            && filled_width(fields) > 0
            && !is_remark(fields, self.width, self.notation)
            && !is_comment(fields, self.width)
    }

    /// Whether a line under the header may be a sample, if a bad one. Units have no number or amount,
    /// and are more than one bare word.
    fn is_faulty_sample(&self, fields: &Strings) -> bool {
        let cells = self.numeric.iter().map(|&column| fields.get(column)).filter(|cell| !cell.is_empty());
        let is_value = |cell: &[u8]| is_amount(cell) || (is_stand_in(cell) && cell != b"-");
        let is_faulty = match Vec::from_iter(cells)[..] {
            [] | [[b'(' | b'[', ..]] => false,
            [cell] => is_value(cell) || self.could_be_sample(fields),
            ref cells => {
                cells.iter().any(|cell| is_value(cell))
                    || (!fields.get(0).is_empty() && cells.iter().all(|cell| cell == b"-"))
            }
        };
        is_faulty && !is_comment(fields, self.width)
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
