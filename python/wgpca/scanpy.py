"""PCA of single cells, in place of `scanpy.pp.pca`. It needs anndata, but not scanpy."""

from collections.abc import Callable, Iterator
from functools import partial
from types import EllipsisType
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from ._fitted import Fitted
from ._input import Array, Data, Dtype, Matrix, as_matrix, as_rows, is_dask, result_dtype
from ._options import Backend, Device, options_of
from ._pca import PCA
from ._wgpca import Stream, fit_batches, most_columns

__all__ = ["pca"]

DEFAULT_COMPONENTS = 50
HIGHLY_VARIABLE = "highly_variable"
# How many values are read from a file at once.
VALUES_A_BLOCK = 1 << 23


def pca(
    data: Any,
    n_comps: int | None = None,
    *,
    layer: str | None = None,
    zero_center: bool = True,
    mask_var: Array | str | None | EllipsisType = ...,
    use_highly_variable: bool | None = None,
    return_info: bool = False,
    dtype: DTypeLike = "float32",
    key_added: str | None = None,
    copy: bool = False,
    svd_solver: str | None = None,
    random_state: object = 0,
    chunked: bool = False,
    chunk_size: int | None = None,
    backend: Backend = "auto",
    device: Device = None,
) -> Any:
    """Sets `obsm["X_pca"]`, `varm["PCs"]` and `uns["pca"]`, as scanpy does.

    Parameters
    ----------
    data : AnnData, array or sparse matrix
        With a row for each cell. A backed matrix is read in blocks. For anything but an AnnData,
        the scores are returned.
    n_comps : int, default=None
        None means 50, or one less than the number of cells or genes if that is fewer.
    layer : str, default=None
        The layer to take in place of X.
    zero_center : bool, default=True
        False gives a truncated SVD.
    mask_var : boolean array, str or None
        The genes to use, or the column of `var` that says which. The others get loadings of 0.
        The default is "highly_variable", if there is such a column.
    use_highly_variable : bool, default=None
        Another way to give `mask_var`: True is "highly_variable", and False is None.
    return_info : bool, default=False
        For anything but an AnnData, whether the components, their shares of the variance and their
        variances are returned after the scores.
    dtype : default="float32"
        That of the scores.
    key_added : str, default=None
        The key for all three results, in place of the usual ones.
    copy : bool, default=False
        Whether to return a changed copy, in memory. anndata closes a backed file to make one.
    svd_solver, random_state, chunked, chunk_size
        Without effect: the result is always exact, and the same each time.
    backend, device
        As in `wgpca.PCA`.
    """
    if use_highly_variable is not None:
        if mask_var is not ...:
            raise ValueError("Give either `mask_var` or `use_highly_variable`, not both.")
        mask_var = HIGHLY_VARIABLE if use_highly_variable else None
    estimator = PCA(scaling="center" if zero_center else "none", backend=backend, device=device)
    if not hasattr(data, "obsm"):
        if layer is not None or isinstance(mask_var, str):
            raise ValueError("Only an AnnData has layers, and columns to take a mask from.")
        x = data if _is_backed(data) else as_rows(data)
        mask = None if mask_var is ... or mask_var is None else _checked(mask_var, x.shape[1])
        scores, variance, ratio = _fit(estimator, n_comps, x, mask)
        scores = scores.astype(dtype, copy=False)
        return (scores, estimator.components_, ratio, variance) if return_info else scores

    if data.isbacked and data.is_view and not copy:
        raise ValueError("A view of a backed AnnData cannot hold the results; pass `copy=True`.")
    if mask_var is ...:
        mask_var = HIGHLY_VARIABLE if HIGHLY_VARIABLE in data.var else None
    mask, x = _mask_of(data, mask_var), data.X if layer is None else data.layers[layer]
    if x is None:
        raise ValueError("This AnnData has no X; name a `layer`.")
    scores, variance, ratio = _fit(estimator, n_comps, x, mask)
    loadings = np.zeros((data.n_vars, scores.shape[1]), scores.dtype if mask is None else float)
    loadings[... if mask is None else mask] = estimator.components_.T
    params = {
        "zero_center": zero_center,
        "use_highly_variable": isinstance(mask_var, str) and mask_var == HIGHLY_VARIABLE,
        "mask_var": mask_var,
    } | ({} if layer is None else {"layer": layer})

    adata = data.to_memory(copy=True) if copy else data
    adata.obsm[key_added or "X_pca"] = scores.astype(dtype, copy=False)
    adata.varm[key_added or "PCs"] = loadings
    adata.uns[key_added or "pca"] = {
        "params": params,
        "variance": variance.copy(),
        "variance_ratio": ratio.copy(),
    }
    return adata if copy else None


