"""Converted estimators, run by onnxruntime and compared with `transform`."""

import subprocess
import sys

import numpy as np
import pytest
from agreement import assert_close
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from wgpca import PCA

skl2onnx = pytest.importorskip("skl2onnx")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from skl2onnx.common.data_types import DoubleTensorType  # noqa: E402

import wgpca.onnx  # noqa: E402

# The accuracy contract: a score's error, as a share of the scaled row's norm.
CONTRACT = {np.dtype("f4"): 1e-5, np.dtype("f8"): 1e-12}
SCALINGS = ["auto", "center", "standardize", "binomial", "none"]


def session_of(graph):
    onnx.checker.check_model(graph, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def run(estimator, rows, **options):
    """The graph's first output."""
    return session_of(skl2onnx.to_onnx(estimator, rows[:1], **options)).run(None, {"X": rows})[0]


def assert_same_scores(pca, rows, **options):
    found, doubles = run(pca, rows, **options), rows.astype("f8")
    expected = pca.transform(doubles)
    assert found.dtype == ("f8" if rows.dtype == "f8" else "f4")
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    units = np.sqrt(pca._model().attribute("explained_variance")) if pca.whiten else 1
    errors = np.nan_to_num(np.abs(found - expected) * units)
    norms = np.linalg.norm(np.nan_to_num((doubles - pca.mean_) / pca.scale_), axis=1, keepdims=True)
    # With its holes filled, a row is at least as long as its scores. One of only holes has no norm.
    norms = np.fmax(norms, np.linalg.norm(expected * units, axis=1, keepdims=True))
    norms[np.isnan(doubles).all(axis=1)] = 1
    assert (errors / np.where(norms > 0, norms, 1)).max() <= CONTRACT[found.dtype]
    return found


def with_holes(x):
    """Rows with every share of holes, from none to all."""
    shares = np.linspace(-0.2, 1.05, len(x))[:, None]
    rng = np.random.default_rng(1)
    return rng.permutation(np.where(rng.random(x.shape) < shares, np.nan, x))


@pytest.fixture
def dosages(x):
    """They suit every scaling. One column is constant."""
    values = (x - x.min()) / np.ptp(x) * 2
    values[:, 3] = 1
    return values


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("scaling, ddof", [*((name, 0) for name in SCALINGS), ("standardize", 1)])
def test_every_scaling(dosages, scaling, ddof, whiten, dtype):
    pca = PCA(4, scaling=scaling, ddof=ddof, whiten=whiten).fit(dosages.astype(dtype))
    assert_same_scores(pca, dosages[::-1].astype(dtype) * 0.9)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
@pytest.mark.parametrize("scaling", ["center", "standardize"])
def test_means_of_1e5_standard_deviations(x, scaling, unit, dtype):
    rows = ((x + 1e5 * x.std(axis=0)) * unit).astype(dtype)
    pca = PCA(4, scaling=scaling, whiten=True).fit(rows)
    assert_same_scores(pca, rows)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_integers_that_float32_cannot_hold(x, dtype):
    rows = (x * 100 + 2**25).astype(dtype)
    assert_same_scores(PCA(3, scaling="standardize").fit(rows), rows)


@pytest.mark.parametrize("missing", ["error", "mean"])
@pytest.mark.parametrize("columns", [1, 2])
def test_one_component_of_few_columns(x, columns, missing):
    """onnxruntime folds a single number beside a product into a float32 attribute."""
    rows = x[:, :columns].copy()
    pca = PCA(1, scaling="standardize", whiten=True, missing=missing).fit(rows)
    assert_same_scores(pca, rows if missing == "error" else with_holes(rows))


@pytest.mark.parametrize("missing", ["error", "mean"])
def test_a_component_without_variance_whitens_to_zero(x, missing):
    pca = PCA(whiten=True, missing=missing).fit(np.column_stack([x[:, :11], np.ones(len(x))]))
    assert pca.rank_ == 11
    scores = assert_same_scores(pca, x if missing == "error" else with_holes(x))
    assert not scores[:, 11].any()


def test_batches_files_and_parameters_set_after_the_fit(x, tmp_path):
    pca = PCA(3, scaling="standardize", missing="mean").partial_fit(x[:100]).partial_fit(x[100:])
    rows = with_holes(x)
    assert_same_scores(pca, rows)
    pca.save(tmp_path / "model.safetensors")
    assert_same_scores(PCA.load(tmp_path / "model.safetensors"), rows)
    assert_same_scores(pca.set_params(whiten=True, scaling="none", missing="drop"), rows)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scaling", ["center", "standardize", "binomial", "none"])
@pytest.mark.parametrize("missing", ["drop", "mean", "em"])
def test_rows_with_holes(dosages, missing, scaling, dtype):
    training = dosages.copy()
    training[::50, 1] = np.nan
    pca = PCA(4, scaling=scaling, whiten=True, missing=missing).fit(training.astype(dtype))
    assert_same_scores(pca, with_holes(dosages).astype(dtype))


def test_holes_in_mixed_units(dosages):
    rows = dosages * np.repeat([1e3, 1], [6, 6])
    assert_same_scores(PCA(2, missing="mean").fit(rows), with_holes(rows))


@pytest.mark.parametrize("n_components", [1, 4, None])
def test_holes_in_mixed_units_where_a_column_has_no_noise(dosages, n_components):
    """Such a column magnifies rounding errors, most of all the library's, by 1/LEAST_NOISE."""
    rows = dosages * np.r_[1e3, 3e2, np.ones(10)]
    pca, rows = PCA(n_components, missing="mean").fit(rows), with_holes(rows)
    rounding = rows.shape[1] * np.finfo("f8").eps
    assert_close(run(pca, rows), pca.transform(rows), rounding / wgpca.onnx.LEAST_NOISE)


@pytest.mark.parametrize("whiten", [False, True])
def test_holes_under_more_components_than_the_rank(x, whiten):
    rng = np.random.default_rng(2)
    rows = x[:, :3] @ rng.standard_normal((3, 30))
    pca = PCA(5, whiten=whiten, missing="mean").fit(rows)
    assert pca.rank_ == 3
    rows[rng.random(rows.shape) < 0.2] = np.nan
    assert_same_scores(pca, rows)


@pytest.mark.parametrize("incomplete", [0, 1, 6, 7, 8, 14, 20])
def test_either_side_of_a_batch(x, monkeypatch, incomplete):
    monkeypatch.setattr(wgpca.onnx, "VALUES_A_BATCH", 7 * (3 + 1) * 12)
    rows = x[:20].copy()
    rows[20 - incomplete :, 5] = np.nan
    assert_same_scores(PCA(3, missing="mean").fit(x), rows)


@pytest.mark.parametrize("missing", ["error", "mean"])
def test_no_rows(x, missing):
    graph = skl2onnx.to_onnx(PCA(3, missing=missing).fit(x), x[:1])
    assert session_of(graph).run(None, {"X": x[:0]})[0].shape == (0, 3)


@pytest.mark.parametrize(
    "missing, cells", [("error", [np.nan, 0]), ("drop", [np.inf, 0]), ("mean", [np.inf, np.nan])]
)
def test_a_row_that_transform_refuses_has_no_finite_score(x, missing, cells):
    rows = x[:3].copy()
    rows[1, :2] = cells
    is_finite = np.isfinite(run(PCA(3, missing=missing).fit(x), rows))
    assert is_finite.sum(axis=1).tolist() == [3, 0, 3]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_in_a_pipeline(x, dtype):
    rows, labels = with_holes(x).astype(dtype), x[:, 0] > 50
    first = PCA(5, scaling="standardize", missing="mean")
    pipeline = make_pipeline(first, PCA(2, whiten=True), LogisticRegression()).fit(x, labels)
    found = run(pipeline, rows, options={"zipmap": False})
    np.testing.assert_array_equal(found, pipeline.predict(rows))


def test_twice_in_a_column_transformer_of_a_data_frame(x):
    frame = pytest.importorskip("pandas").DataFrame(x.copy(), columns=list("abcdefghijkl"))
    parts = [
        ("left", PCA(2, scaling="standardize", missing="mean"), list("fdbace")),
        ("right", PCA(3, whiten=True, missing="mean"), list("ghijkl")),
    ]
    transformer = ColumnTransformer(parts).fit(frame)
    frame[:] = with_holes(x)
    session = session_of(skl2onnx.to_onnx(transformer, frame))
    found = session.run(None, {name: frame[[name]].to_numpy() for name in frame})[0]
    np.testing.assert_allclose(found, transformer.transform(frame), rtol=0, atol=1e-12)


def test_the_oldest_opset(x):
    pca = PCA(3, missing="mean").fit(x)
    assert_same_scores(pca, with_holes(x), target_opset=13)
    with pytest.raises(ValueError, match="at least 13, not 12"):
        run(pca, x, target_opset=12)


def test_an_input_of_another_shape_is_refused(x):
    pca = PCA(3).fit(x)
    for shapes in [[[None, 1]], [[12]], [[None, 12], [None, 12]]]:
        types = [(f"X{index}", DoubleTensorType(shape)) for index, shape in enumerate(shapes)]
        with pytest.raises(ValueError, match=r"one input of shape \[rows, 12\]"):
            skl2onnx.to_onnx(pca, initial_types=types)
    session = session_of(skl2onnx.to_onnx(pca, initial_types=[("X", DoubleTensorType([None, None]))]))
    assert session.run(None, {"X": x})[0].shape == (600, 3)
    with pytest.raises(Exception, match="Reshape"):
        session.run(None, {"X": x[:, :1]})


def test_an_unfitted_estimator_is_refused(x):
    with pytest.raises(NotFittedError):
        run(PCA(), x)


def test_a_subclass_converts_once_it_is_registered(x):
    class Renamed(PCA):
        pass

    pca = Renamed(3, scaling="standardize").fit(x)
    with pytest.raises(RuntimeError, match="Renamed"):
        run(pca, x)
    assert wgpca.onnx.register(Renamed) is Renamed
    assert_same_scores(pca, x)


def test_a_subclass_with_its_own_transform_needs_a_promise(x):
    class Wrapped(PCA):
        def transform(self, X):
            return super().transform(X)

    with pytest.raises(TypeError, match="same_scores=True"):
        wgpca.onnx.register(Wrapped)
    assert_same_scores(wgpca.onnx.register(Wrapped, same_scores=True)(3).fit(x), x)
    with pytest.raises(TypeError, match="subclass of wgpca.PCA"):
        wgpca.onnx.register(LogisticRegression)


def test_the_package_alone_imports_no_onnx():
    check = "import sys, wgpca; assert not {'onnx', 'skl2onnx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_it_follows_edits_or_says_what_they_lack(x):
    pca = PCA(3, whiten=True).fit(x)
    pca.components_[1] *= -2
    pca.mean_ += 1
    assert_same_scores(pca, x)
    pca.explained_variance_ = None
    with pytest.raises(ValueError, match="explained variance"):
        run(pca, x)
    pca = PCA(3, missing="mean").fit(x)
    pca.components_ *= 2
    with pytest.raises(ValueError, match="orthonormal"):
        run(pca, x)
