//! The library's plots, as SVG.

use std::path::PathBuf;

use numpy::PyReadonlyArray2;
use pyo3::{prelude::*, pybacked::PyBackedStr, types::PyList};
use wgpca::plot;

use crate::{
    memory::{copied, with_capacity},
    model::Model,
    run::run,
};

#[pyfunction]
pub fn scree(model: &Model) -> String {
    plot::scree(&model.0)
}

#[pyfunction]
pub fn save_plot(py: Python<'_>, path: PathBuf, svg: &str) -> PyResult<()> {
    run(py, || plot::save(path, svg))
}

#[pyfunction]
pub fn scatter(
    py: Python<'_>,
    model: &Model,
    scores: PyReadonlyArray2<'_, f64>,
    components: Option<(usize, usize)>,
    labels: Option<Bound<'_, PyList>>,
    arrows: Option<Bound<'_, PyList>>,
) -> PyResult<String> {
    let scores = copied(scores.as_array())?;
    let (labels, arrows) = (labels.map(strings).transpose()?, arrows.map(strings).transpose()?);
    run(py, || {
        let mut scatter = plot::Scatter::new(&model.0, &scores)?;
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

fn strings(list: Bound<'_, PyList>) -> PyResult<Vec<PyBackedStr>> {
    let mut strings = with_capacity(list.len())?;
    for item in list {
        strings.push(item.extract()?);
    }
    Ok(strings)
}
