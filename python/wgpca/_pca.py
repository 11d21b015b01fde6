"""The estimator."""

import os
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from . import _wgpca
from ._analysis import Analysis
from ._fitted import Fitted
from ._input import (
    FLOAT64,
    Data,
    Dtype,
    as_doubles,
    as_rows,
    feature_names,
    is_dask,
    result_dtype,
)
from ._options import (
    Backend,
    Device,
    Keep,
    Missing,
    Options,
    Precision,
    Scaling,
    options_of,
)
from ._weights import as_weights, with_all_repeats
from ._wgpca import Genotypes, Model, Stream


class PCA(Analysis, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Principal component analysis, in place of `sklearn.decomposition.PCA`.

    X may be an array-like, a data frame, a SciPy sparse matrix, a Dask array, or the path of a
    PLINK .bed file (see `Cohort`). It is never changed.

    Parameters
    ----------
    n_components : int, float or str, default=None
        A count, a fraction of the variance, None or "all", or one of the rules "mle", "kaiser",
        "parallel" and "denoise".
    whiten : bool, default=False
        Whether scores are scaled to a variance of 1.
    copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer
        Checked as in scikit-learn, and without effect: the result is always exact.
    random_state : int, RandomState or None, default=None
        An int seeds the rule "parallel". Nothing else is random.
    scaling : {"auto", "center", "standardize", "binomial", "none"}, default="auto"
        "standardize" does the work of a `StandardScaler` in the same pass, and "binomial" divides
        by √(2p(1−p)). "auto" is "center", or "binomial" for a cohort.
    ddof : {0, 1}, default=0
        The scale divides by n − ddof.
    whole_spectrum : bool, default=False
        Whether to find every eigenvalue, even where finding only the kept ones is faster.
    missing : {"error", "drop", "mean", "em"}, default="error"
        What a NaN means. "drop" leaves its row out of a fit and gives it NaN for scores. "mean"
        fills it with its column's mean, and "em" from the components.
    backend : {"auto", "gpu", "cpu"}, default="auto"
        "auto" takes a hardware GPU where it measures faster. "gpu" raises `GpuError` if it fails.
    device : int, str or None, default=None
        The GPU, by its number or part of its name. None takes the one that the environment variable
        WGPCA_DEVICE names, or else the fastest.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is float64, except for float32 input, and narrower input under `backend="gpu"`. Those
        get float64 only where float32 is too coarse, or is likely to be.

    Attributes
    ----------
    components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_
        As in scikit-learn, like `noise_variance_` and `n_components_`. Transforms and `save` follow
        an edit of the components, the mean, the variances or a scale, until the next fit.
    n_samples_ : int
        The rows that counted, each as often as its weight says. The total is rounded.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    scale_ : ndarray of shape (n_features,)
        What each centred column is divided by.
    loadings_ : ndarray of shape (n_features, n_components)
        Each component times its standard deviation.
    spectrum_ : ndarray or None
        The variances of all the components, if the fit found them.
    rank_ : int
        How many kept components stand above rounding error. The others have variance 0.
    unresolved_ : int
        How many of the last kept variances float32 may have left off by more than 0.1%.
    backend_, device_, precision_, route_ : str
        Where and how the fit finished.
    cpu_reason_ : str or None
        Why it finished on the CPU, if it was not asked to.
    """

    # It is the name that a user gives skops to trust.
    __module__ = "wgpca"
    # A subclass may add to these. A fit checks our own parameters itself.
    _parameter_constraints: ClassVar[dict[str, Any]] = {}
    # Weights that a pipeline routes to other steps pass by, as they do scikit-learn's PCA.
    __metadata_request__fit = __metadata_request__partial_fit = {"sample_weight": False}

    def __init__(
        self,
        n_components: Keep = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: int | np.random.RandomState | None = None,
        scaling: Scaling = "auto",
        ddof: int = 0,
        whole_spectrum: bool = False,
        missing: Missing = "error",
        backend: Backend = "auto",
        device: Device = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.scaling = scaling
        self.ddof = ddof
        self.whole_spectrum = whole_spectrum
        self.missing = missing
        self.backend = backend
        self.device = device
        self.precision = precision

    def fit(self, X: Data, y: object = None, sample_weight: Data = None) -> "PCA":
        """Finds the components. Weights are frequencies: whole numbers equal repeated rows."""
        self._fit(X, sample_weight, with_scores=False)
        return self

    def fit_transform(self, X: Data, y: object = None, sample_weight: Data = None) -> Any:
        """Fits X and returns its scores, which are lazy if X is."""
        return self._fit(X, sample_weight, with_scores=True)

    def _fit(self, given: Data, sample_weight: Data, *, with_scores: bool) -> Any:
        x = as_rows(given, fewest_rows=2)
        dtype, scores = result_dtype(x), None
        options = options_of(self, feature_names(given), dtype)
        if is_dask(x):
            from . import _dask

            fitted = _dask.fit(options, x, sample_weight)
        elif isinstance(x, Genotypes):
            options = options._replace(scaling="binomial") if self.scaling == "auto" else options
            fitted, scores = Fitted.of(options, x, as_weights(sample_weight, x), dtype, with_scores)
            fitted.options = options._replace(feature_names=tuple(fitted.attribute("feature_names")))
        else:
            rows, weights = x, as_weights(sample_weight, x)
            if weights is not None and options.keep == "all":
                rows, weights = with_all_repeats(x, weights, options.missing)
            fitted, scores = Fitted.of(options, rows, weights, dtype, with_scores and rows is x)
        self._adopt(fitted)
        if with_scores and scores is None:
            return self._scores(x)
        return scores

    def partial_fit(self, X: Data, y: object = None, sample_weight: Data = None) -> "PCA":
        """Adds a batch of any size. The result is that of one fit of all the rows so far.

        The components are found when they are next needed. A rejected batch changes nothing.
        """
        x = as_rows(X, fewest_rows=0)
        options, fitted = self._to_grow(x.shape[1], feature_names(X), result_dtype(x))
        if fitted is self._fitted:
            self._check_columns(X, x)
        if is_dask(x):
            from . import _dask

            saved = _dask.reduce(options, x, sample_weight, options.may_choose_f64)
            fitted.merge(options, saved, x.shape[1], result_dtype(x))
        else:
            fitted.push(options, x, as_weights(sample_weight, x, allow_all_zero=True))
        return self if self._adopt_unless_overtaken(fitted) else self.partial_fit(X, y, sample_weight)

    def merge(self, other: "PCA") -> "PCA":
        """Adds the rows that `other` has had, as if they had come through `partial_fit`."""
        if not isinstance(other, PCA):
            raise TypeError(f"Only a wgpca.PCA can be merged, not a {type(other).__name__}.")
        theirs = other._fitted or other._require_fitted()
        names = theirs.options.feature_names
        options, fitted = self._to_grow(theirs.n_features, names, theirs.dtype or FLOAT64)
        if options.feature_names != names:
            raise ValueError(
                "The two were fitted on columns with different names, or in another order."
            )
        fitted.merge(options, theirs.saved_stream(), theirs.n_features, theirs.dtype or FLOAT64)
        return self if self._adopt_unless_overtaken(fitted) else self.merge(other)

    def _to_grow(
        self, columns: int, names: tuple[str, ...] | None, dtype: Dtype
    ) -> tuple[Options, Fitted]:
        """The options for further rows, and what they join, which is empty at first."""
        if self.__sklearn_is_fitted__():
            fitted = self._fitted or self._require_fitted()
            return options_of(self, fitted.options.feature_names, fitted.wider(dtype)), fitted
        options = options_of(self, names, dtype)
        return options, Fitted(options, columns, None, stream=Stream(options, columns))

    def fit_covariance(self, covariance: Data, mean: Data, n_samples: int) -> "PCA":
        """Fits from the d×d covariance (over n − 1) and the column means of `n_samples` rows."""
        options = options_of(self, feature_names(covariance), FLOAT64)
        matrix, means = as_doubles(covariance), as_doubles(mean)
        if matrix.ndim != 2 or means.ndim != 1 or n_samples < 0:
            raise ValueError("Expected a 2-D covariance, 1-D means and a count of rows.")
        if (
            options.feature_names
            and hasattr(mean, "keys")
            and tuple(mean.keys()) != options.feature_names
        ):
            raise ValueError("The means and the covariance have different names, or another order.")
        model = _wgpca.fit_covariance(options, matrix, means, n_samples)
        self._adopt(Fitted(options, len(means), FLOAT64, model))
        return self

    def transform(self, X: Data) -> Any:
        """The n×k scores, which are lazy if X is."""
        return self._scores(self._new_rows(X, may_be_lazy=True))

    def inverse_transform(self, X: Data) -> Any:
        """The rows, in the original units, that have these scores. They are lazy if X is."""
        columns = self._require_fitted().n_features
        return self._apply(Model.inverse_transform, as_rows(X), columns)

    def truncate(self, n_components: Keep) -> "PCA":
        """A new estimator with fewer components, without a refit."""
        fitted, fewer = self._require_fitted(), clone(self).set_params(n_components=n_components)
        options = options_of(fewer, fitted.options.feature_names)
        fewer._adopt(
            Fitted(options, fitted.n_features, fitted.dtype, self._model().truncate(options))
        )
        return cast("PCA", fewer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes, atomically, the model file that Rust and the command line use."""
        self._model().save(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "PCA":
        """Reads a model file. Unlike a pickle, it holds no code, and any later release reads it."""
        model = Model.load(path)
        estimator, names = cls(**model.parameters()), model.attribute("feature_names")
        options = options_of(estimator, None if names is None else tuple(names))
        estimator._adopt(Fitted(options, model.attribute("n_features"), None, model))
        return estimator

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tags
