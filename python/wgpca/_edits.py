"""Fitted attributes that a user may assign or change in place, and the model that follows them.

NumPy cannot report a change in place. So an array that has been handed out is compared with a
snapshot before each call, for as long as anyone else still holds it.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import NotFittedError

from ._fitted import Fitted, ProcessLock
from ._input import Array, as_doubles, result_dtype, unwrapped
from ._options import options_of
from ._wgpca import Model

# The attributes that the model follows, without their last underscore.
FOLLOWED = {"components", "mean", "scale", "explained_variance", "noise_variance", "n_samples"}


class Parts(NamedTuple):
    """What `src/parts.rs` reads."""

    components: Array
    mean: Array
    scale: Array
    explained_variance: Array
    noise_variance: float
    total_weight: float


class Edits:
    """The attributes of one fit that have been read or assigned."""

    def __init__(self, assigned: dict[str, Any] | None = None) -> None:
        self._values: dict[str, Any] = {}
        self._snapshots: dict[str, bytearray] = {}
        self._changed: set[str] = set()
        self._watched: set[str] = set()
        # The fit as the changes leave it. It is None until it is next needed.
        self.outcome: Fitted | None = None
        self._guard = ProcessLock()
        for name, value in (assigned or {}).items():
            self.assign(name, value)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def read(self, name: str, unedited: Callable[[], Any]) -> Any:
        with self._guard.lock:
            if name not in self._values:
                self._values[name] = unedited()
                self._snapshots[name] = bytearray(_contents(self._values[name]))
            if name in FOLLOWED:
                self._watched.add(name)
            return self._values[name]

    def assign(self, name: str, value: Any) -> None:
        with self._guard.lock:
            self._values[name] = value
            self._note_change(name)
            if name in FOLLOWED:
                self._watched.add(name)

    def undo(self, name: str) -> None:
        with self._guard.lock:
            self._values.pop(name, None)
            self._changed.discard(name)
            self._watched.discard(name)
            self.outcome = None

    def changes(self) -> dict[str, Any]:
        with self._guard.lock:
            for name in self._values:
                self._compare(name)
            return {name: value for name, value in self._values.items() if name in self._changed}

    def applied_to(self, fitted: Fitted | None, estimator: object) -> Fitted:
        if (outcome := self.outcome) is not None and not self._watched:
            return outcome
        with self._guard.lock:
            # In this order, a change cannot slip in between the two.
            released = {name for name in self._watched if not self._may_change(name)}
            for name in self._watched:
                self._compare(name)
            if self.outcome is None:
                changes = {name: self._values[name] for name in self._changed & FOLLOWED}
                self.outcome = (
                    fitted if fitted and not changes else _edited(fitted, changes, estimator)
                )
            self._watched -= released
            return self.outcome

    def _compare(self, name: str) -> None:
        # A bytearray compares with any buffer in place.
        if self._snapshots[name] != _contents(self._values[name]):  # type: ignore[comparison-overlap]
            self._note_change(name)

    def _note_change(self, name: str) -> None:
        self._snapshots[name] = bytearray(_contents(self._values[name]))
        self._changed.add(name)
        if name in FOLLOWED:
            self.outcome = None

    def _may_change(self, name: str) -> bool:
        if type(self._values[name]) is not np.ndarray:
            return not (self._values[name] is None or np.isscalar(self._values[name]))
        # Each view of an array that owns its values holds a reference to it.
        return self._values[name].base is not None or _references(self._values, name) > _ONLY_OURS


def _references(values: dict[str, Any], name: str) -> int:
    return sys.getrefcount(values[name])


_ONLY_OURS = _references({"": object()}, "")


def _contents(value: Any) -> memoryview | bytes:
    array = np.ascontiguousarray(unwrapped(value))
    return repr(value).encode() if array.dtype.hasobject else array.reshape(-1).view(np.uint8).data


def _edited(fitted: Fitted | None, changes: dict[str, Any], estimator: Any) -> Fitted:
    """`fitted` after these `changes`, or a model of those alone."""
    if fitted is None and not {"components", "mean"} <= changes.keys():
        raise NotFittedError(
            f"This {type(estimator).__name__} instance is not fitted yet. Call `fit` first, "
            "or assign both `components_` and `mean_`."
        )

    # Where nothing is scaled, a `scale_` is a subclass's own, as it would be in scikit-learn.
    scaling = estimator.scaling if fitted is None else fitted.options.scaling
    if scaling not in ("standardize", "binomial"):
        changes.pop("scale", None)
    elif fitted is None and "scale" not in changes:
        raise ValueError(f"Under the scaling {scaling!r}, `scale_` must be assigned too.")

    def value(name: str, unknown: float, own_name: str = "") -> Array:
        own = np.asarray(unknown if fitted is None else fitted.model.attribute(own_name or name))
        if name not in changes:
            return own
        given = as_doubles(unknown if changes[name] is None else changes[name])
        return given if fitted is None else _with_digits_of(own, given, fitted)

    components = value("components", np.nan)
    if components.ndim != 2:
        raise ValueError(f"`components_` must be 2-D, but its shape is {components.shape}.")
    k, d = components.shape
    scale, variances = value("scale", 1), value("explained_variance", np.nan)
    parts = Parts(
        components,
        _for_columns(value("mean", 0), d),
        _for_columns(np.ones(()) if (scale == 1).all() else scale, d),
        # Code that cuts the components down may leave their variances as they were.
        variances if variances.shape == (k,) else np.full(k, np.nan),
        value("noise_variance", np.nan).item(),
        value("n_samples", np.nan, "total_weight").item(),
    )
    if fitted is not None and d == fitted.n_features:
        return Fitted(fitted.options, d, fitted.dtype, fitted.model.with_parts(parts))
    dtype, names = (
        result_dtype(np.asarray(unwrapped(changes["components"]))),
        vars(estimator).get("feature_names_in_"),
    )
    options = options_of(estimator, None if names is None else tuple(names), dtype)
    return Fitted(options, d, dtype, Model.assemble(options, parts))


def _for_columns(values: Array, columns: int) -> Array:
    return values.astype(np.float64).ravel() if values.ndim else np.full(columns, values, np.float64)


def _with_digits_of(own: Array, given: Array, fitted: Fitted) -> Array:
    """A value that was left alone, or negated, keeps the digits that a float32 attribute lacks."""
    if own.shape != given.shape:
        return given
    shown = fitted.cast(own)
    return np.where(given == shown, own, np.where(given == -shown, -own, given))
