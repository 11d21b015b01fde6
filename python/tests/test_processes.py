"""Threads, signals, forks and limits. What could hang or abort runs in its own interpreter."""

import os
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from agreement import assert_same_fit
from threadpoolctl import threadpool_info, threadpool_limits

from wgpca import PCA

needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks, and reads /proc")

PRELUDE = """
import os, signal, threading, time
from pathlib import Path
import numpy as np
from threadpoolctl import threadpool_limits
from wgpca import PCA, GpuError

x = np.random.default_rng(0).random((40_000, 64), "f4")

def our_threads():
    return sum(task.read_text() == "wgpca\\n" for task in Path("/proc/self/task").glob("*/comm"))

def in_child(job):
    child = os.fork()
    if child == 0:
        signal.alarm(60)
        try:
            os._exit(0 if job() else 1)
        except BaseException as error:
            os.write(2, repr(error).encode())
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
"""


def run(script, before_import="", **variables):
    unset = ("RAYON_NUM_THREADS", "OMP_NUM_THREADS")
    environment = {name: value for name, value in os.environ.items() if name not in unset} | variables
    command = [sys.executable, "-c", before_import + PRELUDE + textwrap.dedent(script)]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr


def test_sixteen_threads_get_the_bits_of_one(backend):
    tables = [np.random.default_rng(seed).random((20_000, 40), "f4") for seed in range(16)]
    shared = PCA(3, backend=backend).partial_fit(tables[0])

    def job(table):
        return PCA(3, backend=backend).fit_transform(table), shared.transform(table)

    with ThreadPoolExecutor(16) as pool:
        together = list(pool.map(job, tables))
    assert np.array_equal(together, [job(table) for table in tables])


def test_threads_can_feed_one_estimator(x):
    pca = PCA(3).partial_fit(x[:24])
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda batch: pca.partial_fit(batch).components_, np.split(x[24:], 48)))
    assert_same_fit(pca, PCA(3).fit(x))


def test_threads_that_start_a_fresh_estimator_together_lose_no_batch(x):
    for _ in range(50):
        pca, start = PCA(2), threading.Barrier(8)

        def feed(batch, pca=pca, start=start):
            part = PCA(2).fit(batch) if len(batch) < 75 else None
            start.wait()
            pca.merge(part) if part else pca.partial_fit(batch)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(feed, np.array_split(x[:596], 8)))
        assert pca.n_samples_ == 596
    assert_same_fit(pca, PCA(2).fit(x[:596]))


def test_the_thread_count_does_not_change_the_bits():
    x, scores = np.random.default_rng(0).random((50_000, 50), "f4"), []
    for count in (1, 2, 8):
        with threadpool_limits(count, user_api="wgpca"):
            assert [it["num_threads"] for it in threadpool_info() if it["user_api"] == "wgpca"] == [
                count
            ]
            scores.append(PCA(5).fit_transform(x).tobytes())
    assert len(set(scores)) == 1


@needs_fork
def test_threads_start_when_needed_and_keep_to_the_limit():
    script = """
        before = len(os.listdir("/proc/self/task"))
        PCA(2).fit_transform(x[:178, :13])
        with threadpool_limits(1, user_api="wgpca"):
            holed = np.where(x < 0.01, np.nan, x)
            PCA("parallel", missing="mean").fit(holed).hotelling_t2(holed)
            wide = x.reshape(-1, 640)
            PCA().fit_covariance(PCA(2).fit(wide).get_covariance(), wide[0], 10_000)
        time.sleep(0.1)
        assert len(os.listdir("/proc/self/task")) == before
        PCA(2).fit(x)
        time.sleep(0.1)
        assert our_threads() == 3
    """
    run(script, OMP_NUM_THREADS="3")


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_stops_a_long_fit_and_other_threads_run_meanwhile():
    script = """
        pca = PCA(2).partial_fit(x)
        # Memory that is never written costs nothing, and these jobs would take many minutes.
        endless = np.zeros((400_000, 4_096), "u1")
        for job in (pca.fit, PCA(2).partial_fit):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            start = time.process_time()
            try:
                with threadpool_limits(2, user_api="wgpca"):
                    job(endless)
            except KeyboardInterrupt:
                # An uninterrupted call would raise it too, but only at its end.
                assert time.process_time() - start < 10
            else:
                raise AssertionError("the fit was not stopped")
        assert pca.partial_fit(x).n_samples_ == 2 * len(x)
    """
    run(script)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_signals_stop_a_transform_of_rows_with_holes():
    script = """
        rng = np.random.default_rng(0)
        rows = rng.standard_normal((60_000, 400))
        pca, ticks = PCA(200, missing="mean").fit(rows[:1_000]), iter(range(10))
        rows[rng.random(rows.shape) < 0.3] = np.nan

        # Signals that wait for the end of a call run the handler once, not ten times.
        def tick(*_):
            next(ticks)
            signal.setitimer(signal.ITIMER_REAL, 0.05)

        signal.signal(signal.SIGALRM, tick)
        tick()
        try:
            with threadpool_limits(1, user_api="wgpca"):
                pca.transform(rows)
        except StopIteration:
            pass
        else:
            raise AssertionError("it ran to its end")
    """
    run(script)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_signals_stop_a_long_em_fit_of_a_small_table():
    script = """
        table, chance = np.random.default_rng(0).random((2, 2_000, 100))
        table[chance < 0.4] = np.nan
        ticks = iter(range(9))
        # Signals that wait for the end of a call run the handler once, not ten times.
        signal.signal(signal.SIGALRM, lambda *_: next(ticks))
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        try:
            PCA(40, missing="em").fit(table)
        except StopIteration:
            pass
        else:
            raise AssertionError("the fit was not stopped")
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    """
    run(script)


