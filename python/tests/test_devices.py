"""Naming the GPU."""

import pickle

import pytest
from agreement import assert_close
from sklearn.base import clone

import wgpca
from wgpca import PCA, GpuError


def test_a_gpu_is_named_by_its_number_or_part_of_its_name(x, gpu):
    x = x.astype("f4")
    first = PCA(2, backend=gpu, device=0).fit(x)
    by_name = clone(first).set_params(device=first.device_[1:].upper()).fit(x)
    assert by_name.device_ == first.device_ != "CPU"
    wgpca.release_memory()
    assert_close(by_name.transform(x), PCA(2).fit_transform(x), 2e-5)


def test_an_unknown_gpu_is_an_error_that_lists_the_known_ones(x, gpu):
    for job in [PCA(2, device=99).fit, lambda x: wgpca.standardize(x, device="nonesuch")]:
        with pytest.raises(GpuError, match="choose from 0: "):
            job(x)
    with pytest.raises(ValueError, match="'device' parameter"):
        PCA(device=-1).fit(x)


def test_the_device_can_change_after_the_fit_and_survives_a_pickle(x, gpu):
    fitted = PCA(2, backend="cpu", device=99).fit(x).set_params(backend="auto")
    for pca in [fitted, pickle.loads(pickle.dumps(fitted))]:
        with pytest.raises(GpuError, match="`99`"):
            pca.transform(x)
        assert_close(pca.set_params(device=None).transform(x), PCA(2).fit_transform(x))


def test_the_environment_names_the_default(x, gpu, monkeypatch):
    monkeypatch.setenv("WGPCA_DEVICE", "nonesuch")
    with pytest.raises(GpuError, match="`nonesuch`"):
        PCA(2, backend=gpu).fit(x)
    assert PCA(2, backend=gpu, device=0).fit(x.astype("f4")).backend_ == "gpu"
