"""What scikit-learn's PCA lacks. The library's own tests go deeper into the numbers."""

import pickle
import xml.etree.ElementTree as xml
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.stats
import sklearn.decomposition
from agreement import assert_close, assert_same_fit
from sklearn.exceptions import NotFittedError

from wgpca import PCA, plot


@pytest.fixture
def holed(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.02, np.nan, x)


def test_weights_equal_repeated_rows(x, backend):
    x, weights = x.astype("f4"), np.random.default_rng(1).integers(4, size=len(x))
    weighted, repeated = PCA(3, backend=backend), PCA(3).fit(x.repeat(weights, axis=0))
    assert_close(weighted.fit_transform(x, sample_weight=weights), repeated.transform(x))
    assert_same_fit(weighted, repeated)


def test_whole_weights_give_wide_data_as_many_components_as_repeats_would(x):
    for weights in ([1, 0, 3, 2], [1, 9, 9, 9]):
        pca, repeated = PCA(), PCA().fit(x[:4].repeat(weights, axis=0))
        assert_close(
            pca.fit_transform(x[:4], sample_weight=weights)[:, :2], repeated.transform(x[:4])[:, :2]
        )
        assert_close(pca.explained_variance_, repeated.explained_variance_)


@pytest.mark.parametrize("weights", [[1, 0, 3, 2], [1, 9, 9, 9], [2, 1, 1, 0]])
@pytest.mark.parametrize("keep", [None, 2])
@pytest.mark.parametrize("columns", [3, 12])
def test_a_row_counts_as_often_as_its_weight_says(x, columns, keep, weights, tmp_path):
    pca = PCA(keep).fit(x[:4, :columns], sample_weight=weights)
    pca.save(tmp_path / "model")
    streamed = PCA(keep).partial_fit(x[:4, :columns], sample_weight=weights)
    for it in (pca, pca.truncate(1), PCA.load(tmp_path / "model"), streamed):
        assert it.n_samples_ == sum(weights)


def test_a_dropped_row_adds_no_repeats(holed):
    rows, weights = np.vstack([holed[0] * np.nan, np.nan_to_num(holed[:3])]), [9, 2, 1, 3]
    pca = PCA(missing="drop").fit(rows, sample_weight=weights)
    assert (pca.n_samples_, pca.n_components_) == (6, 6)
    assert_close(pca.singular_values_, PCA().fit(rows[1:].repeat(weights[1:], 0)).singular_values_)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("missing, bad", [("error", np.nan), ("drop", np.inf), ("mean", -np.inf)])
@pytest.mark.parametrize("its_weight", [0, 1, 5])
@pytest.mark.parametrize("columns", [3, 12])
def test_a_bad_value_is_named_whatever_the_weights(x, columns, its_weight, missing, bad, form):
    rows = x[:5, :columns].copy()
    rows[3, 2] = bad
    with pytest.raises(ValueError, match="row 3, column 2"):
        PCA(missing=missing).fit(form(rows), sample_weight=[0, 2, 3, its_weight, 1])


@pytest.mark.parametrize("missing", ["drop", "mean"])
@pytest.mark.parametrize("columns", [3, 12])
def test_a_hole_in_a_row_of_no_weight_changes_nothing(x, columns, missing):
    rows, weights = x[:5, :columns].copy(), [1, 2, 3, 0, 1]
    rows[3, 2] = np.nan
    pca = PCA(missing=missing).fit(rows, sample_weight=weights)
    assert_close(pca.singular_values_, PCA().fit(rows.repeat(weights, 0)).singular_values_)


@pytest.mark.parametrize("bad", [np.inf, 1e19])
def test_a_bad_weight_of_wide_data_is_named(x, bad):
    with pytest.raises(ValueError, match="weight of row 2"):
        PCA().fit(x[:4], sample_weight=np.array([0, 2, bad, 1]))


@pytest.mark.parametrize(
    "weights",
    [
        [1, 2],
        -np.ones(600),
        np.full(600, np.nan),
        np.full(600, 1e-4),
        np.ma.masked_equal(np.arange(600), 7),
    ],
)
def test_bad_weights_are_refused(x, weights):
    with pytest.raises(ValueError, match="weight"):
        PCA(3).fit(x, sample_weight=weights)


