//! The totals that must be known before a file is read: its first row, and subtotals.

use anyhow::{Result, bail};

use super::{
    ASK, Label,
    sums::{ROUNDING, Sums, agreeing},
};

/// One of a file's first lines.
pub struct Row {
    pub line: u64,
    pub label: Option<Label>,
    pub values: Vec<f64>,
}

impl Row {
    fn is_total(&self) -> bool {
        matches!(self.label, Some(Label::Total | Label::Subtotal))
    }
}

/// Whether the first row adds up the others, as `World` does above the countries.
pub fn starts_with_total(rows: &[Row], are_totals: Option<bool>) -> Result<bool> {
    let Some((first, others)) = rows.split_first().filter(|(first, _)| !first.is_total()) else {
        return Ok(false);
    };
    let terms: Vec<&[f64]> = others.iter().filter(|row| !row.is_total()).map(|row| &row.values[..]).collect();
    let sums = Sums::of(first.values.len(), terms.iter().copied());
    // The rows that it adds up may go on past these.
    let larger =
        first.values.iter().zip(&sums.columns).filter(|(value, sum)| value.abs() > sum.abs()).count();
    let may_be_total = are_totals.is_some() && terms.len() >= 100 && 2 * larger > first.values.len();
    Ok(may_be_total || sums.are_in(&first.values, first.line, &terms, are_totals)?)
}

/// Whether the rows with labels like `East Total` add up the rows above or below them, or all.
pub fn has_subtotals(rows: &[Row], are_totals: Option<bool>) -> Result<bool> {
    let width = rows.first().map_or(0, |row| row.values.len());
    let sums =
        |rows: &[Row]| Sums::of(width, rows.iter().filter(|row| !row.is_total()).map(|row| &row.values[..]));
    let (groups, all): (Vec<Sums>, _) = (rows.split(Row::is_total).map(sums).collect(), sums(rows));
    let (mut is_proved, mut exception) = (false, None);
    for (row, around) in rows.iter().filter(|row| row.is_total()).zip(groups.windows(2)) {
        if row.label == Some(Label::Subtotal) {
            let agrees = |sums: &&Sums| {
                agreeing(&row.values, &sums.columns, ROUNDING)
                    .is_some_and(|columns| columns.len() >= width.min(2))
            };
            match around.iter().chain([&all]).find(agrees) {
                Some(sums) => is_proved |= sums.rows > 1,
                None => exception = exception.or(Some(row.line)),
            }
        }
    }
    match exception {
        Some(line) if is_proved && are_totals.is_none() => {
            bail!("line {line} is labelled like the subtotals, but is not the sum of its group; {ASK}")
        }
        // If none is among these rows, the user's word is for those further down.
        None if are_totals.is_some() && !rows.iter().any(|row| row.label == Some(Label::Subtotal)) => {
            Ok(true)
        }
        _ => Ok(is_proved),
    }
}
