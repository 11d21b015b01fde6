//! Rows of totals, which are no samples. Their words or their sums give them away.

use anyhow::{Result, bail};

use crate::input::Strings;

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
/// These are ordinary labels too, so they count only in the last rows, one of which holds the means.
const STATISTICS: [&[u8]; 10] =
    [b"mean", b"average", b"avg", b"median", b"sd", b"std", b"stdev", b"min", b"max", b"count"];
/// The labelled rows that are remembered. Only a few can be what they claim.
const MOST_LABELLED: usize = 8;
/// Under fewer rows, a row may well be their sum by chance.
const FEWEST_ROWS: u64 = 4;
pub const REASON: &str = "totals";
const ASK: &str = "pass --totals yes to leave it out, or --totals no if it is a sample";

#[inline]
fn is_among(words: &[&[u8]], field: &[u8]) -> bool {
    let field = field.trim_ascii();
    let field = field.strip_suffix(b":").unwrap_or(field);
    words.iter().any(|word| word.eq_ignore_ascii_case(field))
}

#[inline]
pub fn is_summary_word(field: &[u8]) -> bool {
    is_among(&TOTALS, field) || is_among(&STATISTICS, field)
}

fn first_filled(fields: &Strings) -> &[u8] {
    fields.iter().find(|field| !field.is_empty()).unwrap_or_default()
}

pub fn is_labelled(fields: &Strings) -> bool {
    is_among(&TOTALS, first_filled(fields))
}

pub fn is_labelled_statistic(fields: &Strings) -> bool {
    is_among(&STATISTICS, first_filled(fields))
}

/// The sums of the samples, and the rows that claim to be those.
#[derive(Default)]
pub struct Totals {
    sums: Vec<f64>,
    rows: u64,
    /// The lines and values of the rows that are labelled as totals.
    labelled: Vec<(u64, Vec<f64>)>,
    /// The latest lines that are labelled as statistics.
    statistics: Vec<u64>,
}

impl Totals {
    pub fn new(columns: usize) -> Self {
        Self { sums: vec![0.0; columns], ..Self::default() }
    }

    pub fn add_rows(&mut self, values: &[f64]) {
        for row in values.chunks_exact(self.sums.len().max(1)) {
            add(&mut self.sums, row, 1.0);
            self.rows += 1;
        }
    }

    pub fn add_labelled(&mut self, line: u64, values: Vec<f64>) {
        if self.labelled.len() < MOST_LABELLED {
            self.labelled.push((line, values));
        }
    }

    pub fn add_statistic(&mut self, line: u64) {
        self.statistics.drain(..self.statistics.len().saturating_sub(MOST_LABELLED));
        self.statistics.push(line);
    }

    /// `later` counts its lines from `first_line`.
    pub fn merge(&mut self, later: Self, first_line: u64) {
        add(&mut self.sums, &later.sums, 1.0);
        self.rows += later.rows;
        later.labelled.into_iter().for_each(|(line, values)| self.add_labelled(first_line + line, values));
        later.statistics.into_iter().for_each(|line| self.add_statistic(first_line + line));
    }

    /// Whether a line is labelled as a statistic, and is among the latest that are.
    pub fn is_statistic(&self, line: u64) -> bool {
        self.statistics.contains(&line)
    }

    /// Says how many of the file's last samples, which have these `lines` and `values`, sum up the
    /// others, and checks the labelled rows. `are_totals` is the user's word on both.
    pub fn settle(mut self, lines: &[u64], values: &[f64], are_totals: Option<bool>) -> Result<usize> {
        let statistics = lines.iter().rev().take_while(|&&line| self.is_statistic(line)).count();
        let footer = || values.rchunks(self.sums.len()).take(statistics.max(1));
        let (mut others, count) = (self.sums.clone(), self.rows - footer().len() as u64);
        footer().for_each(|row| add(&mut others, row, -1.0));
        let means: Vec<f64> = others.iter().map(|sum| sum / count as f64).collect();
        let is_footer = if statistics > 0 {
            footer().any(|row| agreeing(row, &means, 1e-2).is_some())
        } else {
            match footer().find_map(|row| agreeing(row, &others, 1e-4)).filter(|_| count >= FEWEST_ROWS) {
                Some(columns) if columns as u64 * count < 3 * FEWEST_ROWS && are_totals.is_none() => {
                    bail!("line {} is the sum of the lines above; {ASK}", lines[lines.len() - 1])
                }
                columns => columns.is_some(),
            }
        };
        if is_footer {
            self.sums = others;
        }
        for (line, values) in self.labelled.iter().filter(|_| are_totals.is_none()) {
            if agreeing(values, &self.sums, 1e-2).is_none() {
                bail!("line {line} is labelled as a total, but is not the sum of the other lines; {ASK}");
            }
        }
        Ok(if is_footer { statistics.max(1) } else { 0 })
    }
}

/// A missing value adds nothing.
fn add(sums: &mut [f64], row: &[f64], sign: f64) {
    sums.iter_mut()
        .zip(row)
        .for_each(|(sum, &value)| *sum += if value.is_nan() { 0.0 } else { sign * value });
}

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
