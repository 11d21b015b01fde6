//! The fitted model.

mod file;
mod transform;

use std::{
    ops::ControlFlow,
    sync::{Arc, OnceLock},
};

use nalgebra::DMatrix;

use crate::{
    Backend, Convergence, Error, Keep, Missing, Precision, Progress, Result, Route, Scaling, Stream,
    backend::{AffineMap, Place},
    data::Arithmetic,
    dataset::Sample,
    features::{self, Feature},
    moments::Moments,
    options::Options,
    plan,
    progress::{Callback, Monitor},
    routes::Solution,
    spectrum::Chooser,
    standardizer::reciprocal,
};

/// A smaller share of the total variance than this is rounding error.
const ROUNDING_OF_A_TOTAL: f64 = 1e-13;

/// The result of a fit. It never changes, is f64 throughout, and can be shared between threads.
///
/// Below, n counts the training rows, d their columns, and k the kept components.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) options: Options,
    fitted: Fitted,
    moments: Option<Moments>,
    fits_f32: bool,
    forward: OnceLock<AffineMap>,
    inverse: OnceLock<AffineMap>,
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
    pub(crate) fn new(solution: Solution, options: Options, place: Place) -> Self {
        let Solution { sample, features, spectrum, route, arithmetic, moments } = solution;
        let (d, k) = spectrum.vectors.shape();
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
        Self { moments, ..model }
    }

    fn assemble(fitted: Fitted, options: Options) -> Self {
        Self {
            moments: None,
            fits_f32: features::fit_f32(&fitted.features),
            forward: OnceLock::new(),
            inverse: OnceLock::new(),
            fitted,
            options,
        }
    }

    pub(crate) fn with_convergence(mut self, convergence: Convergence) -> Self {
        self.fitted.convergence = Some(convergence);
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

    /// The same model, with its scores whitened or not.
    #[must_use]
    pub fn with_whiten(self, whiten: bool) -> Self {
        Self { moments: self.moments, ..Self::assemble(self.fitted, Options { whiten, ..self.options }) }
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
        let Fitted { sample, arithmetic, place, .. } = &self.fitted;
        Stream::resume(self.options.clone(), self.moments.take()?, sample.rows, *arithmetic, place.clone())
    }

    /// The model of fewer components, without a refit. A rule needs [`Model::spectrum`].
    pub fn truncate(&self, keep: impl Into<Keep>) -> Result<Self> {
        let (options, Fitted { sample, features, variances, .. }) =
            (Options { keep: keep.into(), ..self.options.clone() }, &self.fitted);
        let (keep, most) = (options.keep, self.n_components());
        keep.check(most)?;
        plan::check_fit(features.len(), *sample, &options)?;
        let needs_more = matches!(keep, Keep::Variance(fraction) if variances.iter().sum::<f64>() <= fraction * self.total_variance());
        if (keep.is_rule() || needs_more) && self.spectrum().is_none() {
            return Err(Error::NoSpectrum(""));
        }
        let monitor = &Monitor::without_data(options.progress.as_ref());
        let count = Chooser { keep, features, sample: *sample, scaling: options.scaling, monitor }
            .count(variances)?;
        Keep::Count(count).check(most)?;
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
            Fitted { components, first_faint, has_faint_noise, ..self.fitted.clone() },
            options,
        ))
    }

    /// The rows that counted in the fit: not those dropped, or of weight 0.
    pub fn n_samples(&self) -> u64 {
        self.fitted.sample.rows
    }

    /// n: the sum of the rows' weights, which is their number if they had none.
    pub fn total_weight(&self) -> f64 {
        self.fitted.sample.weight
    }

    /// The names given to [`Pca::feature_names`](crate::Pca::feature_names).
    pub fn feature_names(&self) -> Option<&[String]> {
        self.options.feature_names.as_deref()
    }

    /// How the iteration ended, if the fit was under [`Missing::Em`](crate::Missing::Em) and had holes.
    pub fn convergence(&self) -> Option<Convergence> {
        self.fitted.convergence
    }

    /// d.
    pub fn n_features(&self) -> usize {
        self.fitted.features.len()
    }

    /// k.
    pub fn n_components(&self) -> usize {
        self.fitted.components.nrows()
    }

    /// What is subtracted from each column: its mean, or 0 under [`Scaling::None`].
    pub fn mean(&self) -> Vec<f64> {
        self.fitted.features.iter().map(|feature| feature.mean.anchor).collect()
    }

    /// What each column is then divided by: its standard deviation under
    /// [`Scaling::Standardize`], and 1 otherwise or if the column is constant.
    pub fn scale(&self) -> Vec<f64> {
        self.fitted.features.iter().map(|feature| feature.scale).collect()
    }

    /// k×d: one unit vector a row, by falling variance, with its largest entry positive.
    pub fn components(&self) -> &DMatrix<f64> {
        &self.fitted.components
    }

    /// d×k: each component, as a column, times its standard deviation.
    pub fn loadings(&self) -> DMatrix<f64> {
        let mut loadings = self.fitted.components.transpose();
        for (mut column, variance) in loadings.column_iter_mut().zip(&self.fitted.variances) {
            column *= variance.sqrt();
        }
        loadings
    }

    /// The variance along each kept component, over n − 1.
    pub fn explained_variance(&self) -> &[f64] {
        &self.fitted.variances[..self.n_components()]
    }

    /// The variance along all min(n, d) components, if the fit found them. It always does on
    /// small problems, and under [`Pca::whole_spectrum`](crate::Pca::whole_spectrum).
    pub fn spectrum(&self) -> Option<&[f64]> {
        (self.fitted.variances.len() == self.size()).then_some(&self.fitted.variances)
    }

    /// The sum of the variances of all the scaled columns.
    pub fn total_variance(&self) -> f64 {
        self.fitted.features.iter().map(|feature| feature.variance).sum()
    }

    /// Each kept component's share of the total variance.
    pub fn explained_variance_ratio(&self) -> Vec<f64> {
        let share = reciprocal(self.total_variance());
        self.explained_variance().iter().map(|variance| (variance * share).min(1.0)).collect()
    }

    /// The running sum of [`Model::explained_variance_ratio`].
    pub fn cumulative_variance_ratio(&self) -> Vec<f64> {
        let mut ratios = self.explained_variance_ratio();
        for i in 1..ratios.len() {
            ratios[i] = (ratios[i] + ratios[i - 1]).min(1.0);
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
        self.fitted
            .first_faint
            .filter(|_| self.fitted.arithmetic == Arithmetic::F32)
            .map_or(0, |first| self.n_components() - first)
    }

    /// Whether the arithmetic resolved every kept variance, and the discarded variance as a whole.
    /// If not, a fit with [`Precision::Double`] would.
    pub fn is_resolved(&self) -> bool {
        self.unresolved() == 0 && self.check_noise_is_resolved().is_ok()
    }

    /// The backend and the precision that were asked for, which later calls follow.
    pub fn requested(&self) -> (Backend, Precision) {
        (self.options.backend, self.options.precision)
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
        match self.fitted.place {
            Place::Gpu { .. } => Backend::Gpu,
            Place::Cpu { .. } => Backend::Cpu,
        }
    }

    /// The name of the device that finished the fit.
    pub fn device(&self) -> &str {
        match &self.fitted.place {
            Place::Gpu { device } => device,
            Place::Cpu { .. } => "CPU",
        }
    }

    /// Why the fit finished on the CPU, if it did so without being asked to.
    pub fn cpu_reason(&self) -> Option<&str> {
        match &self.fitted.place {
            Place::Gpu { .. } => None,
            Place::Cpu { because } => because.as_deref(),
        }
    }

    /// The arithmetic that the fit ended with: never [`Precision::Auto`].
    pub fn precision(&self) -> Precision {
        match self.fitted.arithmetic {
            Arithmetic::F32 => Precision::Single,
            Arithmetic::F64 => Precision::Double,
        }
    }

    /// How the components were computed.
    pub fn route(&self) -> Route {
        self.fitted.route
    }

    /// min(n, d).
    fn size(&self) -> usize {
        self.fitted.sample.size(self.n_features())
    }
}
