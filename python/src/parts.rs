//! A model's arrays, from `wgpca._edits.Parts`.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::memory::copied;

/// NaN stands for what is not known.
#[derive(FromPyObject)]
pub struct Parts<'py> {
    components: PyReadonlyArray2<'py, f64>,
    mean: PyReadonlyArray1<'py, f64>,
    scale: PyReadonlyArray1<'py, f64>,
    explained_variance: PyReadonlyArray1<'py, f64>,
    noise_variance: f64,
    total_weight: f64,
}

impl Parts<'_> {
    pub fn copied(&self) -> PyResult<wgpca::Parts> {
        let known = |value: f64| (!value.is_nan()).then_some(value);
        let mut parts = wgpca::Parts::new(copied(self.components.as_array())?, self.mean.as_array().to_vec());
        parts.scale = self.scale.as_array().to_vec();
        parts.explained_variance = self.explained_variance.as_array().iter().copied().map(known).collect();
        (parts.noise_variance, parts.total_weight) = (known(self.noise_variance), known(self.total_weight));
        Ok(parts)
    }
}
