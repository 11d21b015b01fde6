"""Comparisons at the bounds of the accuracy contract, with room for the gaps between variances."""

import numpy as np

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
]


def assert_close(ours, theirs, tolerance=None):
    """Within a share of the largest value, which by default goes by our type."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    tolerance = tolerance or (2e-5 if ours.dtype == np.float32 else 1e-10)
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.nanmax(np.abs(theirs)))


def assert_same_fit(ours, theirs, tolerance=None):
    for name in ATTRIBUTES:
        assert_close(getattr(ours, name), getattr(theirs, name), tolerance)
