"""bfloat16, and tensors."""

import tracemalloc

import dask.array as da
import numpy as np
import pytest
from agreement import assert_close, assert_same_fit

from wgpca import PCA

bfloat16 = pytest.importorskip("ml_dtypes").bfloat16


def peak_bytes(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[::2, 1:], np.s_[::-1, ::2]])
@pytest.mark.parametrize("order", "CF")
def test_bfloat16_gives_the_results_of_float32(x, backend, order, cut):
    narrow = (x - 50).astype(bfloat16, order=order)[cut]
    pca, expected = PCA(3, backend=backend), PCA(3)
    scores = pca.fit_transform(narrow)
    assert scores.dtype == pca.components_.dtype == np.float32
    assert_close(scores, expected.fit_transform(narrow.astype("f8")))
    assert_close(pca.q_residuals(narrow), expected.q_residuals(narrow.astype("f8")), 2e-5)


def test_bfloat16_in_batches_with_weights_and_with_holes(x):
    narrow, weights = (x - 50).astype(bfloat16), np.arange(600) % 3
    expected = PCA(3).fit(narrow.astype("f8"))
    assert_same_fit(PCA(3).partial_fit(narrow[:7]).partial_fit(narrow[7:]), expected)
    assert_same_fit(PCA(3).fit(da.from_array(narrow, chunks=(100, 12))), expected)
    narrow[5, 5] = np.nan
    with pytest.raises(ValueError, match="row 5, column 5"):
        PCA(3).fit(narrow)
    ours, wide = (
        PCA(missing="drop").fit(rows, sample_weight=weights) for rows in (narrow, narrow.astype("f8"))
    )
    assert_close(ours.explained_variance_, wide.explained_variance_)
    with pytest.raises(ValueError, match="2D array"):
        PCA(1).fit(narrow[0])


def test_bfloat16_is_not_copied():
    narrow = np.random.default_rng(0).random((20_000, 64)).astype(bfloat16)
    assert peak_bytes(lambda: PCA(2).fit(narrow)) < narrow.nbytes / 4


def test_an_array_that_has_only_dlpack(x):
    values = x.copy()

    class Foreign:
        __dlpack__, __dlpack_device__ = values.__dlpack__, values.__dlpack_device__

    assert_same_fit(PCA(3).fit(Foreign()), PCA(3).fit(x))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_torch_tensors_are_borrowed(dtype):
    torch = pytest.importorskip("torch")
    values = np.random.default_rng(0).random((64, 20_000)) * 0.8 ** np.arange(64)[:, None]
    tensor, pca = torch.tensor(values, dtype=getattr(torch, dtype), requires_grad=True).T, PCA(2)
    assert peak_bytes(lambda: pca.fit(tensor)) < tensor.nbytes / 4
    assert pca.transform(tensor).dtype == np.float32
    assert_close(pca.transform(tensor), PCA(2).fit_transform(tensor.detach().double().numpy()))
    with pytest.raises(TypeError, match="on the device meta"):
        pca.transform(tensor.to("meta"))
