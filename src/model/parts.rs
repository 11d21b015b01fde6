//! Models whose components were edited, or came from elsewhere. What is not known of one is NaN.

use nalgebra::{DMatrix, DVector};

use super::{Findings, Model, Outcome};
use crate::{
    Error, Keep, Result, Route,
    backend::{Hardware, Place},
    data::{Arithmetic, Sample},
    options::Options,
    stats::{Feature, Mean},
};

/// How far from orthonormal edited components may be. They may have been computed in f32.
const EDITED_TOLERANCE: f64 = 1e-5;

/// The arrays that make up a model, for [`Model::with_parts`] and [`Pca::assemble`](crate::Pca::assemble).
///
/// ```
/// let x = nalgebra::dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0; -2.0, -11.0_f64];
/// let model = wgpca::Pca::new(1).fit(&x)?;
/// let mut parts = model.parts();
/// parts.components.row_mut(0).neg_mut();
/// assert_eq!(model.with_parts(parts)?.transform(&x)?, -model.transform(&x)?);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Parts {
    /// k×d. Transforms take any, but the statistics of rows need orthonormal ones.
    pub components: DMatrix<f64>,
    /// What is subtracted from each column.
    pub mean: Vec<f64>,
    /// What each column is then divided by.
    pub scale: Vec<f64>,
    /// Along each component. Whitening and the statistics of rows need it.
    pub explained_variance: Option<Vec<f64>>,
    /// Likelihoods, and the scores of rows with holes, need it.
    pub noise_variance: Option<f64>,
    /// The number of training rows, which the T² limit needs.
    pub total_weight: Option<f64>,
}

/// What sets a model apart once its components or variances are not those of a fit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edit {
    pub noise_variance: f64,
    is_orthonormal: bool,
}

impl Parts {
    /// With a scale of 1, and nothing else known.
    pub fn new(components: DMatrix<f64>, mean: Vec<f64>) -> Self {
        let scale = vec![1.0; mean.len()];
        Self { components, mean, scale, explained_variance: None, noise_variance: None, total_weight: None }
    }

    fn check(&self) -> Result<()> {
        let ((k, d), variances) = (self.components.shape(), self.explained_variance.as_deref());
        let require = |holds: bool, otherwise: &str| holds.ok_or_else(|| Error::BadParts(otherwise.into()));
        require(k > 0 && d > 0, "the components are empty")?;
        for (name, found, expected) in [
            ("means", self.mean.len(), d),
            ("scales", self.scale.len(), d),
            ("variances", variances.map_or(k, <[f64]>::len), k),
        ] {
            require(found == expected, &format!("{k}×{d} components need {expected} {name}, not {found}"))?;
        }
        let mut values = self.components.iter().chain(&self.mean);
        require(values.all(|value| value.is_finite()), "a component or a mean holds a NaN or an infinity")?;
        require(self.scale.iter().all(|scale| scale.is_normal() && *scale > 0.0), "a scale is not positive")?;
        let mut variances = variances.into_iter().flatten().chain(&self.noise_variance);
        require(
            variances.all(|value| (0.0..f64::INFINITY).contains(value)),
            "a variance is negative or not finite",
        )?;
        require(
            self.total_weight.is_none_or(|n| n > 1.0 && n.is_finite()),
            "the number of rows is not above 1",
        )
    }

    /// Whether the two have the same components, up to their signs, and the same variances.
    fn has_axes_of(&self, other: &Self) -> bool {
        let statistics = |parts: &Self| (parts.components.shape(), parts.noise_variance, parts.total_weight);
        let mut pairs = self.components.row_iter().zip(other.components.row_iter());
        statistics(self) == statistics(other)
            && self.explained_variance == other.explained_variance
            && pairs.all(|(ours, theirs)| ours == theirs || ours.iter().zip(&theirs).all(|(a, b)| *a == -b))
    }
}

impl Model {
    /// A copy of its arrays, to edit.
    pub fn parts(&self) -> Parts {
        self.findings.parts(self.explained_variance(), self.noise_variance())
    }

    /// The model with these arrays in place of its own. If only signs, means or scales have changed, it can do all
    /// that it could before. Otherwise it [is edited](Model::is_edited).
    pub fn with_parts(&self, parts: Parts) -> Result<Self> {
        let is_fitted = !self.is_edited() && parts.has_axes_of(&self.parts());
        let mut findings = Findings::of_parts(parts, self.features())?;
        let Findings { sample, variances, place, outcome, .. } = &*self.findings;
        let last = findings.components.nrows() - 1;
        findings.outcome =
            Outcome { first_faint: outcome.first_faint.map(|first| first.min(last)), ..*outcome };
        findings.place = place.clone();
        if is_fitted {
            (findings.sample, findings.variances, findings.edit) = (*sample, variances.clone(), None);
        }
        Self::of_findings(findings, &self.options, &self.hardware)
    }

