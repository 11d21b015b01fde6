"""From the blocks of an array to one result, up a tree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

# The results that one task joins.
FAN_IN = 8
# The values to aim for where we cut the blocks.
LARGEST_BLOCK = 2**24
NO_OBJECTS = np.empty((0, 0), object)


def join(parts: Any, of_some: Callable[[list[bytes]], bytes], axis: int) -> bytes:
    """In place of blocks, `parts` holds bytes. `of_some` joins those that are adjacent, in order."""
    tree = {"axis": axis, "keepdims": True, "split_every": FAN_IN, "concatenate": False}
    total = da.reduction(
        parts, _as_is, partial(_join, of_some), dtype=object, meta=NO_OBJECTS, **tree
    )
    result: bytes = total.to_delayed().item().compute()
    return result


def _as_is(part: bytes, **_: Any) -> bytes:
    return part


def _join(of_some: Callable[[list[bytes]], bytes], parts: list[bytes], **_: Any) -> bytes:
    return of_some(parts)
