"""Dask arrays. Each block is reduced where it lies, and only d×d moments and the model travel."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from ._estimator import RowJob
from ._fitted import Fitted
from ._input import Array, Data, Dtype, as_dask_array, as_doubles, as_matrix, is_dask, result_dtype
from ._options import Options
from ._wgpca import Model, Stream

# The moments that one task merges.
FAN_IN = 8


def fit(options: Options, x: Any, sample_weight: Data) -> Fitted:
    """Reads the data a second time, in float64, only if float32 turns out too coarse."""
    fitted = reduce(options, x, sample_weight, in_f64=False)
    if not fitted.attribute("is_resolved") and options.precision == "auto":
        return reduce(options, x, sample_weight, in_f64=True)
    return fitted


def reduce(options: Options, x: Any, sample_weight: Data, in_f64: bool) -> Fitted:
    """The moments of all the blocks, merged up a tree."""
    columns, weights, meta = x.shape[1], _weights_for(x, sample_weight), np.empty((0, 0), object)
    # Bad options, and too many columns, are refused before any block is read.
    Stream(options, columns)
    # In place of blocks, these arrays hold saved streams.
    parts = da.map_blocks(partial(_moments, options, in_f64), x, weights, chunks=(1, 1), meta=meta)
    merge = partial(_merge, options, columns)
    tree = {"axis": 0, "keepdims": True, "split_every": FAN_IN, "concatenate": False}
    total = da.reduction(parts, _as_is, merge, dtype=object, meta=meta, **tree)
    saved = total.to_delayed().item().compute()
    return Fitted(options, columns, result_dtype(x), stream=Stream(options, columns, saved))


def map_rows(job: RowJob, model: Model, device: str, x: Any, dtype: Dtype, width: int | None) -> Any:
    """Lazily, `width` results for each row, or a single one. The graph has one copy of the model."""
    widths = () if width is None else ((width,),)
    return da.map_blocks(
        partial(_map_block, job, device, dtype),
        x,
        delayed(model, traverse=False),
        chunks=(x.chunks[0], *widths),
        drop_axis=() if widths else 1,
        meta=np.empty((0,) * (1 + len(widths)), dtype),
    )


def _weights_for(x: Any, sample_weight: Data) -> Any:
    """A column with the blocks of `x`."""
    if sample_weight is None:
        return None
    if not is_dask(sample_weight) and np.ndim(sample_weight) == 0:
        return da.map_blocks(
            partial(_equal_weights, sample_weight), x, chunks=(x.chunks[0], 1), dtype=float
        )
    weights = (
        as_dask_array(sample_weight)
        if is_dask(sample_weight)
        else da.from_array(as_doubles(sample_weight))
    )
    is_known = not np.isnan(x.shape[0] + weights.shape[0])
    if weights.ndim != 1 or (is_known and len(weights) != len(x)):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but X has {x.shape}.")
    if is_known:
        weights = weights.rechunk((x.chunks[0],))
    elif weights.numblocks[0] != x.numblocks[0]:
        raise ValueError("sample_weight cannot be cut like X; call compute_chunk_sizes() first.")
    return weights[:, None]


def _equal_weights(weight: float, block: Data) -> Array:
    return np.full((block.shape[0], 1), weight)


def _moments(
    options: Options, in_f64: bool, block: Data, weights: Array | None, block_id: Any = None
) -> bytes:
    x = as_matrix(block, fewest_rows=0)
    stream = Stream(options, x.shape[1])
    try:
        stream.push(x, None if weights is None else as_doubles(weights[:, 0]), in_f64)
    except ValueError as error:
        raise ValueError(f"In block {block_id[0]}, {error}") from None
    return stream.to_bytes()


def _as_is(saved: bytes, **_: Any) -> bytes:
    return saved


def _merge(options: Options, columns: int, parts: list[bytes], **_: Any) -> bytes:
    total = Stream(options, columns)
    for saved in parts:
        total.merge(Stream(options, columns, saved))
    return total.to_bytes()


def _map_block(job: RowJob, device: str, dtype: Dtype, block: Data, model: Model) -> Array:
    return job(model.with_device(device), as_matrix(block, fewest_rows=0), dtype)
