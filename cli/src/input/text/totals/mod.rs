//! Rows of totals, which are no samples. Their `labels` or their `sums` give them away.

pub mod columns;
mod labels;
mod statistic;
mod sums;
pub mod survey;

use anyhow::{Result, bail, ensure};
pub use labels::Label;
use sums::{ROUNDING, Sums, agreeing};

/// The labelled rows that are remembered. Only a few can be what they claim.
const MOST_LABELLED: usize = 8;
/// Enough to show whether the last row could be a sum by chance.
const LAST_ROWS: usize = 2_000;
pub const REASON: &str = "totals";
const ASK: &str = "pass --totals yes to leave it out, or --totals no if it is a sample";

/// Refuses what is labelled as a total, unless its `values` are the `sums`.
fn check_total(what: &str, values: &[f64], sums: &[f64]) -> Result<()> {
    ensure!(
        agreeing(values, sums, ROUNDING).is_some(),
        "{what} is labelled as a total, but is not the sum of the others; {ASK}"
    );
    Ok(())
}

/// The sums of the samples, and the rows that claim to be those.
#[derive(Default)]
pub struct Totals {
    sums: Sums,
    /// The lines and values of the rows that are labelled as totals.
    labelled: Vec<(u64, Vec<f64>)>,
    /// The latest lines that are labelled as means or other statistics.
    statistics: Vec<(u64, Label)>,
    /// The first sample, which may add up more rows than the survey saw.
    first: Option<(u64, Vec<f64>)>,
    /// Likewise the samples that are labelled like subtotals: the first one's line, and their sums.
    suspects: Option<(u64, Sums)>,
}

impl Totals {
    pub fn new(columns: usize) -> Self {
        Self { sums: Sums::of(columns, []), ..Self::default() }
    }

    pub fn add_suspect(&mut self, line: u64, values: &[f64], rows: u64) {
        self.suspects.get_or_insert_with(|| (line, Sums::of(values.len(), []))).1.add(values, rows);
    }

    pub fn add_rows(&mut self, lines: &[u64], values: &[f64]) {
        self.first = lines.first().map(|&line| (line, values[..self.sums.columns.len()].to_vec()));
        values.chunks_exact(self.sums.columns.len().max(1)).for_each(|row| self.sums.add(row, 1));
    }

    pub fn add_labelled(&mut self, line: u64, values: Vec<f64>) {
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
        if let Some((line, sums)) = later.suspects {
            self.add_suspect(first_line + line, &sums.columns, sums.rows);
        }
        later.labelled.into_iter().for_each(|(line, values)| self.add_labelled(first_line + line, values));
        later.statistics.into_iter().for_each(|(line, label)| self.add_statistic(first_line + line, label));
    }

    /// Whether a line is labelled as a statistic, and is among the latest that are.
    pub fn is_statistic(&self, line: u64) -> bool {
        self.statistics.iter().any(|statistic| statistic.0 == line)
    }

    /// Says how many of the file's last samples, which have these `lines` and `values`, sum up the
    /// others, and checks the labelled rows. `are_totals` is the user's word on both.
    pub fn settle(&self, lines: &[u64], values: &[f64], are_totals: Option<bool>) -> Result<usize> {
        let lines: Vec<u64> = lines.iter().rev().take(LAST_ROWS).copied().collect();
        let rows: Vec<&[f64]> = values.rchunks(self.sums.columns.len()).take(LAST_ROWS).collect();
        let without = |count: usize| self.sums.without(rows[..count].iter().copied());
        let mut footer = match self.footer_with_means(&lines, &rows, are_totals)? {
            0 => self.other_footer(&lines, values, are_totals)?,
            count => count,
        };
        if let Some(last) = rows.get(footer) {
            footer += usize::from(without(footer + 1).are_in(
                last,
                lines[footer],
                &rows[footer + 1..],
                are_totals,
            )?);
        }
        for (line, values) in self.labelled.iter().filter(|_| are_totals.is_none()) {
            check_total(&format!("line {line}"), values, &without(footer).columns)?;
        }
        if are_totals.is_none() {
            self.check_unsurveyed(&without(footer), &rows[footer..])?;
        }
        Ok(footer)
    }

