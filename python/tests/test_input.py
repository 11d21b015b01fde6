"""Every kind of input gives the same answer, and what can be borrowed is not copied."""

import tracemalloc
from functools import partialmethod

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from agreement import assert_close, assert_same_fit

from wgpca import PCA, standardize


def memmap(x, path):
    np.save(path / "x.npy", x)
    return np.load(path / "x.npy", mmap_mode="r")


def unaligned(x):
    return np.frombuffer(b"\0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape)


def field(x):
    records = np.zeros(len(x), [("values", x.dtype, x.shape[1]), ("flag", "u1")])
    records["values"] = x
    return records["values"]


BORROWED = {
    "C order": lambda x, _: x,
    "Fortran order": lambda x, _: np.asfortranarray(x),
    "every other row": lambda x, _: x.repeat(2, axis=0)[::2],
    "some columns": lambda x, _: np.hstack([x, x])[:, : x.shape[1]],
    "some rows in Fortran order": lambda x, _: np.asfortranarray(np.vstack([x, x]))[: len(x)],
    "read-only memmap": memmap,
    "pandas": lambda x, _: pd.DataFrame(x),
    "polars": lambda x, _: pl.DataFrame(np.asfortranarray(x)),
}
CONVERTED = {
    "reversed rows": lambda x: x[::-1].copy()[::-1],
    "every other column": lambda x: x.repeat(2, axis=1)[:, ::2],
    "other byte order": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
    "field of records": field,
    "lists": np.ndarray.tolist,
    "objects": lambda x: x.astype(object),
    "int64": lambda x: x.astype("i8"),
    "uint32": lambda x: x.astype("u4"),
    "mixed pandas": lambda x: pd.DataFrame(x).astype({0: "i8", 1: "f4", 2: "Int16"}),
    "polars": pl.DataFrame,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_matrix,
    "coo": scipy.sparse.coo_array,
    "csr of int64": lambda x: scipy.sparse.csr_array(x.astype("i8")),
}


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", "u1", "i1", "u2", "i2"])
@pytest.mark.parametrize("form", BORROWED)
def test_borrowed_input_is_not_copied(x, form, dtype, tmp_path):
    plain = np.tile(x.round(), (100, 1))
    given, pca = BORROWED[form](plain.astype(dtype), tmp_path), PCA(3)
    # The first call imports modules.
    pca.fit(given)
    tracemalloc.start()
    pca.fit(given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < plain.size / 4
    assert_close(pca.transform(given), PCA(3).fit_transform(plain), 2e-5)


@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "i2"])
@pytest.mark.parametrize("form", ["C order", "Fortran order", "some columns"])
def test_narrow_input_on_the_gpu(x, gpu, form, dtype):
    given = BORROWED[form](x.round().astype(dtype), None)
    assert_close(PCA(3, backend=gpu).fit_transform(given), PCA(3).fit_transform(x.round()), 2e-5)


@pytest.mark.parametrize("dtype", ["f2", "u1", "i2"])
def test_float64_results_of_narrow_input_have_all_their_digits(x, dtype):
    wide, narrow = x.round(), x.round().astype(dtype)
    scores = PCA(3).fit_transform(wide)
    assert_close(PCA(3).fit_transform(narrow), scores)
    assert_close(PCA(3).partial_fit(narrow).transform(narrow), scores)
    assert_close(standardize(narrow), standardize(wide))
    assert PCA(3, precision="single").fit(narrow).precision_ == "single"


def test_a_float64_model_keeps_its_digits_on_float32_rows(x):
    pca, rows = PCA(3).fit(x), x.astype("f4")
    for call in (pca.transform, pca.truncate(2).transform, pca.score_samples, pca.q_residuals):
        assert_close(call(rows), call(rows.astype("f8")))
    assert_close(pca.inverse_transform(rows[:, :3]), pca.inverse_transform(rows[:, :3].astype("f8")))


@pytest.mark.parametrize("form", CONVERTED)
def test_other_input_is_converted(x, form):
    given, pca = CONVERTED[form](x.round()), PCA(3)
    assert_close(pca.fit_transform(given), PCA(3).fit_transform(x.round()))
    assert_close(pca.transform(given), PCA(3).fit_transform(x.round()))


