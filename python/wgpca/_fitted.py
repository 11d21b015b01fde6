"""What an estimator has learnt: a model, a stream that further rows can join, or both."""

import os
import threading
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._input import FLOAT64, Array, Dtype, Matrix, result_dtype
from ._options import Options
from ._wgpca import Model, Stream, fit

# `fit` keeps the moments of up to this many columns. They add 4·d² bytes to a pickle.
MOST_RESUMABLE_COLUMNS = 1_024


class ProcessLock:
    """One lock for each process, because a forked child may inherit a lock that is held."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    @property
    def lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())


class Fitted:
    """A stream is solved when its model is needed, so no batch waits for the eigensolver."""

    def __init__(
        self,
        options: Options,
        n_features: int,
        dtype: Dtype | None,
        model: Model | None = None,
        stream: Stream | bytes | None = None,
    ) -> None:
        self.options = options
        self.n_features = n_features
        # That of the results for the training data. A model from a file does not know it.
        self.dtype = dtype
        self._model = model
        # Unpickling leaves it as bytes, since most estimators never take more rows.
        self._stream = stream
        self._attributes: dict[str, Any] = {}
        self._variants: dict[tuple[bool, str, str], Model] = {}
        self._guard = ProcessLock()

    @classmethod
    def of(
        cls, options: Options, x: Matrix, weights: Array | None, dtype: Dtype, with_scores: bool
    ) -> tuple["Fitted", Array | None]:
        columns = x.shape[1]
        resumable = columns <= MOST_RESUMABLE_COLUMNS
        model, stream, scores = fit(options, x, weights, resumable, dtype if with_scores else None)
        if options.missing == "em" and not model.attribute("converged"):
            warnings.warn("`em` stopped before the model settled.", ConvergenceWarning, stacklevel=4)
        return cls(options, columns, dtype, model, stream), scores

    @property
    def model(self) -> Model:
        model = self._model
        if model is None:
            with self._guard.lock:
                model = self._model = self._model or self._open_stream().finish()
        return model

    def model_with(self, whiten: bool, backend: str, device: str) -> Model:
        """These parameters can change after the fit. An unpickled model has forgotten its device."""
        options = self.options
        if whiten == options.whiten and backend == options.backend and not (device or options.device):
            return self.model
        variants, key = self._variants, (whiten, backend, device)
        if key not in variants:
            variants[key] = self.model.with_settings(whiten, backend).with_device(device)
        return variants[key]

    def attribute(self, name: str) -> Any:
        # If another thread adds rows meanwhile, the stale value goes into a cache that was dropped.
        attributes = self._attributes
        if name not in attributes:
            attributes[name] = self.copy_of_attribute(name)
        return attributes[name]

    def copy_of_attribute(self, name: str) -> Any:
        """An array owns its values."""
        value = self.model.attribute(name)
        if not isinstance(value, float | np.ndarray):
            return value
        copy = np.array(value, self.dtype or FLOAT64)
        return copy if copy.ndim else copy[()]

    def cast(self, values: Array) -> Array:
        return values.astype(self.dtype or FLOAT64, copy=False)

    def wider(self, dtype: Dtype) -> Dtype:
        """Of this and the training data's, as in scikit-learn."""
        return FLOAT64 if self.dtype is not None and self.dtype == FLOAT64 else dtype

    def dtype_for(self, x: Matrix) -> Dtype:
        """That of the results for `x`."""
        return self.wider(result_dtype(x))

    def push(self, options: Options, x: Matrix, weights: Array | None) -> None:
        with self._guard.lock:
            stream = self._stream_under(options)
            stream.push(x, weights)
            self._grow(options, stream, result_dtype(x))

    def merge(self, options: Options, saved: bytes, columns: int, dtype: Dtype) -> None:
        with self._guard.lock:
            stream = self._stream_under(options)
            stream.merge(Stream(options, columns, saved))
            self._grow(options, stream, dtype)

    def saved_stream(self) -> bytes:
        with self._guard.lock:
            return self._stream if isinstance(self._stream, bytes) else self._open_stream().to_bytes()

    def _open_stream(self) -> Stream:
        if self._stream is None:
            raise ValueError(
                "This model has no moments for more rows to join; build it with `partial_fit` from "
                "the start. `fit` keeps them only for dense data with no filled holes, up to "
                f"{MOST_RESUMABLE_COLUMNS:,} columns and at least as many rows. `load`, `truncate` "
                "and `fit_covariance` give none."
            )
        if isinstance(self._stream, bytes):
            self._stream = Stream(self.options, self.n_features, self._stream)
        return self._stream

    def _stream_under(self, options: Options) -> Stream:
        is_same = options == self.options
        stream = self._open_stream() if is_same else Stream(options, self.n_features)
        # A batch cannot be read again if float32 turns out too coarse.
        stream.compute_in_f64(options.may_choose_f64)
        if not is_same:
            stream.merge(self._open_stream())
        return stream

    def _grow(self, options: Options, stream: Stream, dtype: Dtype) -> None:
        self.options, self._stream, self._model = options, stream, None
        self.dtype = self.wider(dtype)
        self._attributes, self._variants = {}, {}

    def __copy__(self) -> "Fitted":
        """Further rows reach only one of the two."""
        saved = None if self._stream is None else self.saved_stream()
        return Fitted(self.options, self.n_features, self.dtype, self._model, saved)

    def to_builtins(self) -> dict[str, Any]:
        """What a pickle holds. skops trusts these types, and can save no native object."""
        twin = self.__copy__()
        return {
            "options": twin.options._asdict(),
            "n_features": twin.n_features,
            "dtype": None if twin.dtype is None else twin.dtype.name,
            "model": twin._model and twin._model.to_bytes(),
            "stream": twin._stream,
        }

    @classmethod
    def from_builtins(cls, saved: dict[str, Any]) -> "Fitted":
        dtype, model = saved["dtype"], saved["model"]
        return cls(
            Options(**saved["options"]),
            saved["n_features"],
            None if dtype is None else np.dtype(dtype),
            None if model is None else Model(model),
            saved["stream"],
        )
