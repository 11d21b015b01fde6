//! The fitted model.

mod attributes;
mod file;
mod transform;

use std::{ops::ControlFlow, sync::Arc};

use nalgebra::DMatrix;
use once_cell::race::OnceBox;

use crate::{
    Backend, Convergence, Error, Keep, Progress, Result, Route, Stream,
    backend::{AffineMap, Device, Place, Series},
    data::Arithmetic,
    dataset::Sample,
    features::{self, Feature},
    memory::check_room,
    moments::Moments,
    options::Options,
    plan,
    progress::{Callback, Monitor},
    routes::Solution,
    spectrum::Chooser,
};

/// The result of a fit. It never changes, is f64 throughout, and can be shared between threads.
/// Clones share its components.
///
/// Below, n counts the training rows, d their columns, and k the kept components.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) options: Options,
    fitted: Arc<Fitted>,
    moments: Option<Moments>,
    fits_f32: bool,
    maps: Arc<Maps>,
}

/// Made on first use, and with no lock that a forked child could find held.
#[derive(Debug, Default)]
struct Maps {
    forward: OnceBox<AffineMap>,
    inverse: OnceBox<AffineMap>,
}

/// What the fit found, and how.
#[derive(Clone, Debug)]
struct Fitted {
    sample: Sample,
    features: Vec<Feature>,
    components: DMatrix<f64>,
    /// The k kept variances, then as many of the discarded ones as are known.
    variances: Vec<f64>,
    /// The first kept component that f32 products cannot resolve.
    first_faint: Option<usize>,
    /// Whether they cannot resolve the discarded variance.
    has_faint_noise: bool,
    route: Route,
    arithmetic: Arithmetic,
    place: Place,
    convergence: Option<Convergence>,
}

impl Model {
    pub(crate) fn new(solution: Solution, options: Options, place: Place) -> Result<Self> {
        let Solution { sample, features, spectrum, route, arithmetic, moments } = solution;
        let (d, k) = spectrum.vectors.shape();
        check_room(k * d)?;
        let components = DMatrix::from_fn(k, d, |component, feature| spectrum.vectors[(feature, component)]);
        let (variances, first_faint) = (spectrum.values, spectrum.first_faint.filter(|&first| first < k));
        let model = Self::assemble(
            Fitted {
                sample,
                features,
                components,
                variances,
                first_faint,
                has_faint_noise: spectrum.has_faint_noise,
                route,
                arithmetic,
                place,
                convergence: None,
            },
            options,
        );
        Ok(Self { moments, ..model })
    }

    fn assemble(fitted: Fitted, options: Options) -> Self {
        let fits_f32 = features::fit_f32(&fitted.features);
        let options = Options { series: None, ..options };
        Self { options, fitted: Arc::new(fitted), moments: None, fits_f32, maps: Arc::default() }
    }

    pub(crate) fn with_convergence(mut self, convergence: Convergence) -> Self {
        Arc::make_mut(&mut self.fitted).convergence = Some(convergence);
        self
    }

    pub(crate) fn features(&self) -> &[Feature] {
        &self.fitted.features
    }

    /// Fails if the discarded variance is mostly the rounding error of f32 products.
    pub(crate) fn check_noise_is_resolved(&self) -> Result<()> {
        if self.fitted.has_faint_noise && self.fitted.arithmetic == Arithmetic::F32 {
            Err(Error::UnresolvedNoise)
        } else {
            Ok(())
        }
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
        (self.options.device, self.options.series) = (Device::named(name), None);
        self
    }

    /// The same model, for about this many `rows` that come in batches. [`Backend::Auto`] then
    /// chooses once for all of them, and not for each small batch.
    #[must_use]
    pub fn with_expected_rows(mut self, rows: u64) -> Self {
        self.options.series = Some(Arc::new(Series::of_rows(rows)));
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

    /// A stream that has had the training rows, and can take more. Only a
    /// [`resumable`](crate::Pca::resumable) fit by [`Route::Covariance`] that filled no holes has one.
    pub fn take_stream(&mut self) -> Option<Stream> {
        let Fitted { sample, arithmetic, place, .. } = &*self.fitted;
        Stream::resume(self.options.clone(), self.moments.take()?, sample.rows, *arithmetic, place.clone())
    }

    /// The model of fewer components, without a refit. A rule needs [`Model::spectrum`].
    pub fn truncate(&self, keep: impl Into<Keep>) -> Result<Self> {
        let (options, Fitted { sample, features, variances, .. }) =
            (Options { keep: keep.into(), ..self.options.clone() }, &*self.fitted);
        let (keep, most) = (options.keep, self.n_components());
        keep.check(most)?;
        plan::check_fit(features.len(), *sample, &options)?;
        let (monitor, accuracy) = (&Monitor::without_data(options.progress.as_ref()), self.fitted.arithmetic);
        let chooser =
            Chooser { keep, features, sample: *sample, scaling: options.scaling, accuracy, monitor };
        let needs_more = matches!(keep, Keep::Variance(fraction) if variances.iter().sum::<f64>() <= chooser.variance_to_pass(fraction));
        if (keep.is_rule() || needs_more) && self.spectrum().is_none() {
            return Err(Error::NoSpectrum(""));
        }
        let count = chooser.count(variances)?;
        Keep::Count(count).check(most)?;
        check_room((count + most) * features.len())?;
        let (components, first_faint) = (
            self.components().rows(0, count).into_owned(),
            self.fitted.first_faint.filter(|&first| first < count),
        );
        let has_faint_noise = if count < most {
            count >= self.fitted.first_faint.unwrap_or(most)
        } else {
            self.fitted.has_faint_noise
        };
        Ok(Self::assemble(
            Fitted { components, first_faint, has_faint_noise, ..Fitted::clone(&self.fitted) },
            options,
        ))
    }
}
