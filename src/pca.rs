//! The options of an analysis, and the fit.

use nalgebra::DMatrix;

use crate::{
    Backend, Input, Keep, Model, Output, Precision, Result, Route, Scaling, Score,
    backend::Job,
    data::{Arithmetic, Destination, Source, Writable, as_faer_mut, zeros},
    features::{self, Feature, features},
    options::Options,
    plan::{self, Work},
    routes::Fit,
    spectrum::fill_symmetric,
};

/// The options of a principal component analysis. [`Pca::fit`] turns them into a [`Model`].
///
/// ```
/// use wgpca::{Backend, Keep, Pca, Scaling};
///
/// let x = nalgebra::dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0; -2.0, -11.0_f64];
/// let pca = Pca::new(Keep::Variance(0.75)).scaling(Scaling::Center).backend(Backend::Cpu);
/// let model = pca.fit(&x)?;
/// assert_eq!(model.n_components(), 1);
/// assert!((model.explained_variance_ratio()[0] - 0.8).abs() < 1e-12);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Pca {
    pub(crate) options: Options,
}

impl Default for Pca {
    /// Keeps all the components.
    fn default() -> Self {
        Self::new(Keep::All)
    }
}

impl Pca {
    /// Keeps a count of components, or what a [`Keep`] says.
    pub fn new(keep: impl Into<Keep>) -> Self {
        Self { options: Options::new(keep.into()) }
    }

    /// What is done to each column first. The default is [`Scaling::Standardize`].
    pub fn scaling(mut self, scaling: Scaling) -> Self {
        self.options.scaling = scaling;
        self
    }

    /// The scale divides by n − `ddof`: 0 by default, as in scikit-learn, or 1, as in R.
    pub fn ddof(mut self, ddof: u8) -> Self {
        self.options.ddof = ddof;
        self
    }

    /// Whether scores are scaled to a variance of 1. Off by default.
    pub fn whiten(mut self, whiten: bool) -> Self {
        self.options.whiten = whiten;
        self
    }

    /// Whether to find every eigenvalue, for [`Model::spectrum`], even where finding only the
    /// kept ones is faster. Off by default.
    pub fn whole_spectrum(mut self, whole_spectrum: bool) -> Self {
        self.options.whole_spectrum = whole_spectrum;
        self
    }

    /// Where the fit, and the model's transforms, run. The default is [`Backend::Auto`].
    pub fn backend(mut self, backend: Backend) -> Self {
        self.options.backend = backend;
        self
    }

    /// The arithmetic of the passes over the data. The default is [`Precision::Auto`].
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// The GPU to use for host data, in place of [`Gpu::shared`](crate::Gpu::shared).
    #[cfg(feature = "gpu")]
    pub fn gpu(mut self, gpu: &crate::Gpu) -> Self {
        self.options.gpu = Some(gpu.clone());
        self
    }

    /// Finds the components of `x`, which has one sample a row.
    pub fn fit(&self, x: &impl Input) -> Result<Model> {
        Ok(self.fit_source(x.source(), false)?.0)
    }

    /// Fits `x` and returns its scores too. A GPU receives the data once, if it has the room.
    pub fn fit_transform<X: Input>(&self, x: &X) -> Result<(Model, DMatrix<Score<X>>)> {
        let (model, mut job) = self.fit_source(x.source(), true)?;
        let mut scores = zeros(x.source().shape().rows, model.n_components())?;
        Ok((model.with_scores(&mut job, scores.destination())?, scores))
    }

    /// Like [`Pca::fit_transform`], but writes the scores to `scores`, which must be n×k.
    pub fn fit_transform_into<X: Input>(&self, x: &X, scores: &mut impl Output<Score<X>>) -> Result<Model> {
        if let Keep::Count(count) = self.options.keep {
            scores.destination().check_shape(x.source().shape().rows, count)?;
        }
        let (model, mut job) = self.fit_source(x.source(), true)?;
        model.with_scores(&mut job, scores.destination())
    }

    fn fit_source<'a>(&self, x: Source<'a>, with_scores: bool) -> Result<(Model, Job<'a>)> {
        let (shape, options) = (x.shape(), &self.options);
        let route = plan::route(shape, options)?;
        let mut work = Work::fit(shape, x.kind(), route, options);
        if with_scores {
            work = work.then_project(shape, plan::expected_count(shape, options.keep));
        }
        let mut job = Job::start(x, options, work)?;

        // Standardize, form the covariance, decompose it, sort, and keep k eigenvectors as W.
        let mut solve = |route, arithmetic| {
            job.run(arithmetic, |engine| {
                Fit { shape, options, arithmetic: engine.arithmetic() }.solve(route, engine)
            })
        };
        let mut solution = solve(route, work.arithmetic)?;
        if options.precision == Precision::Auto
            && solution.arithmetic == Arithmetic::F32
            && solution.spectrum.beyond_single > 0
        {
            solution = solve(solution.route, Arithmetic::F64)?;
        }
        // The model's transform is the last step: the scores Z·W.
        Ok((Model::new(solution, shape.rows as u64, options.clone(), job.place()), job))
    }

    /// `x` as the fit sees it: centred and scaled as [`Pca::scaling`] says.
    pub fn standardize<X: Input>(&self, x: &X) -> Result<DMatrix<Score<X>>> {
        let shape = x.source().shape();
        let mut standardized = zeros(shape.rows, shape.columns)?;
        self.standardize_into(x, &mut standardized)?;
        Ok(standardized)
    }

    /// Like [`Pca::standardize`], but writes to `output`, which must have the shape of `x`.
    pub fn standardize_into<X: Input>(&self, x: &X, output: &mut impl Output<Score<X>>) -> Result<()> {
        self.standardize_source(x.source(), output.destination())
    }

    fn standardize_source(&self, x: Source<'_>, mut output: Destination<'_>) -> Result<()> {
        let (shape, options) = (x.shape(), &self.options);
        options.check()?;
        plan::check_shape(shape)?;
        output.check_shape(shape.rows, shape.columns)?;
        let work = Work::read(shape, x.kind(), options.precision).then_copy();
        let mut job = Job::start(x, options, work)?;
        let features = job.run(work.arithmetic, |engine| features(&engine.column_stats()?, options))?;
        let standardizers: Vec<_> = features.iter().map(Feature::standardizer).collect();
        let arithmetic = if features::fit_f32(&features) { work.arithmetic } else { Arithmetic::F64 };
        job.run(arithmetic, |engine| engine.standardize(&standardizers, output.reborrow()))
    }

    /// The d×d matrix that the fit decomposes: ZᵀZ/(n−1), where Z is [`Pca::standardize`] of `x`.
    pub fn covariance(&self, x: &impl Input) -> Result<DMatrix<f64>> {
        self.covariance_of_source(x.source())
    }

    fn covariance_of_source(&self, x: Source<'_>) -> Result<DMatrix<f64>> {
        let (shape, options) = (x.shape(), &self.options);
        options.check()?;
        plan::check_shape(shape)?;
        plan::check_order(shape.columns)?;
        let work = Work::fit(shape, x.kind(), Route::Covariance, options);
        Job::start(x, options, work)?.run(work.arithmetic, |engine| {
            let moments = engine.moments()?;
            let entry = features::covariance(&moments, &features(&moments.column_stats(), options)?);
            let mut covariance = zeros(shape.columns, shape.columns)?;
            fill_symmetric(as_faer_mut(&mut covariance), &Vec::from_iter(0..shape.columns), entry);
            Ok(covariance)
        })
    }
}
