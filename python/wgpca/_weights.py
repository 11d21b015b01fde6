"""Row weights."""

import numpy as np
from sklearn.utils.validation import _check_sample_weight

from ._input import Array, Data, Matrix, as_doubles, as_matrix, is_plain, unwrapped


def as_weights(sample_weight: Data, x: Matrix, *, allow_all_zero: bool = False) -> Array | None:
    if sample_weight is None:
        return None
    sample_weight = unwrapped(sample_weight)
    if not (is_plain(sample_weight, 1) and (allow_all_zero or sample_weight.any())):
        sample_weight = _check_sample_weight(
            sample_weight, x, dtype=np.float64, allow_all_zero_weights=allow_all_zero
        )
    return as_doubles(sample_weight)


def with_all_repeats(x: Matrix, weights: Array) -> tuple[Matrix, Array]:
    """The same data, in enough rows to have as many components as its rows would if repeated."""
    are_counts = len(weights) == x.shape[0] and ((weights >= 0) & (weights == weights.round())).all()
    rows = np.flatnonzero(weights)
    lacking = int(min(weights.sum(), x.shape[1])) - len(rows) if are_counts else 0
    if lacking <= 0:
        return x, weights
    heaviest = weights.argmax()
    rows = np.append(rows, np.full(lacking, heaviest))
    return as_matrix(x[rows]), weights[rows] / np.where(rows == heaviest, lacking + 1, 1)
