"""Arrays in blocks of whole rows. Only saved streams and the model travel."""

from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from .._estimator import RowJob
from .._fitted import Fitted
from .._input import Array, Data, Dtype, as_dask_array, as_doubles, as_matrix, is_dask, result_dtype
from .._options import Options
from .._wgpca import Model, Stream, fit_batches, most_columns
from . import tree


def fit(options: Options, x: Any, sample_weight: Data) -> Fitted:
    saved = b""

    def read(in_f64: bool) -> bytes:
        nonlocal saved
        saved = reduce(options, x, sample_weight, in_f64)
        return saved

    model = fit_batches(options, x.shape[1], read)
    return Fitted(options, x.shape[1], result_dtype(x), model, saved)


def reduce(options: Options, x: Any, sample_weight: Data, in_f64: bool) -> bytes:
    """A saved stream of all the rows."""
    x, columns = _in_whole_rows(x), x.shape[1]
    # Bad options, and too many columns, are refused before any block is read.
    Stream(options, columns)
    if columns > most_columns(options.missing):
        raise ValueError(
            f"A Dask array with more than {most_columns(options.missing)} columns must go to `fit`, "
            f"and be known to have fewer rows than columns, but its shape is {x.shape}."
        )
    of_block, weights = partial(_stream_of, options, in_f64), _weights_for(x, sample_weight)
    parts = da.map_blocks(of_block, x, weights, chunks=(1, 1), meta=tree.NO_OBJECTS)
    return tree.join(parts, partial(_merge, options, columns, in_f64), axis=0)


def map_rows(job: RowJob, model: Model, device: str, x: Any, dtype: Dtype, width: int | None) -> Any:
    """Lazily, `width` results for each row, or a single one. The graph has one copy of the model."""
    x, most_rows = _in_whole_rows(x), max(1, tree.LARGEST_BLOCK // (width or 1))
    if (width or 1) > x.shape[1] and max(x.chunks[0]) > most_rows:
        x = x.rechunk({0: most_rows})
    widths = () if width is None else ((width,),)
    return da.map_blocks(
        partial(_map_block, job, device, dtype),
        x,
        delayed(model, traverse=False),
        chunks=(x.chunks[0], *widths),
        drop_axis=() if widths else 1,
        meta=np.empty((0,) * (1 + len(widths)), dtype),
    )


def _in_whole_rows(x: Any) -> Any:
    if x.numblocks[1] == 1:
        return x
    # To join a row of blocks as they are could make one that is too large for a worker.
    return x.rechunk({0: "auto", 1: -1} if x.shape[0] > 0 else {1: -1})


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


def _stream_of(
    options: Options, in_f64: bool, block: Data, weights: Array | None, block_id: Any = None
) -> bytes:
    x = as_matrix(block, fewest_rows=0)
    stream = Stream(options, x.shape[1])
    stream.compute_in_f64(in_f64)
    try:
        stream.push(x, None if weights is None else as_doubles(weights[:, 0]))
    except ValueError as error:
        raise ValueError(f"In block {block_id[0]}, {error}") from None
    return stream.to_bytes()


def _merge(options: Options, columns: int, in_f64: bool, parts: list[bytes]) -> bytes:
    total = Stream(options, columns)
    total.compute_in_f64(in_f64)
    for saved in parts:
        total.merge(Stream(options, columns, saved))
    return total.to_bytes()


def _map_block(job: RowJob, device: str, dtype: Dtype, block: Data, model: Model) -> Array:
    return job(model.with_device(device), as_matrix(block, fewest_rows=0), dtype)
