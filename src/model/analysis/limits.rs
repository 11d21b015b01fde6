//! The values of T² and Q that a normal row stays under, at some confidence.

use statrs::distribution::{ChiSquared, ContinuousCDF, FisherSnedecor, Normal};

use crate::{Error, Input, Model, Result};

const MONITORED_SHARE: f64 = 0.8;
const MOST_MONITORED: usize = 10;

/// A row above either limit raises an alarm.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// For [`RowStatistics::hotelling_t2`](crate::RowStatistics::hotelling_t2).
    pub hotelling_t2: f64,
    /// For [`RowStatistics::q_residuals`](crate::RowStatistics::q_residuals).
    pub q_residuals: f64,
}

impl Limits {
    /// Limits of your own. An infinite one raises no alarm.
    pub fn new(hotelling_t2: f64, q_residuals: f64) -> Self {
        Self { hotelling_t2, q_residuals }
    }

    /// A row's T² and Q as multiples of their limits.
    pub fn multiples(self, [t2, q]: [f64; 2]) -> [f64; 2] {
        [t2 / self.hotelling_t2, q / self.q_residuals]
    }

    /// The greater of those, which is over 1 for an alarm. It is 0 for a row that was dropped.
    pub fn excess(self, statistics: [f64; 2]) -> f64 {
        self.multiples(statistics).into_iter().fold(0.0, f64::max)
    }
}

impl Model {
    /// [`Model::t2_limit`] and [`Model::q_limit`], which hold for independent, normal rows.
    pub fn limits(&self, confidence: f64) -> Result<Limits> {
        Ok(Limits { hotelling_t2: self.t2_limit(confidence)?, q_residuals: self.q_limit(confidence)? })
    }

    /// For a new row: k(n² − 1)/(n(n − k)) times a quantile of F(k, n − k), with k the rank.
    pub fn t2_limit(&self, confidence: f64) -> Result<f64> {
        check_confidence(confidence)?;
        self.check_basis().and(self.check_rows_are_known())?;
        let (k, n) = (self.rank() as f64, self.total_weight());
        Ok(k * (n * n - 1.0) / (n * (n - k)) * f_quantile(k, n - k, confidence)?)
    }

    /// For one of the training rows: (n − 1)²/n times a quantile of Beta(k/2, (n − k − 1)/2). Such a row has
    /// pulled the components toward itself, so in a small table it could never reach [`Model::t2_limit`].
    pub fn training_t2_limit(&self, confidence: f64) -> Result<f64> {
        check_confidence(confidence)?;
        self.check_basis().and(self.check_rows_are_known())?;
        let (k, n) = (self.rank() as f64, self.total_weight());
        let odds = k / (n - k - 1.0) * f_quantile(k, n - k - 1.0, confidence)?;
        Ok((n - 1.0).powi(2) / n * odds / (1.0 + odds))
    }

    /// A model that leaves Q something to measure. If this one discards no variance, it is that of the fewest
    /// components that have over 80% of the variance, up to ten. Otherwise it is this one.
    pub fn for_monitoring(&self) -> Result<Self> {
        if self.is_edited() || self.noise_variance() > 0.0 {
            return Ok(self.clone());
        }
        let enough = 1 + self.cumulative_variance_ratio().partition_point(|&share| share <= MONITORED_SHARE);
        self.truncate(enough.min(MOST_MONITORED).min(self.rank().max(2) - 1))
    }

    /// Jackson and Mudholkar's limit. It needs [`Model::spectrum`], and is infinite if no variance
    /// was discarded, since Q is then nothing but rounding error.
    pub fn q_limit(&self, confidence: f64) -> Result<f64> {
        check_confidence(confidence)?;
        self.check_unedited().and(self.check_noise_is_resolved())?;
        let discarded =
            &self.spectrum().ok_or(Error::NoSpectrum(", or use `calibrated_limits`"))?[self.n_components()..];
        let Some(&unit) = discarded.first().filter(|&&largest| largest > 0.0) else {
            return Ok(f64::INFINITY);
        };
        let theta =
            [1, 2, 3].map(|power| discarded.iter().map(|variance| (variance / unit).powi(power)).sum());
        Ok(unit * jackson_mudholkar(theta, confidence))
    }

