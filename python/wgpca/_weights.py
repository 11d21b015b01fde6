"""Row weights."""

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import _check_sample_weight

from ._input import Array, Data, Matrix, as_doubles, as_matrix, is_plain, unwrapped

# Past this, float64 cannot count.
LARGEST_COUNT = 2**53


def as_weights(sample_weight: Data, x: Matrix, *, allow_all_zero: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    sample_weight = unwrapped(sample_weight)
    if not (is_plain(sample_weight, 1) and (allow_all_zero or sample_weight.any())):
        sample_weight = _check_sample_weight(
            sample_weight, x, dtype=np.float64, allow_all_zero_weights=allow_all_zero
        )
    return as_doubles(sample_weight)


def with_all_repeats(x: Matrix, weights: Array, missing: str) -> tuple[Matrix, Array]:
    """The same data, in enough rows to have as many components as its rows would if repeated.

    What the library will refuse stays as it is, so that the error names the caller's row.
    """
    if len(weights) != x.shape[0] or (weights != weights.round().clip(0, LARGEST_COUNT)).any():
        return x, weights
    if missing == "drop" and not issparse(x):
        # A row's largest value is NaN if any is.
        weights = np.where(np.isnan(x.max(axis=1)), 0, weights)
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
    return bool(not np.isfinite(x).all() if missing == "error" else np.isinf(x).any())
