"""Pickles of earlier releases, and skops."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from agreement import assert_close, assert_same_fit
from sklearn.datasets import load_wine

from wgpca import PCA

WINE = load_wine().data


def released(name):
    """Release 0.1.0 wrote these from the Wine data."""
    return pickle.loads((Path(__file__).parent / f"fixtures/{name}-0.1.0.pickle").read_bytes())


def test_a_released_fit_transforms_and_goes_on():
    pca, again = released("fit"), PCA(2, scaling="standardize", whiten=True)
    assert_close(pca.transform(WINE), again.fit_transform(WINE))
    assert_same_fit(pca.partial_fit(WINE[:50]), again.fit(np.vstack([WINE, WINE[:50]])))


def test_a_released_partial_fit_goes_on_and_can_be_edited():
    pca = pickle.loads(pickle.dumps(released("partial_fit"))).partial_fit(WINE[100:])
    pca.components_ *= -1
    assert_close(pca.transform(WINE), -PCA(2).fit_transform(WINE))


@pytest.mark.parametrize("fit", ["fit", "partial_fit"])
def test_skops_need_trust_only_the_estimator(x, fit):
    skops = pytest.importorskip("skops.io")
    frame = pd.DataFrame(x.astype("f4")).add_prefix("c")
    pca = getattr(PCA(3, scaling="standardize"), fit)(frame)
    pca.components_[0] *= 2
    saved = skops.dumps(pca)
    assert skops.get_untrusted_types(data=saved) == ["wgpca.PCA"]
    loaded = skops.loads(saved, trusted=["wgpca.PCA"])
    assert np.array_equal(loaded.transform(frame), pca.transform(frame))
    assert_same_fit(loaded.partial_fit(frame), pca.partial_fit(frame))
