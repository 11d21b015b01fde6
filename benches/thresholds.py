"""Walks each size of a job across the plan's thresholds, and prints the steepest step of each walk.

    python benches/thresholds.py [--only WORD] [--every-step]

It needs our package, scikit-learn and Pillow.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from contenders import Array
from spectra import SPECTRA, with_share

import wgpca

# No step to a neighbouring size should change the time by more than this factor.
GOAL = 1.6


@dataclass
class Walk:
    name: str
    # Of the data, from which `job` takes its input.
    shape: tuple[int, int]
    values: list[Any]
    # From the data and a value to the input and the estimator's options.
    job: Callable[[Array, Any], tuple[Array, dict[str, Any]]]


def rising(first: float, last: float, factor: float) -> list[float]:
    return list(np.geomspace(first, last, 1 + int(np.ceil(np.log(last / first) / np.log(factor)))))


def sizes(first: int, last: int) -> list[int]:
    return sorted({round(size) for size in rising(first, last, 1.12)})


def sparse(x: Array, density: float) -> Array:
    return scipy.sparse.csr_array(with_share(x, 1 - density, 0))


def keeping(k: int | None, **options: Any) -> dict[str, Any]:
    return {"n_components": k, **options}


WALKS = [
    Walk(
        "n of n×3,000, k = 10", (5_000, 3_000), sizes(100, 5_000), lambda x, n: (x[:n], keeping(10))
    ),
    Walk(
        "d of 6,000×d, k = 20", (6_000, 4_000), sizes(24, 4_000), lambda x, d: (x[:, :d], keeping(20))
    ),
    Walk("k of 3,000×2,500", (3_000, 2_500), sizes(1, 300), lambda x, k: (x, keeping(k))),
    Walk("k of 4,000×800", (4_000, 800), sizes(4, 800), lambda x, k: (x, keeping(k))),
    Walk(
        "n of n×500, all components",
        (5_000, 500),
        sizes(50, 5_000),
        lambda x, n: (x[:n], keeping(None)),
    ),
    Walk(
        "density of 10,000×2,000, k = 20",
        (10_000, 2_000),
        rising(1e-3, 0.6, 1.3),
        lambda x, density: (sparse(x, density), keeping(20)),
    ),
    Walk(
        "holes in 20,000×300, k = 20",
        (20_000, 300),
        [0, *rising(1e-5, 0.5, 1.3)],
        lambda x, share: (with_share(x, share, np.nan), keeping(20, missing="mean")),
    ),
]


def timed(x: Array, options: dict[str, Any]) -> tuple[float, str]:
    """The best of at least two calls and a tenth of a second, and how the fit ran."""
    estimator, times = wgpca.PCA(backend="cpu", **options), list[float]()
    while len(times) < 2 or sum(times) < 0.1:
        start = time.perf_counter()
        estimator.fit_transform(x)
        times.append(time.perf_counter() - start)
    solver = "top k" if estimator.spectrum_ is None else "dense"
    return min(times), f"{estimator.route_}, {solver}, {estimator.precision_}"


def steps(walk: Walk, x: Array) -> Iterator[tuple[float, str]]:
    """Each step's factor and description. One that looks steep is timed again, in case of noise."""
    points = [(value, *timed(*walk.job(x, value))) for value in walk.values]
    for (a, before, how_before), (b, after, how_after) in itertools.pairwise(points):
        for _ in range(2):
            if max(before, after) > 0.9 * GOAL * min(before, after):
                before = min(before, timed(*walk.job(x, a))[0])
                after = min(after, timed(*walk.job(x, b))[0])
        change = how_before if how_before == how_after else f"{how_before} → {how_after}"
        yield (
            max(before, after) / min(before, after),
            f"{a:.4g} → {b:.4g} | {before * 1e3:.1f} → {after * 1e3:.1f} | {change}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the walks' names")
    parser.add_argument("--every-step", action="store_true")
    args = parser.parse_args()
    print("| Walk | Spectrum | Factor | Step | ms | Route, solver, precision |")
    print("|---|---|---|---|---|---|")
    for walk, (spectrum, make) in itertools.product(WALKS, SPECTRA.items()):
        if args.only in walk.name:
            found = list(steps(walk, make(*walk.shape)))
            for step in found:
                if args.every_step or step == max(found) or step[0] > GOAL:
                    print(f"| {walk.name} | {spectrum} | {step[0]:.2f} | {step[1]} |", flush=True)


if __name__ == "__main__":
    main()
