//! The options of an analysis. `fit` has what is done with them.

use std::{borrow::Cow, ops::ControlFlow, sync::Arc};

use crate::{
    Backend, Keep, Missing, Model, Parts, Precision, Progress, Result, Scaling, backend::Hardware,
    data::Storage, options::Options, runtime::Callback,
};

/// The options of a principal component analysis. [`Pca::fit`] turns them into a [`Model`].
/// The default keeps all the components.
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
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Pca {
    pub(crate) options: Options,
    pub(crate) hardware: Hardware,
}

impl Pca {
    /// Keeps a count of components, or what a [`Keep`] says.
    pub fn new(keep: impl Into<Keep>) -> Self {
        Self { options: Options::new(keep.into()), hardware: Hardware::default() }
    }

    /// What is done to each column first. The default is [`Scaling::Standardize`], or [`Scaling::Binomial`]
    /// for [`Genotypes`](crate::Genotypes).
    pub fn scaling(mut self, scaling: Scaling) -> Self {
        (self.options.scaling, self.options.is_scaling_chosen) = (scaling, true);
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

    /// Whether to find every eigenvalue, for [`Model::spectrum`](crate::Model::spectrum), even where finding only the
    /// kept ones is faster. Off by default.
    pub fn whole_spectrum(mut self, whole_spectrum: bool) -> Self {
        self.options.whole_spectrum = whole_spectrum;
        self
    }

    /// Whether a model keeps the d×d moments of its rows, for [`Model::take_stream`](crate::Model::take_stream). Off by default.
    pub fn resumable(mut self, resumable: bool) -> Self {
        self.options.resumable = resumable;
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
        self.hardware = Hardware::given(gpu.clone());
        self
    }

    /// The GPU to use for host data, by its number or part of its name, as `Gpu::named` takes them.
    /// A name that fits none of the machine's adapters is an error, unless the backend is the CPU.
    /// An empty name means the default.
    pub fn device(mut self, name: &str) -> Self {
        self.hardware = Hardware::named(name);
        self
    }

    /// What a NaN in the data means. The default is [`Missing::Error`].
    pub fn missing(mut self, missing: Missing) -> Self {
        self.options.missing = missing;
        self
    }

    /// A name for each column, which the model and its file keep.
    pub fn feature_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.feature_names = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Has each long call, the model's too, report at its start, after each pass, and about every
    /// 20 ms. `Break` ends the call with [`Error::Cancelled`](crate::Error::Cancelled).
    ///
    /// Any thread may run `callback`, but for one call never two at once.
    pub fn progress(
        mut self,
        callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.options.progress = Some(Callback(Arc::new(callback)));
        self
    }

    /// A model with these options that is made of arrays from elsewhere, with no fit.
    pub fn assemble(&self, parts: Parts) -> Result<Model> {
        Model::of_parts(parts, &self.options, &self.hardware)
    }

    /// With the defaults that suit `x`.
    pub(crate) fn for_input(&self, x: Storage<'_>) -> Cow<'_, Self> {
        let Storage::Genotypes(calls) = x else { return Cow::Borrowed(self) };
        Cow::Owned(Self { options: self.options.for_genotypes(calls.names), hardware: self.hardware.clone() })
    }
}
