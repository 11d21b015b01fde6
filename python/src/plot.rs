//! The library's plots, as SVG.

use std::path::PathBuf;

use numpy::{PyReadonlyArray2, ndarray::Dimension, prelude::*};
use pyo3::prelude::*;
use wgpca::{nalgebra::DMatrix, plot};

use crate::{model::Model, run::run};

#[pyfunction]
pub fn scree(py: Python<'_>, model: &Model) -> String {
    plot::scree(&model.get(py))
}

#[pyfunction]
pub fn save_plot(py: Python<'_>, path: PathBuf, svg: &str) -> PyResult<()> {
    run(py, || plot::save(path, svg))
}

/// The `scores` are in Fortran order.
#[pyfunction]
pub fn scatter(
    py: Python<'_>,
    model: &Model,
    scores: PyReadonlyArray2<'_, f64>,
    components: Option<(usize, usize)>,
    labels: Option<Vec<String>>,
    arrows: Option<Vec<String>>,
) -> PyResult<String> {
    let (model, (rows, columns), values) = (model.get(py), scores.dims().into_pattern(), scores.as_slice()?);
    run(py, || {
        let scores = DMatrix::from_column_slice(rows, columns, values);
        let mut scatter = plot::Scatter::new(&model, &scores)?;
        if let Some((across, up)) = components {
            scatter = scatter.components(across, up)?;
        }
        if let Some(labels) = &labels {
            scatter = scatter.labels(labels)?;
        }
        if let Some(names) = &arrows {
            scatter = scatter.arrows(names)?;
        }
        Ok(scatter.to_svg())
    })
}
