//! The fit, from a dataset to a model.

use crate::{
    Missing, Model, Result,
    backend::Job,
    data::{Arithmetic, Source},
    dataset::Dataset,
    missing::{check_observed, iterate},
    options::Options,
    plan::{self, Plan},
    progress::Monitor,
    routes::{Fit, Rows},
};

/// Returns the job too, which may still hold the data on a GPU for the scores.
pub(crate) fn fit<'a>(
    options: &Options,
    mut data: Dataset<'a>,
    with_scores: bool,
) -> Result<(Model, Job<'a>)> {
    let planned = |data: &Dataset<'_>| {
        let stored = if let Source::Sparse(sparse) = data.source() { Some(sparse.stored()) } else { None };
        plan::fit(data.shape(), data.source().kind(), stored, data.sample(), options, with_scores)
    };
    // The first plan refuses a bad job before any data is read. Dropped rows may change it.
    planned(&data)?;
    check_observed(data.settle_holes(options.missing)?)?;
    let plan = planned(&data)?;
    data.monitor = Monitor::new(options.progress.as_ref(), data.shape(), plan.work.passes);

    let (model, mut job) = fit_once(options, data, plan)?;
    if options.missing != Missing::Em || job.data.holes.is_none() {
        return Ok((model, job));
    }
    let model = iterate(model, |options, before| {
        job.release();
        before.map_or(Ok(()), |before| job.data.fill_from(before))?;
        let model;
        (model, job) = fit_once(options, job.data.clone(), plan)?;
        Ok(model)
    });
    model.map(|model| (model, job))
}

/// The method has seven steps. The route standardizes each column (1), forms the covariance (2),
/// decomposes it (3), sorts by variance (4), and keeps k eigenvectors (5) as W (6). The model's
/// transform gives the scores Z·W (7).
fn fit_once<'a>(options: &Options, data: Dataset<'a>, plan: Plan) -> Result<(Model, Job<'a>)> {
    let mut job = Job::start(data.clone(), options, plan.work)?;
    let (shape, sample, weights, monitor) =
        (data.shape(), data.sample(), data.weights.as_deref(), &data.monitor);
    let mut solve = |plan: Plan, arithmetic| {
        job.run(arithmetic, |engine| {
            Fit {
                options,
                sample,
                arithmetic: engine.arithmetic(),
                accuracy: arithmetic,
                monitor,
                gpu: engine.gpu(),
            }
            .solve(plan, &Rows { engine, shape, weights })
        })
    };
    let mut solution = solve(plan, plan.work.arithmetic)?;
    if solution.needs_redo(options) {
        solution = solve(Plan { route: solution.route, ..plan }, Arithmetic::F64)?;
    }
    // The values that fill holes would have to move with any further rows.
    let has_fills = data.holes.is_some() && options.missing != Missing::Drop;
    solution.moments.take_if(|_| has_fills || !options.resumable);
    Ok((Model::new(solution, options.clone(), job.place())?, job))
}
