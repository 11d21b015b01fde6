//! Fitting data that is all at hand.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use wgpca::Keep;

use crate::{
    input::{Matrix, Weights},
    memory::copied,
    model::Model,
    options::Options,
    output::{Dtype, Float, array, with_float, written},
    run::{Cost, Interrupt},
    stream::Stream,
};

/// Returns the model, a stream that can go on from it, and the scores if they have a `dtype`.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    options: Options,
    x: Matrix<'py>,
    weights: Weights<'py>,
    resumable: bool,
    dtype: Option<Dtype<'py>>,
) -> PyResult<(Model, Option<Stream>, Option<Bound<'py, PyAny>>)> {
    let interrupt = Interrupt::default();
    let pca = options.pca().resumable(resumable).progress(interrupt.callback());
    let job = Job { py, pca, interrupt: &interrupt, cost: options.cost(x.shape), x: &x, weights: &weights };
    let (scores, mut model) = match dtype {
        None => (None, job.fit()?),
        Some(dtype) => {
            let (scores, model) = with_float!(dtype, F => job.fit_transform::<F>(options.keep())?);
            (Some(scores), model)
        }
    };
    let stream = model.take_stream().map(|stream| Stream::of(stream, options, x.shape.1, interrupt));
    Ok((Model(model), stream, scores))
}

struct Job<'a, 'py> {
    py: Python<'py>,
    pca: wgpca::Pca,
    interrupt: &'a Interrupt,
    cost: Cost,
    x: &'a Matrix<'py>,
    weights: &'a Weights<'py>,
}

impl<'py> Job<'_, 'py> {
    fn fit(self) -> PyResult<wgpca::Model> {
        let x = self.x.weighted::<f64>(self.weights)?;
        self.interrupt.run(self.py, self.cost, || self.pca.fit(&x))
    }

    fn fit_transform<F: Float>(self, keep: Keep) -> PyResult<(Bound<'py, PyAny>, wgpca::Model)> {
        let Self { py, pca, interrupt, cost, x: &Matrix { shape: (rows, columns), .. }, .. } = self;
        let x = self.x.weighted::<F>(self.weights)?;
        match keep {
            Keep::Count(count) if count <= rows.min(columns) => written(py, (rows, count), |scores| {
                interrupt.run(py, cost, || pca.fit_transform_into(&x, scores))
            }),
            // Only the fit can tell how wide the scores are.
            _ => {
                let (model, scores) = interrupt.run(py, cost, || pca.fit_transform(&x))?;
                Ok((array(py, scores).into_any(), model))
            }
        }
    }
}

#[pyfunction]
pub fn fit_covariance(
    py: Python<'_>,
    options: Options,
    covariance: PyReadonlyArray2<'_, f64>,
    mean: PyReadonlyArray1<'_, f64>,
    n_samples: u64,
) -> PyResult<Model> {
    let (interrupt, covariance, mean) =
        (Interrupt::default(), copied(covariance.as_array())?, mean.as_slice()?);
    let (pca, cost) = (options.pca().progress(interrupt.callback()), options.cost(covariance.shape()));
    interrupt.run(py, cost, || pca.fit_covariance(&covariance, mean, n_samples)).map(Model)
}

#[pyfunction]
pub fn standardize<'py>(
    py: Python<'py>,
    options: Options,
    x: Matrix<'py>,
    dtype: Dtype<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let (interrupt, cost) = (Interrupt::default(), Cost::of_product(x.shape.0, x.shape.1, 1));
    let pca = options.pca().progress(interrupt.callback());
    with_float!(dtype, F => {
        let input = x.input::<F>()?;
        Ok(written(py, x.shape, |output| interrupt.run(py, cost, || pca.standardize_into(&input, output)))?.0)
    })
}
