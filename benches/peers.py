"""Times wgpca and its peers on the same data in one run, and checks that the answers agree.

    python benches/peers.py [--only NAME] [--scale FACTOR] [--backend cpu|gpu|auto] [--bench BINARY]

It needs NumPy, and uses whichever of our package, scikit-learn, faiss, PyTorch, CuPy and cuML are
installed.
"""

import argparse
import functools
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from contenders import Array, Contender, installed_contenders, our_package

WORKLOADS = {
    "wine-sized": (178, 13, 2),
    "sensors": (4_000_000, 16, 4),
    "tabular": (1_000_000, 128, 16),
    "embeddings": (200_000, 384, 64),
    "images": (60_000, 784, 50),
    "square": (20_000, 2_048, 32),
    "genomics": (1_000, 50_000, 10),
}
# From Debian's dataset-fashion-mnist. Without it, the images are generated like the rest.
FASHION_MNIST = Path(
    os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
)
MANIFEST = Path(__file__).resolve().parents[1] / "Cargo.toml"
CARGO_BENCH = [
    "cargo",
    "bench",
    "-q",
    f"--manifest-path={MANIFEST}",
    "-pwgpca",
    "--bench=bench",
    "--",
]
CHECKED_ROWS = 100
CONTRACT = 1e-5

T = TypeVar("T")


@dataclass
class Result:
    name: str
    place: str
    seconds: float
    variance_error: float
    score_error: float


