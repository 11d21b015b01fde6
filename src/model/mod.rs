//! The fitted model.

mod transform;

use std::sync::OnceLock;

use nalgebra::DMatrix;

use crate::{
    Backend, Precision, Route, Scaling,
    backend::{AffineMap, Place},
    data::Arithmetic,
    features::{self, Feature},
    options::Options,
    routes::Solution,
    standardizer::reciprocal,
};

/// The result of a fit. It never changes, is f64 throughout, and can be shared between threads.
///
/// Below, n counts the training rows, d their columns, and k the kept components.
#[derive(Clone, Debug)]
pub struct Model {
    options: Options,
    n_samples: u64,
    features: Vec<Feature>,
    components: DMatrix<f64>,
    /// The k kept variances, then the discarded ones if they are known.
    variances: Vec<f64>,
    rank: usize,
    beyond_single: usize,
    route: Route,
    arithmetic: Arithmetic,
    place: Place,
    fits_f32: bool,
    forward: OnceLock<AffineMap>,
    inverse: OnceLock<AffineMap>,
}

impl Model {
    pub(crate) fn new(solution: Solution, n_samples: u64, options: Options, place: Place) -> Self {
        let Solution { features, spectrum, route, arithmetic } = solution;
        let vectors = &spectrum.vectors;
        Self {
            components: DMatrix::from_fn(vectors.ncols(), vectors.nrows(), |component, feature| {
                vectors[(feature, component)]
            }),
            variances: spectrum.values,
            rank: spectrum.rank,
            beyond_single: spectrum.beyond_single,
            fits_f32: features::fit_f32(&features),
            forward: OnceLock::new(),
            inverse: OnceLock::new(),
            options,
            n_samples,
            features,
            route,
            arithmetic,
            place,
        }
    }

    /// n.
    pub fn n_samples(&self) -> u64 {
        self.n_samples
    }

    /// d.
    pub fn n_features(&self) -> usize {
        self.features.len()
    }

    /// k.
    pub fn n_components(&self) -> usize {
        self.components.nrows()
    }

    /// What is subtracted from each column: its mean, or 0 under [`Scaling::None`].
    pub fn mean(&self) -> Vec<f64> {
        self.features.iter().map(|feature| feature.mean.anchor).collect()
    }

    /// What each column is then divided by: its standard deviation under
    /// [`Scaling::Standardize`], and 1 otherwise or if the column is constant.
    pub fn scale(&self) -> Vec<f64> {
        self.features.iter().map(|feature| feature.scale).collect()
    }

    /// k×d: one unit vector a row, by falling variance, with its largest entry positive.
    pub fn components(&self) -> &DMatrix<f64> {
        &self.components
    }

    /// d×k: each component, as a column, times its standard deviation.
    pub fn loadings(&self) -> DMatrix<f64> {
        let mut loadings = self.components.transpose();
        for (mut column, variance) in loadings.column_iter_mut().zip(&self.variances) {
            column *= variance.sqrt();
        }
        loadings
    }

    /// The variance along each kept component, over n − 1.
    pub fn explained_variance(&self) -> &[f64] {
        &self.variances[..self.n_components()]
    }

    /// The variance along all min(n, d) components, if the fit found them. It always does on
    /// small problems, and under [`Pca::whole_spectrum`](crate::Pca::whole_spectrum).
    pub fn spectrum(&self) -> Option<&[f64]> {
        (self.variances.len() == self.size()).then_some(&self.variances)
    }

    /// The sum of the variances of all the scaled columns.
    pub fn total_variance(&self) -> f64 {
        self.features.iter().map(|feature| feature.variance).sum()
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
        let degrees_of_freedom = self.n_samples as f64 - 1.0;
        self.explained_variance().iter().map(|variance| (variance * degrees_of_freedom).sqrt()).collect()
    }

    /// The mean variance of the min(n, d) − k discarded components, or 0 if there are none.
    pub fn noise_variance(&self) -> f64 {
        let discarded: f64 = match self.spectrum() {
            Some(spectrum) => spectrum[self.n_components()..].iter().sum(),
            None => self.total_variance() - self.variances.iter().sum::<f64>(),
        };
        discarded.max(0.0) * reciprocal((self.size() - self.n_components()) as f64)
    }

    /// How many kept components stand above rounding error. The others have variance 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// How many kept variances may be off by more than 0.1%, because they were computed in f32
    /// and not redone in f64.
    pub fn unresolved(&self) -> usize {
        if self.arithmetic == Arithmetic::F32 { self.beyond_single } else { 0 }
    }

    /// The scaling of the fit.
    pub fn scaling(&self) -> Scaling {
        self.options.scaling
    }

    /// Whether the scores are whitened.
    pub fn whitens(&self) -> bool {
        self.options.whiten
    }

    /// The backend that finished the fit: never [`Backend::Auto`].
    pub fn backend(&self) -> Backend {
        match self.place {
            Place::Gpu { .. } => Backend::Gpu,
            Place::Cpu { .. } => Backend::Cpu,
        }
    }

    /// The name of the device that finished the fit.
    pub fn device(&self) -> &str {
        match &self.place {
            Place::Gpu { device } => device,
            Place::Cpu { .. } => "CPU",
        }
    }

    /// Why the fit finished on the CPU, if it did so without being asked to.
    pub fn cpu_reason(&self) -> Option<&str> {
        match &self.place {
            Place::Gpu { .. } => None,
            Place::Cpu { because } => because.as_deref(),
        }
    }

    /// The arithmetic that the fit ended with: never [`Precision::Auto`].
    pub fn precision(&self) -> Precision {
        match self.arithmetic {
            Arithmetic::F32 => Precision::Single,
            Arithmetic::F64 => Precision::Double,
        }
    }

    /// How the components were computed.
    pub fn route(&self) -> Route {
        self.route
    }

    /// min(n, d).
    fn size(&self) -> usize {
        self.n_samples.min(self.n_features() as u64) as usize
    }
}
