"""The library's plots. Each shows inline in a notebook, and saves as SVG."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import _wgpca
from ._input import FLOAT64, Data
from ._pca import PCA

__all__ = ["Plot", "biplot", "scores", "scree"]


@dataclass(frozen=True)
class Plot:
    """A self-contained drawing, which stays small however many rows there are."""

    svg: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an SVG file. After a failure, an earlier file is still whole."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"A plot is saved as SVG, so its name must end in .svg, unlike {path}.")
        _wgpca.save_plot(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg


def scree(pca: PCA) -> Plot:
    """Each component's share of the variance, and the cumulative share."""
    return Plot(_wgpca.scree(pca._model()))


def scores(pca: PCA, X: Data, labels: Data = None, components: tuple[int, int] | None = None) -> Plot:
    """The rows of X on two `components`, counted from 0, and coloured by their `labels`."""
    return _scatter(pca, X, labels, components, None)


def biplot(pca: PCA, X: Data, labels: Data = None, components: tuple[int, int] | None = None) -> Plot:
    """Like `scores`, with arrows for the features that have the largest loadings."""
    unnamed = [f"x{column}" for column in range(pca._require_fitted().n_features)]
    return _scatter(pca, X, labels, components, list(getattr(pca, "feature_names_in_", unnamed)))


def _scatter(
    pca: PCA, X: Data, labels: Data, components: tuple[int, int] | None, arrows: list[str] | None
) -> Plot:
    model = pca._model()
    points = model.transform(pca._new_rows(X), FLOAT64)
    is_kept = ~np.isnan(points[:, 0])
    if components is not None:
        across, up = components
        components = across, up
        if min(components) < 0:
            raise ValueError(f"Components count from 0, unlike {components}.")
    if labels is not None:
        if len(labels) != len(points):
            raise ValueError(f"Expected {len(points)} labels, but got {len(labels)}.")
        labels = [str(label) for label, kept in zip(labels, is_kept, strict=True) if kept]
    return Plot(_wgpca.scatter(model, points[is_kept], components, labels, arrows))
