//! Whether a row is the sum of others.

use anyhow::{Result, bail};

use super::ASK;

/// Under fewer rows, a row may well be their sum by chance.
const FEWEST_ROWS: u64 = 4;
/// What rounding leaves between a labelled row and the figures that it claims to hold.
pub const ROUNDING: f64 = 1e-2;
/// The same for a row that only its values give away.
const UNLABELLED_ROUNDING: f64 = 1e-4;

#[derive(Clone, Default)]
pub struct Sums {
    pub columns: Vec<f64>,
    pub rows: u64,
}

impl Sums {
    pub fn of<'a>(width: usize, rows: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let mut sums = Self { columns: vec![0.0; width], rows: 0 };
        rows.into_iter().for_each(|row| sums.add(row, 1));
        sums
    }

    /// `values` stand for so many `rows`. A missing value adds nothing.
    #[inline]
    pub fn add(&mut self, values: &[f64], rows: u64) {
        self.columns.iter_mut().zip(values).for_each(|(sum, &value)| *sum += or_zero(value));
        self.rows += rows;
    }

    pub fn without<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Self {
        let mut sums = self.clone();
        for row in rows {
            sums.columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum -= or_zero(value));
            sums.rows -= 1;
        }
        sums
    }

    pub fn means(&self) -> Vec<f64> {
        self.columns.iter().map(|sum| sum / self.rows as f64).collect()
    }

    /// Whether an unlabelled `row` holds these sums. `terms` are some of the rows that they add up.
    pub fn are_in(&self, row: &[f64], line: u64, terms: &[&[f64]], are_totals: Option<bool>) -> Result<bool> {
        let Some(columns) = agreeing(row, &self.columns, UNLABELLED_ROUNDING) else { return Ok(false) };
        if self.rows < FEWEST_ROWS && (self.rows < 2 || columns.len() < 3) {
            return Ok(false);
        }
        // A column of mostly zeros, or with one huge value twice, adds up by chance.
        let is_proof = |&&column: &&usize| {
            let values = || terms.iter().map(|term| or_zero(term[column]));
            values().filter(|&value| value != 0.0).count() >= terms.len().min(3)
                && !values().any(|value| is_near(row[column], value, UNLABELLED_ROUNDING))
        };
        match columns.iter().filter(is_proof).count() as u64 {
            0 if columns.len() < telling(row, &self.columns).count() => Ok(false),
            proofs if proofs * self.rows >= 3 * FEWEST_ROWS || are_totals.is_some() => Ok(true),
            _ => bail!("line {line} is the sum of the other lines; {ASK}"),
        }
    }
}

#[inline(always)]
fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

fn is_near(value: f64, expected: f64, tolerance: f64) -> bool {
    (value - expected).abs() <= tolerance * value.abs()
}

fn telling(values: &[f64], expected: &[f64]) -> impl Iterator<Item = usize> {
    (0..values.len()).filter(|&at| values[at].is_finite() && (values[at], expected[at]) != (0.0, 0.0))
}

/// The columns where a row has the `expected` values, if at least half do. Some columns of a
/// totals row are often blank, or averaged.
pub fn agreeing(values: &[f64], expected: &[f64], tolerance: f64) -> Option<Vec<usize>> {
    let columns: Vec<usize> =
        telling(values, expected).filter(|&at| is_near(values[at], expected[at], tolerance)).collect();
    (!columns.is_empty() && 2 * columns.len() >= telling(values, expected).count()).then_some(columns)
}
