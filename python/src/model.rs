//! A fitted model. The methods have the library's names, and its documentation.

use std::path::PathBuf;

use numpy::{IntoPyArray, ToPyArray};
use pyo3::{
    IntoPyObjectExt,
    exceptions::PyAttributeError,
    prelude::*,
    types::{PyBytes, PyDict, PyType},
};
use wgpca::{AnyInput, Backend, Keep, Missing, nalgebra::DMatrix};

use crate::{
    error::exception,
    input::{Matrix, Weights},
    memory::check_room,
    options::{Options, choice},
    output::{Dtype, Table, Vector, array, bytes, with_float, written},
    parts::Parts,
    run::{Cost, Interrupt, run},
};

#[pyclass(frozen, module = "wgpca._wgpca")]
pub struct Model(pub wgpca::Model);

impl Model {
    /// Runs a job that projects this many rows.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        rows: usize,
        job: impl FnOnce(&wgpca::Model) -> wgpca::Result<R> + Send,
    ) -> PyResult<R> {
        let (model, interrupt) = (&self.0, Interrupt::default());
        // Each row with holes has a least-squares problem of its own.
        let solves = matches!(model.missing(), Missing::Mean | Missing::Em);
        let cost = Cost::of_product(rows, model.n_features(), model.n_components()).times(if solves {
            8.0 + model.n_components() as f64
        } else {
            1.0
        });
        // Other threads share the model, and Ctrl-C must not stop their calls.
        let own = cost.is_long().then(|| model.clone().with_progress(interrupt.callback()));
        interrupt.run(py, cost, || job(own.as_ref().unwrap_or(model)))
    }

    fn of_rows<R: Send>(
        &self,
        py: Python<'_>,
        x: Matrix<'_>,
        job: impl FnOnce(&wgpca::Model, &AnyInput<'_, f64>) -> wgpca::Result<R> + Send,
    ) -> PyResult<R> {
        let input = x.input()?;
        self.run(py, x.shape.0, |model| job(model, &input))
    }

    fn table<'py>(
        &self,
        py: Python<'py>,
        job: impl FnOnce(&wgpca::Model) -> wgpca::Result<DMatrix<f64>> + Send,
    ) -> PyResult<Table<'py>> {
        Ok(array(py, self.run(py, 0, job)?))
    }

    /// A d×k table, which the library works out from at most one other.
    fn column_table<'py>(
        &self,
        py: Python<'py>,
        table: fn(&wgpca::Model) -> DMatrix<f64>,
    ) -> PyResult<Table<'py>> {
        check_room(2 * self.0.components().len())?;
        Ok(array(py, table(&self.0)))
    }

    /// One that would be NaN for an edited model.
    fn table_of_features<'py>(
        &self,
        py: Python<'py>,
        table: fn(&wgpca::Model) -> DMatrix<f64>,
    ) -> PyResult<Table<'py>> {
        self.0.check_unedited().map_err(exception)?;
        self.column_table(py, table)
    }

    /// A value for each column.
    fn column_vector<'py>(
        &self,
        py: Python<'py>,
        values: fn(&wgpca::Model) -> Vec<f64>,
    ) -> PyResult<Vector<'py>> {
        check_room(self.0.n_features())?;
        Ok(values(&self.0).into_pyarray(py))
    }
}

