"""Times each feature from Rust, Python and the command, beside the peer that one would pick.

    python benches/feature_peers.py [--only TEXT] [--size small|large] [--scale FACTOR] [--alone]

It needs a release build of the package, and pandas, polars, statsmodels and matplotlib.
"""

import argparse
import ctypes
import io
import itertools
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
import polars as pl
import scipy.io
import scipy.sparse
import scipy.stats
import statsmodels.multivariate.pca
from matplotlib.figure import Figure
from peers import CARGO_BENCH, MANIFEST, best_time
from sklearn import decomposition
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wgpca

Array = Any
# The rows, columns and components. The library was not tuned on these.
SIZES = {"small": (700, 23, 4), "large": (300_000, 171, 12)}
# The rows, columns, components and density.
SPARSE_SIZES = {"small": (700, 400, 4, 0.03), "large": (60_000, 9_000, 30, 0.01)}
SQUARE_SIZES = {"small": (200, 150), "large": (2_500, 1_900)}
CHECKED_ROWS = 100
COMMAND = MANIFEST.parent / "target" / "release" / "wgpca"


class Race(NamedTuple):
    """Each side returns numbers that the other's should equal, or None."""

    job: str
    peer_name: str
    ours: Callable[[], Array]
    peer: Callable[[], Array]
    # The arguments of the `wgpca` command, and the array to put in its file `x.npy` or `x.mtx`.
    command: tuple[str, Array] | None = None


@dataclass
class Bench:
    size: str
    scale: float
    backend: str
    directory: Path

    @property
    def k(self) -> int:
        return SIZES[self.size][2]

    def generate(self, rows: int, columns: int) -> Array:
        """In f32: 2k latent factors of falling strength, plus noise and a mean."""
        factors, rng = 2 * self.k, np.random.default_rng(1)
        mixing = rng.standard_normal((factors, columns), "f")
        mixing /= np.arange(1, factors + 1, dtype="f")[:, None]
        x = rng.standard_normal((int(rows * self.scale), factors), "f") @ mixing
        x += 0.1 * rng.standard_normal(x.shape, "f") + 1
        return x

    @cached_property
    def x(self) -> Array:
        return self.generate(*SIZES[self.size][:2])

    @cached_property
    def sparse(self) -> list[tuple[str, Array, int]]:
        """Each job's name, matrix and components."""
        (rows, columns, k, density), rng = SPARSE_SIZES[self.size], np.random.default_rng(4)
        shape = int(rows * self.scale), columns
        noise = scipy.sparse.random_array(shape, density=density, format="csr", dtype="f4", rng=rng)
        noise.sum_duplicates()
        # Each of 2k groups of rows has larger values in columns of its own.
        strengths = (
            1 + 8 * (rng.random((2 * k, columns)) < 0.05) / np.arange(1, 2 * k + 1)[:, None] ** 0.25
        )
        groups, group_of_value = (
            noise.copy(),
            rng.integers(2 * k, size=shape[0]).repeat(np.diff(noise.indptr)),
        )
        groups.data *= strengths[group_of_value, noise.indices]
        narrow = scipy.sparse.csr_array(np.where(rng.random(self.x.shape, "f") < 0.05, self.x, 0))
        label = f"{shape[0]:,}×{columns:,} at {density:.0%}, k = {k}"
        return [
            (f"CSR, {label}", groups, k),
            (f"CSC, {label}", groups.tocsc(), k),
            (f"wide CSR, the transpose of {label}", groups.T.tocsr(), k),
            (f"CSR of pure noise, {label}", noise, k),
            ("CSR of 5% of the values", narrow, self.k),
        ]

    def ours(self, keep: Any = None, **options: Any) -> wgpca.PCA:
        options.setdefault("backend", self.backend)
        return wgpca.PCA(keep or self.k, **options)

    def peer(self, keep: Any = None, **options: Any) -> Any:
        return decomposition.PCA(keep or self.k, random_state=0, **options)

    def like_for_like(self, job: str, x: Array, keep: Any = None, **options: Any) -> Race:
        ours, peer = self.ours(keep, **options), self.peer(keep, **options)
        race = Race(job, "PCA", partial(fit_transform, ours, x), partial(fit_transform, peer, x))
        flags = f"--scores out.npy {'--whiten' if ours.whiten else ''}"
        return race._replace(command=self.fit(x, flags, keep)) if type(x) is np.ndarray else race

    def fit(self, x: Array, flags: str = "", keep: Any = None) -> tuple[str, Array]:
        return f"fit x.npy -k {keep or self.k} --scaling center {flags}", x

    @cached_property
    def rust_seconds(self) -> dict[str, float]:
        self.x.tofile(self.directory / "x.f32")
        with (self.directory / "x.sparse").open("w") as listing:
            for index, (name, x, keep) in enumerate(self.sparse):
                print(name, x.format, *x.shape, keep, sep="\t", file=listing)
                arrays = x.indptr.astype("i4"), x.indices.astype("i4"), x.data.view("i4")
                np.concatenate(arrays).tofile(self.directory / f"x.{index}")
        job = ["features", str(self.directory / "x.f32"), *map(str, (*self.x.shape, self.k))]
        command = [*CARGO_BENCH, f"--backend={self.backend}", *job]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        lines = (line.split("\t") for line in printed.splitlines())
        return {name: float(seconds) for name, seconds in lines}

    def command_seconds(self, arguments: str, x: Array) -> float:
        """Of the whole process."""
        if scipy.sparse.issparse(x):
            scipy.io.mmwrite(self.directory / "x.mtx", x)
        else:
            np.save(self.directory / "x.npy", x)
        command = [str(COMMAND), *arguments.split()]
        run = partial(subprocess.run, command, cwd=self.directory, check=True, capture_output=True)
        return best_time(run)[0]


