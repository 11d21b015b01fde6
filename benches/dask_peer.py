"""Times the fit of a Dask array beside dask-ml's exact PCA, on one cluster of local processes.

    python benches/dask_peer.py [--workers COUNT] [--scale FACTOR]

It needs a release build of wgpca, and distributed and dask-ml. The data is in the workers' memory
before the clock starts.
"""

import argparse
import time
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask_ml.decomposition import PCA
from distributed import Client, LocalCluster, wait
from peers import best_time

import wgpca

# The rows, columns, components, and rows of a block.
WORKLOADS = [
    (4_000_000, 16, 4, 250_000),
    (1_000_000, 128, 16, 62_500),
    (200_000, 384, 64, 25_000),
    (100_000, 40, 5, 1_000),
]


def generate(rows: int, columns: int, block_rows: int) -> Any:
    """In f32: 64 latent factors of falling strength, plus noise and a mean."""
    strengths = np.arange(1, 65, dtype="f4")[:, None] ** -0.5
    mixing = np.random.default_rng(1).standard_normal((64, columns), "f") * strengths
    normal = partial(da.random.default_rng(2).standard_normal, chunks=(block_rows, -1), dtype="f4")
    return normal((rows, 64)).map_blocks(
        np.matmul, mixing, chunks=(block_rows, columns), dtype="f4"
    ) + (0.5 * normal((rows, columns)) + 3)


def variances(model: Any, x: Any) -> Any:
    return model.fit(x).explained_variance_


def forget_results(client: Any, x: Any) -> None:
    """Waits until only the data is held, or the last fit's results could answer the next."""
    deadline = time.monotonic() + 30
    while sum(map(len, client.has_what().values())) > x.npartitions:
        if time.monotonic() > deadline:
            raise TimeoutError("The workers still hold results of the last fit.")
        time.sleep(0.05)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2, help="of one thread each")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the blocks")
    args = parser.parse_args()
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None}
    print(
        "| n×d, k | Blocks | wgpca, s | dask-ml, s | Ratio | Largest difference |\n"
        + "|---" * 6
        + "|"
    )
    with (
        LocalCluster(n_workers=args.workers, threads_per_worker=1, **on_loopback) as cluster,
        Client(cluster) as client,
    ):
        for rows, columns, k, block_rows in WORKLOADS:
            rows = max(1, int(args.scale * rows / block_rows)) * block_rows
            x = generate(rows, columns, block_rows).persist()
            wait(x)
            forget = partial(forget_results, client, x)
            ours, answer = best_time(partial(variances, wgpca.PCA(k), x), forget)
            peer, expected = best_time(partial(variances, PCA(k, svd_solver="full"), x), forget)
            difference = np.abs(answer - expected).max() / expected[0]
            print(
                f"| {rows:,}×{columns}, {k} | {x.numblocks[0]} | {ours:.3g} | {peer:.3g} "
                f"| {peer / ours:.1f}× | {difference:.0e} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
