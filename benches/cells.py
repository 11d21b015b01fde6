"""Times `wgpca.scanpy.pca` on simulated cells of 2,000 genes at 9% density, with k = 50.

    python benches/cells.py [--backend B]... [--scale F] [--backed CELLS]

Without scanpy, the peer is the call of scikit-learn's that scanpy would make. `--backed` times a
process that fits an .h5ad file of that many cells, and needs anndata.
"""

import argparse
import importlib.util
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.decomposition
from counts import blocks
from peers import best_time
from processes import measure

import wgpca

K = 50
OPEN_BACKED = "import sys, anndata, wgpca; adata = anndata.read_h5ad(sys.argv[1], backed='r')"


def peer() -> tuple[str, Callable[[Any], Any]]:
    if importlib.util.find_spec("scanpy") is None:
        return "scikit-learn, ARPACK", sklearn.decomposition.PCA(K, svd_solver="arpack").fit_transform
    import scanpy

    return "scanpy", partial(scanpy.pp.pca, n_comps=K)


def in_memory(cells: int, backends: list[str]) -> None:
    x, (name, other) = scipy.sparse.vstack(list(blocks(cells)), format="csr"), peer()
    their_time, theirs = best_time(partial(other, x))
    print(f"| Cells | Backend | Seconds | {name} | Over ours | Variances differ by |")
    print("|---|---|---|---|---|---|")
    for backend in backends:
        seconds, ours = best_time(partial(wgpca.scanpy.pca, x, K, backend=backend))  # type: ignore[arg-type]
        found, expected = (scores.var(axis=0, dtype=np.float64) for scores in (ours, theirs))
        print(
            f"| {cells:,} | {backend} | {seconds:.3f} | {their_time:.3f} "
            f"| {their_time / seconds:.1f}× | {np.abs(found - expected).max() / expected[0]:.0e} |",
            flush=True,
        )


def backed(cells: int) -> None:
    import anndata

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5ad")
        anndata.AnnData(scipy.sparse.vstack(list(blocks(cells)), format="csr")).write_h5ad(path)
        _, opened = measure([sys.executable, "-c", OPEN_BACKED, str(path)])
        fit = f"{OPEN_BACKED}; wgpca.scanpy.pca(adata, {K}, backend='cpu')"
        seconds, heap = measure([sys.executable, "-c", fit, str(path)])
        print(
            f"{cells:,} cells, from a file of {path.stat().st_size / 1e6:,.0f} MB: {seconds:.1f} s. "
            f"The heap is {heap / 1e6:.0f} MB, of which the open file takes {opened / 1e6:.0f} "
            f"and the scores {4 * K * cells / 1e6:.0f}."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", action="append")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the 50,000 cells")
    parser.add_argument("--backed", type=int, metavar="CELLS")
    args = parser.parse_args()
    if args.backed:
        backed(args.backed)
    else:
        in_memory(int(50_000 * args.scale), args.backend or ["cpu"])


if __name__ == "__main__":
    main()
