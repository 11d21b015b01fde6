//! Totals and statistics in a table that has a sample in each column.

use anyhow::Result;

use super::{Label, Rules, Totals};
use crate::input::{Options, dense::Dense, doubts::judged_features, shard::Column};

/// The places of those among the `samples`, which are the file's `columns` that are the rows of `dense`.
pub fn totals_among(
    samples: &[usize],
    columns: &[Column],
    dense: &Dense,
    options: &Options,
) -> Result<Vec<usize>> {
    let features = judged_features(dense);
    let (mut totals, mut found) = (Totals::new(features.clone().count()), Vec::new());
    let (mut places, mut values) = (Vec::new(), Vec::new());
    for (at, &column) in samples.iter().enumerate() {
        let row = features.clone().map(|feature| dense.get(at, feature));
        let label = columns[column].name.as_ref().and_then(|name| Label::of(name.as_bytes()));
        if label == Some(Label::Total) {
            totals.add_total(at as u64, row.collect());
            found.push(at);
        } else {
            label.into_iter().for_each(|label| totals.add_statistic(at as u64, label));
            places.push(at as u64);
            values.extend(row);
        }
    }
    if values.is_empty() || options.totals == Some(false) {
        return Ok(Vec::new());
    }
    totals.add_rows(&places, &values);
    let rules = Rules { are_totals: options.totals.is_some(), all_samples: options.all_samples };
    let describe = |at: u64| columns[samples[at as usize]].describe(samples[at as usize]);
    found.extend(totals.settle(&places, &values, rules, &describe)?.into_iter().map(|at| at as usize));
    Ok(found)
}
