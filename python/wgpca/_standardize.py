"""The first stage of a fit, on its own."""

from . import _wgpca
from ._input import Array, Data, as_matrix, result_dtype
from ._options import Backend, Device, Missing, options_of
from ._pca import PCA


def standardize(
    X: Data,
    *,
    ddof: int = 0,
    missing: Missing = "error",
    backend: Backend = "auto",
    device: Device = None,
) -> Array:
    """X with each column centred and divided by its standard deviation, as a fit would see it."""
    pca = PCA(scaling="standardize", ddof=ddof, missing=missing, backend=backend, device=device)
    x = as_matrix(X, fewest_rows=2)
    dtype = result_dtype(x)
    return _wgpca.standardize(options_of(pca, None, dtype), x, dtype)
