//! The fitted model.

mod analysis;
mod attributes;
mod parts;
mod transform;

use std::{ops::ControlFlow, sync::Arc};

pub use analysis::{Contributions, Limits, Reconstruction, RowStatistics};
use nalgebra::DMatrix;
use once_cell::race::OnceBox;
pub use parts::Parts;
pub(crate) use parts::{Edit, is_orthonormal};

use crate::{
    Backend, Error, Keep, Progress, Result, Route,
    backend::{AffineMap, Hardware, Place},
    data::{Arithmetic, Sample},
    options::Options,
    plan,
    runtime::{Callback, Reporter, check_room},
    spectrum::{Accuracy, KeepRule},
    stats::{Feature, Moments},
};

/// The result of a fit. It never changes, is f64 throughout, and can be shared between threads.
/// Clones share its components.
///
/// Below, n counts the training rows, d their columns, and k the kept components.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) options: Options,
    pub(crate) hardware: Hardware,
    pub(crate) findings: Arc<Findings>,
    /// Of the training rows, if a stream may go on from them.
    pub(crate) moments: Option<Moments>,
    maps: Arc<Maps>,
}

/// Made on first use, and with no lock that a forked child could find held.
#[derive(Debug, Default)]
struct Maps {
    forward: OnceBox<AffineMap>,
    inverse: OnceBox<AffineMap>,
}

/// What the fit found.
#[derive(Clone, Debug)]
pub(crate) struct Findings {
    pub sample: Sample,
    pub features: Vec<Feature>,
    pub components: DMatrix<f64>,
    /// The k kept variances, then as many of the discarded ones as are known.
    pub variances: Vec<f64>,
    pub place: Place,
    pub outcome: Outcome,
    pub edit: Option<Edit>,
}

/// How the fit went. The names are those in a model's file.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Outcome {
    /// The first kept component that f32 products cannot resolve.
    pub first_faint: Option<usize>,
    /// Whether they cannot resolve the discarded variance.
    pub has_faint_noise: bool,
    pub route: Route,
    pub arithmetic: Arithmetic,
    pub convergence: Option<Convergence>,
}

/// How the fit under [`Missing::Em`](crate::Missing::Em) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Convergence {
    /// The refits after the first: at most 500.
    pub iterations: usize,
    /// Whether the model had stopped changing.
    pub converged: bool,
}

impl Model {
    pub(crate) fn new(findings: Findings, options: Options, hardware: &Hardware) -> Self {
        Self {
            options,
            hardware: hardware.for_calls(),
            findings: Arc::new(findings),
            moments: None,
            maps: Arc::default(),
        }
    }

    pub(crate) fn with_convergence(mut self, convergence: Convergence) -> Self {
        Arc::make_mut(&mut self.findings).outcome.convergence = Some(convergence);
        self
    }

    pub(crate) fn features(&self) -> &[Feature] {
        &self.findings.features
    }

    /// Fails if the discarded variance is mostly the rounding error of f32 products.
    pub(crate) fn check_noise_is_resolved(&self) -> Result<()> {
        self.check_noise_is_known()?;
        let Outcome { has_faint_noise, arithmetic, .. } = self.findings.outcome;
        (!has_faint_noise || arithmetic == Arithmetic::F64).ok_or(Error::UnresolvedNoise)
    }

    /// The same model, with its later calls on another backend.
    #[must_use]
    pub fn with_backend(mut self, backend: Backend) -> Self {
        self.options.backend = backend;
        self
    }

    /// The same model, with its later calls on the GPU that [`Pca::device`](crate::Pca::device) would take.
    #[must_use]
    pub fn with_device(mut self, name: &str) -> Self {
        self.hardware = Hardware::named(name);
        self
    }

    /// The same model, for about this many `rows` that come in batches. [`Backend::Auto`] then
    /// chooses once for all of them, and not for each small batch.
    #[must_use]
    pub fn with_expected_rows(mut self, rows: u64) -> Self {
        self.hardware = self.hardware.for_batches(Some(rows));
        self
    }

    /// The same model, with its scores whitened or not.
    #[must_use]
    pub fn with_whiten(self, whiten: bool) -> Self {
        Self { options: Options { whiten, ..self.options }, maps: Arc::default(), ..self }
    }

    /// The same model, with its later calls reported as [`Pca::progress`](crate::Pca::progress) says.
    #[must_use]
    pub fn with_progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.options.progress = Some(Callback(Arc::new(callback)));
        self
    }

    /// The model of fewer components, without a refit. A rule needs [`Model::spectrum`].
    pub fn truncate(&self, keep: impl Into<Keep>) -> Result<Self> {
        self.check_unedited()?;
        let (options, Findings { sample, features, variances, .. }) =
            (Options { keep: keep.into(), ..self.options.clone() }, &*self.findings);
        let (keep, most) = (options.keep, self.n_components());
        keep.check(most)?;
        plan::check_fit(features.len(), *sample, &options)?;
        let (reporter, accuracy) = (
            &Reporter::without_data(options.progress.as_ref()),
            Accuracy::of(self.findings.outcome.arithmetic),
        );
        let rule = KeepRule { keep, features, sample: *sample, scaling: options.scaling, accuracy, reporter };
        let needs_more = matches!(keep, Keep::Variance(fraction) if variances.iter().sum::<f64>() <= rule.variance_to_pass(fraction));
        if (keep.is_rule() || needs_more) && self.spectrum().is_none() {
            return Err(Error::NoSpectrum(""));
        }
        let count = rule.count(variances)?;
        Keep::Count(count).check(most)?;
        check_room((count + most) * features.len())?;
        let mut findings = Findings {
            components: self.components().rows(0, count).into_owned(),
            ..Findings::clone(&self.findings)
        };
        let Outcome { first_faint, has_faint_noise, .. } = &mut findings.outcome;
        if count < most {
            *has_faint_noise = first_faint.is_some_and(|first| first <= count);
        }
        first_faint.take_if(|first| *first >= count);
        Ok(Self::new(findings, options, &self.hardware))
    }
}