def fit_transform(model: Any, x: Array, **arguments: Any) -> Array:
    model.fit_transform(x, **arguments)
    return (model[-1] if hasattr(model, "steps") else model).explained_variance_


def kinds_of_input(bench: Bench) -> Iterator[Race]:
    x = bench.x
    yield bench.like_for_like("f32", x)
    yield bench.like_for_like("f64", x.astype("f8"))
    yield bench.like_for_like("column-major", np.asfortranarray(x))
    yield bench.like_for_like("f16", x.astype("f2"))
    yield bench.like_for_like("u8", (16 * x + 100).clip(0, 255).astype("u1"))
    yield bench.like_for_like("i64", (16 * x).astype("i8"))
    yield bench.like_for_like("pandas", pd.DataFrame(x).add_prefix("c"))
    yield bench.like_for_like("Polars", pl.DataFrame(x))
    np.save(mapped := bench.directory / "mapped.npy", x)
    yield bench.like_for_like("memory-mapped .npy", np.load(mapped, mmap_mode="r"))
    yield bench.like_for_like("transposed, so wide", np.ascontiguousarray(x.T))


def options(bench: Bench) -> Iterator[Race]:
    x, weights = bench.x, 2 * np.random.default_rng(2).random(len(bench.x))
    yield bench.like_for_like("whitening", x, whiten=True)
    yield bench.like_for_like("all components", x, x.shape[1])
    square = bench.generate(*SQUARE_SIZES[bench.size])
    whole = bench.like_for_like("all components, nearly square", square, "all")
    yield whole._replace(peer=partial(fit_transform, bench.peer(square.shape[1]), square))
    yield Race(
        "standardized",
        "StandardScaler + PCA",
        partial(fit_transform, bench.ours(scaling="standardize"), x),
        partial(fit_transform, make_pipeline(StandardScaler(), bench.peer()), x),
        (f"fit x.npy -k {bench.k} --scores out.npy", x),
    )
    yield Race(
        "standardize alone",
        "StandardScaler",
        lambda: wgpca.standardize(x)[:CHECKED_ROWS],
        lambda: StandardScaler().fit_transform(x)[:CHECKED_ROWS],
    )

    def weighted() -> Array:
        shares = weights.astype("f4")
        z = x - shares @ x / shares.sum()
        scaled = z * np.sqrt(shares)[:, None]
        variances, vectors = np.linalg.eigh(scaled.T @ scaled / (weights.sum() - 1))
        z @ vectors[:, -bench.k :]
        return variances[::-1][: bench.k]

    yield Race(
        "weights", "NumPy", partial(fit_transform, bench.ours(), x, sample_weight=weights), weighted
    )


