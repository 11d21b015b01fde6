//! How far a row lies from the training data: within the components, and away from them.

use nalgebra::DMatrix;

use crate::{Input, Model, Result, runtime::check_room};

/// One value a row: NaN for one that is dropped, or has no value at all.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowStatistics {
    /// Hotelling's T²: the sum of each squared score over its component's variance.
    pub hotelling_t2: Vec<f64>,
    /// The Q residual: the squared distance from the components that have variance.
    pub q_residuals: Vec<f64>,
}

/// n×d: what each feature adds to a row's statistic. A row sums to that statistic.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contributions {
    /// zⱼ·Σ wⱼ·score/variance, over the components. It is negative for a feature that pulls the
    /// row back toward the mean.
    pub hotelling_t2: DMatrix<f64>,
    /// The feature's squared residual.
    pub q_residuals: DMatrix<f64>,
}

impl Model {
    /// T² and Q for each row of `x`. Compare them with [`Model::limits`].
    pub fn row_statistics(&self, x: &impl Input) -> Result<RowStatistics> {
        self.t2_and_q(x.storage())
    }

    /// Which features are behind each row's T² and Q. The results are as large as `x`, so pass
    /// just the rows that raised an alarm.
    pub fn alarm_contributions(&self, x: &impl Input) -> Result<Contributions> {
        let (d, variances) = (self.n_features(), self.explained_variance());
        let both = self.per_row(x.storage(), 2 * d, &|row, results| {
            for (j, weights) in self.components().column_iter().enumerate() {
                let pull: f64 = row
                    .scores
                    .iter()
                    .zip(variances)
                    .zip(&weights)
                    .map(|((score, variance), weight)| weight * score / variance)
                    .sum();
                let (explained, residual) = (
                    row.scores.iter().zip(&weights).map(|(score, weight)| score * weight).sum::<f64>(),
                    (row.residual)(j),
                );
                (results[j], results[d + j]) = ((explained + residual) * pull, residual * residual);
            }
        })?;
        check_room(both.len())?;
        Ok(Contributions {
            hotelling_t2: both.columns(0, d).into_owned(),
            q_residuals: both.columns(d, d).into_owned(),
        })
    }
}
