"""From what users pass to what the native module can borrow."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import check_array

from ._bfloat16 import BFLOAT16, is_bfloat16, widened
from ._cohort import as_cohort

# An array-like, a data frame, a SciPy sparse matrix, a Dask array or data frame, or a cohort.
Data = Any
# A 2-D array, or a CSR or CSC matrix, of one of the types below or `BFLOAT16`. Or genotypes.
Matrix = Any
Array = NDArray[Any]
Dtype = np.dtype[Any]

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Any other type is converted to the first.
BORROWED = tuple(map(np.dtype, ["f8", "f4", "f2", "u1", "i1", "u2", "i2"]))
COMPRESSED = ("csr", "csc")


def is_dask(x: Data) -> bool:
    return type(x) is not np.ndarray and hasattr(x, "__dask_graph__") and hasattr(x, "_meta")


def as_dask_array(x: Data) -> Any:
    if not hasattr(x, "to_dask_array"):
        return x
    # Nullable columns would become objects, among which a null is no NaN.
    can_be_borrowed = x._meta.values.dtype in BORROWED
    return (x if can_be_borrowed else x.astype(FLOAT64)).to_dask_array()


def as_rows(x: Data, *, fewest_rows: int = 1) -> Any:
    """A matrix, or a 2-D Dask array."""
    if not is_dask(x):
        return as_matrix(x, fewest_rows=fewest_rows)
    x = as_dask_array(x)
    if x.ndim != 2 or not x.shape[1] >= 1:
        raise ValueError(f"Expected a 2-D array with known columns, but its shape is {x.shape}.")
    return x


def as_matrix(x: Data, *, fewest_rows: int = 1) -> Matrix:
    """The values are not looked at: the library finds a NaN in the pass that it makes anyway."""
    if type(x) is not np.ndarray:
        if is_dask(x):
            raise TypeError(
                "This would gather all of a Dask collection here; pass X.compute() for that."
            )
        if (cohort := as_cohort(x)) is not None:
            return cohort._to_fit()
        x = unwrapped(x)
    # scikit-learn's checks take longer than a small fit, so they see only what is not plain.
    if is_plain(x, 2) and len(x) >= fewest_rows and x.shape[1] > 0:
        if x.dtype in BORROWED:
            return x
        return _from_booleans(x) if x.dtype.kind == "b" else x.astype(np.float64)
    if type(x) is np.ndarray and is_bfloat16(x.dtype):
        if x.ndim == 2 and len(x) >= fewest_rows and x.shape[1] > 0:
            return x.view(BFLOAT16)
        x = widened(x)
    if not (_is_plain_sparse(x) and x.shape[0] >= fewest_rows and x.shape[1] > 0):
        x = check_array(
            x,
            accept_sparse=COMPRESSED,
            dtype=BORROWED,
            ensure_all_finite=False,
            ensure_min_samples=fewest_rows,
            estimator="PCA",
            input_name="X",
        )
    return _canonical(x) if issparse(x) else np.asarray(x)


def is_plain(x: Data, dimensions: int) -> bool:
    return type(x) is np.ndarray and x.ndim == dimensions and x.dtype.kind in "biuf"


def _is_plain_sparse(x: Data) -> bool:
    return bool(issparse(x) and x.ndim == 2 and x.format in COMPRESSED and x.dtype in BORROWED)


def unwrapped(x: Data) -> Data:
    if type(x) is np.ndarray:
        return x
    if isinstance(x, np.ma.MaskedArray) and np.ma.is_masked(x):
        return np.where(x.mask, np.nan, x.data)
    if hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray):
        return _from_tensor(x)
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if polars is not None and isinstance(x, polars.DataFrame):
        return _from_polars(x, polars)
    is_frame = pandas is not None and isinstance(x, pandas.DataFrame)
    is_uniform_frame = is_frame and len(set(x.dtypes)) == 1 and isinstance(x.dtypes.iloc[0], np.dtype)
    return np.asarray(x) if is_uniform_frame or isinstance(x, np.memmap) else x


def _from_tensor(tensor: Data) -> Array:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(tensor, torch.Tensor):
        return np.asarray(tensor) if hasattr(tensor, "__array__") else np.from_dlpack(tensor)
    if tensor.device.type != "cpu":
        raise TypeError(f"The tensor is on the device {tensor.device}; pass its .cpu() instead.")
    if tensor.dtype == torch.bfloat16:
        return np.from_dlpack(tensor.detach().view(torch.int16)).view(BFLOAT16)
    return np.from_dlpack(tensor.detach())


def _from_polars(frame: Data, polars: Any) -> Data:
    types = set(frame.dtypes)
    if not all(kind.to_python() in (bool, int, float) for kind in types):
        return frame
    with suppress(RuntimeError):
        return frame.to_numpy(allow_copy=False)
    # Polars would first copy the whole frame in its own type, and abort if it had no room.
    values = np.empty(frame.shape, FLOAT32 if types == {polars.Float32} else FLOAT64, order="F")
    for index, column in enumerate(frame):
        values[:, index] = column.to_numpy()
    return values


def _from_booleans(x: Array) -> Array:
    """Any byte but 0 is true, and Pillow's images use 255."""
    stored = x.view(np.uint8)
    return stored if stored.max(initial=0) <= 1 else x.astype(np.uint8)


def _canonical(sparse: Matrix) -> Matrix:
    parts = (sparse.data, sparse.indices, sparse.indptr)
    is_packed = all(part.flags.c_contiguous and part.flags.aligned for part in parts)
    is_tidy = len(sparse.data) == sparse.nnz and sparse.indices.dtype == sparse.indptr.dtype
    if not (is_packed and is_tidy and sparse.has_canonical_format):
        sparse = sparse.copy()
        # Sums of small integers would wrap around.
        sparse.data = sparse.data.astype(result_dtype(sparse), copy=False)
        sparse.sum_duplicates()
    return sparse


def as_doubles(values: Data) -> Array:
    values = widened(np.asarray(unwrapped(values)))
    if values.dtype.kind == "c":
        raise ValueError("Complex numbers are not supported.")
    return np.require(values, np.float64, ["C_CONTIGUOUS", "ALIGNED"])


def feature_names(x: Data) -> tuple[str, ...] | None:
    """Those of a data frame, if they are strings."""
    if type(x) is np.ndarray or not hasattr(x, "columns"):
        return None
    # Arrow's `columns` are the values.
    names = list(x.column_names if hasattr(type(x), "column_names") else x.columns)
    strings = tuple(str(name) for name in names if isinstance(name, str))
    if 0 < len(strings) < len(names):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but only "
            "some do. Use X.columns = X.columns.astype(str)."
        )
    return strings or None


def result_dtype(x: Matrix) -> Dtype:
    """As in scikit-learn, which converts all but float32 to float64, and has no bfloat16."""
    dtype = x.dtype
    return FLOAT32 if dtype == FLOAT32 or is_bfloat16(dtype) else FLOAT64
