//! What the components mean, in FactoMineR's terms.

use nalgebra::DMatrix;

use crate::{Input, Model, Result, Scaling, stats::reciprocal};

impl Model {
    /// d×k: the correlation of each feature with each component, or 0 for a constant feature.
    pub fn correlations(&self) -> DMatrix<f64> {
        let unit = self.one_unless_edited();
        self.loadings().map_with_location(|j, _, loading| {
            (unit * loading * reciprocal(self.features()[j].variance.sqrt())).clamp(-1.0, 1.0)
        })
    }

    /// d×k: the table to read the components by. It is [`Model::correlations`] for standardized data, whose
    /// [`Model::loadings`] would differ from those by a factor near 1. For other data it is the loadings.
    pub fn feature_coordinates(&self) -> DMatrix<f64> {
        if self.scaling() == Scaling::Standardize { self.correlations() } else { self.loadings() }
    }

    /// d×k: the share of each feature's variance that each component explains.
    pub fn feature_cos2(&self) -> DMatrix<f64> {
        self.correlations().map(|correlation| correlation * correlation)
    }

    /// d×k: the percentage of each component that each feature makes up.
    pub fn feature_contributions(&self) -> DMatrix<f64> {
        let percent = 100.0 * self.one_unless_edited();
        self.components().transpose().map(|weight| percent * weight * weight)
    }

    /// The tables of features hold for principal components alone, and are NaN for any others.
    fn one_unless_edited(&self) -> f64 {
        if self.is_edited() { f64::NAN } else { 1.0 }
    }

    /// n×k: the share of each row's squared distance from the mean that each component explains.
    pub fn row_cos2(&self, x: &impl Input) -> Result<DMatrix<f64>> {
        self.per_row(x.storage(), self.n_components(), &|row, results| {
            let share = reciprocal(row.scores.iter().map(|score| score * score).sum::<f64>() + row.q);
            results.fill(0.0);
            results.iter_mut().zip(row.scores).for_each(|(result, score)| *result = score * score * share);
        })
    }

    /// n×k: the percentage of each component's variance that each training row, with its weight,
    /// makes up.
    pub fn row_contributions(&self, x: &impl Input) -> Result<DMatrix<f64>> {
        self.check_unedited()?;
        let percent = 100.0 / (self.total_weight() - 1.0);
        let mut contributions = self.per_row(x.storage(), self.n_components(), &|row, results| {
            results.fill(0.0);
            for ((result, score), variance) in
                results.iter_mut().zip(row.scores).zip(self.explained_variance())
            {
                *result = percent * score * score / variance;
            }
        })?;
        for (mut row, &weight) in contributions.row_iter_mut().zip(x.weights().unwrap_or_default()) {
            row *= weight;
        }
        Ok(contributions)
    }
}
