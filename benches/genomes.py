"""Times `wgpca fit` on simulated cohorts with k = 10, beside plink2 if that is installed.

    python benches/genomes.py [--wgpca BINARY] [--backend B]... [--scale F] [PEOPLExVARIANTS...]

plink2 runs `--pca meanimpute` up to 5,000 people and `--pca approx` above, on as many threads.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from cohorts import POPULATIONS, simulate
from processes import measure

MOST_FOR_EXACT_PLINK = 5_000


def least_correlation(scores: Path, eigenvec: Path) -> float:
    """Among the components that stand above the noise."""
    ours, theirs = np.load(scores), np.loadtxt(eigenvec, usecols=range(2, 1 + POPULATIONS))
    return float(min(abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours.T, theirs.T, strict=False)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=["2000x100000", "20000x50000"])
    parser.add_argument("--wgpca", default=str(Path(__file__).parents[1] / "target/release/wgpca"))
    parser.add_argument("--backend", action="append")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the variants")
    parser.add_argument("--alone", action="store_true", help="leaves plink2 out")
    args = parser.parse_args()
    print("| People × variants | Tool | Seconds | Heap, MB | Over ours | Least correlation |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        bed, scores = Path(folder, "cohort.bed"), Path(folder, "scores.npy")
        for size in args.sizes:
            people, variants = map(int, size.split("x"))
            variants = int(variants * args.scale)
            simulate(bed, people, variants)
            label, times = f"| {people:,}×{variants:,}", []
            for backend in args.backend or ["cpu"]:
                fit = [args.wgpca, "fit", str(bed), "-k", "10", "--scores", str(scores)]
                seconds, heap = measure([*fit, "--backend", backend])
                times.append(seconds)
                print(
                    f"{label} | wgpca, {backend} | {seconds:.2f} | {heap / 1e6:.0f} | | |", flush=True
                )
            if shutil.which("plink2") and not args.alone:
                stem = str(bed.with_suffix(""))
                way = "meanimpute" if people <= MOST_FOR_EXACT_PLINK else "approx"
                plink = ["plink2", "--bfile", stem, "--out", stem, "--pca", "10", way]
                seconds, heap = measure([*plink, "--threads", str(os.cpu_count())])
                print(
                    f"{label} | plink2 --pca {way} | {seconds:.2f} | {heap / 1e6:.0f} "
                    f"| {seconds / min(times):.1f}× "
                    f"| {least_correlation(scores, bed.with_suffix('.eigenvec')):.8f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
