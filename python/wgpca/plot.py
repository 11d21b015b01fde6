"""The library's plots. Each shows inline in a notebook, and saves as SVG.

In a plot of rows, `labels` colour the points: numbers on a scale, and strings, categories or a
few whole numbers in groups with ellipses. `names` are shown on hover and printed for some rows.
They default to a data frame's index or a cohort's ids. `components` count from 0.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from . import _wgpca
from ._cohort import as_cohort
from ._input import FLOAT64, Array, Data, Matrix, as_doubles
from ._pca import PCA

__all__ = ["Plot", "biplot", "circle", "curves", "outliers", "pairs", "scores", "scree"]

Components = tuple[int, int] | None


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


def scores(
    pca: PCA, X: Data, labels: Data = None, components: Components = None, *, names: Data = None
) -> Plot:
    """The rows of X on two components."""
    rows = _rows(pca, X, pca._new_rows(X), labels, names)
    return Plot(_wgpca.scatter(pca._model(), rows, _checked(components), []))


def biplot(
    pca: PCA, X: Data, labels: Data = None, components: Components = None, *, names: Data = None
) -> Plot:
    """Like `scores`, with arrows for the features that have the largest loadings."""
    rows = _rows(pca, X, pca._new_rows(X), labels, names)
    return Plot(_wgpca.scatter(pca._model(), rows, _checked(components), _feature_names(pca)))


def pairs(pca: PCA, X: Data, labels: Data = None, *, names: Data = None) -> Plot:
    """The rows of X on each pair of the first four components."""
    return Plot(_wgpca.pairs(pca._model(), _rows(pca, X, pca._new_rows(X), labels, names)))


def outliers(
    pca: PCA,
    X: Data,
    labels: Data = None,
    *,
    names: Data = None,
    confidence: float = 0.99,
    new_rows: bool = False,
) -> Plot:
    """Each row's Q against its T², with both limits.

    The limit of T² is that of the training rows, unless these are `new_rows`. If the estimator
    discards no variance, both come from its leading components alone.
    """
    x = pca._new_rows(X)
    rows = _rows(pca, X, x, labels, names)
    return Plot(_wgpca.outliers(pca._model(), rows, x, confidence, not new_rows))


def circle(
    pca: PCA, X: Data = None, supplementary: Data = None, components: Components = None
) -> Plot:
    """Each feature's correlations with two components.

    `supplementary` is a dict or a data frame of more variables, with a value for each row of X.
    """
    model, points, variables = pca._model(), np.empty((0, 0)), []
    if supplementary is not None:
        if X is None:
            raise ValueError("Supplementary variables need the rows X that they belong to.")
        points = model.transform(pca._new_rows(X), FLOAT64)
        columns: Data = getattr(supplementary, "columns", supplementary)
        variables = [(str(name), as_doubles(supplementary[name]).ravel()) for name in columns]
    return Plot(_wgpca.circle(model, _feature_names(pca), _checked(components), points, variables))


def curves(pca: PCA, positions: Data = None) -> Plot:
    """The first four components as curves along the features' `positions`, such as wavelengths."""
    listed = None if positions is None else as_doubles(positions).ravel().tolist()
    return Plot(_wgpca.curves(pca._model(), _feature_names(pca), listed))


class _Rows(NamedTuple):
    """What `src/plot.rs` reads."""

    scores: Array
    names: list[str]
    labels: list[str]
    are_groups: bool
    legend: str


def _rows(pca: PCA, given: Data, x: Matrix, labels: Data, names: Data) -> _Rows:
    def texts(what: str, values: Data) -> list[str]:
        if values is not None and len(values) != x.shape[0]:
            raise ValueError(f"Expected {x.shape[0]} {what}, but got {len(values)}.")
        values = values.tolist() if hasattr(values, "tolist") else values
        return [] if values is None else ["" if _is_null(value) else str(value) for value in values]

    return _Rows(
        pca._model().transform(x, FLOAT64),
        texts("names", _own_names(given) if names is None else names),
        texts("labels", labels),
        labels is not None and _are_categories(labels),
        str(getattr(labels, "name", None) or ""),
    )


def _are_categories(labels: Data) -> bool:
    is_categorical = str(getattr(labels, "dtype", "")) == "category"
    return is_categorical or isinstance(next(iter(labels), None), str)


def _is_null(value: object) -> bool:
    return value is None or type(value).__name__ == "NAType"


def _own_names(rows: Data) -> Data:
    if hasattr(rows, "columns") and hasattr(rows, "index"):
        # An index that only counts says no more than the rows' numbers, and takes long to spell out.
        return None if np.array_equal(rows.index, np.arange(len(rows))) else rows.index
    cohort = None if isinstance(rows, np.ndarray) else as_cohort(rows)
    return None if cohort is None else cohort.ids


def _feature_names(pca: PCA) -> list[str]:
    fitted = pca._require_fitted()
    return list(fitted.options.feature_names or (f"x{j}" for j in range(fitted.n_features)))


def _checked(components: Components) -> Components:
    if components is None:
        return None
    across, up = components
    if min(across, up) < 0:
        raise ValueError(f"Components count from 0, unlike {components}.")
    return across, up
