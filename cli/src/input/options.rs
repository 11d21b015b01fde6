//! What the user says of the input files.

use std::path::PathBuf;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};

use super::roles::Roles;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Input")]
#[group(id = "input")]
pub struct Options {
    /// Delimited text, .npy, Parquet or Matrix Market. Several files are shards of one table.
    /// `-` is standard input
    #[arg(value_name = "FILE", default_value = "-", help_heading = None)]
    pub files: Vec<PathBuf>,

    #[command(flatten)]
    pub roles: Roles,

    /// The file has a sample in each column, and a feature in each row
    #[arg(long)]
    pub transpose: bool,

    /// What separates the fields: a character, `tab` or `space` [default: detected]
    #[arg(long, value_name = "C", value_parser = delimiter)]
    pub delimiter: Option<u8>,

    /// The decimal mark [default: detected]
    #[arg(long, value_name = "C", value_parser = PossibleValuesParser::new([".", ","]).map(|mark| mark.as_bytes()[0]))]
    pub decimal: Option<u8>,

    /// Whether a line of names comes before the data [default: detected]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub header: Option<bool>,

    /// Whether rows that look like totals are such, and so no samples [default: detected]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub totals: Option<bool>,
}

fn delimiter(given: &str) -> Result<u8, &'static str> {
    match given.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n.+-".contains(&byte) => Ok(byte),
        _ => Err("give one ASCII character that is no quote and no part of a number, or `tab` or `space`"),
    }
}
