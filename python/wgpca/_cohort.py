"""Genotypes in PLINK files."""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from . import _wgpca

Path = str | os.PathLike[str]


class Cohort:
    """The people and genotypes in a PLINK 1 file set, or in one for each chromosome.

    `PCA` takes it as X, and takes the paths alone too. The calls stay packed in their files.

    Parameters
    ----------
    paths : path or sequence of paths
        The .bed files, each with its .bim and .fam beside it.
    autosomes : int, default=22
        How many pairs the species has. A fit leaves out the variants on X, Y and MT, which PLINK
        numbers after them.

    Attributes
    ----------
    ids, families : list of str
        The IID and the FID of each row.
    """

    def __init__(self, paths: Path | Sequence[Path], *, autosomes: int = 22) -> None:
        self.paths = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
        self.autosomes = autosomes
        self._files = _wgpca.Cohort(self.paths)

    @property
    def ids(self) -> list[str]:
        return [own for _, own in self._files.people()]

    @property
    def families(self) -> list[str]:
        return [family for family, _ in self._files.people()]

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds only the paths."""
        return partial(Cohort, autosomes=self.autosomes), (self.paths,)

    def _to_fit(self) -> _wgpca.Genotypes:
        return self._files.autosomal(self.autosomes)

    def _matched_to(self, model: _wgpca.Model) -> _wgpca.Genotypes:
        genotypes, unmatched = self._files.matched_to(model)
        if unmatched:
            warnings.warn(
                f"{unmatched} of the model's {genotypes.shape[1]} variants have no calls in this "
                "cohort under the same id and alleles, and count as missing.",
                stacklevel=4,
            )
        return genotypes


def as_cohort(x: Any) -> Cohort | None:
    """None unless `x` is a cohort, or names its files."""
    if isinstance(x, Cohort):
        return x
    paths = x if isinstance(x, list | tuple) else [x]
    are_paths = len(paths) > 0 and all(isinstance(path, str | os.PathLike) for path in paths)
    return Cohort(paths) if are_paths else None
