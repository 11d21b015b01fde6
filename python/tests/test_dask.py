"""On a real cluster: two worker processes on loopback."""

import os
import time
from pathlib import Path

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from agreement import assert_close, assert_same_fit
from distributed import Client, LocalCluster, get_task_stream, wait

from wgpca import PCA, GpuError


@pytest.fixture(scope="module", autouse=True)
def client():
    on_loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # Even with no dashboard, the scheduler serves HTTP, by default on a fixed port.
    scheduler = {"dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=2, scheduler_kwargs=scheduler, **on_loopback
    )
    with cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize(
    "chunks",
    [(600, 12), (7, 12), ((0, 1, 0, 412, 187, 0), 12), ((100, 0, 500), 5)],
    ids=["one block", "a deep tree", "uneven and empty", "split columns"],
)
def test_it_equals_the_fit_on_one_machine(x, chunks):
    pca, local = PCA(3, scaling="standardize"), PCA(3, scaling="standardize")
    scores = pca.fit_transform(da.from_array(x, chunks))
    assert isinstance(scores, da.Array) and scores.shape == (600, 3)
    assert_close(scores.compute(), local.fit_transform(x))
    assert_same_fit(pca, local)
    assert_close(pca.inverse_transform(scores).compute(), local.inverse_transform(local.transform(x)))


def test_each_worker_uses_its_backend(x, backend):
    x, pca = x.astype("f4"), PCA(0.9, backend=backend)
    scores = pca.fit_transform(da.from_array(x, (200, 12)))
    assert (pca.backend_, scores.dtype) == (backend, np.float32)
    assert_close(scores.compute(), PCA(0.9).fit_transform(x))


def test_the_transform_is_lazy_and_only_moments_travel(client):
    x = da.random.default_rng(0).random((400_000, 10), chunks=(20_000, 10)).persist()
    with get_task_stream(client) as fitting:
        pca = PCA(2).fit(x)
    ours = [task for task in fitting.data if "random" not in str(task["key"])]
    assert len({task["worker"] for task in ours}) == 2
    assert max(task["nbytes"] for task in ours) < 2_000
    transfers = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
    assert not any(
        "random" in str(key) for log in transfers.values() for it in log for key in it["keys"]
    )

    def fail(block):
        raise AssertionError("a block was read")

    assert pca.transform(x.map_blocks(fail, meta=np.empty((0, 0)))).shape == (400_000, 2)


def test_a_killed_worker_changes_nothing(client, x, tmp_path):
    def die_once(block, marker=str(tmp_path / "killed"), block_id=None):
        time.sleep(0.01)
        if block_id[0] == 25 and not Path(marker).exists():
            Path(marker).write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return block

    before = set(client.run(os.getpid).values())
    pca = PCA(3).fit(da.from_array(x, (12, 12)).map_blocks(die_once, meta=x[:0]))
    assert int((tmp_path / "killed").read_text()) in before
    assert_same_fit(pca, PCA(3).fit(x))
    assert pca.n_samples_ == 600
    client.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("missing", ["drop", "mean"])
@pytest.mark.parametrize(
    "given", [np.asarray, pd.Series, lambda weights: da.from_array(weights, 77), lambda _: 2.0]
)
def test_weights_and_holes(x, missing, given):
    holed, weights = x.copy(), given(np.linspace(0, 2, 600))
    holed[:100, 3] = holed[450, 7] = np.nan
    pca, local = PCA(3, missing=missing), PCA(3, missing=missing)
    scores = pca.fit_transform(da.from_array(holed, ((100, 0, 13, 487), 12)), sample_weight=weights)
    assert_close(
        scores.compute(), local.fit_transform(holed, sample_weight=np.ones(600) * np.asarray(weights))
    )


def test_a_faint_component_is_redone_in_float64(x):
    faint = np.column_stack([x[:, 0], x[:, 0] + 1e-3 * x[:, 1]]).astype("f4")
    pca, exact = PCA().fit(da.from_array(faint, (100, 2))), PCA().fit(faint.astype("f8"))
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=1e-5)
    assert (pca.precision_, pca.unresolved_) == ("double", 0)


def test_a_frame_with_unknown_row_counts_keeps_its_names(x):
    frame = pd.DataFrame(x).add_prefix("c").assign(weight=np.linspace(1, 2, 600))
    lazy, frame = dd.from_pandas(frame, 5).query("c0 > 50"), frame.query("c0 > 50")
    pca, local = PCA(3), PCA(3)
    scores = pca.fit_transform(lazy.drop(columns="weight"), sample_weight=lazy["weight"])
    assert_close(
        scores.compute(), local.fit_transform(frame.iloc[:, :12], sample_weight=frame["weight"])
    )
    assert list(pca.feature_names_in_) == list(frame.columns[:12])
    with pytest.raises(ValueError, match="same order"):
        pca.transform(lazy[list(frame.columns[11::-1])])


def test_nulls_in_a_frame_are_missing(x):
    frame = pd.DataFrame(x.round()).astype({2: "Int16", 3: "Float32"})
    frame.iloc[5, 2] = frame.iloc[450, 3] = pd.NA
    weights = pd.Series(np.arange(600) % 3, dtype="Int64")
    lazy, lazy_weights = dd.from_pandas(frame, 5), dd.from_pandas(weights, 5)
    assert_same_fit(
        PCA(3, missing="drop").fit(lazy, sample_weight=lazy_weights),
        PCA(3, missing="drop").fit(frame, sample_weight=weights),
    )
    assert PCA(3).fit(lazy.dropna().astype("f4")).mean_.dtype == np.float32


