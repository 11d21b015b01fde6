//! Rows of totals, which are no samples. Their words or their sums give them away.

use anyhow::{Result, bail};

use crate::input::{LeftOut, Strings};

const TOTALS: [&[u8]; 10] = [
    b"total",
    b"totals",
    b"grand total",
    b"subtotal",
    b"sum",
    b"totale",
    b"totaal",
    b"summe",
    b"gesamt",
    b"suma",
];
/// These are ordinary labels too, so they count only on the last row.
const MEANS: [&[u8]; 3] = [b"mean", b"average", b"avg"];
/// Under fewer rows, a row may well be their sum by chance.
const FEWEST_ROWS: u64 = 4;
pub const REASON: &str = "totals";

#[inline]
fn is_among(words: &[&[u8]], field: &[u8]) -> bool {
    let field = field.trim_ascii();
    let field = field.strip_suffix(b":").unwrap_or(field);
    words.iter().any(|word| word.eq_ignore_ascii_case(field))
}

#[inline]
pub fn is_summary_word(field: &[u8]) -> bool {
    is_among(&TOTALS, field) || is_among(&MEANS, field)
}

fn first_filled(fields: &Strings) -> &[u8] {
    fields.iter().find(|field| !field.is_empty()).unwrap_or_default()
}

pub fn is_labelled(fields: &Strings) -> bool {
    is_among(&TOTALS, first_filled(fields))
}

pub fn is_labelled_mean(fields: &Strings) -> bool {
    is_among(&MEANS, first_filled(fields))
}

/// The sums of the samples, and the rows that claim to be those.
#[derive(Default)]
pub struct Totals {
    sums: Vec<f64>,
    rows: u64,
    /// The lines and values of the rows that are labelled as totals.
    labelled: Vec<(u64, Vec<f64>)>,
    /// The latest line that is labelled as a mean.
    pub mean_line: Option<u64>,
}

impl Totals {
    pub fn new(columns: usize) -> Self {
        Self { sums: vec![0.0; columns], ..Self::default() }
    }

    pub fn add_rows(&mut self, values: &[f64]) {
        for row in values.chunks_exact(self.sums.len().max(1)) {
            self.sums
                .iter_mut()
                .zip(row)
                .for_each(|(sum, &value)| *sum += if value.is_nan() { 0.0 } else { value });
            self.rows += 1;
        }
    }

    pub fn add_labelled(&mut self, line: u64, values: Vec<f64>) {
        // Only a few rows can all be the totals, and one that is not will be asked about.
        if self.labelled.len() < 8 {
            self.labelled.push((line, values));
        }
    }

    /// `later` counts its lines from `first_line`.
    pub fn merge(&mut self, later: Self, first_line: u64) {
        self.sums.iter_mut().zip(later.sums).for_each(|(sum, more)| *sum += more);
        self.rows += later.rows;
        later.labelled.into_iter().for_each(|(line, values)| self.add_labelled(first_line + line, values));
        self.mean_line = later.mean_line.map(|line| first_line + line).or(self.mean_line);
    }

    /// Says whether the `last` row, on `line`, sums up the others, and checks the labelled rows.
    /// `are_totals` is the user's word on both.
    pub fn settle(
        mut self,
        line: u64,
        last: &[f64],
        are_totals: Option<bool>,
        left_out: &mut LeftOut,
    ) -> Result<bool> {
        let others: Vec<f64> = self.sums.iter().zip(last).map(|(sum, value)| sum - value).collect();
        let count = self.rows.saturating_sub(1);
        let is_total = if self.mean_line == Some(line) {
            let means: Vec<f64> = others.iter().map(|sum| sum / count as f64).collect();
            agreeing(last, &means, 1e-2).is_some()
        } else {
            match agreeing(last, &others, 1e-4).filter(|_| count >= FEWEST_ROWS) {
                Some(columns) if columns as u64 * count < 3 * FEWEST_ROWS && are_totals.is_none() => {
                    bail!("line {line} is the sum of the lines above; {ASK}")
                }
                columns => columns.is_some(),
            }
        };
        if is_total {
            left_out.add(line, REASON);
            self.sums = others;
        }
        for (line, values) in self.labelled.iter().filter(|_| are_totals.is_none()) {
            if agreeing(values, &self.sums, 1e-2).is_none() {
                bail!("line {line} is labelled as a total, but is not the sum of the other lines; {ASK}");
            }
        }
        Ok(is_total)
    }
}

const ASK: &str = "pass --totals yes to leave it out, or --totals no if it is a sample";

/// How many of a row's values are the `expected` ones, if at least half are. Some columns of a
/// totals row are often blank, or averaged.
fn agreeing(values: &[f64], expected: &[f64], tolerance: f64) -> Option<usize> {
    let telling = || {
        values
            .iter()
            .zip(expected)
            .filter(|&(&value, &expected)| value.is_finite() && (value, expected) != (0.0, 0.0))
    };
    let agreeing =
        telling().filter(|&(value, expected)| (value - expected).abs() <= tolerance * value.abs()).count();
    (agreeing > 0 && 2 * agreeing >= telling().count()).then_some(agreeing)
}
