"""Simulated PLINK file sets."""

from pathlib import Path

import numpy as np

POPULATIONS = 6
CALLS_A_BLOCK = 1 << 24


def simulate(bed: Path, people: int, variants: int, missing: float = 0.01, seed: int = 0) -> None:
    """Populations that have drifted apart by 1% to 6%, as Balding and Nichols model it."""
    rng = np.random.default_rng(seed)
    population = np.arange(people) % POPULATIONS
    drift = np.linspace(0.01, 0.06, POPULATIONS)
    step = max(1, CALLS_A_BLOCK // people)
    with bed.open("wb") as file:
        file.write(bytes([0x6C, 0x1B, 1]))
        for start in range(0, variants, step):
            p = rng.uniform(0.05, 0.95, (min(step, variants - start), 1))
            own = rng.beta(p * (1 / drift - 1), (1 - p) * (1 / drift - 1))
            none, some = (((1 - own) ** 2).astype("f4"), (1 - own**2).astype("f4"))
            draws = rng.random((len(p), people), "f4")
            bits = np.zeros((len(p), -(-people // 4) * 4), np.uint8)
            bits[:, :people] = 2 * (draws < some[:, population]).view(np.uint8)
            bits[:, :people] += draws < none[:, population]
            bits[:, :people][rng.random(draws.shape, "f4") < missing] = 1
            packed = bits[:, ::4] | bits[:, 1::4] << 2 | bits[:, 2::4] << 4 | bits[:, 3::4] << 6
            packed.tofile(file)
    lines = (f"{1 + 22 * j // variants}\trs{j}\t0\t{j + 1}\tA\tG\n" for j in range(variants))
    bed.with_suffix(".bim").write_text("".join(lines))
    lines = (f"pop{group}\tp{i}\t0\t0\t0\t-9\n" for i, group in enumerate(population))
    bed.with_suffix(".fam").write_text("".join(lines))