    pub(crate) fn of_parts(parts: Parts, options: &Options, hardware: &Hardware) -> Result<Self> {
        Self::of_findings(Findings::of_parts(parts, &[])?, options, hardware)
    }

    fn of_findings(findings: Findings, options: &Options, hardware: &Hardware) -> Result<Self> {
        options.check(findings.features.len())?;
        let options = Options { keep: Keep::Count(findings.components.nrows()), ..options.clone() };
        Ok(Self::new(findings, options, hardware))
    }

    /// Whether its components or variances came from [`Parts`], and not from a fit. A call that needs what such a model
    /// lacks returns [`Error::Edited`], or NaN if it cannot fail.
    pub fn is_edited(&self) -> bool {
        self.findings.edit.is_some()
    }

    /// Fails if it [is edited](Model::is_edited).
    pub fn check_unedited(&self) -> Result<()> {
        (!self.is_edited()).ok_or(Error::Edited("the principal components of the training data"))
    }

    /// Fails unless the components are orthonormal, and have variances.
    pub(super) fn check_basis(&self) -> Result<()> {
        let Some(Edit { is_orthonormal, .. }) = self.findings.edit else { return Ok(()) };
        is_orthonormal.ok_or(Error::Edited("orthonormal components"))?;
        self.check_variances_are_known()?;
        let has_zeros_last = self.explained_variance()[self.rank()..].iter().all(|&variance| variance == 0.0);
        has_zeros_last.ok_or(Error::Edited("its components of variance 0 to come last"))
    }

    pub(super) fn check_variances_are_known(&self) -> Result<()> {
        check_is_known(self.explained_variance()[0], "the explained variance of each component")
    }

    pub(super) fn check_noise_is_known(&self) -> Result<()> {
        check_is_known(self.noise_variance(), "the noise variance")
    }

    pub(super) fn check_rows_are_known(&self) -> Result<()> {
        check_is_known(self.total_weight(), "the number of training rows")
    }
}

fn check_is_known(value: f64, what: &'static str) -> Result<()> {
    (!value.is_nan()).ok_or(Error::Edited(what))
}

impl Findings {
    pub fn parts(&self, explained_variance: &[f64], noise_variance: f64) -> Parts {
        let known = |value: f64| (!value.is_nan()).then_some(value);
        Parts {
            components: self.components.clone(),
            mean: self.features.iter().map(|feature| feature.mean.anchor).collect(),
            scale: self.features.iter().map(|feature| feature.scale).collect(),
            explained_variance: explained_variance.iter().copied().map(known).collect(),
            noise_variance: known(noise_variance),
            total_weight: known(self.sample.weight),
        }
    }

    /// What the parts do not say of a column comes from the `earlier` features, if they are as many.
    pub fn of_parts(parts: Parts, earlier: &[Feature]) -> Result<Self> {
        parts.check()?;
        let Parts { components, mean, scale, explained_variance, noise_variance, total_weight } = parts;
        let feature = |j: usize| {
            let earlier = earlier.get(j).filter(|_| earlier.len() == mean.len());
            let same_mean = earlier.map(|earlier| earlier.mean).filter(|earlier| earlier.anchor == mean[j]);
            Feature {
                mean: same_mean.unwrap_or(Mean::new(mean[j], 0.0)),
                scale: scale[j],
                variance: earlier.map_or(f64::NAN, |earlier| earlier.variance),
            }
        };
        let weight = total_weight.unwrap_or(f64::NAN);
        Ok(Self {
            sample: Sample { rows: weight as u64, weight },
            features: (0..mean.len()).map(feature).collect(),
            variances: explained_variance.unwrap_or_else(|| vec![f64::NAN; components.nrows()]),
            place: Place::default(),
            outcome: Outcome {
                first_faint: None,
                has_faint_noise: false,
                route: Route::default(),
                arithmetic: Arithmetic::F64,
                convergence: None,
            },
            edit: Some(Edit {
                noise_variance: noise_variance.unwrap_or(f64::NAN),
                is_orthonormal: is_orthonormal(&components, EDITED_TOLERANCE),
            }),
            components,
        })
    }
}

pub(crate) fn is_orthonormal(rows: &DMatrix<f64>, tolerance: f64) -> bool {
    // Orthonormal rows, times their transpose, leave any vector as it is.
    let probe = DVector::from_fn(rows.nrows(), |i, _| 1.0 + (i as f64).sin() / 2.0);
    let (errors, limit) = (rows * rows.tr_mul(&probe) - &probe, tolerance * probe.norm());
    errors.iter().all(|error| error.abs() <= limit)
}
