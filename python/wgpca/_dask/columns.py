"""Wide arrays, in blocks of whole columns. Only n×n products and the model travel."""

import sys
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import delayed

from .._fitted import Fitted
from .._input import Array, Data, as_dask_array, as_doubles, as_matrix, is_dask, result_dtype
from .._options import Options
from .._weights import as_weights
from .._wgpca import Model, fit_columns, join_column_results, most_columns, run_column_task
from . import tree


def fit(options: Options, x: Any, sample_weight: Data) -> Fitted:
    rows, columns = x.shape
    if is_dask(sample_weight):
        sample_weight = as_dask_array(sample_weight).compute()
    of_block = partial(_run_task, options, as_weights(sample_weight, np.empty((rows, 0))))
    x = _in_whole_columns(x)
    blocks = x.to_delayed().ravel()

    def reduce(tasks: list[bytes]) -> bytes:
        # As a task's own argument, it cannot draw its block to another worker.
        results = map(delayed(of_block, traverse=False), blocks, tasks)
        parts = da.hstack(
            [da.from_delayed(result, (1, 1), meta=tree.NO_OBJECTS) for result in results]
        )
        # The tasks hold three numbers for each column, which a cluster's client would warn of. To set
        # this before `distributed` is imported would wipe all its settings on the way out.
        quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        with dask.config.set(quiet if "distributed" in sys.modules else {}):
            return tree.join(parts, partial(join_column_results, options), axis=1)

    model = fit_columns(options, rows, [0, *np.cumsum(x.chunks[1]).tolist()], reduce)
    return Fitted(options, columns, result_dtype(x), model)


def transform(model: Model, device: str, x: Any, width: int) -> Any:
    """Lazily, the sum of what each block of columns adds to the scores."""
    firsts = [0, *np.cumsum(x.chunks[1]).tolist()]
    parts = da.map_blocks(
        partial(_partial_scores, device, firsts),
        x,
        delayed(model, traverse=False),
        chunks=(x.chunks[0], (1,) * x.numblocks[1], (width,)),
        new_axis=2,
        meta=np.empty((0, 0, 0)),
    )
    return parts.sum(axis=1)


def _in_whole_columns(x: Any) -> Any:
    """Up to the limit on n, each block sends an n×n product, which only n columns repay."""
    rows = x.shape[0]
    fewest = rows if rows <= most_columns("error") else 1
    if rows == 0 or (x.numblocks[0] == 1 and 0 not in x.chunks[1] and max(x.chunks[1]) >= fewest):
        return x
    return x.rechunk({0: -1, 1: max(fewest, tree.LARGEST_BLOCK // rows)})


def _run_task(options: Options, weights: Array | None, block: Data, task: bytes) -> bytes:
    aligned = None if weights is None else as_doubles(weights)
    return run_column_task(options, task, as_matrix(block), aligned)


def _partial_scores(
    device: str, firsts: list[int], block: Data, model: Model, block_id: Any = None
) -> Array:
    if 0 in block.shape:
        return np.zeros((block.shape[0], 1, model.attribute("n_components")))
    scores = model.with_device(device).partial_scores(firsts[block_id[1]], as_matrix(block))
    return scores[:, None]