def test_sparse_blocks(x):
    x = np.where(x > 55, x, 0)
    blocks = da.from_array(x, (100, 12)).map_blocks(scipy.sparse.csr_matrix)
    assert_close(PCA(3).fit_transform(blocks).compute(), PCA(3).fit_transform(x))


def test_batches_and_row_statistics(x):
    lazy, local = da.from_array(x, (100, 12)), PCA(3).fit(x)
    pca = PCA(3).partial_fit(lazy[:250]).partial_fit(x[250:300]).partial_fit(lazy[300:])
    assert_same_fit(pca, local)
    assert_close(pca.hotelling_t2(lazy).compute(), local.hotelling_t2(x))
    assert_close(da.compute(*pca.row_statistics(lazy)), local.row_statistics(x))
    assert_close(pca.score(lazy), local.score(x))
    with pytest.raises(TypeError, match="gather"):
        pca.reconstruct(lazy)


@pytest.fixture
def wide():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40, 4)) @ rng.normal(size=(4, 20_000)) + rng.normal(50, 1, (40, 20_000))


@pytest.mark.parametrize(
    "chunks",
    [(40, 20_000), (40, 250), (7, 20_000), ((13, 0, 27), (1, 0, 15_000, 4_999))],
    ids=["one block", "a deep tree", "by rows", "uneven and empty"],
)
def test_a_wide_array_equals_the_fit_on_one_machine(wide, chunks):
    pca, local = PCA(3, scaling="standardize"), PCA(3, scaling="standardize")
    lazy = da.from_array(wide, chunks)
    assert_close(pca.fit_transform(lazy).compute(), local.fit_transform(wide))
    assert_same_fit(pca, local)
    assert_close(pca.q_residuals(lazy).compute(), local.q_residuals(wide))


def test_a_wide_array_is_reduced_where_it_lies(client, backend):
    x = da.random.default_rng(1).random((200, 100_000), "f4", chunks=(200, 10_000)).persist()
    wait(x)
    with get_task_stream(client) as stream:
        pca = PCA(2, backend=backend)
        scores = pca.fit_transform(x).compute()
    reducing = [task for task in stream.data if "as_is" in str(task["key"])]
    assert len({task["worker"] for task in reducing}) == 2
    assert max(task["nbytes"] for task in stream.data) < x.blocks[0, 0].nbytes / 1.5
    assert (pca.backend_, pca.route_, scores.dtype) == (backend, "gram", np.float32)
    np.testing.assert_allclose(scores.var(axis=0, ddof=1), pca.explained_variance_, rtol=1e-4)


def test_a_killed_worker_changes_nothing_in_a_wide_fit(client, wide, tmp_path):
    def die_once(block, marker=str(tmp_path / "killed"), block_id=None):
        if block_id[1] == 12 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), 9)
        return block

    pca = PCA(3).fit(da.from_array(wide, (40, 1_000)).map_blocks(die_once, meta=wide[:0]))
    assert (tmp_path / "killed").exists()
    assert_same_fit(pca, PCA(3).fit(wide))
    client.wait_for_workers(2, timeout=60)


@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_weights_and_holes_in_a_wide_array(wide, missing):
    weights = np.linspace(0, 2, 40)
    wide[5, 3] = wide[30, 17_000] = np.nan
    pca, local = PCA(3, missing=missing), PCA(3, missing=missing)
    scores = pca.fit_transform(
        da.from_array(wide, (40, 5_000)), sample_weight=da.from_array(weights, 9)
    )
    assert_close(scores.compute(), local.fit_transform(wide, sample_weight=weights))
    with pytest.raises(ValueError, match="row 5, column 3 "):
        PCA(3).fit(da.from_array(wide[:20], (20, 5_000)))


def test_blocks_with_fewer_rows_than_columns_are_redone_in_float64(wide):
    faint = np.zeros((1_200, 1_100), "f4")
    faint[:, 0], faint[:, 1] = wide[0, :1_200], wide[0, :1_200] + 1e-3 * wide[1, :1_200]
    pca, exact = PCA(2).fit(da.from_array(faint, (100, -1))), PCA(2).fit(faint.astype("f8"))
    np.testing.assert_allclose(pca.explained_variance_, exact.explained_variance_, rtol=1e-5)
    assert (pca.precision_, pca.route_) == ("double", "covariance")


def test_bad_input_is_refused_with_its_cause(x):
    holed = x.copy()
    holed[205, 3] = np.nan
    for pca, given, cause in [
        (PCA(3), da.from_array(holed, (100, 12)), "block 2, the value at row 5, column 3"),
        (PCA(3, missing="em"), da.from_array(x), "`em`"),
        (PCA(3), da.zeros((10**7, 20_000), chunks=(10**5, -1)), "16384"),
        (PCA(3), da.zeros((0, 12)), "at least 2 rows"),
        (PCA(3), da.zeros(12), "2-D"),
    ]:
        with pytest.raises(ValueError, match=cause):
            pca.fit(given)
    with pytest.raises(ValueError, match="11 features"):
        PCA(3).fit(x).transform(da.from_array(x[:, 1:]))


def test_each_worker_takes_the_gpu_that_its_environment_names(client, x, gpu):
    blocks, pca = da.from_array(x.astype("f4"), chunks=(100, -1)), PCA(2, backend=gpu)
    try:
        client.run(lambda: os.environ.update(WGPCA_DEVICE="nonesuch"))
        with pytest.raises(GpuError, match="`nonesuch`"):
            pca.fit(blocks)
        scores = pca.set_params(device=0).fit(blocks).transform(blocks).compute()
        assert_close(scores, PCA(2).fit_transform(x), 2e-5)
    finally:
        client.run(lambda: os.environ.pop("WGPCA_DEVICE"))
