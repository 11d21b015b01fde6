"""The job (standardize, fit, transform) as each peer does it best."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal

import numpy as np

# An array of NumPy, PyTorch or CuPy.
Array = Any
# From data and k to the variances and the scores.
Job = Callable[[Array, int], tuple[Array, Array]]


@dataclass
class Contender:
    name: str
    run: Job
    # "cpu"; "gpu", from host memory to host memory; or "resident", with data and scores on the GPU.
    place: str = "cpu"
    standardizes: bool = True
    load: Callable[[Array], Array] = np.asarray
    to_host: Callable[[Array], Array] = np.asarray


def by_hand(xp: Any, x: Array, k: int) -> tuple[Array, Array]:
    """With one centred copy, and the scaling folded into the small matrices where it can be."""
    n, d = x.shape
    z = x - x.mean(0)
    if n < d:
        z /= xp.sqrt(xp.einsum("ij,ij->j", z, z) / n)
        values, vectors = xp.linalg.eigh(z @ z.T)
        values, vectors = xp.flip(values[-k:], (0,)), xp.flip(vectors[:, -k:], (1,))
        components = z.T @ (vectors / xp.sqrt(values))
        return values / (n - 1), z @ components
    products = z.T @ z
    scale = xp.sqrt(xp.diagonal(products) / n)
    values, vectors = xp.linalg.eigh(products / xp.outer(scale, scale))
    weights = xp.flip(vectors[:, -k:], (1,)) / scale[:, None]
    return xp.flip(values[-k:], (0,)) / (n - 1), z @ weights


def estimators(pca: Any, scaler: Any, x: Array, k: int) -> tuple[Array, Array]:
    model = pca(n_components=k)
    scores = model.fit_transform(scaler().fit_transform(x) if scaler else x)
    return model.explained_variance_, scores


def with_faiss(x: Array, k: int) -> tuple[Array, Array]:
    import faiss

    pca = faiss.PCAMatrix(x.shape[1], k)
    pca.max_points_per_d = len(x)  # Otherwise it subsamples.
    pca.train(x)
    return faiss.vector_to_array(pca.eigenvalues)[:k] / (len(x) - 1), pca.apply(x)


def on_gpu(
    name: str, job: Job, load: Callable[[Array], Array], to_host: Callable[[Array], Array], wait: Any
) -> Iterator[Contender]:
    def from_host(x: Array, k: int) -> tuple[Array, Array]:
        variances, scores = job(load(x), k)
        return to_host(variances), to_host(scores)

    def resident(x: Array, k: int) -> tuple[Array, Array]:
        answer = job(x, k)
        wait()
        return answer

    yield Contender(name, from_host, "gpu")
    yield Contender(name, resident, "resident", load=load, to_host=to_host)


def torch_contenders(device: str) -> Iterator[Contender]:
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        return

    def with_tf32(x: Array, k: int) -> tuple[Array, Array]:
        torch.set_float32_matmul_precision("high")
        try:
            return by_hand(torch, x, k)
        finally:
            torch.set_float32_matmul_precision("highest")

    def low_rank(x: Array, k: int) -> tuple[Array, Array]:
        spread, mean = torch.std_mean(x, 0, correction=0)
        z = (x - mean).div_(spread)
        _, singular, vectors = torch.pca_lowrank(z, q=min(k + 6, *x.shape), center=False)
        return singular[:k] ** 2 / (len(x) - 1), z @ vectors[:, :k]

    def scikit_learn(x: Array, k: int) -> tuple[Array, Array]:
        import sklearn.decomposition
        import sklearn.preprocessing

        solver = "covariance_eigh" if len(x) >= x.shape[1] else "full"
        pca = functools.partial(sklearn.decomposition.PCA, svd_solver=solver)
        with sklearn.config_context(array_api_dispatch=True):
            return estimators(pca, sklearn.preprocessing.StandardScaler, x, k)

    jobs: dict[str, Job] = {
        "PyTorch": functools.partial(by_hand, torch),
        "PyTorch with TF32": with_tf32,
        "torch.pca_lowrank": low_rank,
        "scikit-learn on tensors": scikit_learn,
    }
    wait = torch.get_device_module(device).synchronize
    for name, job in jobs.items():
        yield from on_gpu(
            name, job, lambda x: torch.from_numpy(x).to(device), lambda x: x.cpu().numpy(), wait
        )


def cupy_contenders() -> Iterator[Contender]:
    import cupy

    jobs: dict[str, Job] = {"CuPy": functools.partial(by_hand, cupy)}
    if find_spec("cuml"):
        import cuml.preprocessing

        jobs["cuML"] = functools.partial(estimators, cuml.PCA, cuml.preprocessing.StandardScaler)
    for name, job in jobs.items():
        yield from on_gpu(name, job, cupy.asarray, cupy.asnumpy, cupy.cuda.runtime.deviceSynchronize)


def our_package(backends: list[Literal["cpu", "gpu", "auto"]]) -> Iterator[Contender]:
    if find_spec("wgpca"):
        from wgpca import PCA

        for backend in backends:
            pca = functools.partial(PCA, scaling="standardize", backend=backend)
            yield Contender("wgpca from Python", functools.partial(estimators, pca, None), backend)


def installed_contenders(torch_device: str) -> Iterator[Contender]:
    yield Contender("NumPy by hand", functools.partial(by_hand, np))
    if find_spec("sklearn"):
        from sklearn.decomposition import PCA
        from sklearn.preprocessing import StandardScaler

        yield Contender("StandardScaler + PCA", functools.partial(estimators, PCA, StandardScaler))
        centring = functools.partial(estimators, PCA, None)
        yield Contender("PCA, centring only", centring, standardizes=False)
    if find_spec("faiss"):
        yield Contender("faiss, centring only", with_faiss, standardizes=False)
    if find_spec("torch"):
        yield from torch_contenders(torch_device)
    if find_spec("cupy"):
        yield from cupy_contenders()
