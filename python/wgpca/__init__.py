"""Principal component analysis on any GPU, with a fast CPU fallback."""

from . import _threads, plot

# It is not in `__all__`, where it would hide the package of that name.
from . import scanpy as scanpy
from ._analysis import Reconstruction, T2AndQ
from ._cohort import Cohort
from ._pca import PCA
from ._standardize import standardize
from ._wgpca import GpuError, __version__, release_memory

__all__ = [
    "PCA",
    "Cohort",
    "GpuError",
    "Reconstruction",
    "T2AndQ",
    "__version__",
    "plot",
    "release_memory",
    "standardize",
]

_threads.register()
