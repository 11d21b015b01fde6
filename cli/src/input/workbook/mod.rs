//! Excel workbooks.
//!
//! The `archive` is checked, one of its `tabs` is chosen, and a `transcript` of that sheet's cells goes
//! to the reader of text. So a sheet has the same rules as the table saved as CSV.

mod archive;
mod field;
mod formulas;
mod tabs;
mod transcript;

use std::io::Cursor;

use anyhow::{Context, Result, anyhow};
pub use archive::is_workbook;
use archive::{Archive, DAMAGED};
use bytes::Bytes;
use calamine::{Reader, Xlsx};
use transcript::Transcript;

use super::{
    LeftOut, Options, Strings,
    names::Names,
    panics::caught,
    shard::{Column, Rows, Selection, Shard},
    spelled,
    text::Notation,
    text::Text,
};

type Workbook = Xlsx<Cursor<Bytes>>;

pub struct Sheet {
    text: Text,
    /// These two are those of `text`, with their line breaks back.
    columns: Vec<Column>,
    lines_of_labels: Vec<Strings>,
}

impl Sheet {
    /// `known` are the names that a model or an earlier file has for the features.
    pub fn open(file: Bytes, options: &Options, known: &[String]) -> Result<Self> {
        let (archive, transcript) =
            caught(|| transcribe(file, options)).unwrap_or_else(|_| Err(anyhow!(DAMAGED)))?;
        let mut text_options = Options {
            delimiter: Some(field::DELIMITER),
            no_quotes: true,
            assumes_point: transcript.has_fractions,
            ..options.clone()
        };
        text_options.lines.encoding = None;
        let sheet = Text::open(transcript.source, &text_options, known, true).map(Self::new);

        // Formulas with no results come first, as they may be why the text is no table.
        let columns = sheet.as_ref().ok().filter(|_| !options.transposes()).map_or(&[][..], Self::columns);
        let names = Names::new(columns);
        let dropped = Vec::from_iter(options.roles.drop.iter().filter_map(|given| names.find(given).ok()));
        transcript.formulas.check(archive.awaits_calculation, &dropped)?;
        sheet
    }

    fn new(text: Text) -> Self {
        let restored = |column: &Column| Column {
            name: column.name.as_ref().map(|name| spelled(&field::restored(name.as_bytes()))),
            content: column.content,
        };
        let columns = text.columns().iter().map(restored).collect();
        Self { columns, lines_of_labels: text.lines_of_labels().iter().map(all_restored).collect(), text }
    }
}

fn transcribe(file: Bytes, options: &Options) -> Result<(Archive, Transcript)> {
    let archive = Archive::check(&file)?;
    let mut workbook = Xlsx::new(Cursor::new(file)).map_err(damaged)?;
    let name = tabs::choose(&mut workbook, options.sheet.as_deref())?;
    let mut cells = workbook.worksheet_cells_reader(&name).map_err(damaged)?;
    let cells = std::iter::from_fn(|| cells.next_cell_with_formula_metadata().map_err(damaged).transpose());
    Ok((archive, Transcript::of(cells, options).with_context(|| format!("sheet `{name}`"))?))
}

fn damaged(error: impl std::fmt::Display) -> anyhow::Error {
    anyhow!("{DAMAGED} ({error})")
}

fn all_restored(texts: &Strings) -> Strings {
    texts.iter().map(field::restored).collect()
}

/// As the user sees it, such as `B3`. Both count from 0.
fn cell_name((row, column): (u32, u32)) -> String {
    let places = std::iter::successors(Some(column), |rest| (rest / 26).checked_sub(1));
    let letters = Vec::from_iter(places.map(|rest| char::from(b'A' + (rest % 26) as u8)));
    format!("{}{}", String::from_iter(letters.iter().rev()), u64::from(row) + 1)
}

impl Shard for Sheet {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> f64 {
        self.text.expected_rows()
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        self.text.read(selection, &mut |rows| visit(Rows { texts: all_restored(&rows.texts), ..rows }))
    }

    fn notation(&self) -> Notation {
        self.text.notation()
    }

    fn is_sheet(&self) -> bool {
        true
    }

    fn lines_of_labels(&self) -> &[Strings] {
        &self.lines_of_labels
    }

    fn unit(&self) -> &'static str {
        self.text.unit()
    }
}