def generate(name: str, scale: float) -> Array:
    """64 latent factors of falling strength, plus noise and a mean."""
    rows, columns, k = WORKLOADS[name]
    longer = max(rows, columns)
    longer = max(int(longer * scale), 2 * k, min(longer, 200))
    rows, columns = (rows, longer) if rows < columns else (longer, columns)
    if name == "images" and FASHION_MNIST.exists():
        pixels = np.frombuffer(gzip.decompress(FASHION_MNIST.read_bytes()), np.uint8, offset=16)
        return np.resize(pixels, (rows, columns)).astype(np.float32)
    rng = np.random.default_rng(1)
    mixing = (rng.standard_normal((64, columns)) / np.sqrt(np.arange(1, 65))[:, None]).astype("f4")
    x = np.empty((rows, columns), np.float32)
    for part in np.array_split(x, 1 + x.size // 2**22):
        factors = rng.standard_normal((len(part), 64), np.float32)
        part[:] = factors @ mixing + 0.5 * rng.standard_normal(part.shape, np.float32) + 3
    return x


def exact_answer(x: Array, k: int, standardizes: bool) -> tuple[Array, Array]:
    """The variances, and the first rows' first score, in f64 and a part at a time."""
    n, d = x.shape
    parts = 1 + x.size // 2**23
    mean = x.mean(0, dtype=np.float64)
    squares = sum(((part - mean) ** 2).sum(0) for part in np.array_split(x, parts))
    scale = np.sqrt(np.where(squares > 0, squares / n, 1)) if standardizes else np.ones(d)
    if n >= d:
        zs = ((part - mean) / scale for part in np.array_split(x, parts))
        values, vectors = np.linalg.eigh(sum(z.T @ z for z in zs))
        scores = (x[:CHECKED_ROWS] - mean) / scale @ vectors[:, -1]
    else:
        zs = ((x[:, j] - mean[j]) / scale[j] for j in np.array_split(np.arange(d), parts))
        values, vectors = np.linalg.eigh(sum(z @ z.T for z in zs))
        scores = vectors[:CHECKED_ROWS, -1] * np.sqrt(values[-1])
    return values[::-1][:k] / (n - 1), scores


def errors(variances: Array, scores: Array, exact: tuple[Array, Array]) -> tuple[float, float]:
    """As shares of the largest variance, and of the largest score."""
    first = scores[:CHECKED_ROWS, 0]
    score_error = min(np.abs(sign * first - exact[1]).max() for sign in (1, -1))
    return np.abs(variances - exact[0]).max() / exact[0][0], score_error / np.abs(exact[1]).max()


def best_time(job: Callable[[], T], prepare: Callable[[], None] = lambda: None) -> tuple[float, T]:
    """Of at least three calls and half a second, or of fewer once ten seconds have passed."""
    times: list[float] = []
    while True:
        prepare()
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
        if sum(times) > 10 or (len(times) >= 3 and sum(times) > 0.5):
            return min(times), result
        del result


def run_all(x: Array, k: int, bench: list[str], peers: list[Contender]) -> Iterator[Result]:
    exact = functools.cache(lambda standardizes: exact_answer(x, k, standardizes))
    with tempfile.NamedTemporaryFile() as file:
        x.tofile(file.name)
        command = [*bench, "peer", file.name, *map(str, (*x.shape, k))]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    for ours in map(json.loads, printed.splitlines()):
        found = errors(np.array(ours["variances"]), np.array(ours["scores"]), exact(True))
        yield Result("wgpca", ours["place"], ours["seconds"], *found)
    for peer in peers:
        try:
            seconds, answer = best_time(functools.partial(peer.run, peer.load(x), k))
            variances, scores = (peer.to_host(part) for part in answer)
        except Exception as error:  # noqa: BLE001 - a peer's failure must not end the run
            print(f"{peer.name} ({peer.place}) failed: {error}", file=sys.stderr)
            continue
        found = errors(variances, scores, exact(peer.standardizes))
        yield Result(peer.name, peer.place, seconds, *found)


def from_host_to_host(ours: dict[str, Result], results: list[Result]) -> dict[str, float]:
    """The goals for host data, with `gpu` and `auto` apart."""
    on_gpu = [r.seconds for r in results if r.place == "gpu" and r.name in ("PyTorch", "CuPy")]
    on_cpu = [r.seconds for r in results if r.name == "StandardScaler + PCA"]
    return {
        f"{peer}, with the backend `{backend}`": min(times) / ours[backend].seconds
        for backend in ("gpu", "auto")
        for peer, times in (("the faster of PyTorch and CuPy", on_gpu), ("scikit-learn", on_cpu))
        if backend in ours and times
    }


def numpy_one_row() -> float:
    rng = np.random.default_rng(1)
    rows, weights = rng.random((1_000, 384), np.float32), rng.random((384, 64), np.float32)
    mean, listed = rows.mean(0), list(rows)
    return best_time(lambda: [(row - mean) @ weights for row in listed])[0] / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=WORKLOADS)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the longer side")
    parser.add_argument("--backend", action="append", default=[])
    parser.add_argument("--bench", help="the benchmark binary; by default cargo builds it")
    parser.add_argument("--torch-device", default="cuda", help="cpu rehearses the PyTorch peers")
    args = parser.parse_args()
    bench = [args.bench] if args.bench else [*CARGO_BENCH]
    bench += [f"--backend={backend}" for backend in args.backend]
    peers = [*our_package(args.backend or ["cpu"]), *installed_contenders(args.torch_device)]

    ratios: dict[str, list[float]] = {}
    disagreements = []
    print("| Workload | Library | Data and work on | ms | Over ours | Variance error | Score error |")
    print("|---|---|---|---|---|---|---|")
    for name in [args.only] if args.only else WORKLOADS:
        x, k = generate(name, args.scale), WORKLOADS[name][2]
        results = list(run_all(x, k, bench, peers))
        ours = {result.place: result for result in results if result.name == "wgpca"}
        of_workload: dict[str, float] = {}
        for result in results:
            ratio = result.seconds / ours[result.place].seconds if result.place in ours else np.nan
            print(
                f"| {name} {x.shape[0]}×{x.shape[1]}, {k} | {result.name} | {result.place} "
                f"| {result.seconds * 1e3:.4g} | {ratio:.1f}× "
                f"| {result.variance_error:.0e} | {result.score_error:.0e} |",
                flush=True,
            )
            if not result.name.startswith("wgpca"):
                fastest = f"the fastest peer ({result.place})"
                of_workload[f"{result.name} ({result.place})"] = ratio
                # TF32 misses the accuracy contract, so it is listed but not ranked.
                if "TF32" not in result.name:
                    of_workload[fastest] = min(ratio, of_workload.get(fastest, np.inf))
            elif not (result.variance_error <= CONTRACT and result.score_error <= 100 * CONTRACT):
                disagreements.append(f"{name} on {result.place}")
        of_workload |= from_host_to_host(ours, results)
        for peer, ratio in of_workload.items():
            if name != "wine-sized" and np.isfinite(ratio):
                ratios.setdefault(peer, []).append(ratio)

    print("\nGeometric means over the large workloads:")
    for peer, values in ratios.items():
        print(f"- {statistics.geometric_mean(values):.1f}× {peer}")
    print(f"\n{numpy_one_row() * 1e6:.3f} µs for one row in NumPy, as (x − mean) @ W", flush=True)
    subprocess.run([*bench, "row"], check=True)
    if disagreements:
        sys.exit(f"wgpca misses its accuracy contract: {', '.join(disagreements)}")


if __name__ == "__main__":
    main()
