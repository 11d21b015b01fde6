//! The library's plots, as SVG.

use std::path::PathBuf;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::{prelude::*, pybacked::PyBackedStr, types::PyList};
use wgpca::{AnyInput, Limits, plot};

use crate::{
    input::Matrix,
    memory::{copied, with_capacity},
    model::Model,
    run::run,
};

type Components = Option<(usize, usize)>;

/// `wgpca.plot._Rows`.
#[derive(FromPyObject)]
pub struct Rows<'py> {
    scores: PyReadonlyArray2<'py, f64>,
    #[pyo3(from_py_with = strings)]
    names: Vec<PyBackedStr>,
    #[pyo3(from_py_with = strings)]
    labels: Vec<PyBackedStr>,
    are_groups: bool,
    legend: String,
}

impl Rows<'_> {
    fn draw(
        &self,
        model: &Model,
        components: Components,
        finish: impl FnOnce(plot::Scatter<'_>) -> wgpca::Result<String> + Send,
    ) -> PyResult<String> {
        let (Self { names, labels, are_groups, legend, .. }, scores) =
            (self, copied(self.scores.as_array())?);
        run(self.scores.py(), || {
            let mut scatter = plot::Scatter::new(&model.0, &scores)?.legend(legend);
            if let Some((across, up)) = components {
                scatter = scatter.components(across, up)?;
            }
            if !names.is_empty() {
                scatter = scatter.names(names)?;
            }
            finish(match (labels.is_empty(), are_groups) {
                (true, _) => scatter,
                (_, true) => scatter.groups(labels)?,
                (_, false) => scatter.labels(labels)?,
            })
        })
    }
}

#[pyfunction]
pub fn scree(py: Python<'_>, model: &Model) -> PyResult<String> {
    run(py, || model.0.check_unedited().map(|()| plot::scree(&model.0)))
}

#[pyfunction]
pub fn save_plot(py: Python<'_>, path: PathBuf, svg: &str) -> PyResult<()> {
    run(py, || plot::save(path, svg))
}

/// A biplot if there are names for `arrows`.
#[pyfunction]
pub fn scatter(
    model: &Model,
    rows: Rows<'_>,
    components: Components,
    #[pyo3(from_py_with = strings)] arrows: Vec<PyBackedStr>,
) -> PyResult<String> {
    rows.draw(model, components, |scatter| {
        Ok(if arrows.is_empty() { scatter } else { scatter.arrows(&arrows)? }.to_svg())
    })
}

#[pyfunction]
pub fn pairs(model: &Model, rows: Rows<'_>) -> PyResult<String> {
    rows.draw(model, None, |scatter| Ok(scatter.pairs()))
}

#[pyfunction]
pub fn outliers(
    model: &Model,
    rows: Rows<'_>,
    x: Matrix<'_>,
    confidence: f64,
    training: bool,
) -> PyResult<String> {
    let x: AnyInput<'_, f64> = x.input()?;
    rows.draw(model, None, |scatter| {
        let model = model.0.for_monitoring()?;
        let t2_limit =
            if training { model.training_t2_limit(confidence) } else { model.t2_limit(confidence) };
        scatter.outliers(&model.row_statistics(&x)?, Limits::new(t2_limit?, model.q_limit(confidence)?))
    })
}

/// Each of the supplementary `variables` has a name, and a value for each row of `scores`.
#[pyfunction]
pub fn circle(
    model: &Model,
    #[pyo3(from_py_with = strings)] names: Vec<PyBackedStr>,
    components: Components,
    scores: PyReadonlyArray2<'_, f64>,
    variables: Vec<(String, PyReadonlyArray1<'_, f64>)>,
) -> PyResult<String> {
    let variables = variables.iter().map(|(name, values)| Ok((name, values.as_slice()?)));
    let (py, variables, scores) =
        (scores.py(), variables.collect::<PyResult<Vec<_>>>()?, copied(scores.as_array())?);
    run(py, || {
        let variables = variables.iter().map(|(name, values)| plot::Supplementary::of(name, values, &scores));
        let variables = variables.collect::<wgpca::Result<Vec<_>>>()?;
        let mut features = plot::Features::new(&model.0, &names)?;
        if let Some((across, up)) = components {
            features = features.components(across, up)?;
        }
        Ok(variables.iter().try_fold(features, plot::Features::supplementary)?.circle())
    })
}

#[pyfunction]
pub fn curves(
    py: Python<'_>,
    model: &Model,
    #[pyo3(from_py_with = strings)] names: Vec<PyBackedStr>,
    positions: Option<Vec<f64>>,
) -> PyResult<String> {
    run(py, || {
        let features = plot::Features::new(&model.0, &names)?;
        Ok(positions.iter().try_fold(features, |features, positions| features.positions(positions))?.curves())
    })
}

fn strings(list: &Bound<'_, PyAny>) -> PyResult<Vec<PyBackedStr>> {
    let list = list.cast::<PyList>()?;
    let mut strings = with_capacity(list.len())?;
    for item in list {
        strings.push(item.extract()?);
    }
    Ok(strings)
}
