//! The rows so far.

use pyo3::{prelude::*, types::PyBytes};

use crate::{
    input::{Matrix, Weights},
    model::Model,
    options::Options,
    output::bytes,
    run::{Cost, Interrupt, run},
};

#[pyclass(module = "wgpca._wgpca")]
pub struct Stream {
    stream: wgpca::Stream,
    options: Options,
    columns: usize,
    /// The one that `stream` reports to.
    interrupt: Interrupt,
}

impl Stream {
    pub fn of(stream: wgpca::Stream, options: Options, columns: usize, interrupt: Interrupt) -> Self {
        Self { stream, options, columns, interrupt }
    }
}

#[pymethods]
impl Stream {
    /// Empty, or with the rows of one that was `saved` by `to_bytes`.
    #[new]
    #[pyo3(signature = (options, columns, saved = None))]
    fn new(py: Python<'_>, options: Options, columns: usize, saved: Option<&[u8]>) -> PyResult<Self> {
        let interrupt = Interrupt::default();
        let pca = options.pca().progress(interrupt.callback());
        let stream =
            run(py, || saved.map_or_else(|| pca.stream(columns), |saved| pca.stream_from_bytes(saved)))?;
        Ok(Self { stream, options, columns, interrupt })
    }

    fn compute_in_f64(&mut self, is_wanted: bool) {
        if is_wanted {
            self.stream.compute_in_f64();
        }
    }

    fn push(&mut self, py: Python<'_>, x: Matrix<'_>, weights: Weights<'_>) -> PyResult<()> {
        let (cost, batch) =
            (Cost::of_product(x.shape.0, self.columns, self.columns), x.weighted::<f64>(&weights)?);
        self.interrupt.run(py, cost, || self.stream.push(&batch))
    }

    fn merge(&mut self, py: Python<'_>, other: &mut Self) -> PyResult<()> {
        run(py, || self.stream.merge(&mut other.stream))
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<Model> {
        let cost = self.options.cost((self.columns, self.columns));
        self.interrupt.run(py, cost, || self.stream.finish()).map(Model)
    }

    #[allow(clippy::wrong_self_convention, reason = "it first reduces the rows that are waiting")]
    fn to_bytes<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        bytes(py, &run(py, || self.stream.to_bytes())?)
    }
}