def test_dropped_rows_have_nan_for_scores(holed):
    is_complete, pca = ~np.isnan(holed).any(1), PCA(3, missing="drop")
    scores = pca.fit_transform(holed)
    assert np.isnan(scores[~is_complete]).all()
    assert_close(scores[is_complete], PCA(3).fit_transform(holed[is_complete]))
    assert_close(pca.score(holed), pca.score(holed[is_complete]))


def test_means_fill_the_holes(holed):
    filled = np.where(np.isnan(holed), np.nanmean(holed, 0), holed)
    assert_same_fit(PCA(3, missing="mean").fit(holed), PCA(3).fit(filled))


def test_em_recovers_a_value():
    line = np.array([[1, 2], [2, 4], [3, 6], [4, np.nan], [5, 10]])
    assert PCA(1, missing="em").fit(line).reconstruct(line).rows[3, 1] == pytest.approx(8, abs=1e-3)


@pytest.mark.parametrize("rule", ["mle", "kaiser", "parallel", "denoise"])
def test_each_rule_finds_three_factors(rule):
    rng = np.random.default_rng(2)
    x = rng.standard_normal((500, 3)) @ rng.standard_normal((3, 30)) + 0.3 * rng.standard_normal(
        (500, 30)
    )
    assert PCA(rule, random_state=1).fit_transform(x).shape == (500, 3)
    assert_same_fit(PCA().fit(x).truncate(rule), PCA(3).fit(x))


@pytest.mark.parametrize("seed", range(20))
def test_mle_in_float32_counts_as_scikit_learn_does_in_float64(seed):
    rng = np.random.default_rng(seed)
    rank, noise = rng.integers(1, 12), 10.0 ** rng.uniform(-3, 0)
    x = rng.standard_normal((300, rank)) @ rng.standard_normal((rank, 16))
    x = (x + noise * rng.standard_normal(x.shape)).astype("f4")
    expected = sklearn.decomposition.PCA("mle", svd_solver="full").fit(x.astype("f8")).n_components_
    assert PCA("mle").fit(x).n_components_ == expected
    assert PCA().fit(x).truncate("mle").n_components_ == expected


def test_batches_of_any_size_equal_one_fit(x, backend):
    x, pca = x.astype("f4"), PCA(3, backend=backend, scaling="standardize")
    with pytest.raises(NotFittedError, match="at least 2 rows"):
        _ = pca.partial_fit(x[:1]).components_
    for start, end in [(1, 3), (3, 400), (400, 600)]:
        assert pca.partial_fit(x[start:end]).n_samples_ == end
    assert_same_fit(pca, PCA(3, scaling="standardize").fit(x))
    assert pca.backend_ == backend and pca.transform(x).dtype == np.float32


def test_wide_batches_are_kept_as_rows(backend):
    wide = np.random.default_rng(0).random((30, 20_000), "f4") * np.arange(1, 31, dtype="f4")[:, None]
    first = PCA(3, backend=backend).partial_fit(wide[:1]).partial_fit(wide[1:12])
    saved = pickle.dumps(PCA(3).partial_fit(wide[12:20]))
    assert len(saved) < 9 * wide[12:20].size
    assert_same_fit(first.merge(pickle.loads(saved)).partial_fit(wide[20:]), PCA(3).fit(wide))
    assert (first.route_, first.backend_) == ("gram", backend)


def test_batches_with_weights_and_holes(holed):
    weights, pca = np.linspace(0, 2, 600), PCA(3, missing="mean")
    for rows in np.array_split(np.arange(600), 7):
        pca.partial_fit(holed[rows], sample_weight=weights[rows])
    assert_same_fit(pca, PCA(3, missing="mean").fit(holed, sample_weight=weights))


def test_a_batch_with_no_rows_or_no_weight_adds_nothing(x):
    pca = PCA(3).partial_fit(x[:0]).partial_fit(x).partial_fit(x[:0])
    for weights in (np.zeros(600), [0] * 600):
        pca.partial_fit(2 * x, sample_weight=weights)
    assert_same_fit(pca, PCA(3).fit(x))


def test_float32_batches_resolve_a_faint_component(x):
    faint = np.column_stack([x[:, 0], x[:, 0] + 1e-3 * x[:, 1]]).astype("f4")
    pca, exact = PCA().partial_fit(faint), PCA().fit(faint.astype("f8"))
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=1e-5)
    assert (pca.unresolved_, PCA(precision="single").partial_fit(faint).unresolved_) == (0, 1)


