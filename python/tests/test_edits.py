"""Code that changes fitted attributes must do what it does in scikit-learn."""

import copy
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import sklearn.decomposition
from agreement import ATTRIBUTES, assert_close, assert_same_fit
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from wgpca import PCA

BY_COMPONENT = ATTRIBUTES[:4]
TURN = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
EDITS = {
    "flip": "pca.components_[0] *= -1",
    "flip all": "pca.components_ *= -1",
    "negate": "pca.components_ = -pca.components_",
    "through a ufunc": "np.negative(pca.components_, out=pca.components_)",
    "rotate": "pca.components_ = TURN @ pca.components_",
    "stretch": "pca.components_[1] *= 3",
    "sparsify": "pca.components_[abs(pca.components_) < 0.2] = 0",
    "mean": "pca.mean_ = np.zeros(12)",
    "one mean": "pca.mean_[3] += 2",
    "variances": "pca.explained_variance_ = np.ones(3)",
    "ridge": "pca.explained_variance_ += 0.5",
    "reorder": "for n in BY_COMPONENT: setattr(pca, n, getattr(pca, n)[[2, 0, 1]])",
    "cut": "for n in BY_COMPONENT: setattr(pca, n, getattr(pca, n)[1:])\npca.n_components_ = 2",
}


def theirs(*args, **parameters):
    return sklearn.decomposition.PCA(*args, svd_solver="full", **parameters)


def edited(pca, edit):
    exec(EDITS[edit], globals(), {"pca": pca})
    return pca


def reloaded(pca, folder):
    pca.save(folder / "model.safetensors")
    return PCA.load(folder / "model.safetensors")


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("edit", EDITS)
def test_transforms_pickles_and_files_follow(x, edit, whiten, tmp_path):
    ours, expected = PCA(3, whiten=whiten).fit(x), edited(theirs(3, whiten=whiten).fit(x), edit)
    ours.transform(x)
    twins = [pickle.loads(pickle.dumps(edited(ours, edit))), copy.copy(ours), copy.deepcopy(ours)]
    scores = expected.transform(x)
    for pca in [ours, *twins]:
        assert_same_fit(pca, expected)
        assert list(pca.get_feature_names_out()) == list(expected.get_feature_names_out())
    for pca in [ours, *twins, reloaded(ours, tmp_path)]:
        assert_close(pca.transform(x), scores)
        assert_close(pca.inverse_transform(scores), expected.inverse_transform(scores))
    assert_close(ours.transform(da.from_array(x, chunks=(200, 12))).compute(), scores)


def test_on_each_backend(x, backend):
    x = x.astype("f4")
    ours = edited(PCA(3, backend=backend).fit(x), "stretch")
    assert_close(ours.transform(x), edited(theirs(3).fit(x.astype("f8")), "stretch").transform(x))


@pytest.mark.parametrize("hold", [lambda w: w, lambda w: w[0], lambda w: w.T[:, 0], memoryview])
def test_an_array_that_was_kept_can_be_edited_later(x, hold):
    pca = PCA(1).fit(x)
    kept, scores = hold(pca.components_), pca.transform(x)
    for sign in [-1, 1, -1]:
        np.asarray(kept)[...] *= -1
        assert_close(pca.transform(x), sign * scores)


def test_so_can_one_that_was_assigned(x):
    pca, both = PCA(1).fit(x), np.eye(2, 12)
    pca.components_ = both[:1]
    pca.transform(x)
    both[0] = both[1]
    assert_close(pca.transform(x)[:, 0], x[:, 1] - x[:, 1].mean())


def test_a_flip_keeps_every_digit_and_every_statistic(x):
    x = (x + 1e5).astype("f4")
    before, after = PCA(3).fit(x), edited(PCA(3).fit(x), "flip")
    after.mean_ = after.mean_.copy()
    assert np.array_equal(after.transform(x), before.transform(x) * [-1, 1, 1])
    assert after.limits(0.99) == before.limits(0.99)
    assert np.array_equal(after.correlations(), before.correlations() * [-1, 1, 1])
    assert np.array_equal(after.loadings_, before.loadings_ * [-1, 1, 1])
    assert np.array_equal(after.truncate(1).components_, -before.components_[:1])


