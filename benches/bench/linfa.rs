//! linfa's PCA beside ours, on the job that it has: centre f64 data, fit it and transform it.

use linfa::{
    DatasetBase,
    traits::{Fit, Predict},
};
use linfa_ndarray::Array2;
use wgpca::{Pca, Scaling};

use crate::{Failure, Settings, data::WORKLOADS, timing::seconds};

pub fn run(settings: &Settings) -> Result<(), Failure> {
    println!("| Workload | wgpca, ms | linfa, ms | Over ours | Variances differ by |\n|---|---|---|---|---|");
    for workload in settings.select(&WORKLOADS) {
        let values = workload.generate().into_iter().map(f64::from).collect();
        let data = DatasetBase::from(Array2::from_shape_vec((workload.rows, workload.columns), values)?);
        let pca = Pca::new(workload.k).scaling(Scaling::Center).backend(settings.backends[0]);
        let ours = seconds(|| pca.fit_transform(&data).expect("the job is valid"));
        let mut variances = Vec::new();
        let theirs = seconds(|| {
            let model = linfa_reduction::Pca::params(workload.k).fit(&data).ok()?;
            variances = model.explained_variance().to_vec();
            Some::<Array2<f64>>(model.predict(&data))
        });
        let model = pca.fit(&data)?;
        let exact = model.explained_variance();
        // A component that linfa does not return counts as one of variance 0.
        variances.resize(exact.len(), 0.0);
        let difference =
            exact.iter().zip(variances).map(|(a, b)| (a - b).abs() / exact[0]).fold(0.0, f64::max);
        println!(
            "| {} | {:.3} | {:.3} | {:.1}× | {difference:.0e} |",
            workload.label(),
            ours * 1e3,
            theirs * 1e3,
            theirs / ours
        );
    }
    Ok(())
}