def missing_values(bench: Bench) -> Iterator[Race]:
    holed = np.where(np.random.default_rng(3).random(bench.x.shape) < 0.002, np.nan, bench.x)
    imputing = make_pipeline(SimpleImputer(), bench.peer())

    def ours(missing: str) -> Array:
        return bench.ours(missing=missing).fit(holed).explained_variance_

    def by_em() -> None:
        statsmodels.multivariate.pca.PCA(
            holed, bench.k, standardize=False, method="eig", missing="fill-em", tol_em=1e-6
        )

    yield Race(
        "fit with 0.2% missing, drop",
        "a mask + PCA",
        partial(ours, "drop"),
        lambda: bench.peer().fit(holed[~np.isnan(holed).any(1)]).explained_variance_,
        bench.fit(holed, "--missing drop"),
    )
    yield Race(
        "fit with 0.2% missing, mean",
        "SimpleImputer + PCA",
        partial(ours, "mean"),
        lambda: imputing.fit(holed)[-1].explained_variance_,
        bench.fit(holed, "--missing mean"),
    )
    yield Race(
        "fit with 0.2% missing, em",
        "statsmodels",
        partial(ours, "em"),
        by_em,
        bench.fit(holed, "--missing em"),
    )
    filling = bench.ours(missing="mean").fit(holed)
    filling.save(bench.directory / "filling")
    # The peer fills in means, which is less work than our least squares.
    yield Race(
        "transform with 0.2% missing",
        "SimpleImputer + PCA",
        partial(discard, filling.transform, holed),
        partial(discard, imputing.fit(holed).transform, holed),
        ("transform filling x.npy -o out.npy", holed),
    )


def applying(job: str, models: tuple[Any, Any], method: str, given: Array) -> Race:
    def corner(model: Any) -> Array:
        return np.abs(getattr(model, method)(given)[:CHECKED_ROWS].T[:CHECKED_ROWS])

    return Race(job, "PCA", partial(corner, models[0]), partial(corner, models[1]))


def discard(job: Callable[..., object], *arguments: object) -> None:
    job(*arguments)


def rules_for_k(bench: Bench) -> Iterator[Race]:
    x, (n, d) = bench.x, bench.x.shape

    def count(model: Any) -> Array:
        return model.fit(x).n_components_

    def above(threshold: Callable[[Array], Array]) -> Array:
        variances = bench.peer(d).fit(x).explained_variance_
        return np.argmin(variances > threshold(variances))

    def of_noise(_: Array) -> Array:
        draws = scipy.stats.wishart(n - 1, np.diag(x.var(0) / (n - 1)), seed=0).rvs(100)
        return np.quantile(np.linalg.eigvalsh(draws)[:, ::-1], 0.95, axis=0)

    def of_gavish_and_donoho(variances: Array) -> Array:
        return np.polyval([0.56, -0.95, 1.82, 1.43], d / n) ** 2 * np.median(variances)

    for keep in (0.9, "mle"):
        yield Race(
            f"fit by {keep}",
            "PCA",
            partial(count, bench.ours(keep)),
            partial(count, bench.peer(keep)),
            bench.fit(x, keep=keep),
        )
    by_hand: dict[str, Callable[[Array], Array]] = {
        "kaiser": np.mean,
        "parallel": of_noise,
        "denoise": of_gavish_and_donoho,
    }
    for rule, threshold in by_hand.items():
        yield Race(
            f"fit by {rule}",
            "PCA + NumPy",
            partial(count, bench.ours(rule)),
            partial(above, threshold),
            bench.fit(x, keep=rule),
        )