@pytest.mark.parametrize("edit", ["rotate", "reorder", "ridge", "cut"])
def test_likelihoods_follow(x, edit):
    ours, expected = edited(PCA(3).fit(x), edit), edited(theirs(3).fit(x), edit)
    assert_close(ours.score_samples(x), expected.score_samples(x))
    assert_close(ours.get_covariance(), expected.get_covariance())


def test_methods_say_what_they_lack(x):
    pca = edited(PCA(3).fit(x), "stretch")
    for method in [pca.q_residuals, pca.reconstruct, pca.score, pca.row_cos2]:
        with pytest.raises(ValueError, match="needs orthonormal components"):
            method(x)
    with pytest.raises(ValueError, match="needs the principal components"):
        pca.correlations()
    pca.components_[1] /= 3
    assert_close(pca.q_residuals(x), PCA(3).fit(x).q_residuals(x))
    pca.mean_ = pca.mean_[:5]
    with pytest.raises(ValueError, match="need 12 means, not 5"):
        pca.transform(x)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_estimator_from_stored_arrays(x, dtype, tmp_path):
    x = x.astype(dtype)
    expected, pca = theirs(3).fit(x), PCA()
    pca.components_ = expected.components_
    with pytest.raises(NotFittedError, match="both"):
        pca.transform(x)
    pca.mean_ = expected.mean_
    assert pca.components_ is expected.components_ and not hasattr(pca, "explained_variance_")
    assert pca.n_components_ == 3
    for twin in [make_pipeline(pca), pickle.loads(pickle.dumps(pca)), reloaded(pca, tmp_path)]:
        assert twin.transform(x).dtype == dtype
        assert_close(twin.transform(x), expected.transform(x))
    with pytest.raises(ValueError, match="explained variance"):
        pca.hotelling_t2(x)
    with pytest.raises(ValueError, match="no moments"):
        pca.partial_fit(x)


def test_all_the_attributes_of_scikit_learn_can_be_copied(x):
    frame = pd.DataFrame(x).add_prefix("c")
    expected, pca = theirs(3).fit(frame), PCA()
    for name, value in vars(expected).items():
        setattr(pca, name, value)
    assert_close(pca.score_samples(frame), expected.score_samples(frame))
    assert pca.t2_limit(0.99) == PCA(3).fit(x).t2_limit(0.99)
    with pytest.raises(ValueError, match="feature names"):
        pca.transform(frame.iloc[:, ::-1])


def test_a_subclass_can_rotate(x):
    class Rotated(PCA):
        def fit(self, X, y=None):
            super().fit(X)
            self.components_ = TURN @ self.components_
            return self

    assert_close(clone(Rotated(3)).fit(x).transform(x), PCA(3).fit_transform(x) @ TURN.T)


@pytest.mark.parametrize("again", ["fit", "partial_fit"])
def test_another_fit_replaces_the_edits(x, again):
    pca, untouched = edited(PCA(3).fit(x[:99]), "stretch"), PCA(3).fit(x[:99])
    assert_same_fit(getattr(pca, again)(x[99:]), getattr(untouched, again)(x[99:]))
    assert_close(pca.transform(x), untouched.transform(x))


def test_a_scale_counts_only_where_the_fit_scales(x):
    centred, standardized = PCA(2).fit(x), PCA(2, scaling="standardize").fit(x)
    before = centred.transform(x), standardized.transform(x)
    centred.scale_, standardized.scale_ = x.std(0), 2 * standardized.scale_
    assert_close(centred.transform(x), before[0])
    assert_close(standardized.transform(x), before[1] / 2)
    del standardized.scale_
    assert_close(standardized.transform(x), before[1])


def test_the_names_can_be_changed(x):
    frame = pd.DataFrame(x).add_prefix("c")
    pca, renamed = PCA(2).fit(frame), frame.rename(columns=str.upper)
    scores = pca.transform(frame)
    pca.feature_names_in_ = renamed.columns.to_numpy()
    assert np.array_equal(pca.transform(renamed), scores)
