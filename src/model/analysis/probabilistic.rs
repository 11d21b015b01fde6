//! Tipping and Bishop's probabilistic PCA: a normal distribution with the kept variances along
//! the components, and [`Model::noise_variance`] in every other direction.

use std::f64::consts::TAU;

use nalgebra::DMatrix;

use crate::{
    Error, Input, Model, Result, RowStatistics,
    data::{as_faer, as_faer_mut},
    plan,
    runtime::{add_product, mat_from_fn, zeros},
    stats::reciprocal,
};

impl Model {
    /// The log of the density at each scaled row of `x`. A hole counts as its least-squares value.
    pub fn log_likelihoods(&self, x: &impl Input) -> Result<Vec<f64>> {
        let (noise, d) = (self.regular_noise()?, self.n_features());
        let of_noise = if noise > 0.0 { (d - self.n_components()) as f64 * noise.ln() } else { 0.0 };
        let constant = d as f64 * TAU.ln()
            + of_noise
            + self.explained_variance().iter().map(|variance| variance.ln()).sum::<f64>();
        let RowStatistics { hotelling_t2, q_residuals } = self.t2_and_q(x.storage())?;
        Ok(hotelling_t2
            .into_iter()
            .zip(q_residuals)
            .map(|(t2, q)| -0.5 * (constant + t2 + q * reciprocal(noise)))
            .collect())
    }

    /// The model's d×d covariance of the scaled columns.
    pub fn covariance_matrix(&self) -> Result<DMatrix<f64>> {
        self.check_variances_are_known().and(self.check_noise_is_known())?;
        self.with_variances(self.noise_variance(), |variance| variance)
    }

    /// The inverse of [`Model::covariance_matrix`].
    pub fn precision_matrix(&self) -> Result<DMatrix<f64>> {
        self.with_variances(reciprocal(self.regular_noise()?), f64::recip)
    }

    /// The matrix with the eigenvalue `along(variance)` on each component, and `elsewhere` off them.
    fn with_variances(&self, elsewhere: f64, along: impl Fn(f64) -> f64) -> Result<DMatrix<f64>> {
        let (d, components) = (self.n_features(), as_faer(self.components()));
        plan::check_order(d)?;
        // With the root on each side, an entry and its mirror image add the same products.
        let excess: Vec<f64> =
            self.explained_variance().iter().map(|&variance| along(variance) - elsewhere).collect();
        let roots: Vec<f64> = excess.iter().map(|excess| excess.abs().sqrt()).collect();
        let left = mat_from_fn(d, roots.len(), |j, c| components[(c, j)] * roots[c])?;
        let right = mat_from_fn(roots.len(), d, |c, j| left[(j, c)] * excess[c].signum())?;
        let mut matrix = zeros(d, d)?;
        add_product(as_faer_mut(&mut matrix), 1.0, left.as_ref(), right.as_ref())?;
        (0..d).for_each(|j| matrix[(j, j)] += elsewhere);
        Ok(matrix)
    }

    /// The noise variance, if the model has some variance in every direction.
    fn regular_noise(&self) -> Result<f64> {
        self.check_basis().and(self.check_noise_is_resolved())?;
        let (noise, k) = (self.noise_variance(), self.n_components());
        if self.rank() < k || (noise == 0.0 && k < self.n_features()) {
            return Err(Error::Singular(
                "it has no variance in some direction; keep fewer components than the data's rank",
            ));
        }
        Ok(noise)
    }
}
