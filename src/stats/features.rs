//! What the choice of scaling makes of the columns' statistics.

use crate::{
    Error, Missing, Result, Scaling,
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
        .enumerate()
        .map(|(index, (column, &squares))| {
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
            let scale = match options.scaling {
                Scaling::Binomial => binomial_spread(index, column, options.missing)?,
                Scaling::Standardize => (squares / (weight - f64::from(options.ddof))).sqrt(),
                Scaling::Center | Scaling::None => 1.0,
            };
            let scale = if constant { 1.0 } else { scale };
            let variance = if constant { 0.0 } else { squares / (scale * scale) / (weight - 1.0) };
            Ok(Feature { mean, scale, variance })
        })
        .collect()
}

/// √(2p(1−p)), where the mean is 2p.
fn binomial_spread(index: usize, &Column { mean, min, max }: &Column, missing: Missing) -> Result<f64> {
    // What `em` puts in a hole may lie a little outside.
    let extremes = if missing == Missing::Em { [mean.anchor; 2] } else { [min, max] };
    match extremes.into_iter().find(|value| !(0.0..=2.0).contains(value)) {
        Some(value) => Err(Error::NoDosage { column: index, value }),
        None => Ok((mean.anchor * Mean::new(2.0, 0.0).minus(mean) / 2.0).sqrt()),
    }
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
    let fits = |variance: f64| variance == 0.0 || variance.is_nan() || (1e-66..1e66).contains(&variance);
    features.iter().all(|feature| fits(feature.variance))
}
