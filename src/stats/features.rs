//! What the choice of scaling makes of the columns' statistics.

use crate::{
    Error, Result, Scaling,
    options::Options,
    stats::{Column, ColumnStats, Mean, Moments, Standardizer},
};

/// Squares of spreads within these bounds, and their sums, fit f64 with room to spare.
const VARIANCE_RANGE: std::ops::RangeInclusive<f64> = 1e-280..=1e280;

/// One column of the training data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Feature {
    pub mean: Mean,
    pub scale: f64,
    /// Of `(x − mean)/scale`. Exactly 0 for a constant column.
    pub variance: f64,
}

impl Feature {
    pub fn standardizer(&self) -> Standardizer {
        Standardizer { mean: self.mean, gain: self.scale.recip() }
    }

    /// Whether the mean is at most three times the spread.
    pub fn has_small_mean(&self) -> bool {
        (self.mean.anchor / self.scale).abs() <= 3.0 * self.variance.sqrt()
    }
}

pub(crate) fn features(stats: &ColumnStats, options: &Options) -> Result<Vec<Feature>> {
    let weight = stats.summary.weight;
    let columns = stats.summary.columns.iter().zip(&stats.squares);
    columns
        .map(|(column, &squares)| {
            let (mean, squares, constant) = match options.scaling {
                Scaling::None => (
                    Mean::default(),
                    squares + weight * column.mean.anchor.powi(2),
                    column.min == 0.0 && column.max == 0.0,
                ),
                _ => (column.mean, squares, column.is_constant()),
            };
            if !(column.mean.anchor.is_finite() && (constant || VARIANCE_RANGE.contains(&(squares / weight))))
            {
                return Err(Error::OutOfRange);
            }
            let standardized = options.scaling == Scaling::Standardize && !constant;
            let scale =
                if standardized { (squares / (weight - f64::from(options.ddof))).sqrt() } else { 1.0 };
            let variance = if constant { 0.0 } else { squares / (scale * scale) / (weight - 1.0) };
            Ok(Feature { mean, scale, variance })
        })
        .collect()
}

/// Entry (i, j), for i ≥ j, of the covariance of the scaled columns.
pub(crate) fn covariance<'a>(
    moments: &'a Moments,
    features: &[Feature],
) -> impl Fn(usize, usize) -> f64 + use<'a> {
    let weight = moments.summary.weight;
    let factors = |(feature, column): (&Feature, &Column)| {
        let gain =
            if feature.variance == 0.0 { 0.0 } else { (feature.scale * (weight - 1.0).sqrt()).recip() };
        (gain, column.mean.minus(feature.mean) * weight.sqrt())
    };
    let factors: Vec<(f64, f64)> = features.iter().zip(&moments.summary.columns).map(factors).collect();
    move |i, j| {
        let ((gain_i, uncentred_i), (gain_j, uncentred_j)) = (factors[i], factors[j]);
        (moments.comoments[(i, j)] + uncentred_i * uncentred_j) * gain_i * gain_j
    }
}

/// Whether rounding to f32 could move a value near this `mean` by over a millionth of its column's `spread`.
pub(crate) fn fill_needs_f64(mean: f64, spread: f64) -> bool {
    let is_exact = spread == 0.0 && f64::from(mean as f32) == mean;
    !(is_exact || (mean.abs() <= 16.0 * spread && (1e-30..1e30).contains(&spread)))
}

pub(crate) fn fills_need_f64(features: &[Feature]) -> bool {
    features
        .iter()
        .any(|feature| fill_needs_f64(feature.mean.anchor, feature.scale * feature.variance.sqrt()))
}

/// Whether f32 holds the scaled values, and the factors that whiten them.
pub(crate) fn fit_f32(features: &[Feature]) -> bool {
    features.iter().all(|feature| feature.variance == 0.0 || (1e-66..1e66).contains(&feature.variance))
}