def _mask_of(adata: Any, mask_var: Array | str | None) -> Array | None:
    if isinstance(mask_var, str):
        if mask_var not in adata.var:
            raise ValueError(f"There is no column `adata.var[{mask_var!r}]` to take as a mask.")
        mask_var = adata.var[mask_var]
    return None if mask_var is None else _checked(mask_var, adata.n_vars)


def _checked(given: Data, genes: int) -> Array:
    mask = np.asarray(given)
    if mask.dtype != bool or mask.shape != (genes,):
        raise ValueError(
            f"A mask needs a boolean for each of the {genes} genes, but this one has the shape "
            f"{mask.shape} and the type {mask.dtype}."
        )
    if not mask.any():
        raise ValueError("The mask leaves no gene.")
    return mask


def _fit(
    estimator: PCA, n_comps: int | None, x: Data, mask: Array | None
) -> tuple[Any, Array, Array]:
    """Returns the scores, their variances, and the shares of the total that those are."""
    cells, genes = x.shape[0], x.shape[1] if mask is None else int(mask.sum())
    most = max(1, min(cells, genes) - 1)
    estimator.set_params(n_components=min(DEFAULT_COMPONENTS, most) if n_comps is None else n_comps)
    if _is_backed(x):
        blocks = partial(_blocks, x, mask)
        _fit_blocks(estimator, blocks, genes, result_dtype(x))
        scores, start = np.empty((cells, estimator.n_components_), result_dtype(x)), 0
        for block in blocks():
            scores[start : start + block.shape[0]] = estimator.transform(block)
            start += block.shape[0]
    else:
        x = x if mask is None or mask.all() else as_rows(x)[:, mask]
        scores = estimator.fit_transform(x)
    if estimator.scaling == "center":
        return scores, estimator.explained_variance_, estimator.explained_variance_ratio_

    # As in a TruncatedSVD, these are about the means, though the components are not.
    scores, sums = np.asarray(scores), np.zeros(genes)
    for block in _blocks(x, mask) if _is_backed(x) else _parts(x):
        sums += np.asarray(block.astype(np.float64, copy=False).sum(axis=0)).ravel()
    squares = estimator._model().attribute("total_variance") * (cells - 1)
    total = squares / cells - np.sum((sums / cells) ** 2)
    variance = np.array([column.var(dtype=np.float64) for column in scores.T])
    return scores, variance.astype(scores.dtype), (variance / (total or 1)).astype(scores.dtype)


def _parts(x: Data) -> Iterator[Data]:
    """Of data that is in memory, or of a Dask array."""
    return (part.compute() for part in x.rechunk({1: -1}).blocks) if is_dask(x) else iter([x])


def _is_backed(x: Data) -> bool:
    """Whether it is one of anndata's sparse datasets, or an array of HDF5's or Zarr's."""
    return hasattr(x, "to_memory") or type(x).__module__.partition(".")[0] in ("h5py", "zarr")


def _fit_blocks(
    estimator: PCA, blocks: Callable[[], Iterator[Matrix]], genes: int, dtype: Dtype
) -> None:
    options = options_of(estimator, None, dtype)
    if genes > (most := most_columns(options.missing)):
        raise ValueError(
            f"A backed matrix can have at most {most:,} genes in its PCA, not {genes:,}. Choose "
            "them with `mask_var`, or with `scanpy.pp.highly_variable_genes`."
        )

    def read(in_f64: bool) -> bytes:
        stream, start = Stream(options, genes), 0
        stream.compute_in_f64(in_f64)
        for block in blocks():
            try:
                stream.push(block, None)
            except ValueError as error:
                raise ValueError(f"In the block from cell {start} on, {error}") from None
            start += block.shape[0]
        return stream.to_bytes()

    model = fit_batches(options, genes, read)
    estimator._adopt(Fitted(options, genes, dtype, model))


def _blocks(x: Data, mask: Array | None) -> Iterator[Matrix]:
    """The cells of a matrix in a file, some at a time."""
    (cells, genes), layout = x.shape, getattr(x, "format", "dense")
    values = cells * genes if layout == "dense" else x.group["data"].shape[0]
    blocks = values / VALUES_A_BLOCK
    # Each block of cells reads all of a matrix that is stored by genes, so there they are larger.
    step = max(1, int(cells / max(1.0, blocks / 3 if layout == "csc" else blocks)))
    for start in range(0, cells, step):
        rows = slice(start, min(cells, start + step))
        if layout == "csc":
            width = max(1, int(genes / max(1.0, blocks)))
            parts = [x[:, first : first + width][rows] for first in range(0, genes, width)]
            block = scipy.sparse.hstack(parts, format="csc")
            del parts
        else:
            block = x[rows]
        yield as_matrix(block if mask is None else block[:, mask])