def test_a_polars_frame_is_copied_only_once(x, monkeypatch):
    frame = pl.DataFrame(x.round()).cast({"column_0": pl.Int16, "column_1": pl.Float32})
    frame = frame.with_columns(pl.col("column_2") > 50)
    frame[5, 0] = frame[6, 1] = frame[7, 2] = None
    expected = PCA(3, missing="mean").fit(frame.cast(pl.Float64))
    monkeypatch.setattr(
        pl.DataFrame, "to_numpy", partialmethod(pl.DataFrame.to_numpy, allow_copy=False)
    )
    monkeypatch.delattr(pl.DataFrame, "__array__")
    assert_same_fit(PCA(3, missing="mean").fit(frame), expected)


def test_a_polars_frame_of_float32_stays_float32(x):
    rows = x.astype("f4")
    rows[5, 2] = np.nan
    scores = PCA(3, missing="mean").fit_transform(pl.DataFrame(rows).fill_nan(None))
    assert scores.dtype == np.float32
    assert_close(scores, PCA(3, missing="mean").fit_transform(rows))


@pytest.mark.parametrize("true_byte", [1, 255])
def test_booleans_count_as_0_and_1(x, true_byte):
    booleans = ((x > 50) * true_byte).astype("u1").view(bool)
    assert_same_fit(PCA(1).fit(booleans), PCA(1).fit((x > 50) * 1.0))


def test_rows_that_overlap_in_memory(x):
    for view in (
        np.lib.stride_tricks.sliding_window_view(x.ravel(), 5),
        np.broadcast_to(x[:, :1], (600, 5)),
    ):
        assert np.array_equal(PCA(1).fit_transform(view), PCA(1).fit_transform(view.copy()))


def test_one_row_or_column_of_a_larger_array(x):
    pca = PCA(3).fit(x)
    for row in (x[7:8], np.asfortranarray(x)[7:8], x[::-1][-8:-7]):
        assert_close(pca.transform(row), pca.transform(x)[7:8])
    assert_close(PCA().fit_transform(x[:, 3:4]), x[:, 3:4] - x[:, 3].mean())


@pytest.mark.parametrize("index_type", ["i4", "i8"])
def test_sparse_duplicates_are_summed_in_a_copy(index_type):
    parts = (
        np.arange(1.0, 7),
        np.array([2, 0, 2, 1, 1, 0], index_type),
        np.array([0, 3, 4, 6], index_type),
    )
    sparse = scipy.sparse.csr_array(parts)
    assert_same_fit(PCA(1).fit(sparse), PCA(1).fit(sparse.toarray()))
    assert sparse.indices.tolist() == [2, 0, 2, 1, 1, 0]


def test_sums_of_sparse_duplicates_do_not_wrap_around():
    sparse = scipy.sparse.csr_array((np.array([200, 200, 1], "u1"), [0, 0, 1], [0, 2, 3]))
    assert_close(PCA(1).fit(sparse).mean_, [200, 0.5])


@pytest.mark.parametrize("part", ["data", "indices", "indptr"])
def test_unaligned_sparse_arrays_are_copied(x, part):
    sparse = scipy.sparse.csr_array(x)
    setattr(sparse, part, unaligned(getattr(sparse, part)))
    assert_same_fit(PCA(3).fit(sparse), PCA(3).fit(x))


def test_a_sparse_index_out_of_range_is_refused():
    sparse = scipy.sparse.csr_array(np.eye(3))
    sparse.indices[2] = 7
    with pytest.raises(ValueError, match="row 2 has an index"):
        PCA(1).fit(sparse)


@pytest.mark.parametrize(
    "with_holes",
    [
        np.ma.masked_invalid,
        lambda x: pd.DataFrame(x).astype("Float64"),
        lambda x: pl.DataFrame(x).fill_nan(None),
    ],
)
def test_masked_and_null_values_are_missing(x, with_holes):
    holed = x.copy()
    holed[5, 2] = np.nan
    with pytest.raises(ValueError, match="row 5, column 2"):
        PCA(3).fit(with_holes(holed))
    assert_same_fit(PCA(3, missing="drop").fit(with_holes(holed)), PCA(3).fit(np.delete(x, 5, 0)))


def test_what_lies_under_a_mask_is_not_read(x):
    with pytest.raises(ValueError, match="is NaN"):
        PCA(3).fit(np.ma.masked_greater(x, 60))


def test_a_job_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="16384"):
        PCA().fit(scipy.sparse.identity(20_000, format="csr"))
