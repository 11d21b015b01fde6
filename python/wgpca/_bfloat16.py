"""bfloat16, which NumPy lacks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Its bits, under a name by which the native module knows them.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)], align=True)


def is_bfloat16(dtype: np.dtype[Any]) -> bool:
    """Ours, or that of ml_dtypes."""
    return dtype.kind not in "biuf" and (dtype == BFLOAT16 or dtype.name == "bfloat16")


def widened(values: NDArray[Any]) -> NDArray[Any]:
    """bfloat16 as float32, for NumPy to work on. Any other type stays as it is."""
    if not is_bfloat16(values.dtype):
        return values
    return np.left_shift(values.view(np.uint16), 16, dtype=np.uint32).view(np.float32)
