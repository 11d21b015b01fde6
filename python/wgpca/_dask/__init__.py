"""Dask arrays. Each block is reduced where it lies: by rows, or by columns if the array is wide."""

from typing import Any

import numpy as np

from .._fitted import Fitted
from .._input import Data, Dtype
from .._options import Options
from .._wgpca import Model, prefers_columns
from . import columns, rows
from .rows import map_rows, reduce

__all__ = ["fit", "map_rows", "reduce", "transform"]


def fit(options: Options, x: Any, sample_weight: Data) -> Fitted:
    return (columns.fit if _is_wide(x) else rows.fit)(options, x, sample_weight)


def transform(model: Model, device: str, x: Any, dtype: Dtype) -> Any:
    """The scores of a row with holes need all of that row in one block."""
    width, allows_holes = model.attribute("n_components"), model.parameters()["missing"] != "error"
    if _is_wide(x) and x.numblocks[1] > 1 and not allows_holes:
        return columns.transform(model, device, x, width).astype(dtype)
    return map_rows(Model.transform, model, device, x, dtype, width)


def _is_wide(x: Any) -> bool:
    return not np.isnan(x.shape[0]) and prefers_columns(*x.shape)
