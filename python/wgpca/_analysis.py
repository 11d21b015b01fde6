"""What people work out after the fit.

It is all in the model's scaled units, unless it says otherwise, and none of it depends on whitening.
"""

from typing import Any, NamedTuple

import numpy as np

from ._estimator import FittedEstimator
from ._input import FLOAT64, Array, Data, Dtype, Matrix, is_dask
from ._options import device_name
from ._weights import as_weights
from ._wgpca import Model


class T2AndQ(NamedTuple):
    """The values, the limits or the contributions of the two statistics that raise alarms."""

    hotelling_t2: Any
    q_residuals: Any


class Reconstruction(NamedTuple):
    """Both in the original units."""

    rows: Array
    squared_errors: Array


class Analysis(FittedEstimator):
    def score_samples(self, X: Data) -> Any:
        """The log-likelihood of each row under probabilistic PCA."""
        return self._apply(_log_likelihoods, self._new_rows(X, may_be_lazy=True))

    def score(self, X: Data, y: object = None) -> float:
        """The mean of `score_samples`, over the rows that are not dropped."""
        return float(np.nanmean(self.score_samples(X), dtype=np.float64))

    def get_covariance(self) -> Array:
        """The d×d covariance of probabilistic PCA."""
        return self._require_fitted().cast(self._model().covariance_matrix())

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        return self._require_fitted().cast(self._model().precision_matrix())

    def hotelling_t2(self, X: Data) -> Any:
        """For each row, the sum of each squared score over its component's variance."""
        return self.row_statistics(X).hotelling_t2

    def q_residuals(self, X: Data) -> Any:
        """For each row, the squared distance from the components."""
        return self.row_statistics(X).q_residuals

    def row_statistics(self, X: Data) -> T2AndQ:
        """`hotelling_t2` and `q_residuals`, for the time of one."""
        x, model = self._new_rows(X, may_be_lazy=True), self._model()
        if is_dask(x):
            from . import _dask

            device = device_name(self.device)
            return T2AndQ(*_dask.map_rows(_row_statistics, model, device, x, FLOAT64, 2).T)
        return T2AndQ(*model.row_statistics(x))

    def t2_limit(self, confidence: float) -> float:
        """The T² that a new, normal row stays under."""
        return self._model().t2_limit(confidence)

    def q_limit(self, confidence: float) -> float:
        """Jackson and Mudholkar's limit for Q. From 192 columns, it may need `whole_spectrum`."""
        return self._model().q_limit(confidence)

    def limits(self, confidence: float) -> T2AndQ:
        """`t2_limit` and `q_limit`."""
        return T2AndQ(self.t2_limit(confidence), self.q_limit(confidence))

    def calibrated_limits(self, normal: Data, confidence: float) -> T2AndQ:
        """Limits from held-out `normal` rows, which assume no distribution."""
        return T2AndQ(*self._model().calibrated_limits(self._new_rows(normal), confidence))

    def alarm_contributions(self, X: Data) -> T2AndQ:
        """n×d twice: what each feature adds to each row's T² and Q."""
        return T2AndQ(*self._model().alarm_contributions(self._new_rows(X)))

    def reconstruct(self, X: Data) -> Reconstruction:
        """The rows from the kept components alone, with any holes filled, and each one's error."""
        x = self._new_rows(X)
        return Reconstruction(*self._model().reconstruct(x, self._require_fitted().dtype_for(x)))

    def correlations(self) -> Array:
        """d×k: the correlation of each feature with each component."""
        return self._model().correlations()

    def feature_cos2(self) -> Array:
        """d×k: the share of each feature's variance that each component explains."""
        return self._model().feature_cos2()

    def feature_contributions(self) -> Array:
        """d×k: the percentage of each component that each feature makes up."""
        return self._model().feature_contributions()

    def row_cos2(self, X: Data) -> Array:
        """n×k: each component's share of each row's squared distance from the mean."""
        return self._model().row_cos2(self._new_rows(X))

    def row_contributions(self, X: Data, sample_weight: Data = None) -> Array:
        """n×k: the percentage of each component's variance that each training row makes up."""
        x = self._new_rows(X)
        return self._model().row_contributions(x, as_weights(sample_weight, x))


def _log_likelihoods(model: Model, x: Matrix, dtype: Dtype) -> Array:
    return model.log_likelihoods(x).astype(dtype, copy=False)


def _row_statistics(model: Model, x: Matrix, _: Dtype) -> Array:
    return np.column_stack(model.row_statistics(x))
