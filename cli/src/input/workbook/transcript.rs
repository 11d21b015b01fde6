//! A sheet's cells as delimited text, in which each has the line and the column that it has in the sheet.

use std::{
    collections::HashSet,
    io::{self, BufRead, BufReader, BufWriter, Seek, Write},
};

use anyhow::{Context, Result, ensure};
use calamine::{DataRef, XlsxCellFormulaMetadataRecord as Cell};
use tempfile::{SpooledTempFile, spooled_tempfile};

use super::{
    cell_name,
    field::{self, DELIMITER},
    formulas::Formulas,
};
use crate::input::{
    Options,
    source::{Source, no_room_for_a_copy},
};

/// A longer transcript goes to a temporary file.
const LONGEST_IN_MEMORY: usize = 1 << 18;
/// Each line has a field for each column, so one stray cell could make a small sheet a vast text. It is
/// refused if it passes both of these.
const MOST_EMPTY_COLUMNS: usize = 1_000;
const MOST_WASTED_FIELDS: usize = 1 << 22;

pub struct Transcript {
    pub source: Source,
    /// Whether any cell of the type number is not whole.
    pub has_fractions: bool,
    pub formulas: Formulas,
}

impl Transcript {
    pub fn of<'a>(cells: impl Iterator<Item = Result<Cell<'a>>>, options: &Options) -> Result<Self> {
        let (mut lines, mut extent) = (RaggedLines::new(), Extent::default());
        let (mut formulas, mut has_fractions) = (Formulas::default(), false);
        for cell in cells {
            let Cell { pos: position @ (row, _), value, formula } = cell?;
            let is_blank = field::is_blank(&value);
            if is_blank && formula.is_none() {
                continue;
            }
            // A line that is skipped need only be there.
            if options.lines.skip_lines.iter().any(|lines| lines.contains(&(u64::from(row) + 1))) {
                lines.go_down_to(row)?;
                continue;
            }
            if formula.is_some() {
                formulas.add(position, &value);
            }
            if !is_blank {
                extent.add(position)?;
                has_fractions |= matches!(value, DataRef::Float(number) if number.fract() != 0.0);
                field::push(lines.go_to(position)?, &value, options.decimal.unwrap_or(b'.'));
            }
        }
        let text = lines.padded(extent.width()).with_context(no_room_for_a_copy)?;
        Ok(Self { source: text.into(), has_fractions, formulas })
    }
}

/// Where the cells so far lie. The size that a sheet declares is often wrong.
#[derive(Default)]
struct Extent {
    last: Option<(u32, u32)>,
    rightmost: (u32, u32),
    filled_rows: usize,
    filled_columns: HashSet<u32>,
}

impl Extent {
    fn width(&self) -> usize {
        self.rightmost.1 as usize + 1
    }

    fn add(&mut self, position @ (row, column): (u32, u32)) -> Result<()> {
        ensure!(self.last < Some(position), "it is damaged: cell {} is out of order", cell_name(position));
        self.filled_rows += usize::from(self.last.is_none_or(|last| last.0 < row));
        self.filled_columns.insert(column);
        self.last = Some(position);
        if column > self.rightmost.1 {
            self.rightmost = position;
        }
        let empty = self.width() - self.filled_columns.len();
        ensure!(
            empty <= MOST_EMPTY_COLUMNS.max(self.filled_columns.len())
                || empty.saturating_mul(self.filled_rows) <= MOST_WASTED_FIELDS,
            "cell {} lies beyond {empty} empty columns; clear it, or pass --skip-lines {} to leave out its line",
            cell_name(self.rightmost),
            u64::from(self.rightmost.0) + 1
        );
        Ok(())
    }
}

/// Each ends at its last cell, since the widest is known only at the end.
struct RaggedLines {
    finished: BufWriter<SpooledTempFile>,
    line: Vec<u8>,
    row: u32,
    column: u32,
}

impl RaggedLines {
    fn new() -> Self {
        Self { finished: new_text(), line: Vec::new(), row: 0, column: 0 }
    }

    fn go_down_to(&mut self, row: u32) -> Result<()> {
        while self.row < row {
            self.end_line().with_context(no_room_for_a_copy)?;
        }
        Ok(())
    }

    /// The line, ready for this cell's field.
    fn go_to(&mut self, position @ (row, column): (u32, u32)) -> Result<&mut Vec<u8>> {
        ensure!(self.row <= row, "it is damaged: cell {} is out of order", cell_name(position));
        self.go_down_to(row)?;
        self.line.extend((self.column..column).map(|_| DELIMITER));
        self.column = column;
        Ok(&mut self.line)
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.line.push(b'\n');
        self.finished.write_all(&self.line)?;
        self.line.clear();
        (self.row, self.column) = (self.row + 1, 0);
        Ok(())
    }

    /// With `width` fields in each line that has any cell.
    fn padded(mut self, width: usize) -> io::Result<SpooledTempFile> {
        self.end_line()?;
        let (mut ragged, mut padded, mut line) = (self.finished.into_inner()?, new_text(), self.line);
        ragged.rewind()?;
        let mut ragged = BufReader::new(ragged);
        while ragged.read_until(b'\n', &mut line)? > 0 {
            line.pop();
            let fields = 1 + memchr::memchr_iter(DELIMITER, &line).count();
            // The survey of a text would go on through a million lines that had nothing at all.
            let padding = if line.is_empty() { 1 } else { width - fields };
            line.resize(line.len() + padding, DELIMITER);
            line.push(b'\n');
            padded.write_all(&line)?;
            line.clear();
        }
        Ok(padded.into_inner()?)
    }
}

fn new_text() -> BufWriter<SpooledTempFile> {
    BufWriter::new(spooled_tempfile(LONGEST_IN_MEMORY))
}
