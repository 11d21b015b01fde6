//! The rules for how many components to keep.

use std::f64::consts::{LN_2, PI};

use statrs::function::gamma::ln_gamma;

use super::{Goal, parallel_analysis};
use crate::{
    Keep, Result, Scaling,
    data::{Arithmetic, Sample},
    runtime::Reporter,
    stats::Feature,
};

/// Which column of the accuracy contract the variances keep to.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Accuracy {
    Single,
    Double,
}

impl Accuracy {
    pub fn of(arithmetic: Arithmetic) -> Self {
        if arithmetic == Arithmetic::F32 { Self::Single } else { Self::Double }
    }
}

/// A [`Keep`], with what it needs to know of the data.
#[derive(Clone, Copy)]
pub(crate) struct KeepRule<'a> {
    pub keep: Keep,
    pub features: &'a [Feature],
    pub sample: Sample,
    pub scaling: Scaling,
    pub accuracy: Accuracy,
    pub reporter: &'a Reporter,
}

impl KeepRule<'_> {
    /// min(n, d): how many components there are.
    pub fn size(&self) -> usize {
        self.sample.size(self.features.len())
    }

    /// How many can have any variance. Centring uses up one row.
    pub fn largest_rank(&self) -> usize {
        (self.sample.rows - u64::from(self.scaling != Scaling::None)).min(self.features.len() as u64) as usize
    }

    pub fn total_variance(&self) -> f64 {
        self.features.iter().map(|feature| feature.variance).sum()
    }

    /// What the kept variances must add up to more than. Rounding must not lift a sum that equals
    /// the `fraction` above it.
    pub fn variance_to_pass(&self, fraction: f64) -> f64 {
        let rounding: f64 = if self.accuracy == Accuracy::Single { 1e-6 } else { 1e-12 };
        (fraction + rounding.min((1.0 - fraction) / 2.0)) * self.total_variance()
    }

    /// The variances of the columns that are not constant.
    pub(super) fn column_variances(&self) -> Vec<f64> {
        self.features.iter().map(|feature| feature.variance).filter(|&variance| variance > 0.0).collect()
    }

    /// How many to keep of the falling `variances`, which for a rule must be all of them.
    pub fn count(&self, variances: &[f64]) -> Result<usize> {
        let above = |threshold: f64| variances.iter().take_while(|&&variance| variance > threshold).count();
        let count = match self.keep {
            _ if self.keep.is_rule() && above(0.0) == 0 => 1,
            Keep::Count(count) => count,
            Keep::All => self.size(),
            Keep::Variance(fraction) => {
                Goal::Sum(self.variance_to_pass(fraction)).count_in(variances).unwrap_or(above(0.0))
            }
            Keep::Mle => most_likely_count(variances, self.sample.weight),
            // Rounding must not lift a variance that equals the average above it.
            Keep::Kaiser => {
                above((1.0 + 1e-6) * self.total_variance() / self.column_variances().len() as f64)
            }
            Keep::Denoise => above(self.noise_threshold(variances)),
            Keep::Parallel { seed } => {
                let thresholds = parallel_analysis::thresholds(self, seed)?;
                variances
                    .iter()
                    .zip(thresholds)
                    .take_while(|(variance, threshold)| *variance > threshold)
                    .count()
            }
        };
        Ok(count.max(1))
    }

    /// Gavish and Donoho, *The optimal hard threshold for singular values is 4/√3*, 2014: ω(β)
    /// times the median singular value. Constant columns carry no noise, and do not count.
    fn noise_threshold(&self, variances: &[f64]) -> f64 {
        let (rows, columns) = (self.sample.weight, self.column_variances().len());
        let count = columns.min(variances.len());
        let median = variances[(count - 1) / 2].sqrt().midpoint(variances[count / 2].sqrt());
        (omega((rows / columns as f64).min(columns as f64 / rows)) * median).powi(2)
    }
}

fn omega(aspect: f64) -> f64 {
    let known_noise =
        2.0 * (aspect + 1.0) + 8.0 * aspect / (aspect + 1.0 + (aspect * aspect + 14.0 * aspect + 1.0).sqrt());
    (known_noise / marchenko_pastur_median(aspect)).sqrt()
}

/// With x = 1 + β − 2√β·cos θ, the density is 2·sin²θ/(π·x) for θ from 0 to π.
fn marchenko_pastur_median(aspect: f64) -> f64 {
    const STEPS: usize = 20_000;
    let (x, mut mass) = (|angle: f64| 1.0 + aspect - 2.0 * aspect.sqrt() * angle.cos(), 0.0);
    let reaches_half = |&angle: &f64| {
        mass += 2.0 * angle.sin().powi(2) / x(angle) / STEPS as f64;
        mass >= 0.5
    };
    (0..STEPS).map(|step| (step as f64 + 0.5) * PI / STEPS as f64).find(reaches_half).map_or(1.0, x)
}

/// Minka, *Automatic choice of dimensionality for PCA*, 2000: the Laplace approximation of the
/// evidence for each count below d.
fn most_likely_count(variances: &[f64], samples: f64) -> usize {
    // The evidence of each count shifts alike with the unit.
    let variances: Vec<f64> = variances.iter().map(|variance| variance / variances[0]).collect();
    let (d, mut best) = (variances.len(), (1, f64::NEG_INFINITY));
    // Sums that grow with the count: the prior, the kept log variances, and the Hessian's terms
    // that do not involve the noise.
    let (mut prior, mut log_kept, mut hessian) = (0.0, 0.0, 0.0);
    for count in (1..d).take_while(|count| variances[count - 1] >= 1e-15) {
        let (newest, discarded) = (variances[count - 1], &variances[count..]);
        let half_dimension = (d - count + 1) as f64 / 2.0;
        prior += ln_gamma(half_dimension) - PI.ln() * half_dimension - LN_2;
        log_kept += newest.ln();
        hessian += discarded.iter().map(|variance| (newest - variance).ln()).sum::<f64>();
        hessian +=
            variances[..count - 1].iter().map(|variance| (1.0 / newest - 1.0 / variance).ln()).sum::<f64>();

        let left = discarded.len() as f64;
        let noise = (discarded.iter().sum::<f64>() / left).max(1e-15);
        let against_noise =
            left * variances[..count].iter().map(|variance| (1.0 / noise - 1.0 / variance).ln()).sum::<f64>();
        let parameters = (d * count - count * (count + 1) / 2 + count) as f64;
        let evidence = prior - samples / 2.0 * (log_kept + left * noise.ln())
            + parameters / 2.0 * (2.0 * PI / samples).ln()
            - (hessian + against_noise) / 2.0;
        if evidence > best.1 {
            best = (count, evidence);
        }
    }
    best.0
}

#[cfg(test)]
mod tests {
    /// From the paper's table of ω(β).
    #[test]
    fn omega_matches_gavish_and_donoho() {
        for (aspect, expected) in [(0.05, 1.5194), (0.5, 2.1711), (1.0, 2.8582)] {
            approx::assert_abs_diff_eq!(super::omega(aspect), expected, epsilon = 1e-3);
        }
    }
}
