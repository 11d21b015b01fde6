"""The fitted side of an estimator: its attributes, and the way from new rows to its model."""

import copy
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from ._cohort import as_cohort
from ._edits import Edits
from ._fitted import Fitted, ProcessLock
from ._input import Array, Data, Dtype, Matrix, as_matrix, as_rows, feature_names, is_dask
from ._options import Device, device_name
from ._wgpca import Model

T = TypeVar("T")
Estimator = TypeVar("Estimator", bound="FittedEstimator")
# Gives each row one result, or several, of the type that is asked for.
RowJob = Callable[[Model, Matrix, Dtype], Array]


_ADOPTION = ProcessLock()


class Attribute(Generic[T]):
    """An attribute `name_`, which holds what the library's `Model::name` returns.

    Code written for scikit-learn may set a `loadings_`, say, of its own, which then hides this.
    """

    def __init__(self, name: str = "") -> None:
        self._name = name

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name.removesuffix("_")

    def __get__(self, estimator: "FittedEstimator | None", owner: type | None = None) -> T:
        if estimator is None:
            return self  # type: ignore[return-value]
        try:
            value: T = self._read(estimator)
        except NotFittedError:
            raise
        except ValueError as error:
            # It is a ValueError too, and lets `hasattr` answer.
            raise NotFittedError(f"There is no model to give `{self._name}_`: {error}") from None
        return value

    def _read(self, estimator: "FittedEstimator") -> Any:
        return estimator._as_edited().attribute(self._name)


class Editable(Attribute[T]):
    """As in scikit-learn, it holds what the fit or the user put there, and follows no other."""

    def _read(self, estimator: "FittedEstimator") -> Any:
        if estimator._fitted is None and self._name not in (estimator._edits or ()):
            if self._name == "n_components":
                return super()._read(estimator)
            raise NotFittedError(
                f"This {type(estimator).__name__} has no `{self._name}_` before a fit."
            )
        edits, fitted = estimator._own_edits(), estimator._fitted
        return edits.read(self._name, lambda: fitted and fitted.copy_of_attribute(self._name))

    def __set__(self, estimator: "FittedEstimator", value: T) -> None:
        estimator._own_edits().assign(self._name, value)

    def __delete__(self, estimator: "FittedEstimator") -> None:
        estimator._own_edits().undo(self._name)


class FittedEstimator:
    whiten: bool
    backend: str
    # Pickles from before there was such a parameter lack it.
    device: Device = None
    _fitted: Fitted | None = None
    _edits: Edits | None = None

    components_ = Editable[Array]()
    explained_variance_ = Editable[Array]()
    explained_variance_ratio_ = Editable[Array]()
    singular_values_ = Editable[Array]()
    mean_ = Editable[Array]()
    noise_variance_ = Editable[float]()
    n_components_ = Editable[int]()
    n_samples_ = Editable[int]()

    scale_ = Editable[Array]()
    loadings_ = Attribute[Array]()
    spectrum_ = Attribute[Array | None]()
    rank_ = Attribute[int]()
    unresolved_ = Attribute[int]()
    backend_ = Attribute[str]()
    device_ = Attribute[str]()
    cpu_reason_ = Attribute[str | None]()
    precision_ = Attribute[str]()
    route_ = Attribute[str]()
    _n_features_out = Attribute[int]("n_components")

    def _adopt(self, fitted: Fitted) -> None:
        # These two are plain attributes, since a subclass's `validate_data` sets and deletes them.
        self.n_features_in_ = fitted.n_features
        if fitted.options.feature_names is not None:
            self.feature_names_in_ = np.array(fitted.options.feature_names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        self._fitted = fitted
        self._drop_edits()

    def _adopt_unless_overtaken(self, fitted: Fitted) -> bool:
        """False if another thread gave the estimator its first rows meanwhile, for these to join."""
        with _ADOPTION.lock:
            if self._fitted is None:
                self._adopt(fitted)
            self._drop_edits()
            return self._fitted is fitted

    def _own_edits(self) -> Edits:
        return self._edits or vars(self).setdefault("_edits", Edits())

    def _drop_edits(self) -> None:
        vars(self).pop("_edits", None)

    def __copy__(self: Estimator) -> Estimator:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _fitted=copy.copy(self._fitted))
        if self._edits is not None:
            twin._edits = Edits(self._edits.changes())
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self._fitted is not None:
            state["_fitted"] = self._fitted.to_builtins()
        if (edits := state.pop("_edits", None)) and (changes := edits.changes()):
            state["_edits"] = changes
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # The pickles of 0.1.0 hold the object itself.
        if isinstance(state.get("_fitted"), dict):
            self._fitted = Fitted.from_builtins(state["_fitted"])
        if "_edits" in state:
            self._edits = Edits(state["_edits"])

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None or "components" in (self._edits or ())

    def _as_edited(self) -> Fitted:
        if (edits := self._edits) is None and (fitted := self._fitted) is not None:
            return fitted
        return (edits or Edits()).applied_to(self._fitted, self)

    def _require_fitted(self) -> Fitted:
        """For its shape, type and options, which no edit in place can change."""
        return (self._edits and self._edits.outcome) or self._as_edited()

    def _model(self) -> Model:
        return self._as_edited().model_with(bool(self.whiten), self.backend, device_name(self.device))

    def _check_columns(self, given: Data, x: Matrix) -> None:
        """Compares the names and the number of the columns with those of the training data."""
        fitted = self._require_fitted()
        names, own = feature_names(given), vars(self).get("feature_names_in_")
        expected = None if own is None else tuple(own)
        if names == expected and x.shape[1] == fitted.n_features:
            return
        if is_dask(given):
            given = given._meta if hasattr(given, "columns") else np.empty((0, x.shape[1]))
        validate_data(
            self, given if hasattr(given, "shape") else x, reset=False, skip_check_array=True
        )
        # An older scikit-learn does not see the names of every kind of frame.
        if names and expected and names != expected:
            raise ValueError("The feature names must be those of the fit, in the same order.")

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