@needs_fork
def test_a_child_forked_while_threads_are_fitting_works():
    script = """
        pca, is_done = PCA(3).fit(x), threading.Event()
        expected = PCA(3).fit_transform(x)

        def solve_on_new_threads():
            return PCA().fit(x.reshape(-1, 256)[:300])

        def keep_busy():
            global pca
            while not is_done.is_set():
                pca = PCA(3).fit(x)
                pca.transform(x)
                solve_on_new_threads()

        threads = [threading.Thread(target=keep_busy, daemon=True) for _ in range(3)]
        [thread.start() for thread in threads]
        def both():
            solve_on_new_threads()
            return np.array_equal([PCA(3).fit_transform(x), pca.transform(x)], [expected] * 2)
        for _ in range(20):
            in_child(lambda: in_child(both) or both())
        is_done.set()
        [thread.join() for thread in threads]
    """
    run(script, RAYON_NUM_THREADS="4")


@needs_fork
def test_a_child_forked_while_the_gpu_starts_or_after_never_hangs(gpu):
    script = """
        def on_the_gpu():
            try:
                return PCA(2, backend="gpu").fit(x).backend_ == "gpu"
            except GpuError as error:
                return "forked" in str(error)

        large = np.random.default_rng(0).integers(256, size=(30_000, 1_024), dtype="u1")
        starter = threading.Thread(target=on_the_gpu)
        starter.start()
        while not any("vulkan" in line for line in open("/proc/self/maps")):
            time.sleep(0.001)
        for _ in range(2):
            in_child(lambda: on_the_gpu() and "forked" in PCA(2).fit(large).cpu_reason_)
            starter.join()
        assert PCA(2, backend="gpu").fit(x).backend_ == "gpu"
    """
    # With one core, `auto` finds the large job worth starting a GPU for.
    run(script, "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")


@needs_fork
def test_running_out_of_memory_raises_memory_error():
    script = """
        import resource
        from wgpca import plot

        def runs_out(job, megabytes=4):
            used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
            before = resource.getrlimit(resource.RLIMIT_AS)
            resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 10**6, before[1]))
            try:
                job()
            except MemoryError:
                return True
            finally:
                resource.setrlimit(resource.RLIMIT_AS, before)

        # Each has 8 MB or more to copy.
        wide, covariance = PCA(15, backend="cpu").fit(x.reshape(32, -1)), np.eye(1_000)
        for job in (
            lambda: wide.components_,
            lambda: wide.loadings_,
            wide.correlations,
            wide.feature_cos2,
            wide.feature_contributions,
            lambda: wide.transform(x.reshape(32, -1)[:1]),
            lambda: PCA(2).fit_covariance(covariance, covariance[0], 2_000),
        ):
            assert runs_out(job)
        assert wide.components_.shape == (15, 80_000)

        # There is room for the scores and the list of labels, but not for their native copies.
        tall = x.reshape(-1, 2)
        pca, labels = PCA(1, backend="cpu").fit(tall), ["a"] * len(tall)
        assert runs_out(lambda: plot.scores(pca, tall, labels), 55)
    """
    # Otherwise malloc has spare room that the limit does not see.
    run(script, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="131072")


def test_a_long_call_works_where_no_thread_can_start():
    script = """
        rows = np.tile(x, (8, 1))
        pca = PCA(2, backend="cpu").fit(rows)
        assert np.allclose(pca.transform(rows)[: len(x)], PCA(2).fit_transform(x), atol=1e-3)
    """
    run(script, RUST_MIN_STACK=str(2**60))


def test_a_wide_dask_fit_needs_no_cluster_and_leaves_dask_working():
    script = """
        import dask.array as da
        assert PCA(2).fit(da.from_array(x.T, (-1, 10_000))).route_ == "gram"
        assert da.ones(3).sum().compute() == 3
    """
    run(script)


def test_joblib_workers_fit_parts_that_merge(x):
    parts = joblib.Parallel(2)(joblib.delayed(PCA(3).fit)(part) for part in np.split(x, 2))
    assert_same_fit(parts[0].merge(parts[1]), PCA(3).fit(x))


@needs_fork
def test_with_no_adapter_gpu_is_an_error_and_auto_is_the_cpu():
    script = """
        assert PCA(2).fit(x).backend_ == "cpu"
        try:
            PCA(2, backend="gpu").fit(x)
        except GpuError as error:
            assert "no GPU" in str(error)
        else:
            raise AssertionError("it found a GPU")
    """
    run(script, VK_DRIVER_FILES="/nonexistent", VK_ICD_FILENAMES="/nonexistent")
