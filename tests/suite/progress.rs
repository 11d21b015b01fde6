//! Every long call reports, and can be cancelled.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use wgpca::{Error, Keep, Missing, Pca, Progress};

use crate::{
    Machine,
    generate::{correlated, single, with_holes},
};

tests![reports_and_cancels, the_eigensolver_can_be_cancelled];

/// Cancels at the first report that `stops`.
fn recording(
    pca: Pca,
    stops: impl Fn(usize, Progress) -> bool + Send + Sync + 'static,
) -> (Pca, Arc<Mutex<Vec<Progress>>>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let recorded = reports.clone();
    let callback = move |progress| {
        let mut reports = recorded.lock().unwrap();
        reports.push(progress);
        if stops(reports.len(), progress) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    (pca.progress(callback), reports)
}

fn reports_and_cancels(machine: &Machine) {
    let (tall, wide) = (single(&correlated(50_000, 12, 1)), single(&correlated(12, 3_000, 2)));
    let holed = single(&with_holes(&correlated(300, 8, 3), 0.1));
    let calls: [&dyn Fn(Pca) -> wgpca::Result<()>; 8] = [
        &|pca| pca.fit_transform(&tall).map(drop),
        &|pca| pca.fit_transform(&wide).map(drop),
        &|pca| pca.standardize(&tall).map(drop),
        &|pca| pca.covariance(&tall).map(drop),
        &|pca| pca.missing(Missing::Em).fit(&holed).map(drop),
        &|pca| pca.stream(12)?.push(&tall),
        &|pca| pca.fit(&tall.rows(0, 50))?.row_statistics(&tall).map(drop),
        &|pca| pca.fit(&wide)?.inverse_transform(&tall.view((0, 0), (50, 2))).map(drop),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let (pca, reports) = recording(machine.pca(2), |_, _| false);
        call(pca).unwrap();
        let reports = reports.lock().unwrap();
        let last = reports.last().unwrap();
        assert!(
            reports[0].done == 0.0 && last.done == last.expected && last.done >= 1.0,
            "{index}: {reports:?}"
        );
        assert!(reports.iter().all(|progress| progress.done <= progress.expected));

        let passes = last.done;
        for share in [0.0, 0.5] {
            let (pca, _) = recording(machine.pca(2), move |_, progress| {
                progress.done >= share * passes && progress.expected >= passes.min(2.0)
            });
            assert_eq!(call(pca), Err(Error::Cancelled), "{index}");
        }
    }
    let model = machine.pca(2).fit(&tall).unwrap().with_progress(|_| ControlFlow::Break(()));
    assert_eq!(model.transform(&tall), Err(Error::Cancelled));
}

fn the_eigensolver_can_be_cancelled(_: &Machine) {
    let covariance = nalgebra::DMatrix::from_fn(1_200, 1_200, |i, j| 0.9f64.powi(i.abs_diff(j) as i32));
    for keep in [Keep::All, Keep::Count(5)] {
        let (pca, _) = recording(Pca::new(keep), |_, _| true);
        assert_eq!(pca.fit_covariance(&covariance, &[0.0; 1_200], 5_000).unwrap_err(), Error::Cancelled);
    }
}
