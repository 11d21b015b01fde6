//! Our side of `benches/peers.py`: the job on the script's own data, with the answers to check.

use std::{fs, path::Path};

use wgpca::{Layout, Pca, Scaling, Sparse};

use crate::{
    Failure, Settings,
    data::Workload,
    jobs::whole_job,
    timing::{once, seconds},
};

/// The rows whose scores the script compares.
const CHECKED_ROWS: usize = 100;

/// Reads row-major f32 values from `path`, and prints one line of JSON for each way to run.
pub fn run(settings: &Settings, path: &str, workload: Workload) -> Result<(), Failure> {
    let values: Vec<f32> = read(path.as_ref())?;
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

/// Our side of `benches/feature_peers.py`, on the arrays that it put in `directory`.
pub fn features(directory: &Path) -> Result<(), Failure> {
    let values: Vec<f32> = read(&directory.join("dense"))?;
    let (x, pca) =
        (wgpca::View::row_major(&values, values.len() / 128, 128)?, Pca::new(16).scaling(Scaling::Center));
    let stream = || crate::features::streamed(&pca, &values, 128, 10_000);
    println!(r#"{{"seconds": {}, "answer": {:?}}}"#, seconds(stream), stream()?.explained_variance());

    let model = Pca::new(16).fit(&x)?;
    let statistics = model.row_statistics(&x)?;
    let first_rows =
        [&statistics.hotelling_t2[..CHECKED_ROWS], &statistics.q_residuals[..CHECKED_ROWS]].concat();
    println!(r#"{{"seconds": {}, "answer": {first_rows:?}}}"#, seconds(|| model.row_statistics(&x)));

    for name in ["counts", "uniform"] {
        let path = |part: &str| directory.join(format!("{name}.{part}"));
        let (starts, indices, values): (Vec<i32>, Vec<i32>, Vec<f32>) =
            (read(&path("indptr"))?, read(&path("indices"))?, read(&path("data"))?);
        let (columns, mut model) = (indices.iter().max().map_or(0, |&last| last as usize + 1), None);
        let fit = || {
            Pca::new(50).scaling(Scaling::Center).fit_transform(&Sparse::csr(
                starts.len() - 1,
                columns,
                &starts,
                &indices,
                &values,
            )?)
        };
        let seconds = once(|| model = Some(fit()));
        println!(
            r#"{{"seconds": {seconds}, "answer": {:?}}}"#,
            model.expect("it ran")?.0.explained_variance()
        );
    }
    Ok(())
}

fn read<T: bytemuck::Pod>(path: &Path) -> Result<Vec<T>, Failure> {
    Ok(bytemuck::pod_collect_to_vec(&fs::read(path)?))
}