#[pymethods]
impl Model {
    /// From the contents of a model's file.
    #[new]
    fn new(py: Python<'_>, saved: &[u8]) -> PyResult<Self> {
        run(py, || wgpca::Model::from_bytes(saved)).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (self.to_bytes(py)?,)))
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        bytes(py, &self.run(py, 0, wgpca::Model::to_bytes)?)
    }

    #[staticmethod]
    fn assemble(py: Python<'_>, options: Options, parts: Parts<'_>) -> PyResult<Self> {
        let parts = parts.copied()?;
        run(py, || options.pca().assemble(parts)).map(Self)
    }

    fn with_parts(&self, py: Python<'_>, parts: Parts<'_>) -> PyResult<Self> {
        let parts = parts.copied()?;
        self.run(py, 0, |model| model.with_parts(parts)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || wgpca::Model::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.run(py, 0, |model| model.save(path))
    }

    fn truncate(&self, py: Python<'_>, options: Options) -> PyResult<Self> {
        // Parallel analysis simulates a hundred square matrices.
        let is_simulated = matches!(options.keep(), Keep::Parallel { .. });
        let rows = if is_simulated { 100 * self.0.n_features() } else { 0 };
        self.run(py, rows, |model| model.truncate(options.keep())).map(Self)
    }

    fn with_settings(&self, whiten: bool, #[pyo3(from_py_with = choice)] backend: Backend) -> Self {
        Self(self.0.clone().with_whiten(whiten).with_backend(backend))
    }

    fn with_device(&self, name: &str) -> Self {
        Self(self.0.clone().with_device(name))
    }

    /// The estimator's parameters that would fit it again.
    fn parameters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (model, parameters) = (&self.0, PyDict::new(py));
        let (backend, precision) = (model.requested_backend(), model.requested_precision());
        parameters.set_item("n_components", model.n_components())?;
        parameters.set_item("whiten", model.whitens())?;
        parameters.set_item("scaling", model.scaling().to_string())?;
        parameters.set_item("ddof", model.ddof())?;
        parameters.set_item("missing", model.missing().to_string())?;
        parameters.set_item("backend", backend.to_string())?;
        parameters.set_item("precision", precision.to_string())?;
        Ok(parameters)
    }

    /// What the library's method of this name returns, but a row counts in `n_samples` by its weight.
    fn attribute<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        let model = &self.0;
        match name {
            "components" => self.column_table(py, |model| model.components().transpose())?.getattr("T"),
            "loadings" => self.column_table(py, wgpca::Model::loadings)?.into_bound_py_any(py),
            "mean" => self.column_vector(py, wgpca::Model::mean)?.into_bound_py_any(py),
            "mean_offset" => self.column_vector(py, wgpca::Model::mean_offset)?.into_bound_py_any(py),
            "feature_variances" => {
                self.column_vector(py, wgpca::Model::feature_variances)?.into_bound_py_any(py)
            }
            "total_weight" => model.total_weight().into_bound_py_any(py),
            "scale" => self.column_vector(py, wgpca::Model::scale)?.into_bound_py_any(py),
            "explained_variance" => model.explained_variance().to_pyarray(py).into_bound_py_any(py),
            "explained_variance_ratio" => {
                model.explained_variance_ratio().into_pyarray(py).into_bound_py_any(py)
            }
            "singular_values" => model.singular_values().into_pyarray(py).into_bound_py_any(py),
            "spectrum" => model.spectrum().map(|spectrum| spectrum.to_pyarray(py)).into_bound_py_any(py),
            "total_variance" => model.total_variance().into_bound_py_any(py),
            "noise_variance" => model.noise_variance().into_bound_py_any(py),
            "n_components" => model.n_components().into_bound_py_any(py),
            "n_features" => model.n_features().into_bound_py_any(py),
            "n_samples" => (model.total_weight().round() as u128).into_bound_py_any(py),
            "feature_names" => model.feature_names().into_bound_py_any(py),
            "rank" => model.rank().into_bound_py_any(py),
            "unresolved" => model.unresolved().into_bound_py_any(py),
            "converged" => model.convergence().is_none_or(|it| it.converged).into_bound_py_any(py),
            "backend" => model.backend().to_string().into_bound_py_any(py),
            "device" => model.device().into_bound_py_any(py),
            "cpu_reason" => model.cpu_reason().into_bound_py_any(py),
            "precision" => model.precision().to_string().into_bound_py_any(py),
            "route" => model.route().to_string().into_bound_py_any(py),
            _ => Err(PyAttributeError::new_err(name.to_owned())),
        }
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        x: Matrix<'py>,
        dtype: Dtype<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let shape = (x.shape.0, self.0.n_components());
        with_float!(dtype, F => {
            let x = x.input::<F>()?;
            Ok(written(py, shape, |scores| self.run(py, shape.0, |model| model.transform_into(&x, scores)))?.0)
        })
    }

    fn partial_scores<'py>(
        &self,
        py: Python<'py>,
        first_column: usize,
        x: Matrix<'_>,
    ) -> PyResult<Table<'py>> {
        Ok(array(py, self.of_rows(py, x, |model, x| model.partial_scores(first_column, x))?))
    }

    fn inverse_transform<'py>(
        &self,
        py: Python<'py>,
        scores: Matrix<'py>,
        dtype: Dtype<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let shape = (scores.shape.0, self.0.n_features());
        with_float!(dtype, F => {
            let scores = scores.input::<F>()?;
            Ok(written(py, shape, |rows| self.run(py, shape.0, |model| model.inverse_transform_into(&scores, rows)))?.0)
        })
    }

    fn reconstruct<'py>(
        &self,
        py: Python<'py>,
        x: Matrix<'py>,
        dtype: Dtype<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Vector<'py>)> {
        with_float!(dtype, F => {
            let input = x.input::<F>()?;
            let found = self.run(py, x.shape.0, |model| model.reconstruct(&input))?;
            Ok((array(py, found.rows).into_any(), found.squared_errors.into_pyarray(py)))
        })
    }

    fn log_likelihoods<'py>(&self, py: Python<'py>, x: Matrix<'py>) -> PyResult<Vector<'py>> {
        Ok(self.of_rows(py, x, |model, x| model.log_likelihoods(x))?.into_pyarray(py))
    }

    fn row_statistics<'py>(&self, py: Python<'py>, x: Matrix<'py>) -> PyResult<(Vector<'py>, Vector<'py>)> {
        let found = self.of_rows(py, x, |model, x| model.row_statistics(x))?;
        Ok((found.hotelling_t2.into_pyarray(py), found.q_residuals.into_pyarray(py)))
    }

    fn alarm_contributions<'py>(
        &self,
        py: Python<'py>,
        x: Matrix<'py>,
    ) -> PyResult<(Table<'py>, Table<'py>)> {
        let found = self.of_rows(py, x, |model, x| model.alarm_contributions(x))?;
        Ok((array(py, found.hotelling_t2), array(py, found.q_residuals)))
    }

    fn row_cos2<'py>(&self, py: Python<'py>, x: Matrix<'py>) -> PyResult<Table<'py>> {
        Ok(array(py, self.of_rows(py, x, |model, x| model.row_cos2(x))?))
    }

    fn row_contributions<'py>(
        &self,
        py: Python<'py>,
        x: Matrix<'py>,
        weights: Weights<'py>,
    ) -> PyResult<Table<'py>> {
        let input = x.weighted::<f64>(&weights)?;
        Ok(array(py, self.run(py, x.shape.0, |model| model.row_contributions(&input))?))
    }

    fn calibrated_limits(&self, py: Python<'_>, normal: Matrix<'_>, confidence: f64) -> PyResult<(f64, f64)> {
        let limits = self.of_rows(py, normal, |model, normal| model.calibrated_limits(normal, confidence))?;
        Ok((limits.hotelling_t2, limits.q_residuals))
    }

    fn t2_limit(&self, py: Python<'_>, confidence: f64) -> PyResult<f64> {
        self.run(py, 0, |model| model.t2_limit(confidence))
    }

    fn q_limit(&self, py: Python<'_>, confidence: f64) -> PyResult<f64> {
        self.run(py, 0, |model| model.q_limit(confidence))
    }

    fn covariance_matrix<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.table(py, wgpca::Model::covariance_matrix)
    }

    fn precision_matrix<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.table(py, wgpca::Model::precision_matrix)
    }

    fn correlations<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.table_of_features(py, wgpca::Model::correlations)
    }

    fn feature_cos2<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.table_of_features(py, wgpca::Model::feature_cos2)
    }

    fn feature_contributions<'py>(&self, py: Python<'py>) -> PyResult<Table<'py>> {
        self.table_of_features(py, wgpca::Model::feature_contributions)
    }
}
