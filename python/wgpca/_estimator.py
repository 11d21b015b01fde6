"""The fitted side of an estimator: its attributes, and the way from new rows to its model."""

import copy
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from ._cohort import as_cohort
from ._fitted import Fitted, ProcessLock
from ._input import Array, Data, Dtype, Matrix, as_matrix, as_rows, is_dask
from ._options import Device, device_name
from ._wgpca import Model

T = TypeVar("T")
# Gives each row one result, or several, of the type that is asked for.
RowJob = Callable[[Model, Matrix, Dtype], Array]


_ADOPTION = ProcessLock()


class Attribute(Generic[T]):
    """An attribute `name_`, which holds what the library's `Model::name` returns.

    Code written for scikit-learn may set a `loadings_`, say, of its own, which then hides this.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: "FittedEstimator | None", owner: type | None = None) -> T:
        if estimator is None:
            return self  # type: ignore[return-value]
        fitted = estimator._require_fitted()
        try:
            value: T = fitted.attribute(self._name[:-1])
        except ValueError as error:
            # It is a ValueError too, and lets `hasattr` answer.
            raise NotFittedError(f"The batches so far give no model: {error}") from None
        return value


class ReadOnly(Attribute[T]):
    """One that the model would not follow, or that the next fit must replace."""

    def __set__(self, estimator: "FittedEstimator", value: T) -> None:
        raise AttributeError(f"`{self._name}` is read-only; `truncate` gives fewer components.")


class FittedEstimator:
    whiten: bool
    backend: str
    # Pickles from before there was such a parameter lack it.
    device: Device = None
    _fitted: Fitted | None = None

    components_ = ReadOnly[Array]()
    explained_variance_ = ReadOnly[Array]()
    explained_variance_ratio_ = ReadOnly[Array]()
    singular_values_ = ReadOnly[Array]()
    mean_ = ReadOnly[Array]()
    noise_variance_ = ReadOnly[float]()
    n_components_ = ReadOnly[int]()
    n_samples_ = ReadOnly[int]()

    scale_ = ReadOnly[Array]()
    loadings_ = Attribute[Array]()
    spectrum_ = Attribute[Array | None]()
    rank_ = Attribute[int]()
    unresolved_ = Attribute[int]()
    backend_ = Attribute[str]()
    device_ = Attribute[str]()
    cpu_reason_ = Attribute[str | None]()
    precision_ = Attribute[str]()
    route_ = Attribute[str]()

    def _adopt(self, fitted: Fitted) -> None:
        # These two are plain attributes, since a subclass's `validate_data` sets and deletes them.
        self.n_features_in_ = fitted.n_features
        if fitted.options.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.options.feature_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._fitted = fitted

    def _adopt_unless_overtaken(self, fitted: Fitted) -> bool:
        """False if another thread gave the estimator its first rows meanwhile, for these to join."""
        with _ADOPTION.lock:
            if self._fitted is None:
                self._adopt(fitted)
            return self._fitted is fitted

    def __copy__(self) -> Self:
        """Further rows must reach only one of the two."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _fitted=copy.copy(self._fitted))
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def _require_fitted(self) -> Fitted:
        if self._fitted is None:
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call `fit` first."
            )
        return self._fitted

    def _model(self) -> Model:
        return self._require_fitted().model_with(
            bool(self.whiten), self.backend, device_name(self.device)
        )

    def _check_columns(self, given: Data, x: Matrix) -> None:
        """Compares the names and the number of the columns with those of the training data."""
        fitted = self._require_fitted()
        is_plain = type(given) is np.ndarray and fitted.options.feature_names is None
        if is_plain and x.shape[1] == fitted.n_features:
            return
        if is_dask(given):
            given = given._meta if hasattr(given, "columns") else np.empty((0, x.shape[1]))
        validate_data(
            self, given if hasattr(given, "shape") else x, reset=False, skip_check_array=True
        )

    def _new_rows(self, given: Data, *, may_be_lazy: bool = False) -> Matrix:
        self._require_fitted()
        if type(given) is not np.ndarray and (cohort := as_cohort(given)) is not None:
            return cohort._matched_to(self._model())
        x = as_rows(given) if may_be_lazy else as_matrix(given)
        self._check_columns(given, x)
        return x

    def _scores(self, x: Matrix) -> Any:
        """They are lazy if `x` is."""
        model, dtype = self._model(), self._require_fitted().dtype_for(x)
        if is_dask(x):
            from . import _dask

            return _dask.transform(model, device_name(self.device), x, dtype)
        return model.transform(x, dtype)

    def _apply(self, job: RowJob, x: Matrix, width: int | None = None) -> Any:
        """`width` results for each row, or a single one. They are lazy if `x` is."""
        model, dtype = self._model(), self._require_fitted().dtype_for(x)
        if is_dask(x):
            from . import _dask

            return _dask.map_rows(job, model, device_name(self.device), x, dtype, width)
        return job(model, x, dtype)
