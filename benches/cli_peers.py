"""Times the `wgpca` command beside the script that one would otherwise write, as whole processes.

    python benches/cli_peers.py [--scale FACTOR] [--binary WGPCA] [--no-peers] [JOB...]

It needs Linux, NumPy, SciPy, scikit-learn, pandas, PyArrow, Polars and Matplotlib. Its files go in
the temporary folder and stay in the page cache. A scale of 10 repeats each file's rows ten times.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import scipy.sparse
from contenders import Array
from processes import measure

REPOSITORY = Path(__file__).parent.parent
CHECKED_ROWS = 100


def table(rows: int, columns: int) -> Array:
    """32 latent factors of falling strength, plus noise and a mean."""
    rng = np.random.default_rng(1)
    mixing = (rng.standard_normal((32, columns)) / np.arange(1, 33)[:, None] ** 0.5).astype("f4")
    x = np.empty((rows, columns), np.float32)
    for part in np.array_split(x, 1 + x.size // 2**22):
        part[:] = rng.standard_normal((len(part), 32), np.float32) @ mixing
        part += rng.random(part.shape, np.float32) + 3
    return x


def frame(rows: int, columns: int) -> pl.DataFrame:
    x = table(rows, columns)
    classes = pl.Series("class", x[:, 0].astype(int) % 4).cast(str) + " stars"
    return pl.from_numpy(x, [f"x{j}" for j in range(columns)]).insert_column(0, classes)


def write_csv(path: Path, rows: int, columns: int, repeats: int) -> None:
    data = frame(rows, columns)
    with path.open("wb") as file:
        for repeat in range(repeats):
            data.write_csv(file, include_header=repeat == 0, float_precision=6)


def write_npy(path: Path, rows: int, columns: int, repeats: int) -> None:
    x = table(rows, columns)
    with path.open("wb") as file:
        header = {"descr": x.dtype.str, "fortran_order": False, "shape": (rows * repeats, columns)}
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(repeats):
            x.tofile(file)


def write_arrow(path: Path, data: pa.Table, repeats: int) -> None:
    with pq.ParquetWriter(path, data.schema) as writer:
        for _ in range(repeats):
            writer.write_table(data)


def write_parquet(path: Path, rows: int, columns: int, repeats: int) -> None:
    data = frame(rows, columns).cast({pl.Float32: pl.Float64})
    write_arrow(path, data.to_arrow(), repeats)


def write_embeddings(path: Path, rows: int, columns: int, repeats: int) -> None:
    lists = pa.FixedSizeListArray.from_arrays(table(rows, columns).ravel(), columns)
    write_arrow(path, pa.table({"id": np.arange(rows), "vector": lists}), repeats)


def write_mtx(path: Path, rows: int, columns: int, repeats: int) -> None:
    """Counts in 5% of the cells. Each of 16 groups of rows has larger ones in columns of its own."""
    rng = np.random.default_rng(1)
    x = scipy.sparse.random_array((rows, columns), density=0.05, format="coo", rng=rng)
    strengths = 4 + 40 * (rng.random((16, columns)) < 0.05) / np.arange(1, 17)[:, None] ** 0.5
    x.data = np.ceil(x.data * strengths[x.row % 16, x.col]).astype(int)
    scipy.io.mmwrite(path, scipy.sparse.vstack([x] * repeats).tocsc())


# A peer is one way to read `x`, then a fit, then one way to write `scores`.
PANDAS = "import pandas as pd; x = pd.read_csv(path); labels = x.pop('class')"
POLARS = "import polars as pl; x = pl.read_csv(path); labels = x.drop_in_place('class')"
NUMPY = "x = np.load(path)"
PARQUET = PANDAS.replace("read_csv", "read_parquet")
EMBEDDINGS = """
import pyarrow.parquet as pq
lists = pq.read_table(path)['vector'].combine_chunks()
x = lists.flatten().to_numpy().reshape(len(lists), -1)"""
MTX = "import scipy.io; x = scipy.io.mmread(path).tocsr().astype(float)"

FIT = """
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
scaler, model = StandardScaler(with_mean=not hasattr(x, 'nnz')), PCA(10, random_state=0)
scores = model.fit_transform(scaler.fit_transform(x))"""

TO_NPY = "np.save(out, scores)"
TO_CSV = "pd.DataFrame(scores, index=labels).to_csv(out)"
POLARS_TO_CSV = "pl.from_numpy(scores).insert_column(0, labels).write_csv(out)"
TO_PAGE = """
import base64, io, matplotlib.figure
def picture(draw):
    figure, png = matplotlib.figure.Figure(), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(png, format='png')
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
def scatter(axes):
    for label, rows in labels.groupby(labels).indices.items():
        axes.plot(*scores[rows, :2].T, '.', label=label)
    axes.legend(loc='upper right')
