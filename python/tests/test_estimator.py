"""As a swap for scikit-learn's PCA."""

import copy
import inspect
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.decomposition
from agreement import ATTRIBUTES, assert_close, assert_same_fit
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.validation import validate_data

from wgpca import PCA, standardize


def theirs(*args, **parameters):
    return sklearn.decomposition.PCA(*args, svd_solver="full", **parameters)


def known_differences(estimator):
    """This check runs only under SCIPY_ARRAY_API=1."""
    return {} if estimator.n_components else {"check_array_api_input": "it scores a singular model"}


@estimator_checks.parametrize_with_checks(
    [PCA(), PCA(2, whiten=True, scaling="standardize"), PCA(2, missing="mean")],
    expected_failed_checks=known_differences,
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
def test_the_checks_that_scikit_learn_adds_for_its_own_estimators(check):
    getattr(estimator_checks, check)("PCA", PCA())


def test_it_has_every_parameter_method_and_attribute(x):
    ours, peer = PCA().fit(x), sklearn.decomposition.PCA().fit(x)
    assert peer.get_params().items() <= ours.get_params().items()
    assert {name for name in dir(peer) if not name.startswith("_")} <= set(dir(ours))
    assert next(iter(inspect.signature(PCA).parameters)) == "n_components"


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("keep", [3, 0.9])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_it_agrees(x, backend, shape, keep, whiten):
    x = (x if shape == "tall" else x.T).astype("f4")
    ours, peer = PCA(keep, whiten=whiten, backend=backend), theirs(keep, whiten=whiten)
    scores = peer.fit_transform(x.astype("f8"))
    assert_close(ours.fit_transform(x), scores)
    assert_close(ours.transform(x), scores)
    assert_close(ours.inverse_transform(scores.astype("f4")), peer.inverse_transform(scores))
    assert_same_fit(ours, peer)
    assert_close(ours.noise_variance_, peer.noise_variance_)
    assert (ours.backend_, ours.n_samples_, ours.rank_) == (backend, len(x), peer.n_components_)


@pytest.mark.parametrize("keep", [None, 4, "mle"])
def test_it_agrees_in_float64(x, keep):
    ours, peer = PCA(keep).fit(x), theirs(keep).fit(x)
    assert_same_fit(ours, peer)
    assert_close(ours.score_samples(x), peer.score_samples(x))
    assert_close(ours.score(x), peer.score(x))
    assert_close(ours.get_covariance(), peer.get_covariance())
    assert_close(ours.get_precision(), peer.get_precision())


@pytest.mark.parametrize("fitted_on", ["f2", "f4", "f8", "u1", "i4"])
@pytest.mark.parametrize("given", ["f4", "f8", "u1"])
def test_results_have_the_same_types(x, fitted_on, given):
    ours, peer = PCA(3), theirs(3)
    assert (
        ours.fit_transform(x.astype(fitted_on)).dtype == peer.fit_transform(x.astype(fitted_on)).dtype
    )
    for name in [*ATTRIBUTES, "noise_variance_"]:
        assert getattr(ours, name).dtype == getattr(peer, name).dtype
    x = x.astype(given)
    assert ours.transform(x).dtype == peer.transform(x).dtype
    # Older releases of scikit-learn leave this one type to NumPy's promotion.
    scores = x[:, :3].astype(peer.transform(x).dtype)
    assert ours.inverse_transform(x[:, :3]).dtype == peer.inverse_transform(scores).dtype
    assert ours.score_samples(x).dtype == peer.score_samples(x).dtype
    assert ours.get_covariance().dtype == peer.get_covariance().dtype


@pytest.mark.parametrize(
    "misuse",
    [
        lambda pca, x: pca(13).fit(x),
        lambda pca, x: pca(13).fit_transform(x),
        lambda pca, x: pca(10**12).fit_transform(x),
        lambda pca, x: pca(1.0).fit(x),
        lambda pca, x: pca([2]).fit(x),
        lambda pca, x: pca(svd_solver="qr").fit(x),
        lambda pca, x: pca("mle").fit(x.T),
        lambda pca, x: pca().transform(x),
        lambda pca, x: pca().inverse_transform(x),
        lambda pca, x: pca().fit(x[0]),
        lambda pca, x: pca().fit(x[:0]),
        lambda pca, x: pca().fit(x[:, :0]),
        lambda pca, x: pca().fit(x[None]),
        lambda pca, x: pca().fit(x * np.nan),
        lambda pca, x: pca().fit(x * 1j),
        lambda pca, x: pca().fit([["a", "b"], ["c", "d"]]),
        lambda pca, x: pca().fit(None),
        lambda pca, x: pca().fit(x).transform(x * np.inf),
        lambda pca, x: pca().fit(x).transform(x[:, 1:]),
        lambda pca, x: pca(2).fit(x).inverse_transform(x),
    ],
)
def test_misuse_raises_the_same_type(x, misuse):
    with pytest.raises((ValueError, TypeError, AttributeError)) as expected:
        misuse(sklearn.decomposition.PCA, x)
    with pytest.raises((ValueError, TypeError, AttributeError)) as found:
        misuse(PCA, x)
    public = [kind for kind in expected.type.__mro__ if "._" not in kind.__module__]
    assert all(issubclass(found.type, kind) for kind in public)


@pytest.mark.parametrize("value", [object(), "nonsense", -1, np.nan, [1]])
@pytest.mark.parametrize("name", PCA().get_params())
def test_each_parameter_is_checked(x, name, value):
    if (name, value) == ("device", "nonsense"):
        value = 1.5
    with pytest.raises(ValueError, match=f"The '{name}' parameter of PCA must be .* Got .* instead"):
        PCA(**{name: value}).fit(x)


def test_standardizing_equals_a_scaler_in_front(x):
    ours, peer = PCA(3, scaling="standardize"), make_pipeline(StandardScaler(), theirs(3))
    assert_close(ours.fit_transform(x), peer.fit_transform(x))
    assert_close(ours.scale_, peer[0].scale_)
    assert_close(ours.loadings_, peer[1].components_.T * np.sqrt(peer[1].explained_variance_))
    assert_close(PCA(3, scaling="standardize", ddof=1).fit(x).scale_, x.std(0, ddof=1))
    assert_close(standardize(x), peer[0].transform(x))


def test_digits_differ_only_in_the_sign_of_a_near_tie():
    x = load_digits().data
    assert_close(PCA(5).fit_transform(x), theirs(5).fit_transform(x) * [1, 1, 1, -1, 1])


def test_a_grid_search_finds_the_same_scores_for_wine():
    x, y = load_wine(return_X_y=True)
    ours, peer = (
        GridSearchCV(
            make_pipeline(StandardScaler(), pca, LogisticRegression()),
            {"pca__n_components": [1, 2, 0.9]},
        ).fit(x, y)
        for pca in (PCA(), theirs())
    )
    assert_close(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"])


def test_routed_weights_pass_by_unless_they_are_requested(x):
    y, weights = x[:, 0] > 50, np.linspace(0, 2, 600)
    with sklearn.config_context(enable_metadata_routing=True):
        last = LogisticRegression().set_fit_request(sample_weight=True)
        for pca, expected in [
            (PCA(3), theirs(3).fit(x)),
            (PCA(3).set_fit_request(sample_weight=True), PCA(3).fit(x, sample_weight=weights)),
        ]:
            assert_same_fit(make_pipeline(pca, last).fit(x, y, sample_weight=weights)[0], expected)


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda pca: pickle.loads(pickle.dumps(pca)),
        lambda pca: pickle.loads(pickle.dumps(pca, protocol=0)),
        copy.deepcopy,
        copy.copy,
    ],
)
def test_a_copy_gives_the_same_bits_and_goes_its_own_way(x, duplicate):
    pca = PCA(3, whiten=True).fit(x[:400])
    twin = duplicate(pca)
    assert np.array_equal(twin.transform(x), pca.transform(x))
    assert_same_fit(duplicate(twin.partial_fit(x[400:])), PCA(3).fit(x))
    assert pca.n_samples_ == 400
    with pytest.raises(NotFittedError):
        clone(pca).transform(x)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names(x, library, tmp_path):
    names = [f"größe {column}" for column in range(12)]
    frame = library.DataFrame(dict(zip(names, x.T, strict=True)))
    pca = PCA(2).set_output(transform=library.__name__)
    scores = pca.fit_transform(frame)
    assert isinstance(scores, library.DataFrame) and list(scores.columns) == ["pca0", "pca1"]
    assert_close(scores.to_numpy(), PCA(2).fit_transform(x))
    pca.save(tmp_path / "model")
    for pca in (pca, PCA.load(tmp_path / "model")):  # noqa: B020
        assert list(pca.feature_names_in_) == names
        with pytest.raises(ValueError, match="same order"):
            pca.transform(frame[names[::-1]])
        with pytest.warns(UserWarning, match="feature names"):
            pca.transform(x)