def sparse_input(bench: Bench) -> Iterator[Race]:
    for job, x, keep in bench.sparse:
        ours = partial(fit_transform, bench.ours(keep, backend="auto"), x)
        command = f"fit x.mtx -k {keep} --scaling center --scores out.npy"
        yield bench.like_for_like(job, x, keep)._replace(ours=ours, command=(command, x))
    for job, x, keep in bench.sparse[:3]:
        models = bench.ours(keep, backend="auto").fit(x), bench.peer(keep).fit(x)
        models[0].save(bench.directory / "sparse")
        command = "transform sparse x.mtx -o out.npy"
        yield applying(f"transform of {job}", models, "transform", x)._replace(command=(command, x))


def batches(bench: Bench) -> Iterator[Race]:
    def feed(make: Callable[[], Any], x: Array, rows: int) -> Array:
        # IncrementalPCA's first batch must have k rows.
        model = make()
        for start, end in itertools.pairwise([0, *range(max(rows, bench.k), len(x), rows), len(x)]):
            model.partial_fit(x[start:end])
        return model.explained_variance_

    incremental = partial(decomposition.IncrementalPCA, bench.k)
    for job, rows, x in [
        ("batches of 10000 rows", 10_000, bench.x),
        ("batches of 100 rows", 100, bench.x),
        ("700 single rows", 1, bench.x[:700]),
    ]:
        yield Race(
            job,
            "IncrementalPCA",
            partial(feed, bench.ours, x, rows),
            partial(feed, incremental, x, rows),
        )

    halves = [bench.ours().partial_fit(half) for half in np.array_split(bench.x, 2)]
    yield Race(
        "merge two halves",
        "a refit of PCA",
        lambda: bench.ours().merge(halves[0]).merge(halves[1]).explained_variance_,
        lambda: bench.peer().fit(bench.x).explained_variance_,
    )


def applied_models(bench: Bench) -> Iterator[Race]:
    yield from _applied_to(bench, bench.x, "")
    yield from _applied_to(bench, np.ascontiguousarray(bench.x.T), ", wide")


def _applied_to(bench: Bench, x: Array, suffix: str) -> Iterator[Race]:
    models = ours, peer = bench.ours().fit(x), bench.peer().fit(x)
    ours.save(bench.directory / "ours")
    for job, given in [("transform", x), ("transform of one row", x[:1])]:
        command = "transform ours x.npy -o out.npy", given
        yield applying(job + suffix, models, "transform", given)._replace(command=command)
    yield applying(f"inverse transform{suffix}", models, "inverse_transform", ours.transform(x))

    def t2_and_q() -> Array:
        z = x - peer.mean_
        scores = z @ peer.components_.T
        z -= scores @ peer.components_
        return np.array([scores**2 @ (1 / peer.explained_variance_), np.einsum("ij,ij->i", z, z)])

    def squared_errors() -> Array:
        errors = x - peer.inverse_transform(peer.transform(x))
        return np.einsum("ij,ij->i", errors, errors)

    yield Race(
        f"T² and Q{suffix}",
        "NumPy",
        lambda: ours.row_statistics(x),
        t2_and_q,
        ("check ours x.npy -o out.npy", x),
    )
    yield Race(
        f"reconstruct{suffix}",
        "PCA + NumPy",
        lambda: ours.reconstruct(x).squared_errors,
        squared_errors,
        ("reconstruct ours x.npy -o out.npy", x),
    )


