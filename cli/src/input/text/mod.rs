//! Delimited text, as people save it.
//!
//! The start of a file shows its `dialect` and its `header`, which make up its `layout`. Then its
//! `rows` are read, a `piece` to each thread.

mod dialect;
mod header;
mod layout;
mod number;
mod numeric_header;
mod piece;
mod record;
mod rows;
mod split;
mod tally;
mod totals;

use std::io::Read;

use anyhow::{Result, ensure};
pub use layout::Layout;
pub use number::{Cell, Notation};
pub use rows::read_rows;
use tally::Tally;
pub use totals::{REASON as TOTALS, totals_among};

use super::{
    LeftOut, Options, Strings,
    lines::{SKIPPED, skipper},
    options::Lines,
    shard::{Column, Content, Rows, Selection, Shard},
    source::Source,
};

const LONGEST_LINE: usize = 1 << 27;
const TOO_LONG: &str = "is longer than the limit of 128 MiB";
const UNCLOSED_QUOTE: &str =
    ": a quote is not closed; if quotes are characters like any other, pass --no-quotes";
/// How much of a file is surveyed, unless its lines are very long.
const HEAD: usize = 1 << 18;
/// With more columns, the best route depends on the number of rows, which a pipe does not tell.
const WIDEST_PIPE: usize = 1_024;

pub struct Text {
    source: Source,
    lines: Lines,
    layout: Layout,
    expected_rows: f64,
}

impl Text {
    /// `known` are the names that a model or an earlier file has for the features.
    pub fn open(
        mut source: Source,
        options: &Options,
        known: &[String],
        is_read_again: bool,
    ) -> Result<Self> {
        let (head, is_whole) = head(&mut source, &options.lines)?;
        let layout = Layout::survey(&head, options, known)?;
        ensure!(
            is_whole || !layout.columns.is_empty(),
            "its first {} bytes have no rows of numbers",
            head.len()
        );
        let is_undecided = layout.columns.iter().any(|column| column.content == Content::EMPTY);
        if ((is_read_again || is_undecided) && source.is_pipe()) || layout.columns.len() > WIDEST_PIPE {
            source.spool()?;
        }
        let size = if is_whole { Some(head.len() as u64) } else { source.size()? };
        let expected_rows = size.map_or(f64::INFINITY, |size| size as f64 / layout.line_len);
        let mut text = Self { source, lines: options.lines.clone(), layout, expected_rows };
        if is_undecided {
            text.survey_empty_columns()?;
        }
        Ok(text)
    }

    /// A column that is empty in the first lines may have values further down.
    fn survey_empty_columns(&mut self) -> Result<()> {
        let columns = &self.layout.columns;
        let texts: Vec<usize> =
            (0..columns.len()).filter(|&column| columns[column].content == Content::EMPTY).collect();
        let (mut tallies, notation) = (vec![Tally::default(); texts.len()], self.layout.notation);
        let selection = Selection { features: Vec::new(), texts };

        self.read(&selection, &mut |rows| {
            let places = (0..selection.texts.len()).cycle();
            rows.texts.iter().zip(places).for_each(|(field, at)| tallies[at].add(field, notation));
            Ok(())
        })?;

        for (column, tally) in selection.texts.into_iter().zip(tallies) {
            self.layout.columns[column].content = tally.content();
        }
        Ok(())
    }
}

impl Shard for Text {
    fn notation(&self) -> Notation {
        self.layout.notation
    }

    fn columns(&self) -> &[Column] {
        &self.layout.columns
    }

    fn expected_rows(&self) -> f64 {
        self.expected_rows
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        let mut reader = skipper(self.source.reader()?, &self.lines);
        let outcome = read_rows(&mut reader, &self.layout, selection, visit);
        self.source.check_unchanged()?;
        reader.left_out.append(outcome?);
        Ok(reader.left_out)
    }

    fn lines_of_labels(&self) -> &[Strings] {
        &self.layout.lines_of_labels
    }

    fn unit(&self) -> &'static str {
        "line"
    }
}

/// The first whole lines, and whether they are all that there is.
fn head(source: &mut Source, options: &Lines) -> Result<(Vec<u8>, bool)> {
    let mut len = HEAD;
    loop {
        let (raw, mut head) = (source.head(len)?, Vec::new());
        skipper(&raw[..], options).read_to_end(&mut head)?;
        let start = &head[..head.len().min(1 << 10)];
        let controls = start.iter().filter(|byte| matches!(byte, ..b'\t' | 0x0e..0x1b)).count();
        ensure!(
            controls <= 2 + start.len() / 32,
            "it is not text, .xlsx, .npy, Parquet or Matrix Market; unpack an archive, or give its --encoding"
        );
        if raw.len() < len {
            head.push(b'\n');
            return Ok((head, true));
        }
        let lines = split::whole_lines(&head);
        let count = lines
            .split(|byte| matches!(byte, b'\n' | b'\r'))
            .filter(|line| !line.is_empty() && *line != SKIPPED)
            .take(64)
            .count();
        ensure!(head.len() - lines.len() <= LONGEST_LINE, "line {} {TOO_LONG}", count + 1);
        // The longer the lines, the fewer are enough.
        if count >= 64 || (count >= 4 && count * len >= 64 * HEAD) || len > 2 * LONGEST_LINE {
            head.truncate(lines.len());
            return Ok((head, false));
        }
        len = if len == LONGEST_LINE { len + HEAD } else { 2 * len };
    }
}
