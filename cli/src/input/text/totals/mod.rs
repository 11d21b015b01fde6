//! Rows of totals, which are no samples. A row is left out only if its label and its values agree that
//! it is one, or if the user says so. Either sign alone is asked about.

mod columns;
mod labels;
mod sums;

use anyhow::{Result, ensure};
pub use columns::totals_among;
pub use labels::Label;
use sums::{ROUNDING, Sums, agreeing};

/// The labelled rows that are remembered. Only a few can be what they claim.
const MOST_LABELLED: usize = 8;
/// The last rows are searched for a sum of the others, up to so many values.
const SEARCHED_VALUES: usize = 1 << 18;
pub const REASON: &str = "totals";
const ASK: &str = "pass --totals yes to leave out all such, or --totals no to keep all that --skip-lines and --drop do not name";

/// A row's line, and its values.
type Row<'a> = (u64, &'a [f64]);

/// What the user has said: `--totals yes`, and `--all-samples`.
#[derive(Clone, Copy)]
pub struct Rules {
    pub are_totals: bool,
    pub all_samples: bool,
}

/// The sums of the samples, and the rows that claim to be those.
#[derive(Default)]
pub struct Totals {
    sums: Sums,
    /// The lines and values of the rows that are labelled as totals.
    labelled: Vec<(u64, Vec<f64>)>,
    /// The latest lines that are labelled as means or other statistics.
    statistics: Vec<(u64, Label)>,
    /// The first sample, which may add up the others, as `World` does above the countries.
    first: Option<(u64, Vec<f64>)>,
}

impl Totals {
    pub fn new(columns: usize) -> Self {
        Self { sums: Sums::new(columns), ..Self::default() }
    }

    pub fn add_rows(&mut self, lines: &[u64], values: &[f64]) {
        self.first = lines.first().map(|&line| (line, values[..self.sums.columns.len()].to_vec()));
        values.chunks_exact(self.sums.columns.len().max(1)).for_each(|row| self.sums.add(row, 1));
    }

    pub fn add_total(&mut self, line: u64, values: Vec<f64>) {
        if self.labelled.len() < MOST_LABELLED {
            self.labelled.push((line, values));
        }
    }

    pub fn add_statistic(&mut self, line: u64, label: Label) {
        self.statistics.drain(..self.statistics.len().saturating_sub(MOST_LABELLED));
        self.statistics.push((line, label));
    }

    /// `later` counts its lines from `first_line`.
    pub fn merge(&mut self, later: Self, first_line: u64) {
        self.sums.add(&later.sums.columns, later.sums.rows);
        self.first = self.first.take().or(later.first.map(|(line, values)| (first_line + line, values)));
        later.labelled.into_iter().for_each(|(line, values)| self.add_total(first_line + line, values));
        later.statistics.into_iter().for_each(|(line, label)| self.add_statistic(first_line + line, label));
    }

    /// Whether a line is labelled as a statistic, and is among the latest that are.
    pub fn is_statistic(&self, line: u64) -> bool {
        self.statistics.iter().any(|statistic| statistic.0 == line)
    }

    /// The `lines` of the totals among the file's last samples, which have these `values`.
    pub fn settle(
        &self,
        lines: &[u64],
        values: &[f64],
        rules: Rules,
        describe: &dyn Fn(u64) -> String,
    ) -> Result<Vec<u64>> {
        let width = self.sums.columns.len();
        let rows = lines.iter().copied().zip(values.chunks(width)).rev();
        let rows: Vec<Row<'_>> = rows.take((SEARCHED_VALUES / width).max(2 * MOST_LABELLED)).collect();
        let (footer, rows) = rows.split_at(self.footer_len(&rows, rules, describe)?);
        let sums = self.sums.without(footer.iter().map(|row| row.1));

        let is_sum = |&(line, values): &Row<'_>| {
            sums.are_twice(values, rows.iter().filter(|row| row.0 != line).map(|row| row.1))
        };
        let first = self.first.iter().map(|(line, values)| (*line, &values[..]));
        let sum =
            rows.iter().copied().chain(first).filter(|_| rules.are_totals || !rules.all_samples).find(is_sum);
        if let Some((line, _)) = sum {
            // In a long file, the first sample is passed on before the sums are known.
            let is_held = line >= lines[0];
            let ask = if is_held { ASK } else { &format!("pass --skip-lines {line} or --totals no") };
            ensure!(rules.are_totals && is_held, "{} is the sum of the others; {ask}", describe(line));
        }
        for (line, values) in self.labelled.iter().filter(|_| !rules.are_totals) {
            ensure!(
                agreeing(values, &sums.columns, ROUNDING).is_some(),
                "{} is labelled as a total, but is not the sum of all the others; {ASK}",
                describe(*line)
            );
        }
        Ok(sum.iter().chain(footer.iter().rev()).map(|row| row.0).collect())
    }

    /// How many of the `rows`, which run from the last upwards, are statistics of the others.
    fn footer_len(&self, rows: &[Row<'_>], rules: Rules, describe: &dyn Fn(u64) -> String) -> Result<usize> {
        let holds_means = |&count: &usize| {
            let ((line, values), others) = (rows[count - 1], rows[..count].iter().map(|row| row.1));
            self.statistics.contains(&(line, Label::Mean))
                && agreeing(values, &self.sums.without(others).means(), ROUNDING).is_some()
        };
        let from_means = (1..=rows.len().min(MOST_LABELLED)).find(holds_means);
        let below = from_means.unwrap_or(0);
        let count = below + rows[below..].iter().take_while(|row| self.is_statistic(row.0)).count();
        // One such label further up may be a name, but more show that they are classes.
        let are_classes = from_means.is_none() && self.statistics.len() > count + 1;
        if count == 0 || are_classes || self.sums.rows < count as u64 + 2 {
            return Ok(0);
        }
        ensure!(
            rules.are_totals || (from_means == Some(count) && self.statistics.len() == count),
            "{} starts a footer that is labelled like statistics of the others; {ASK}",
            describe(rows[count - 1].0)
        );
        Ok(count)
    }
}
