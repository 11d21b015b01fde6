//! PLINK file sets, and their genotypes as an input.

use std::path::PathBuf;

use pyo3::prelude::*;
use wgpca::plink;

use crate::{model::Model, run::run};

#[pyclass(frozen, module = "wgpca._wgpca")]
pub struct Cohort(plink::Cohort);

#[pyclass(frozen, module = "wgpca._wgpca")]
pub struct Genotypes(pub wgpca::Genotypes<'static>);

#[pymethods]
impl Cohort {
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Self> {
        run(py, || plink::Cohort::open(paths)).map(Self)
    }

    /// Each person's FID and IID.
    fn people(&self) -> Vec<(&str, &str)> {
        self.0.people().iter().map(|person| (&*person.family, &*person.id)).collect()
    }

    fn autosomal(&self, py: Python<'_>, autosomes: u32) -> PyResult<Genotypes> {
        run(py, || self.0.clone().autosomal(autosomes)).map(|cohort| Genotypes(cohort.genotypes().clone()))
    }

    /// Also returns how many of the model's variants are unmatched.
    fn matched_to(&self, py: Python<'_>, model: &Model) -> PyResult<(Genotypes, usize)> {
        run(py, || self.0.matched_to(&model.0))
            .map(|matched| (Genotypes(matched.genotypes), matched.unmatched))
    }
}

#[pymethods]
impl Genotypes {
    #[getter]
    pub fn shape(&self) -> (usize, usize) {
        (self.0.n_people(), self.0.n_variants())
    }

    /// That of their results.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, numpy::PyArrayDescr> {
        numpy::dtype::<f32>(py)
    }
}