def test_whitening_can_be_switched_after_the_fit(x):
    pca = PCA(3).fit(x)
    assert_close(pca.set_params(whiten=True).transform(x), theirs(3, whiten=True).fit_transform(x))
    assert_close(pca.set_params(whiten=False).transform(x), theirs(3).fit_transform(x))
    assert_close(pca.set_params(whiten=1).transform(x), theirs(3, whiten=True).fit_transform(x))


def test_a_subclass_can_validate_its_input_and_add_attributes(x):
    class WithLoadings(PCA):
        def fit(self, X, y=None):
            validate_data(self, X)
            super().fit(X)
            self.loadings_ = self.components_.T
            return self

    pca = WithLoadings(3).fit(pd.DataFrame(x).add_prefix("c"))
    assert pca.feature_names_in_[1] == "c1"
    assert not hasattr(pca.fit(x[:, :5]), "feature_names_in_")
    assert_close(pca.loadings_, theirs(3).fit(x[:, :5]).components_.T)


def test_the_ratios_can_be_turned_into_percentages_in_place(x):
    shares = PCA().fit(x).explained_variance_ratio_
    shares *= 100
    assert_close(shares.sum(), 100)


def test_a_failed_fit_leaves_the_earlier_one(x):
    pca = PCA(3).fit(x)
    with pytest.raises(ValueError, match="row 0, column 0"):
        pca.fit(x[:, :5] * np.nan)
    assert pca.transform(x).shape == (600, 3)


def test_it_shows_in_a_notebook(x):
    for pca in (PCA(3), PCA(3).fit(x), PCA(3).partial_fit(x[:1])):
        assert "n_components" in pca._repr_html_()
