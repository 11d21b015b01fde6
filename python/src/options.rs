//! The options of a fit, from `wgpca._options.Options`.

use std::str::FromStr;

use pyo3::{prelude::*, pybacked::PyBackedStr};
use wgpca::{Error, Keep, Missing, Pca};

use crate::{error::exception, run::Cost};

#[derive(FromPyObject)]
pub struct Options {
    #[pyo3(from_py_with = choice)]
    keep: Keep,
    seed: u64,
    #[pyo3(from_py_with = choice)]
    scaling: wgpca::Scaling,
    ddof: u8,
    whiten: bool,
    whole_spectrum: bool,
    #[pyo3(from_py_with = choice)]
    backend: wgpca::Backend,
    #[pyo3(from_py_with = choice)]
    precision: wgpca::Precision,
    #[pyo3(from_py_with = choice)]
    missing: Missing,
    feature_names: Option<Vec<String>>,
    device: String,
}

pub fn choice<T: FromStr<Err = Error>>(word: &Bound<'_, PyAny>) -> PyResult<T> {
    word.extract::<PyBackedStr>()?.parse().map_err(exception)
}

impl Options {
    pub fn keep(&self) -> Keep {
        match self.keep {
            Keep::Parallel { .. } => Keep::Parallel { seed: self.seed },
            keep => keep,
        }
    }

    pub fn pca(&self) -> Pca {
        let pca = Pca::new(self.keep())
            .scaling(self.scaling)
            .ddof(self.ddof)
            .whiten(self.whiten)
            .whole_spectrum(self.whole_spectrum)
            .backend(self.backend)
            .device(&self.device)
            .precision(self.precision)
            .missing(self.missing);
        match &self.feature_names {
            Some(names) => pca.feature_names(names),
            None => pca,
        }
    }

    /// Of fitting a matrix of this shape.
    pub fn cost(&self, (rows, columns): (usize, usize)) -> Cost {
        let repeats = self.missing == Missing::Em || matches!(self.keep, Keep::Parallel { .. });
        // The eigensolver's arithmetic is far slower than that of the passes.
        let order = rows.min(columns);
        Cost::of_product(rows + 32 * order, columns, order).times(if repeats { 1_000.0 } else { 1.0 })
    }
}