def test_a_rejected_batch_changes_nothing(x, holed):
    pca = PCA(3).partial_fit(x[:300])
    for batch in (holed, x[:, 1:]):
        with pytest.raises(ValueError, match=r"is NaN|11 features"):
            pca.partial_fit(batch)
    assert_same_fit(pca.partial_fit(x[300:]), PCA(3).fit(x))


def test_parameters_can_change_between_batches(x):
    pca = PCA(2).fit(x[:300]).set_params(n_components=4, scaling="standardize").partial_fit(x[300:])
    assert_same_fit(pca, PCA(4, scaling="standardize").fit(x))


def test_fit_starts_again(x):
    assert_same_fit(PCA(3).partial_fit(2 * x).fit(x), PCA(3).fit(x))


def test_merged_parts_equal_one_fit(x):
    parts = [PCA(3).fit(x[:100]), PCA(1).partial_fit(x[100:101]), PCA(5).fit(x[101:])]
    total = PCA(3)
    for part in parts:
        total.merge(pickle.loads(pickle.dumps(part)))
    assert_same_fit(total, PCA(3).fit(x))
    assert_same_fit(parts[0].merge(parts[0]), PCA(3).fit(np.vstack([x[:100], x[:100]])))


def test_what_cannot_be_merged_exactly_is_refused(x, holed):
    frame = pd.DataFrame(x).add_prefix("c")
    for first, second, cause in [
        (PCA(3).fit(x), PCA(3).fit(x[:, 1:]), "12 columns"),
        (PCA(3).fit(frame), PCA(3).fit(frame[frame.columns[::-1]]), "another order"),
        (PCA(3).fit(x), PCA(3).fit(x[:5]), "no moments"),
        (PCA(3, missing="mean").fit(holed), PCA(3).fit(x), "no moments"),
        (PCA(3).fit(x), PCA(3), "not fitted"),
    ]:
        with pytest.raises(ValueError, match=cause):
            first.merge(second)
    with pytest.raises(ValueError, match="`em` on a stream"):
        PCA(3, missing="em").partial_fit(x)


def test_a_covariance_gives_the_same_model(x):
    assert_same_fit(PCA(3).fit_covariance(np.cov(x.T), x.mean(0), len(x)), PCA(3).fit(x))
    with pytest.raises(ValueError, match="negative"):
        PCA(3).fit_covariance(-np.cov(x.T), x.mean(0), len(x))
    with pytest.raises(ValueError, match="Complex"):
        PCA(3).fit_covariance(np.cov(x.T) * (1 + 1j), x.mean(0), len(x))


def test_named_means_must_line_up_with_the_covariance(x):
    frame = pd.DataFrame(x).add_prefix("c")
    assert_same_fit(PCA(3).fit_covariance(frame.cov(), frame.mean(), 600), PCA(3).fit(x))
    with pytest.raises(ValueError, match="another order"):
        PCA(3).fit_covariance(frame.cov(), frame.mean().sort_index(), 600)


def test_monitoring(x):
    pca = PCA(3).fit(x)
    scores = pca.transform(x)
    t2, residuals = (scores**2 / pca.explained_variance_).sum(1), x - pca.inverse_transform(scores)
    q = (residuals**2).sum(1)
    assert_close(pca.hotelling_t2(x), t2)
    assert_close(pca.q_residuals(x), q)
    assert_close(pca.row_statistics(x), [t2, q])
    assert_close(pca.alarm_contributions(x).hotelling_t2.sum(1), t2)
    assert_close(pca.alarm_contributions(x).q_residuals, residuals**2)
    assert_close(pca.reconstruct(x).rows, x - residuals)
    assert_close(pca.reconstruct(x).squared_errors, q)

    limits, n = pca.limits(0.95), len(x)
    assert_close(
        limits.hotelling_t2, 3 * (n * n - 1) / (n * (n - 3)) * scipy.stats.f.ppf(0.95, 3, n - 3)
    )
    assert 0.03 < (q > limits.q_residuals).mean() < 0.07
    assert_close(pca.calibrated_limits(x, 0.95), [np.sort(t2)[570], np.sort(q)[570]])


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_q_of_float32_rows_may_lie_outside_float32(x, unit):
    rows = (x * unit).astype("f4")
    assert_close(PCA(3).fit(rows).q_residuals(rows), PCA(3).fit(x).q_residuals(x) * unit**2, 2e-5)