    /// Refuses the totals that were taken for samples, since they show only at the end of the file.
    fn check_unsurveyed(&self, sums: &Sums, last_rows: &[&[f64]]) -> Result<()> {
        if let Some((line, first)) = self.first.as_ref().filter(|_| sums.rows > 1) {
            let others = &last_rows[..last_rows.len().min(sums.rows as usize - 1)];
            let is_total = sums.without([&first[..]].into_iter()).are_in(first, *line, others, None)?;
            ensure!(!is_total, "line {line} is the sum of the other lines; {ASK}");
        }
        if let Some((line, suspects)) = self.suspects.as_ref().filter(|(_, some)| 3 * some.rows < sums.rows) {
            let others = sums.without([&suspects.columns[..]].into_iter());
            ensure!(
                agreeing(&suspects.columns, &others.columns, ROUNDING).is_none(),
                "line {line} is a subtotal, as those labelled like it add up the others; {ASK}"
            );
        }
        Ok(())
    }

    /// How many of the `rows`, which run from the last upwards, are means and the statistics around them.
    fn footer_with_means(&self, lines: &[u64], rows: &[&[f64]], are_totals: Option<bool>) -> Result<usize> {
        let find = |label| {
            let is_labelled = |line: &u64| self.statistics.contains(&(*line, label));
            lines.iter().take(MOST_LABELLED).position(is_labelled).map(|at| (at, label))
        };
        let Some((mean, label)) = find(Label::Mean).or_else(|| find(Label::Overall)) else {
            return Ok(0);
        };
        let labelled =
            mean + 1 + lines[mean + 1..].iter().take_while(|&&line| self.is_statistic(line)).count();
        let without = |count: usize| self.sums.without(rows[..count].iter().copied());
        let is_sum = |row: &&[f64]| agreeing(row, &without(labelled + 1).columns, ROUNDING).is_some();
        let longest = labelled + usize::from(rows.get(labelled).is_some_and(is_sum));
        // `Max` or `SD` above the means is a sample, if the means clearly count it in.
        let mut best: Option<(usize, f64)> = None;
        for count in (mean + 1..=longest).rev() {
            let means = without(count).means();
            let Some(columns) = agreeing(rows[mean], &means, ROUNDING) else { continue };
            let error: f64 = columns.iter().map(|&at| (1.0 - means[at] / rows[mean][at]).abs()).sum();
            if best.is_none_or(|(_, least)| 10.0 * error < least) {
                best = Some((count, error));
            }
        }
        let Some((count, _)) = best else { return Ok(0) };
        let is_class = self.statistics.iter().filter(|statistic| statistic.1 == label).count() > 1;
        if are_totals.is_none() && (is_class || !lines[..mean].iter().all(|&line| self.is_statistic(line))) {
            bail!(
                "line {} holds the means of the lines above; pass --totals yes to end the table above it, \
                 or --totals no if it is a sample",
                lines[mean]
            );
        }
        Ok(count)
    }

    /// A sample may be called `Max` and be the largest too, so the user is asked.
    fn other_footer(&self, lines: &[u64], values: &[f64], are_totals: Option<bool>) -> Result<usize> {
        let count = lines.iter().take_while(|&&line| self.is_statistic(line)).count();
        let width = self.sums.columns.len();
        let (above, footer) = values.split_at(values.len() - count * width);
        let column = |at: usize| above.iter().skip(at).step_by(width).copied().collect();
        let has_all = (values.len() / width) as u64 == self.sums.rows;
        let mut rows = self.statistics.iter().rev().zip(footer.rchunks(width));
        // One such label further up may be a name, but more show that they are classes.
        let is_footer = match self.statistics.len() - count {
            _ if above.is_empty() => false,
            0 if count > 1 => true,
            0 | 1 => rows.any(|(&(_, label), row)| statistic::is_held(label, row, column, has_all)),
            _ => false,
        };
        match are_totals {
            _ if !is_footer => Ok(0),
            Some(_) => Ok(count),
            None => bail!("line {} starts a footer of statistics; {ASK}", lines[count - 1]),
        }
    }
}
