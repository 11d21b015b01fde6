"""From an estimator's parameters to the library's options."""

import functools
import operator
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

from sklearn.utils._param_validation import (
    Interval,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
)

from ._input import FLOAT32, FLOAT64, Dtype

KeepWord = Literal["all", "mle", "kaiser", "parallel", "denoise"]
Keep = int | float | KeepWord | None
Scaling = Literal["auto", "standardize", "center", "none", "binomial"]
Missing = Literal["error", "drop", "mean", "em"]
Backend = Literal["auto", "gpu", "cpu"]
Device = int | str | None
Precision = Literal["auto", "single", "double"]

CONSTRAINTS: dict[str, list[Any]] = {
    "n_components": [
        Interval(Integral, 1, None, closed="left"),
        Interval(RealNotInt, 0, 1, closed="neither"),
        StrOptions({*get_args(KeepWord)}),
        None,
    ],
    "copy": ["boolean"],
    "whiten": ["boolean"],
    "svd_solver": [StrOptions({"auto", "full", "covariance_eigh", "arpack", "randomized"})],
    "tol": [Interval(Real, 0, None, closed="left")],
    "iterated_power": [StrOptions({"auto"}), Interval(Integral, 0, None, closed="left")],
    "n_oversamples": [Interval(Integral, 1, None, closed="left")],
    "power_iteration_normalizer": [StrOptions({"auto", "QR", "LU", "none"})],
    "random_state": ["random_state"],
    "scaling": [StrOptions({*get_args(Scaling)})],
    "ddof": [Interval(Integral, 0, 1, closed="both")],
    "whole_spectrum": ["boolean"],
    "missing": [StrOptions({*get_args(Missing)})],
    "backend": [StrOptions({*get_args(Backend)})],
    "device": [Interval(Integral, 0, None, closed="left"), str, None],
    "precision": [StrOptions({*get_args(Precision)})],
}
_parameter_values = operator.attrgetter(*CONSTRAINTS)


class Options(NamedTuple):
    """What `src/options.rs` reads."""

    keep: str
    seed: int
    scaling: str
    ddof: int
    whiten: bool
    whole_spectrum: bool
    missing: str
    backend: str
    precision: str
    feature_names: tuple[str, ...] | None = None
    device: str = ""

    @property
    def may_choose_f64(self) -> bool:
        """Before float32 has proved too coarse. Many GPUs have nothing else."""
        return self.precision == "auto" and self.backend != "gpu"


def device_name(device: Device) -> str:
    """As the library takes it: empty for the default."""
    return "" if device is None else str(device)


def options_of(
    estimator: object, feature_names: tuple[str, ...] | None = None, results: Dtype = FLOAT32
) -> Options:
    """For `results` of this type. Raises scikit-learn's error for a parameter that is not valid."""
    name, values = type(estimator).__name__, _parameter_values(estimator)
    try:
        options = _checked(name, results, *values)
    except TypeError:
        # A list, say, cannot be a key of the cache, and deserves a better message than that.
        options = _checked.__wrapped__(name, results, *values)
    return options if feature_names is None else options._replace(feature_names=feature_names)


# The checks take longer than a small fit.
@functools.lru_cache(typed=True)
def _checked(estimator_name: str, results: Dtype, *values: Any) -> Options:
    given = dict(zip(CONSTRAINTS, values, strict=True))
    validate_parameter_constraints(CONSTRAINTS, given, caller_name=estimator_name)
    keep, seed = given["n_components"], given["random_state"]
    if isinstance(keep, Real):
        keep = int(keep) if isinstance(keep, Integral) else float(keep)
    options = Options(
        keep=str(keep or "all"),
        seed=int(seed) if isinstance(seed, Integral) else 0,
        scaling="center" if given["scaling"] == "auto" else given["scaling"],
        ddof=int(given["ddof"]),
        whiten=bool(given["whiten"]),
        whole_spectrum=bool(given["whole_spectrum"]),
        missing=given["missing"],
        backend=given["backend"],
        precision=given["precision"],
        device=device_name(given["device"]),
    )
    # The library would multiply narrow input in float32, which float64 results would hide.
    is_double = results == FLOAT64 and options.may_choose_f64
    return options._replace(precision="double") if is_double else options
