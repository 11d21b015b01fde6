"""Times streams, T² and Q, and sparse input beside their peers, on the same data in one run.

    python benches/feature_peers.py [--scale FACTOR] [--bench BINARY]

It needs NumPy, SciPy and scikit-learn.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse
from contenders import Array
from peers import CARGO_BENCH, CHECKED_ROWS, best_time, exact_answer, generate
from sklearn.decomposition import PCA, IncrementalPCA


def sparse_matrix(rows: int, columns: int, groups: int) -> Array:
    """2% of the values. Each group of rows has larger ones in columns of its own."""
    rng = np.random.default_rng(1)
    x = scipy.sparse.random_array((rows, columns), density=0.02, format="csr", dtype="f4", rng=rng)
    strengths = (
        1 + 8 * (rng.random((groups, columns)) < 0.05) / np.arange(1, groups + 1)[:, None] ** 0.25
    )
    group_of_value = np.repeat(rng.integers(groups, size=rows), np.diff(x.indptr))
    if groups > 1:
        x.data *= strengths.astype("f4")[group_of_value, x.indices]
    x.sum_duplicates()
    return x


def incremental(x: Array) -> Array:
    model = IncrementalPCA(16)
    for start in range(0, len(x), 10_000):
        model.partial_fit(x[start : start + 10_000])
    return model.explained_variance_


def t2_and_q(x: Array, mean: Array, scale: Array, model: Array) -> Array:
    z = x - mean
    z /= scale
    scores = z @ model.components_.T
    z -= scores @ model.components_
    t2, q = scores**2 @ (1 / model.explained_variance_), np.einsum("ij,ij->i", z, z)
    return np.concatenate([t2[:CHECKED_ROWS], q[:CHECKED_ROWS]])


def sparse_pca(x: Array) -> Array:
    model = PCA(50, random_state=0)
    model.fit_transform(x)
    return model.explained_variance_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--bench", help="the benchmark binary; by default cargo builds it")
    args = parser.parse_args()
    x, rows = generate("tabular", args.scale), int(100_000 * args.scale)
    sparse = {"counts": sparse_matrix(rows, 20_000, 80), "uniform": sparse_matrix(rows, 20_000, 1)}
    with tempfile.TemporaryDirectory() as directory:
        x.tofile(Path(directory, "dense"))
        for name, matrix in sparse.items():
            for part, dtype in {"indptr": "i4", "indices": "i4", "data": "f4"}.items():
                getattr(matrix, part).astype(dtype).tofile(Path(directory, f"{name}.{part}"))
        bench = [args.bench] if args.bench else CARGO_BENCH
        printed = subprocess.check_output([*bench, "peer-features", directory], text=True)

    mean, scale = x.mean(0, dtype="f8").astype("f4"), x.std(0, dtype="f8").astype("f4")
    model = PCA(16).fit((x - mean) / scale)
    jobs = {
        "stream, against IncrementalPCA": lambda: incremental(x),
        "T² and Q, against NumPy": lambda: t2_and_q(x, mean, scale, model),
        "sparse with 80 groups, against PCA": lambda: sparse_pca(sparse["counts"]),
        "sparse noise, against PCA": lambda: sparse_pca(sparse["uniform"]),
    }
    answers = [json.loads(line) for line in printed.splitlines()]
    print("| Job | wgpca, s | Peer, s | Ratio | Largest difference |\n|---|---|---|---|---|")
    for (name, job), ours in zip(jobs.items(), answers, strict=True):
        seconds, answer = best_time(job)
        difference = np.abs(answer - ours["answer"]).max() / np.abs(answer).max()
        ratio = seconds / ours["seconds"]
        print(f"| {name} | {ours['seconds']:.3g} | {seconds:.3g} | {ratio:.1f}× | {difference:.0e} |")
    exact = exact_answer(x, 16, standardizes=False)[0]
    error = np.abs(exact - answers[0]["answer"]).max() / exact[0]
    print(f"\nOur stream's variances are within {error:.0e} of the exact ones.")


if __name__ == "__main__":
    main()