def biplot(axes):
    scatter(axes)
    for name, tip in list(zip(x, model.components_[:2].T))[:15]:
        axes.annotate(name, (0, 0), 20 * tip, arrowprops={'arrowstyle': '<-'})
scree = lambda axes: axes.bar(range(10), model.explained_variance_ratio_)
tables = pd.DataFrame(model.components_.T, x.columns).to_html()
open(out, 'w').write(''.join(map(picture, [scree, scatter, biplot])) + tables)"""


@dataclass
class Job:
    write: Callable[[Path, int, int, int], None]
    suffix: str
    shape: tuple[int, int]
    output: str
    peers: dict[str, tuple[str, str]]


TALL = (1_100_000, 50)
FROM_CSV = {"pandas": (PANDAS, TO_NPY), "Polars": (POLARS, TO_NPY)}
CSV_TO_CSV = {"pandas": (PANDAS, TO_CSV), "Polars": (POLARS, POLARS_TO_CSV)}
JOBS = {
    "csv": Job(write_csv, ".csv", TALL, ".npy", FROM_CSV),
    "csv-to-csv": Job(write_csv, ".csv", TALL, ".csv", CSV_TO_CSV),
    "report": Job(write_csv, ".csv", TALL, ".html", {"pandas, Matplotlib": (PANDAS, TO_PAGE)}),
    "wide-csv": Job(write_csv, ".csv", (500, 20_000), ".npy", FROM_CSV),
    "npy": Job(write_npy, ".npy", (4_000_000, 128), ".npy", {"NumPy": (NUMPY, TO_NPY)}),
    "parquet": Job(write_parquet, ".parquet", TALL, ".npy", {"pandas": (PARQUET, TO_NPY)}),
    "embeddings": Job(
        write_embeddings, ".parquet", (200_000, 384), ".npy", {"PyArrow": (EMBEDDINGS, TO_NPY)}
    ),
    "mtx": Job(write_mtx, ".mtx", (30_000, 10_000), ".npy", {"SciPy": (MTX, TO_NPY)}),
}


def first_scores(path: Path) -> Array:
    if path.suffix == ".npy":
        return np.array(np.load(path, mmap_mode="r")[:CHECKED_ROWS, 0])
    return pd.read_csv(path, nrows=CHECKED_ROWS).iloc[:, 1].to_numpy()


def run(name: str, job: Job, source: Path, binary: str, has_peers: bool) -> None:
    ours, theirs = (source.with_name(stem + job.output) for stem in ("ours", "theirs"))
    flag = "--report" if job.output == ".html" else "--scores"
    seconds, heap = measure([binary, "fit", str(source), "-k", "10", flag, str(ours)])
    size = source.stat().st_size
    row = f"| {name} | {size / 1e6:,.1f} MB | {seconds:.3f} s | {heap / 1e6:.0f} MB |"
    if not has_peers:
        print(row, flush=True)
    for peer, (read, write) in job.peers.items() if has_peers else ():
        script = "\n".join(["import sys, numpy as np; path, out = sys.argv[1:]", read, FIT, write])
        peer_seconds, peer_heap = measure([sys.executable, "-c", script, str(source), str(theirs)])
        if job.output != ".html":
            # A randomized solver, which scikit-learn picks for wide data, is only about right.
            agreement = abs(np.corrcoef(first_scores(ours), first_scores(theirs))[0, 1])
            assert agreement > 0.999, f"{name}: the scores differ from those of {peer}"
        figures = f"{peer_seconds:.2f} s | {peer_heap / 1e6:.0f} MB | {peer_seconds / seconds:.1f}×"
        print(f"{row} {peer} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--binary", default=str(REPOSITORY / "target/release/wgpca"))
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()

    print("| Job | File | wgpca | Heap | Peer, with scikit-learn | Time | Heap | Ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for name in arguments.jobs or JOBS:
        job = JOBS[name]
        rows = max(200, int(job.shape[0] * min(arguments.scale, 1)))
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder) / f"table{job.suffix}"
            job.write(source, rows, job.shape[1], max(1, round(arguments.scale)))
            run(name, job, source, arguments.binary, not arguments.no_peers)


if __name__ == "__main__":
    main()
