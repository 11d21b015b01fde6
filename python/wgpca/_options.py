"""From an estimator's parameters to the library's options."""

import functools
import operator
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from ._input import FLOAT32, FLOAT64, Dtype

KeepWord = Literal["all", "mle", "kaiser", "parallel", "denoise"]
Keep = int | float | KeepWord | None
Scaling = Literal["auto", "standardize", "center", "none", "binomial"]
Missing = Literal["error", "drop", "mean", "em"]
Backend = Literal["auto", "gpu", "cpu"]
Device = int | str | None
Precision = Literal["auto", "single", "double"]


class InvalidParameterError(ValueError, TypeError):
    """It is both, like scikit-learn's own."""


class Allowed(NamedTuple):
    """Some of the values that a parameter may have."""

    description: str
    includes: Callable[[Any], bool]


def _words(*words: str) -> Allowed:
    return Allowed(
        ", ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words
    )


def _whole(least: int, most: int | None = None) -> Allowed:
    return Allowed(
        f"an int from {least} {'up' if most is None else f'to {most}'}",
        lambda value: isinstance(value, Integral) and least <= int(value) <= (most or np.inf),
    )


def _real(description: str, includes: Callable[[float], bool]) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, Real) and includes(float(value)))


def _instance(description: str, *types: type) -> Allowed:
    return Allowed(description, lambda value: isinstance(value, types))


NONE, BOOL = _instance("None", type(None)), _instance("a bool", bool, np.bool_)
CONSTRAINTS = {
    "n_components": [
        _whole(1),
        _real("a float between 0 and 1", lambda value: 0 < value < 1),
        _words(*get_args(KeepWord)),
        NONE,
    ],
    "copy": [BOOL],
    "whiten": [BOOL],
    "svd_solver": [_words("auto", "full", "covariance_eigh", "arpack", "randomized")],
    "tol": [_real("a float from 0 up", lambda value: 0 <= value < np.inf)],
    "iterated_power": [_words("auto"), _whole(0)],
    "n_oversamples": [_whole(1)],
    "power_iteration_normalizer": [_words("auto", "QR", "LU", "none")],
    "random_state": [_whole(0, 2**32 - 1), _instance("a RandomState", np.random.RandomState), NONE],
    "scaling": [_words(*get_args(Scaling))],
    "ddof": [_whole(0, 1)],
    "whole_spectrum": [BOOL],
    "missing": [_words(*get_args(Missing))],
    "backend": [_words(*get_args(Backend))],
    "device": [_whole(0), _instance("a str", str), NONE],
    "precision": [_words(*get_args(Precision))],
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
    """For `results` of this type. Raises an error for a parameter that is not valid."""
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
    for name, choices in CONSTRAINTS.items():
        if not any(allowed.includes(given[name]) for allowed in choices):
            expected = " or ".join(allowed.description for allowed in choices)
            raise InvalidParameterError(
                f"The {name!r} parameter of {estimator_name} must be {expected}. "
                f"Got {given[name]!r} instead."
            )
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
