//! What the user says of the input files.

use std::{ops::RangeInclusive, path::PathBuf};

use anyhow::ensure;
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use encoding_rs::Encoding;

use super::roles::Roles;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Input")]
#[group(id = "input")]
pub struct Options {
    /// Delimited text, .xlsx, .npy, Parquet, Matrix Market, a 10x folder or a PLINK .bed. Several files
    /// are shards of one table, or the chromosomes of one cohort. `-` is standard input
    #[arg(value_name = "FILE", default_value = "-", help_heading = None)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub roles: Roles,

    /// The sheet of a workbook: its name, or its position from 1 [default: the only one with cells]
    #[arg(long, value_name = "SHEET")]
    pub sheet: Option<String>,

    /// The file has a sample in each column, and a feature in each row
    #[arg(long, value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub transpose: Option<bool>,

    /// What separates the fields: a character, `tab` or `space` [default: detected]
    #[arg(long, value_name = "C", value_parser = delimiter)]
    pub delimiter: Option<u8>,

    /// The decimal mark [default: detected]
    #[arg(long, value_name = "C", value_parser = PossibleValuesParser::new([".", ","]).map(|mark| mark.as_bytes()[0]))]
    pub decimal: Option<u8>,

    /// Whether the numbers are known to have decimal points, which shows nothing of what a comma means.
    #[arg(skip)]
    pub assumes_point: bool,

    /// Whether a line of names comes before the data [default: detected]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub header: Option<bool>,

    /// Whether rows that look like totals are such, and so no samples [default: detected]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub totals: Option<bool>,

    /// Ask about no sample for lying far from the others, summing them or following a title
    #[arg(long)]
    pub all_samples: bool,

    /// Quotes are characters like any other
    #[arg(long)]
    pub no_quotes: bool,

    /// For a PLINK file set: how many pairs of autosomes the species has. A fit leaves out X, Y and MT
    #[arg(long, value_name = "N", default_value_t = wgpca::plink::HUMAN_AUTOSOMES)]
    pub autosomes: u32,

    #[command(flatten)]
    pub lines: Lines,
}

/// How bytes become lines of text, and which of those are passed over.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Lines {
    /// Lines to leave out of each file, counted from 1: `2` is the second, `1-13` the first
    /// thirteen, and `40-` all from the fortieth on
    #[arg(long, value_name = "LINES,...", value_delimiter = ',', value_parser = line_range)]
    pub skip_lines: Vec<RangeInclusive<u64>>,

    /// The character that starts a line of comment, or `none` [default: `#`, unless the line could
    /// be a sample]
    #[arg(long, value_name = "C", value_parser = comment)]
    pub comment: Option<Comment>,

    /// Such as windows-1252, gbk or shift_jis [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comment {
    Mark(u8),
    None,
}

impl Options {
    pub fn transposes(&self) -> bool {
        self.transpose == Some(true)
    }

    /// Refuses a flag that is meant for none of the files, of which `workbooks` are such.
    pub fn check_formats(&self, workbooks: usize) -> anyhow::Result<()> {
        ensure!(self.sheet.is_none() || workbooks > 0, "--sheet is for an .xlsx workbook, and this is none");
        let is_for_text = self.delimiter.is_some() || self.no_quotes || self.lines.encoding.is_some();
        ensure!(
            !is_for_text || workbooks < self.files.len(),
            "--delimiter, --no-quotes and --encoding are for text, and this is a workbook"
        );
        Ok(())
    }

    /// Each of these flags already says that what is in doubt is a sample.
    pub fn doubts_leading_samples(&self) -> bool {
        !self.all_samples && self.header != Some(false) && self.totals != Some(false)
    }
}

fn line_range(given: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = given.split_once('-').unwrap_or((given, given));
    match (first.parse(), if last.is_empty() { Ok(u64::MAX) } else { last.parse() }) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("give a line such as 2, or a range such as 1-13 or 40-"),
    }
}

fn comment(given: &str) -> Result<Comment, &'static str> {
    match given.as_bytes() {
        b"none" => Ok(Comment::None),
        &[mark] if mark.is_ascii_graphic() => Ok(Comment::Mark(mark)),
        _ => Err("give one ASCII character, or `none`"),
    }
}

fn encoding(given: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(given.as_bytes())
        .ok_or("give a name such as utf-16le, windows-1252, gbk or shift_jis")
}

fn delimiter(given: &str) -> Result<u8, &'static str> {
    match given.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n.+-".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character that is no quote and no part of a number, or `tab` or `space`"),
    }
}