def test_reading_the_components(x):
    pca = PCA(3, scaling="standardize").fit(x)
    scores = pca.transform(x)
    correlations = np.corrcoef(x.T, scores.T)[:12, 12:]
    assert_close(pca.correlations(), correlations)
    assert_close(pca.feature_cos2(), correlations**2)
    assert_close(pca.feature_contributions(), 100 * pca.components_.T**2)
    assert_close(pca.row_cos2(x), scores**2 / (((x - pca.mean_) / pca.scale_) ** 2).sum(1)[:, None])
    assert_close(pca.row_contributions(x), 100 * scores**2 / (scores**2).sum(0))
    assert_close(pca.spectrum_, PCA(scaling="standardize").fit(x).explained_variance_)


def test_a_saved_model_gives_the_same_bits(x, tmp_path):
    pca = PCA(3, whiten=True, scaling="standardize", ddof=1, missing="drop", backend="cpu").fit(x)
    pca.save(tmp_path / "model.safetensors")
    loaded = PCA.load(str(tmp_path / "model.safetensors"))
    assert loaded.get_params() == pca.get_params() | {"precision": "double"}
    assert np.array_equal(loaded.transform(x), pca.transform(x))
    assert loaded.transform(x.astype("f4")).dtype == np.float32


def test_it_reads_the_file_that_rust_wrote(tmp_path):
    fixture = Path(__file__).parents[2] / "tests/fixtures/model-v1.safetensors"
    pca = PCA.load(fixture)
    assert_close(pca.components_ @ pca.components_.T, np.eye(pca.n_components_))
    (tmp_path / "cut").write_bytes(fixture.read_bytes()[:-1])
    with pytest.raises(ValueError, match="damaged"):
        PCA.load(tmp_path / "cut")
    with pytest.raises(FileNotFoundError, match="absent"):
        PCA.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        pca.save(tmp_path / "absent" / "model")


def texts(drawing):
    return "\n".join(xml.fromstring(drawing._repr_svg_()).itertext())


def test_plots_show_inline_and_save(holed, tmp_path):
    frame = pd.DataFrame(holed[:, :4], columns=["<script>a</script>", "b & c", "d", "e"])
    pca, labels = PCA(3, missing="drop").fit(frame), pd.Series(["<b>", "plain"] * 300)
    assert "%" in texts(plot.scree(pca))
    assert "<b>" in texts(plot.scores(pca, frame, labels, components=(0, 2)))
    biplot = plot.biplot(pca, frame, labels)
    assert "<script>a</script>" in texts(biplot)
    biplot.save(tmp_path / "biplot.svg")
    assert (tmp_path / "biplot.svg").read_text(encoding="utf-8") == biplot.svg


def test_bad_plots_are_refused(x, tmp_path):
    pca = PCA(3).fit(x)
    with pytest.raises(ValueError, match="600 labels"):
        plot.scores(pca, x, ["a"])
    with pytest.raises(ValueError, match="components"):
        plot.biplot(pca, x, components=(0, 3))
    with pytest.raises(ValueError, match="SVG"):
        plot.scree(pca).save(tmp_path / "scree.png")


def test_the_plots_of_the_report(x):
    frame = pd.DataFrame(x[:40], index=[f"row <{i}>" for i in range(40)]).add_prefix("c")
    frame.iloc[7, 0] += 30
    pca, dose = PCA(4, scaling="standardize"), pd.Series(np.arange(40.0), name="dose")
    pca.fit(pd.DataFrame(x[40:], columns=frame.columns))
    assert "row &lt;39&gt;</text>" in plot.scores(pca, frame).svg
    assert ">dose<" in plot.pairs(pca, frame, dose).svg
    assert "row &lt;7&gt;</text>" in plot.outliers(pca, frame).svg
    assert ">limit of Q<" in plot.outliers(PCA().fit(frame), frame).svg
    assert ">27 others<" in plot.scores(pca, frame, dose.astype("category")).svg
    assert ">dose</text>" in plot.circle(pca, frame, {"dose": dose}).svg
    assert ">c11</text>" in plot.circle(pca, components=(2, 3)).svg
    assert ">1000</text>" in plot.curves(pca, np.linspace(900, 1100, 12)).svg
    with pytest.raises(ValueError, match="neither rise nor fall"):
        plot.curves(pca, np.ones(12))
    with pytest.raises(ValueError, match="40 names, but got 1"):
        plot.scores(pca, frame, names=["one"])
    with pytest.raises(ValueError, match="40 values, but got 2"):
        plot.circle(pca, frame, {"short": [1, 2]})