def fitted_models(bench: Bench) -> Iterator[Race]:
    x, mine, theirs = bench.x, bench.directory / "ours", bench.directory / "peer"
    models = ours, peer = bench.ours().fit(x), bench.peer().fit(x)
    ours.save(mine)
    joblib.dump(peer, theirs)

    yield applying("log-likelihoods", models, "score_samples", x)
    yield Race("the model's covariance", "PCA", ours.get_covariance, peer.get_covariance)
    yield Race("save", "joblib", lambda: ours.save(mine), partial(discard, joblib.dump, peer, theirs))
    yield Race(
        "load",
        "joblib",
        lambda: wgpca.PCA.load(mine).mean_,
        lambda: joblib.load(theirs).mean_,
        ("info ours", x[:1]),
    )
    yield Race(
        "pickle and unpickle",
        "PCA",
        lambda: pickle.loads(pickle.dumps(ours)).mean_,
        lambda: pickle.loads(pickle.dumps(peer)).mean_,
    )

    def scatter() -> None:
        figure = Figure()
        figure.subplots().plot(*peer.transform(x)[:, :2].T, ".", rasterized=True)
        figure.savefig(io.StringIO(), format="svg")

    plot = partial(discard, wgpca.plot.scores, ours, x)
    yield Race("plot of scores", "Matplotlib", plot, scatter, bench.fit(x, "--plots plots"))


GROUPS = [
    kinds_of_input,
    options,
    missing_values,
    rules_for_k,
    sparse_input,
    batches,
    applied_models,
    fitted_models,
]


def measure(job: Callable[[], Array]) -> tuple[float, float, Array]:
    """The seconds, the most megabytes that the job adds to the process, and the answer."""

    def megabytes(field: str) -> float:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) / 1e3

    # The other side's threads spin for a while after their work.
    time.sleep(0.2)
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = megabytes("VmRSS:")
        seconds, answer = best_time(job)
        return seconds, max(megabytes("VmHWM:") - before, 0), answer
    else:
        seconds, answer = best_time(job)
        return seconds, np.nan, answer


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2g}" if value < 10 else f"{value:.0f}"


def row(race: Race, bench: Bench, alone: bool) -> list[str]:
    seconds, memory, answer = measure(race.ours)
    cells = [race.job, bench.size, figure(seconds * 1e3), f"{memory:.0f}"]
    if alone:
        return cells
    others = bench.rust_seconds.get(race.job), race.command and bench.command_seconds(*race.command)
    cells += [figure(other * 1e3) if other else "" for other in others]
    peer_seconds, peer_memory, expected = measure(race.peer)
    cells += [race.peer_name, figure(peer_seconds * 1e3), f"{peer_memory:.0f}"]
    difference = (
        "" if expected is None else f"{np.abs(answer - expected).max() / np.abs(expected).max():.0e}"
    )
    return [*cells, f"{figure(peer_seconds / seconds)}×", difference]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", default="", help="a group, such as batches, or text in the names of jobs"
    )
    parser.add_argument("--size", choices=SIZES)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--backend", default="cpu", help="for Python and Rust")
    parser.add_argument("--alone", action="store_true", help="times only the package")
    args = parser.parse_args()
    if not args.alone:
        build = ["cargo", "build", "-q", "--release", "-p", "wgpca-cli"]
        subprocess.run(build, cwd=MANIFEST.parent, check=True)
    warnings.simplefilter("ignore", FutureWarning)

    header = ["Job", "Size", "Python, ms", "MB"]
    header += (
        []
        if args.alone
        else ["Rust, ms", "Command, ms", "Peer", "ms", "MB", "Over Python", "Largest difference"]
    )
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    groups = [group for group in GROUPS if args.only == group.__name__]
    for size in [args.size] if args.size else SIZES:
        with tempfile.TemporaryDirectory() as directory:
            bench = Bench(size, args.scale, args.backend, Path(directory))
            for race in itertools.chain.from_iterable(group(bench) for group in groups or GROUPS):
                if groups or args.only in race.job:
                    print("|", " | ".join(row(race, bench, args.alone)), "|", flush=True)


if __name__ == "__main__":
    main()
