//! Our side of `benches/peers.py`: the job on the script's own data, with the answers to check.

use wgpca::{Layout, Pca};

use crate::{
    Failure, Settings,
    data::{Workload, read},
    jobs::whole_job,
};

/// The rows whose scores the script compares.
const CHECKED_ROWS: usize = 100;

/// Reads row-major f32 values from `path`, and prints one line of JSON for each way to run.
pub fn run(settings: &Settings, path: &str, workload: Workload) -> Result<(), Failure> {
    let values = read(path.as_ref())?;
    let x = workload.view(&values, Layout::RowMajor);
    for &backend in &settings.backends {
        let pca = Pca::new(workload.k).backend(backend);
        let (model, scores) = pca.fit_transform(&x)?;
        let scores: Vec<Vec<f32>> =
            scores.row_iter().take(CHECKED_ROWS).map(|row| row.iter().copied().collect()).collect();
        let report = |place: &str, (seconds, eigensolver): (f64, f64)| {
            let variances = model.explained_variance();
            println!(
                r#"{{"place": "{place}", "seconds": {seconds}, "eigensolver": {eigensolver}, "variances": {variances:?}, "scores": {scores:?}}}"#
            );
        };
        report(&backend.to_string(), whole_job(&pca, &x));
        #[cfg(feature = "gpu")]
        if backend == wgpca::Backend::Gpu {
            report("resident", crate::gpu::resident_job(&wgpca::Gpu::shared()?, workload, &values)?);
        }
    }
    Ok(())
}
