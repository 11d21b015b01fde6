//! Numbers that read well but may be no data. Only the user knows, so each is an error that names
//! the flags for both answers.

use anyhow::{Result, ensure};

use super::{dense::Dense, shard::Column};

/// Fewer values may rise evenly by chance.
const SHORTEST_AXIS: usize = 5;
/// How much the steps of an axis may differ, since its values are rounded.
const UNEVENNESS: f64 = 0.1;
const MOST_LEADING: usize = 8;
/// Enough to judge by.
const JUDGED_SAMPLES: usize = 2_000;
const JUDGED_FEATURES: usize = 256;

/// Refuses a first column that is like a counter, a time or a wavelength. `keep` is the flag that keeps it.
pub fn check_axis(dense: &Dense, column: &Column, index: usize, keep: &str) -> Result<()> {
    let values = Vec::from_iter((0..dense.rows.min(JUDGED_SAMPLES)).map(|row| dense.get(row, 0)));
    if dense.columns < 2 || values.len() < SHORTEST_AXIS {
        return Ok(());
    }
    let step = (values[values.len() - 1] - values[0]) / (values.len() - 1) as f64;
    let is_even = values.is_sorted_by(|a, b| (b - a - step).abs() < UNEVENNESS * step.abs());
    ensure!(
        !is_even,
        "{} goes in even steps, like a counter or an axis; pass --id {1} if it names the rows, \
         --drop {1} to leave it out, or {keep} if it is data",
        column.describe(index),
        column.argument(index)
    );
    Ok(())
}

/// Some features from all over the table.
pub fn judged_features(samples: &Dense) -> impl Iterator<Item = usize> + Clone + use<> {
    (0..samples.columns).step_by(samples.columns.div_ceil(JUDGED_FEATURES).max(1))
}

/// How many of the first samples lie far outside all the rest, in over a third of the features.
pub fn count_far_leading(samples: &Dense) -> usize {
    let (rows, features) = (samples.rows.min(JUDGED_SAMPLES), judged_features(samples));
    let mut spreads = vec![Spread::NONE; features.clone().count()];
    // From the last row up, so that the spreads are those of the rows from `count` on.
    for count in (1..rows).rev() {
        spreads.iter_mut().zip(features.clone()).for_each(|(spread, at)| spread.add(samples.get(count, at)));
        let is_far = |row| {
            let votes = spreads.iter().zip(features.clone());
            let votes = votes.filter_map(|(spread, at)| spread.is_far_from(samples.get(row, at)));
            votes.clone().filter(|&is_far| is_far).count() > (votes.count() / 3).max(1)
        };
        if count <= MOST_LEADING && 2 * count < rows && (0..count).all(is_far) {
            return count;
        }
    }
    0
}

#[derive(Clone)]
struct Spread {
    count: u32,
    least: f64,
    most: f64,
}

impl Spread {
    const NONE: Self = Self { count: 0, least: f64::MAX, most: f64::MIN };

    fn add(&mut self, value: f64) {
        self.count += u32::from(!value.is_nan());
        (self.least, self.most) = (self.least.min(value), self.most.max(value));
    }

    /// Whether a value is further outside the range than that is wide. `None` if the range says nothing.
    fn is_far_from(&self, value: f64) -> Option<bool> {
        let Self { count, least, most } = *self;
        // A few values span only part of their range.
        let margin = (most - least) * (6.0 / f64::from(count)).max(1.0).powi(2);
        (count >= 3 && least < most).then_some(value < least - margin || value > most + margin)
    }
}
