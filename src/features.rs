//! What the choice of scaling makes of the columns' statistics.

use faer::Mat;

use crate::{
    Error, Result, Scaling,
    moments::{ColumnStats, Mean, Moments},
    options::Options,
    standardizer::Standardizer,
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

/// The covariance of the scaled columns that `order` lists. Only the lower triangle is filled.
pub(crate) fn covariance(moments: &Moments, features: &[Feature], order: &[usize]) -> Mat<f64> {
    let weight = moments.summary.weight;
    let (gains, uncentred): (Vec<f64>, Vec<f64>) = order
        .iter()
        .map(|&j| {
            let gain = if features[j].variance == 0.0 {
                0.0
            } else {
                (features[j].scale * (weight - 1.0).sqrt()).recip()
            };
            (gain, moments.summary.columns[j].mean.minus(features[j].mean) * weight.sqrt())
        })
        .unzip();
    let mut covariance = Mat::zeros(order.len(), order.len());
    for (b, &j) in order.iter().enumerate() {
        for (a, entry) in covariance.col_as_slice_mut(b).iter_mut().enumerate().skip(b) {
            let comoment = moments.comoments[(order[a].max(j), order[a].min(j))];
            *entry = (comoment + uncentred[a] * uncentred[b]) * gains[a] * gains[b];
        }
    }
    covariance
}

/// Whether f32 holds the scaled values, and the factors that whiten them.
pub(crate) fn fit_f32(features: &[Feature]) -> bool {
    features.iter().all(|feature| feature.variance == 0.0 || (1e-66..1e66).contains(&feature.variance))
}
