"""Simulated single-cell data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse

TYPES, PROGRAMS = 20, 30
CELLS_A_BLOCK = 10_000


def blocks(cells: int, genes: int = 2_000, density: float = 0.09) -> Iterator[Any]:
    """Log-normalized Poisson counts, of cell types and of gene programs that vary within them."""
    rng = np.random.default_rng(0)
    base = rng.normal(0, 1.2, genes)
    markers = rng.normal(0, 1.5, (TYPES, genes)) * (rng.random((TYPES, genes)) < 0.05)
    programs = rng.normal(0, 0.5, (PROGRAMS, genes)) * (rng.random((PROGRAMS, genes)) < 0.1)
    levels = np.geomspace(1e-3, 10, 400)
    level = None
    for start in range(0, cells, CELLS_A_BLOCK):
        n = min(CELLS_A_BLOCK, cells - start)
        logs = base + markers[rng.integers(TYPES, size=n)] + rng.normal(0, 0.4, (n, 1))
        rates = np.exp(logs + rng.standard_normal((n, PROGRAMS)) @ programs)
        if level is None:
            reached = [1 - np.exp(-level * rates[:200]).mean() for level in levels]
            level = np.interp(density, reached, levels)
        x = scipy.sparse.csr_matrix(rng.poisson(level * rates), dtype=np.float32)
        x.data *= np.repeat(1e4 / np.maximum(x.sum(axis=1).A1, 1), np.diff(x.indptr))
        yield x.log1p()
