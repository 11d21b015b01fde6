"""Principal component analysis on any GPU, with a fast CPU fallback."""

from . import _threads, plot
from ._analysis import Alarms, Reconstruction
from ._pca import PCA, standardize
from ._wgpca import GpuError, __version__

__all__ = ["PCA", "Alarms", "GpuError", "Reconstruction", "__version__", "plot", "standardize"]

_threads.register()
