"""Times the three ways to fit wide data that is not all at hand, and measures their memory.

    python benches/wide.py [--scale FACTOR] [--binary WGPCA] [batches] [cluster] [transposed]

It needs Linux, a release build of wgpca, and Dask's `distributed`. Memory is the peak of `RssAnon`.
"""

import argparse
import ctypes
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import wgpca

K = 10


def columns_of(rows: int, columns: int, seed: int) -> Any:
    """In f32: 16 factors of falling strength, which all blocks share, plus noise."""
    factors = np.random.default_rng(0).standard_normal((rows, 16), "f4") / np.arange(
        1, 17, dtype="f4"
    )
    rng = np.random.default_rng(seed + 1)
    return factors @ rng.standard_normal((16, columns), "f4") + rng.random((rows, columns), "f4")


def heap_of(process: int) -> float:
    """In MB, or 0 if it has ended."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) * 1.024e-3


def watch(job: Callable[[], Any], *groups: Callable[[], list[int]]) -> tuple[Any, float, list[float]]:
    """The job's result, its seconds, and the peak heap of any process in each group."""
    peaks, is_done = [0.0] * len(groups), threading.Event()

    def sample() -> None:
        while not is_done.wait(0.002):
            for at, group in enumerate(groups):
                peaks[at] = max([peaks[at], *map(heap_of, group())])

    threading.Thread(target=sample, daemon=True).start()
    start, result = time.perf_counter(), job()
    is_done.set()
    return result, time.perf_counter() - start, peaks


def this_process() -> list[int]:
    return [os.getpid()]


def fit_in_batches(x: Any) -> Any:
    pca = wgpca.PCA(K)
    for start in range(0, len(x), 10):
        pca.partial_fit(x[start : start + 10])
    return pca.explained_variance_


def batches(scale: float, _: str) -> None:
    for rows, columns in [(30, 20_000), (400, 8_000)]:
        x = columns_of(rows, int(scale * columns), 0)
        # Otherwise the job would reuse freed memory, unseen.
        ctypes.CDLL(None).malloc_trim(0)
        before = heap_of(os.getpid())
        variances, seconds, (peak,) = watch(partial(fit_in_batches, x), this_process)
        error = np.abs(variances / wgpca.PCA(K).fit(x.astype("f8")).explained_variance_ - 1).max()
        print(f"partial_fit, {x.shape}: {seconds:.3f} s, {peak - before:.0f} MB, off by {error:.0e}")


def make_block(rows: int, columns: int, block_id: Any = None) -> Any:
    return columns_of(rows, columns, block_id[1])


def cluster(scale: float, _: str) -> None:
    """The workers make each block again whenever it is read, so the array never exists as a whole."""
    rows, width, count = 2_000, 10_000, max(2, int(100 * scale))
    x = da.map_blocks(
        partial(make_block, rows, width),
        chunks=((rows,), (width,) * count),
        meta=np.empty((0, 0), "f4"),
    )
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as local, Client(local):

        def workers() -> list[int]:
            return [nanny.pid for nanny in list(local.workers.values()) if nanny.pid]

        def run(label: str, job: Callable[[], Any]) -> tuple[Any, float]:
            result, seconds, (ours, theirs) = watch(job, this_process, workers)
            print(
                f"{label}, {x.shape}: {seconds:.1f} s, client {ours:.0f} MB, a worker {theirs:.0f} MB"
            )
            return result, seconds

        pca, seconds = run("Dask fit", lambda: wgpca.PCA(K).fit(x))
        scores, _seconds = run("Dask transform", lambda: pca.transform(x).compute())
        error = np.abs(scores.var(axis=0, ddof=1, dtype="f8") / pca.explained_variance_ - 1).max()
        print(f"The scores' variances differ from the model's by {error:.0e}.")

        victim = workers()[0]
        threading.Timer(seconds / 2, os.kill, (victim, 9)).start()
        again, _seconds = run("Dask fit with a worker killed", lambda: wgpca.PCA(K).fit(x))
        assert victim not in workers()
        print(f"Its components are the same: {np.array_equal(again.components_, pca.components_)}.")


def transposed(scale: float, binary: str) -> None:
    """A CSV file of single digits, with a feature in each line."""
    samples, features = 1_000, int(500_000 * scale)
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/x.csv", "wb") as file:
            for seed in range(0, features, 10_000):
                text = np.full((10_000, samples, 2), ord(","), "u1")
                text[..., 0] = (columns_of(samples, 10_000, seed).T + 4.5).clip(0, 9) + ord("0")
                text[:, -1, 1] = ord("\n")
                text.tofile(file)
        command = [binary, "fit", file.name, "--transpose", f"-k{K}", "--scores", f"{folder}/s.npy"]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        status, seconds, (peak,) = watch(process.wait, lambda: [process.pid])
    assert status == 0
    print(f"wgpca fit --transpose, {samples, features}: {seconds:.1f} s, {peak:.0f} MB")


def main() -> None:
    jobs = {job.__name__: job for job in (batches, cluster, transposed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the columns")
    parser.add_argument(
        "--binary", default=str(Path(__file__).parent.parent / "target/release/wgpca")
    )
    arguments = parser.parse_args()
    for name in arguments.jobs or jobs:
        jobs[name](arguments.scale, arguments.binary)


if __name__ == "__main__":
    main()
