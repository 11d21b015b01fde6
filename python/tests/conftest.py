import functools
import os

import numpy as np
import pytest

import wgpca


@functools.cache
def why_no_gpu():
    try:
        wgpca.PCA(backend="gpu").fit(np.eye(2, dtype="f4"))
    except wgpca.GpuError as error:
        return str(error)
    return None


@pytest.fixture
def gpu():
    if why_no_gpu() is not None:
        (pytest.fail if os.environ.get("WGPCA_REQUIRE_GPU") == "1" else pytest.skip)(why_no_gpu())
    return "gpu"


@pytest.fixture(params=["cpu", "gpu"])
def backend(request):
    return request.getfixturevalue("gpu") if request.param == "gpu" else "cpu"


@pytest.fixture
def x():
    """600×12, with well separated variances and a mean. It is read-only, so no call may write."""
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((12, 12)))[0]
    values = rng.standard_normal((600, 12)) * 0.7 ** np.arange(12) @ rotation * 10 + 50
    values.flags.writeable = False
    return values
