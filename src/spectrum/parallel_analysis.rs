//! The variances that independent normal columns would show by chance.
//!
//! Their co-moment matrix is a Wishart matrix, which Bartlett's triangular factor gives directly.
//! So a draw costs the same however many rows there are.

use std::f64::consts::TAU;

use fastrand::Rng;
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::{KeepRule, dense};
use crate::{
    Result, Scaling,
    backend::gram_of,
    runtime::{map_in_parallel, zero_mat},
};

/// The 95th percentile of each variance.
pub(super) fn thresholds(rule: &KeepRule<'_>, seed: u64) -> Result<Vec<f64>> {
    let variances = rule.column_variances();
    // Centring uses up one row. Fractional weights make no more components than there are rows.
    let freedom = rule.sample.weight - f64::from(rule.scaling != Scaling::None);
    let order = variances.len().min(freedom.ceil() as usize).min(rule.size());
    // Large spectra vary little, and cost much.
    let draws = if order * variances.len() <= 1 << 16 { 100 } else { 20 };
    let mut seeds = Rng::with_seed(seed);
    let rngs: Vec<Rng> = (0..draws).map(|_| seeds.fork()).collect();
    let draw =
        |mut rng: Rng| rule.reporter.check().and_then(|()| spectrum(&variances, order, freedom, &mut rng));
    let at_once = ((1 << 26) / (order * variances.len())).max(1);
    let spectra = map_in_parallel::<_, _, Result<Vec<_>>>(rngs, draws / at_once, draw)?;
    let percentile = |index: usize| {
        let mut values: Vec<f64> = spectra.iter().map(|spectrum| spectrum[index]).collect();
        *values.select_nth_unstable_by(draws * 19 / 20 - 1, f64::total_cmp).1
    };
    Ok((0..order).map(percentile).collect())
}

fn spectrum(variances: &[f64], order: usize, freedom: f64, rng: &mut Rng) -> Result<Vec<f64>> {
    let largest = variances.iter().fold(0.0, |largest, variance| variance.max(largest));
    let mut factor = zero_mat(order, variances.len())?;
    for (j, variance) in variances.iter().enumerate() {
        let column = factor.col_as_slice_mut(j);
        column[..j.min(order)].fill_with(|| normal(rng));
        if let Some(diagonal) = column.get_mut(j) {
            *diagonal = chi_squared(freedom - j as f64, rng).sqrt();
        }
        let to_variance = (variance / largest / column.iter().map(|value| value * value).sum::<f64>()).sqrt();
        column.iter_mut().for_each(|value| *value *= to_variance);
    }
    let values = dense::eigenvalues(gram_of(factor.as_ref())?.as_ref())?;
    Ok(values.into_iter().map(|value| value * largest).collect())
}

/// By Box and Muller's method.
fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

fn chi_squared(freedom: f64, rng: &mut Rng) -> f64 {
    match ChiSquared::new(freedom.max(1.0)) {
        Ok(exact) if freedom < 100.0 => exact.inverse_cdf(rng.f64().max(1e-9)),
        // Wilson and Hilferty's cube, which is far quicker and as good from here on.
        _ => freedom * (1.0 - 2.0 / (9.0 * freedom) + normal(rng) * (2.0 / (9.0 * freedom)).sqrt()).powi(3),
    }
}
