"""Row weights."""

import numpy as np
from scipy.sparse import issparse

from ._bfloat16 import widened
from ._input import Array, Data, Matrix, as_doubles, as_matrix

# Past this, float64 cannot count.
LARGEST_COUNT = 2**53


def as_weights(sample_weight: Data, x: Matrix, *, allow_all_zero: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_doubles(sample_weight)
    if weights.ndim == 0:
        weights = np.full(x.shape[0], weights)
    if weights.ndim != 1:
        raise ValueError(
            f"Sample weights must be 1-D or a scalar, but have the shape {weights.shape}."
        )
    if not (allow_all_zero or weights.any()):
        raise ValueError("At least one sample weight must be above zero.")
    return weights


def with_all_repeats(x: Matrix, weights: Array, missing: str) -> tuple[Matrix, Array]:
    """The same data, in enough rows to have as many components as its rows would if repeated.

    What the library will refuse stays as it is, so that the error names the caller's row.
    """
    if len(weights) != x.shape[0] or (weights != weights.round().clip(0, LARGEST_COUNT)).any():
        return x, weights
    if missing == "drop" and not issparse(x):
        # A row's largest value is NaN if any is.
        weights = np.where(np.isnan(widened(x).max(axis=1)), 0, weights)
    rows = np.flatnonzero(weights)
    lacking = int(min(weights.sum(), x.shape[1])) - len(rows)
    if lacking <= 0 or _has_refused_values(x, missing):
        return x, weights
    heaviest = weights.argmax()
    rows = np.append(rows, np.full(lacking, heaviest))
    return as_matrix(x[rows]), weights[rows] / np.where(rows == heaviest, lacking + 1, 1)


def _has_refused_values(x: Matrix, missing: str) -> bool:
    if issparse(x):
        return not np.isfinite(x.data).all()
    x = widened(x)
    return bool(not np.isfinite(x).all() if missing == "error" else np.isinf(x).any())
