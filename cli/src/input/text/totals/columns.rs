//! Totals and statistics in a table that has a sample in each column.

use anyhow::{Result, ensure};

use super::{ASK, Label, check_total, statistic};
use crate::input::{dense::Dense, shard::Column};

/// The places of those among the `samples`, which are the file's `columns` that `dense` holds.
pub fn totals_among(
    samples: &[usize],
    columns: &[Column],
    dense: &Dense,
    are_totals: Option<bool>,
) -> Result<Vec<usize>> {
    let label = |at: usize| Label::of(columns[samples[at]].name.as_ref()?.as_bytes());
    let is_plain = |at: usize| matches!(label(at), None | Some(Label::Subtotal));
    // Statistics come last, so a `Max` before a plain sample is a name.
    let last = (0..samples.len()).rfind(|&at| is_plain(at));
    let Some(last) = last.filter(|_| are_totals != Some(false)) else { return Ok(Vec::new()) };
    let is_total = |at: usize| label(at) == Some(Label::Total);
    let before: Vec<usize> = (0..=last).filter(|&at| !is_total(at)).collect();
    let values = |at: usize| Vec::from_iter((0..dense.rows).map(|row| dense.get(row, at)));
    let row = |row: usize, places: &[usize]| Vec::from_iter(places.iter().map(|&at| dense.get(row, at)));
    let is_held = |at: usize, label| statistic::is_held(label, &values(at), |at| row(at, &before), true);
    let (totals, kept): (Vec<usize>, Vec<usize>) = (0..samples.len())
        .partition(|&at| is_total(at) || (at > last && label(at).is_some_and(|label| is_held(at, label))));
    for &at in totals.iter().filter(|_| are_totals.is_none()) {
        let what = columns[samples[at]].describe(samples[at]);
        ensure!(is_total(at), "{what} holds a statistic of the others; {ASK}");
        let sum = |at| row(at, &kept).into_iter().filter(|value| !value.is_nan()).sum();
        check_total(&what, &values(at), &Vec::from_iter((0..dense.rows).map(sum)))?;
    }
    Ok(totals)
}
