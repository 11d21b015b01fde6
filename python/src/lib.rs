//! `wgpca._wgpca`: the library's calls on NumPy's arrays. The package around it checks and converts
//! what users pass, and `wgpca/_wgpca.pyi` has the types.

mod cluster;
mod cohort;
mod error;
mod fit;
mod input;
mod memory;
mod model;
mod options;
mod output;
mod parts;
mod plot;
mod run;
mod stream;
mod threads;

#[pyo3::pymodule(gil_used = true)]
mod _wgpca {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        cluster::{
            fit_batches, fit_columns, join_column_results, most_columns, prefers_columns, run_column_task,
        },
        cohort::{Cohort, Genotypes},
        error::GpuError,
        fit::{fit, fit_covariance, standardize},
        model::Model,
        plot::{circle, curves, outliers, pairs, save_plot, scatter, scree},
        stream::Stream,
        threads::{set_thread_count, thread_count},
    };

    /// Frees the GPU memory that is kept to speed up the next job.
    #[pyfunction]
    fn release_memory(py: Python<'_>) {
        py.detach(|| wgpca::Gpu::opened().iter().for_each(wgpca::Gpu::release_memory));
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        super::threads::warm_up(module.py());
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