    /// Limits from held-out `normal` rows, which assume no distribution: the value at rank
    /// ⌈confidence·(n + 1)⌉ among theirs. Each row counts once, whatever its weight.
    pub fn calibrated_limits(&self, normal: &impl Input, confidence: f64) -> Result<Limits> {
        check_confidence(confidence)?;
        let statistics = self.row_statistics(normal)?;
        let limit = |mut values: Vec<f64>| {
            values.retain(|value| !value.is_nan());
            // Without the nudge, 0.07·100 would round up to rank 8.
            let at_least = |value: f64| (value - 1e-9).ceil().max(1.0) as usize;
            match at_least(confidence * (values.len() + 1) as f64) {
                rank if rank <= values.len() => {
                    Ok(*values.select_nth_unstable_by(rank - 1, f64::total_cmp).1)
                }
                _ => Err(Error::TooFewToCalibrate {
                    confidence,
                    needed: at_least(confidence / (1.0 - confidence)),
                    rows: values.len(),
                }),
            }
        };
        Ok(Limits {
            hotelling_t2: limit(statistics.hotelling_t2)?,
            q_residuals: limit(statistics.q_residuals)?,
        })
    }
}

fn check_confidence(confidence: f64) -> Result<()> {
    (confidence > 0.0 && confidence < 1.0).ok_or(Error::BadConfidence(confidence))
}

/// By bisection on the logarithm, which no tail can send astray.
fn quantile_of(distribution: &impl ContinuousCDF<f64, f64>, confidence: f64) -> f64 {
    let (mut low, mut high) = (-200.0_f64, 200.0_f64);
    for _ in 0..64 {
        let middle = low.midpoint(high);
        if distribution.sf(middle.exp()) > 1.0 - confidence { low = middle } else { high = middle }
    }
    high.exp()
}

fn f_quantile(k: f64, freedom: f64, confidence: f64) -> Result<f64> {
    let f = FisherSnedecor::new(k, freedom)
        .map_err(|_| Error::Singular("a T² limit needs some variance, and more rows than components"))?;
    // statrs loses digits with very many degrees of freedom, where F has become χ²/k.
    Ok(if freedom < 1e6 { quantile_of(&f, confidence) } else { chi_squared_quantile(k, confidence) / k })
}

fn chi_squared_quantile(freedom: f64, confidence: f64) -> f64 {
    quantile_of(&ChiSquared::new(freedom).expect("the degrees of freedom are positive"), confidence)
}

/// θₚ is the sum of the p-th powers of the discarded variances, and (Q/θ₁)^h₀ is about normal.
///
/// The usual formula takes |h₀|, which gives the wrong tail when h₀ is negative, and divides by h₀.
fn jackson_mudholkar([theta_1, theta_2, theta_3]: [f64; 3], confidence: f64) -> f64 {
    let h0 = 1.0 - 2.0 * theta_1 * theta_3 / (3.0 * theta_2 * theta_2);
    let step = (Normal::standard().inverse_cdf(confidence) * (2.0 * theta_2).sqrt()
        + theta_2 * (h0 - 1.0) / theta_1)
        / theta_1;
    if h0 > 0.0 && h0 * step > -1.0 {
        return theta_1 * ((h0 * step).ln_1p() / h0).exp();
    }
    // Here no power of Q is near normal. Pearson's shifted χ² matches the same three moments.
    let freedom = theta_2.powi(3) / theta_3.powi(2);
    (theta_1 + theta_3 / theta_2 * (chi_squared_quantile(freedom, confidence) - freedom)).max(0.0)
}
