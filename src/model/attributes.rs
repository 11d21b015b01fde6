//! What a model tells of its fit.

use nalgebra::DMatrix;

use super::Model;
use crate::{Backend, Convergence, Missing, Precision, Route, Scaling, data::Arithmetic, stats::reciprocal};

/// A smaller share of the total variance than this is rounding error.
const ROUNDING_OF_A_TOTAL: f64 = 1e-13;

impl Model {
    /// The rows that counted in the fit: not those dropped, or of weight 0.
    pub fn n_rows(&self) -> u64 {
        self.findings.sample.rows
    }

    /// n: the sum of the rows' weights, which is their number if they had none.
    pub fn total_weight(&self) -> f64 {
        self.findings.sample.weight
    }

    /// The names given to [`Pca::feature_names`](crate::Pca::feature_names).
    pub fn feature_names(&self) -> Option<&[String]> {
        self.options.feature_names.as_deref()
    }

    /// How the iteration ended, if the fit was under [`Missing::Em`](crate::Missing::Em) and had holes.
    pub fn convergence(&self) -> Option<Convergence> {
        self.findings.outcome.convergence
    }

    /// d.
    pub fn n_features(&self) -> usize {
        self.findings.features.len()
    }

    /// k.
    pub fn n_components(&self) -> usize {
        self.findings.components.nrows()
    }

    /// What is subtracted from each column: its mean, or 0 under [`Scaling::None`].
    pub fn mean(&self) -> Vec<f64> {
        self.findings.features.iter().map(|feature| feature.mean.anchor).collect()
    }

    /// What f64 leaves out of each [`Model::mean`]. It is subtracted too.
    pub fn mean_offset(&self) -> Vec<f64> {
        self.findings.features.iter().map(|feature| feature.mean.offset).collect()
    }

    /// The variance of each scaled column: exactly 0 if it is constant.
    pub fn feature_variances(&self) -> Vec<f64> {
        self.findings.features.iter().map(|feature| feature.variance).collect()
    }

    /// What each column is then divided by: its standard deviation under
    /// [`Scaling::Standardize`], √(2p(1−p)) under [`Scaling::Binomial`], and 1 otherwise or if the column is constant.
    pub fn scale(&self) -> Vec<f64> {
        self.findings.features.iter().map(|feature| feature.scale).collect()
    }

    /// k×d: one unit vector a row, by falling variance, with its largest entry positive.
    pub fn components(&self) -> &DMatrix<f64> {
        &self.findings.components
    }

    /// d×k: each component, as a column, times its standard deviation.
    pub fn loadings(&self) -> DMatrix<f64> {
        let mut loadings = self.findings.components.transpose();
        for (mut column, variance) in loadings.column_iter_mut().zip(&self.findings.variances) {
            column *= variance.sqrt();
        }
        loadings
    }

    /// The variance along each kept component, over n − 1.
    pub fn explained_variance(&self) -> &[f64] {
        &self.findings.variances[..self.n_components()]
    }

    /// The variance along all min(n, d) components, if the fit found them. It always does on
    /// small problems, and under [`Pca::whole_spectrum`](crate::Pca::whole_spectrum).
    pub fn spectrum(&self) -> Option<&[f64]> {
        (self.findings.variances.len() == self.size() && !self.is_edited())
            .then_some(&self.findings.variances)
    }

    /// The sum of the variances of all the scaled columns.
    pub fn total_variance(&self) -> f64 {
        self.findings.features.iter().map(|feature| feature.variance).sum()
    }

    /// Each kept component's share of the total variance.
    pub fn explained_variance_ratio(&self) -> Vec<f64> {
        let share = reciprocal(self.total_variance());
        self.explained_variance().iter().map(|variance| (variance * share).clamp(0.0, 1.0)).collect()
    }

