//! A small table of results, for the terminal or for a page.

use std::fmt;

use super::printable;

pub struct Grid {
    /// The first row is the header. The first column is text, and the others are numbers.
    pub rows: Vec<Vec<String>>,
    /// What was too much to show.
    pub omitted: Option<String>,
}

impl fmt::Display for Grid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width =
            |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.rows[0].len()).map(|column| width(column).min(60)).collect();
        for row in &self.rows {
            write!(formatter, "{:1$}", printable(&row[0]), widths[0])?;
            for (cell, width) in row.iter().zip(&widths).skip(1) {
                write!(formatter, "  {cell:>width$}")?;
            }
            writeln!(formatter)?;
        }
        self.omitted.iter().try_for_each(|omitted| writeln!(formatter, "{omitted}"))
    }
}

/// Five significant digits, or a little more.
pub fn significant(value: f64) -> String {
    match value.abs().log10().floor() {
        _ if value == 0.0 || !value.is_finite() => value.to_string(),
        exponent @ -3.0..7.0 => format!("{value:.*}", (4.0 - exponent).max(0.0) as usize),
        _ => format!("{value:.4e}"),
    }
}
