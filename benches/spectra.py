"""Data with the spectra that are easy and hard for an eigensolver."""

import gzip
from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.sparse
from contenders import Array
from peers import FASHION_MNIST
from sklearn.datasets import load_sample_images


def flat(rows: int, columns: int) -> Array:
    return np.random.default_rng(1).standard_normal((rows, columns), np.float32)


def power_law(rows: int, columns: int) -> Array:
    """Normal data whose i-th variance is 1/i, along axes that mix all the columns."""
    spreads = np.random.default_rng(2).permutation(np.arange(1, columns + 1, dtype="f4") ** -0.5)
    return scipy.fft.dct(flat(rows, columns) * spreads, norm="ortho", axis=1)


def photo_patches(rows: int, columns: int) -> Array:
    """Grey squares from scikit-learn's two sample photographs. Their values are not whole."""
    rng, side = np.random.default_rng(3), int(np.ceil(np.sqrt(columns)))
    photos = np.stack(load_sample_images().images).mean(3, dtype="f4") / 255
    squares = np.lib.stride_tricks.sliding_window_view(photos, (side, side), (1, 2))
    chosen = squares[tuple(rng.integers(size, size=rows) for size in squares.shape[:3])]
    return np.ascontiguousarray(chosen.reshape(rows, -1)[:, :columns])


SPECTRA: dict[str, Callable[[int, int], Array]] = {
    "flat": flat,
    "power law": power_law,
    "photos": photo_patches,
}


def fashion_mnist() -> Array:
    pixels = np.frombuffer(gzip.decompress(FASHION_MNIST.read_bytes()), np.uint8, offset=16)
    return pixels.reshape(-1, 784)


def one_hot(rows: int, columns: int) -> Array:
    """One random category a row. Categories with equal counts give repeated eigenvalues."""
    categories = np.random.default_rng(4).integers(columns, size=rows)
    return scipy.sparse.csr_array((np.ones(rows), categories, np.arange(rows + 1)), (rows, columns))


def with_share(x: Array, share: float, value: float) -> Array:
    """With `value` in about this share of the cells, which include those of any smaller share."""
    return np.where(
        np.random.default_rng(5).random(x.shape, np.float32) < share, np.float32(value), x
    )