    /// The running sum of [`Model::explained_variance_ratio`].
    pub fn cumulative_variance_ratio(&self) -> Vec<f64> {
        let mut ratios = self.explained_variance_ratio();
        for i in 1..ratios.len() {
            ratios[i] = (ratios[i] + ratios[i - 1]).clamp(0.0, 1.0);
        }
        ratios
    }

    /// The singular values of the scaled data, for the kept components.
    pub fn singular_values(&self) -> Vec<f64> {
        let degrees_of_freedom = self.total_weight() - 1.0;
        self.explained_variance().iter().map(|variance| (variance * degrees_of_freedom).sqrt()).collect()
    }

    /// The mean variance of the min(n, d) − k discarded components, or 0 if there are none.
    pub fn noise_variance(&self) -> f64 {
        if let Some(edit) = self.findings.edit {
            return edit.noise_variance;
        }
        let discarded: f64 = match self.spectrum() {
            Some(spectrum) => {
                spectrum[self.n_components()..].iter().fold(0.0, |sum, variance| sum + variance)
            }
            None => {
                let (total, kept) = (self.total_variance(), self.explained_variance().iter().sum::<f64>());
                if total - kept > ROUNDING_OF_A_TOTAL * total { total - kept } else { 0.0 }
            }
        };
        // Rows with weights count as that many rows.
        let size = self.size().max((self.total_weight() as usize).min(self.n_features()));
        discarded * reciprocal((size - self.n_components()) as f64)
    }

    /// How many kept components stand above rounding error. The others have variance 0.
    pub fn rank(&self) -> usize {
        self.explained_variance().iter().take_while(|&&variance| variance > 0.0).count()
    }

    /// How many of the last kept variances may be off by more than 0.1%, because they were computed in f32
    /// and not redone in f64.
    pub fn unresolved(&self) -> usize {
        self.findings
            .outcome
            .first_faint
            .filter(|_| self.findings.outcome.arithmetic == Arithmetic::F32)
            .map_or(0, |first| self.n_components() - first)
    }

    /// Whether the arithmetic resolved every kept variance, and the discarded variance as a whole.
    /// If not, a fit with [`Precision::Double`] would.
    pub fn is_resolved(&self) -> bool {
        self.unresolved() == 0 && self.check_noise_is_resolved().is_ok()
    }

    /// The backend that was asked for, which later calls follow.
    pub fn requested_backend(&self) -> Backend {
        self.options.backend
    }

    /// The precision that was asked for, which later calls follow.
    pub fn requested_precision(&self) -> Precision {
        self.options.precision
    }

    /// The scaling of the fit.
    pub fn scaling(&self) -> Scaling {
        self.options.scaling
    }

    /// What the scale's divisor is short of n.
    pub fn ddof(&self) -> u8 {
        self.options.ddof
    }

    /// What a NaN means, in the fit and in new rows.
    pub fn missing(&self) -> Missing {
        self.options.missing
    }

    /// Whether the scores are whitened.
    pub fn whitens(&self) -> bool {
        self.options.whiten
    }

    /// The backend that finished the fit: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        if self.findings.place.gpu.is_some() { Backend::Gpu } else { Backend::Cpu }
    }

    /// The name of the device that finished the fit.
    pub fn device(&self) -> &str {
        self.findings.place.gpu.as_deref().unwrap_or("CPU")
    }

    /// Why the fit finished on the CPU, if it did so without being asked to.
    pub fn cpu_reason(&self) -> Option<&str> {
        self.findings.place.cpu_reason.as_deref()
    }

    /// The arithmetic that the fit ended with: never [`Precision::Auto`].
    pub fn precision(&self) -> Precision {
        match self.findings.outcome.arithmetic {
            Arithmetic::F32 => Precision::Single,
            Arithmetic::F64 => Precision::Double,
        }
    }

    /// How the components were computed.
    pub fn route(&self) -> Route {
        self.findings.outcome.route
    }

    /// min(n, d).
    pub(super) fn size(&self) -> usize {
        self.findings.sample.size(self.n_features())
    }
}
