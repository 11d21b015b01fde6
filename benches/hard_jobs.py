"""Times the jobs that are hardest for us, each beside a peer or beside a neighbouring job.

    python benches/hard_jobs.py [--only WORD] [--wgpca BINARY]

It needs our package, scikit-learn, Pillow and Debian's dataset-fashion-mnist.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.decomposition
from contenders import Array
from peers import MANIFEST, best_time
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from spectra import fashion_mnist, flat, one_hot, photo_patches, power_law, with_share

import wgpca

Run = Callable[[Array], Any]


@dataclass
class Job:
    name: str
    data: Callable[[], Array]
    run: Run
    beside: str
    other: Run


def fitting(make: Any, *arguments: Any, **options: Any) -> Run:
    """Fits and transforms, and returns the estimator."""

    def run(x: Array) -> Any:
        estimator = make(*arguments, **options)
        estimator.fit_transform(x)
        return estimator

    return run


ours = partial(fitting, wgpca.PCA, backend="cpu")
theirs = partial(fitting, sklearn.decomposition.PCA, random_state=0)


def imputed(k: int | None) -> Run:
    return fitting(make_pipeline, SimpleImputer(), sklearn.decomposition.PCA(k, random_state=0))


def beside_scikit_learn() -> Iterator[Job]:
    images = cache(fashion_mnist)
    yield Job("Fashion-MNIST as u8, 50", images, ours(50), "PCA", theirs(50))
    yield Job("Fashion-MNIST as f64, 50", lambda: images().astype("f8"), ours(50), "PCA", theirs(50))
    yield Job(
        "Fashion-MNIST as f32, 0.95", lambda: images().astype("f4"), ours(0.95), "PCA", theirs(0.95)
    )
    yield Job(
        "100,000×768 power law, 256", partial(power_law, 100_000, 768), ours(256), "PCA", theirs(256)
    )
    for solver in ("randomized", "covariance_eigh"):
        data, peer = partial(power_law, 10_000, 4_096), theirs(256, svd_solver=solver)
        yield Job("10,000×4,096 power law, 256", data, ours(256), f"PCA, {solver}", peer)
    yield Job("1,000×2,100 power law, all", partial(power_law, 1_000, 2_100), ours(), "PCA", theirs())
    yield Job(
        "1,000×2,100 photos, all", partial(photo_patches, 1_000, 2_100), ours(), "PCA", theirs()
    )
    for k in (20, 100):
        data = partial(one_hot, 60_000, 20_000)
        yield Job(f"60,000×20,000 one-hot CSR, {k}", data, ours(k), "PCA, ARPACK", theirs(k))
    yield Job(
        "partial_fit of 400×8,000, 10",
        partial(power_law, 400, 8_000),
        lambda x: wgpca.PCA(10, backend="cpu").partial_fit(x).components_,
        "IncrementalPCA",
        lambda x: sklearn.decomposition.IncrementalPCA(10).partial_fit(x).components_,
    )


def with_holes() -> Iterator[Job]:
    def data(rows: int, columns: int, share: float) -> Array:
        return with_share(power_law(rows, columns), share, np.nan)

    for rows, columns, share, counts in [
        (5_000, 400, 0.2, (10, 50, 200, 350, None)),
        (200_000, 100, 0.05, (10, 50)),
        (2_000, 100_000, 0.01, (10,)),
    ]:
        for k in counts:
            name = f"{rows:,}×{columns:,}, {share:.0%} holes, {k or 'all'}"
            holed = partial(data, rows, columns, share)
            yield Job(name, holed, ours(k, missing="mean"), "SimpleImputer + PCA", imputed(k))

    def both() -> tuple[Array, Array]:
        x = power_law(2_000, 100_000)
        return with_share(x, 0.01, np.nan), x

    run = ours(10, missing="mean")
    yield Job(
        "2,000×100,000, 1% holes, 10", both, lambda x: run(x[0]), "no holes", lambda x: run(x[1])
    )


def beside_a_neighbour(command: str, folder: Path) -> Iterator[Job]:
    yield Job(
        "4,000×4,000 power law, 20", partial(power_law, 4_000, 4_000), ours(20), "k = 19", ours(19)
    )
    patches, run = partial(photo_patches, 3_200, 10_000), ours(2)
    yield Job("3,000×10,000 photos, 2", patches, lambda x: run(x[:3_000]), "3,200 rows", run)

    def saved(make: Callable[[int, int], Array], columns: int, *row_counts: int) -> None:
        for rows in row_counts:
            np.save(folder / f"{rows}.npy", make(rows, columns))

    def fit(rows: int, *flags: str) -> Run:
        words = [command, "fit", str(folder / f"{rows}.npy"), "--backend=cpu", *flags]
        return lambda _: subprocess.run(words, check=True, capture_output=True)

    for spectrum in (power_law, flat):
        name = f"the command's default k, 2,048×20,000 {spectrum.__name__.replace('_', ' ')}"
        yield Job(
            name, partial(saved, spectrum, 20_000, 2_048, 2_049), fit(2_048), "2,049 rows", fit(2_049)
        )
    name, data = (
        "the command, --missing drop, 7,000×6,000, 10",
        partial(saved, power_law, 6_000, 7_000),
    )
    yield Job(name, data, fit(7_000, "-k10", "--missing=drop"), "no flag", fit(7_000, "-k10"))


def disagreement(first: Any, second: Any) -> str:
    """Of two fits' variances, as a share of the largest."""
    last_steps = (fit[-1] if hasattr(fit, "steps") else fit for fit in (first, second))
    a, b = (getattr(fit, "explained_variance_", None) for fit in last_steps)
    if a is None or b is None or isinstance(second, wgpca.PCA):
        return ""
    return f"{np.abs(a[: len(b)] - b[: len(a)]).max() / a[0]:.0e}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the jobs' names")
    parser.add_argument("--wgpca", default=str(MANIFEST.parent / "target/release/wgpca"))
    args = parser.parse_args()
    print("| Job, k | Ours, ms | Beside it | Its time over ours | Variances differ by |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for job in (
            *beside_scikit_learn(),
            *with_holes(),
            *beside_a_neighbour(args.wgpca, Path(folder)),
        ):
            if args.only in job.name:
                x = job.data()
                (time, fit), (other_time, other) = (
                    best_time(partial(run, x)) for run in (job.run, job.other)
                )
                print(
                    f"| {job.name} | {time * 1e3:,.0f} | {job.beside} | {other_time / time:.2f}× "
                    f"| {disagreement(fit, other)} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
