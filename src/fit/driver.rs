//! The one way from any source to a model.

use std::borrow::Cow;

use super::{
    em,
    routes::{self, Covariance},
    source::{Data, Reading, Solution, Source},
};
use crate::{
    Missing, Model, Pca, Result, Route,
    data::{Arithmetic, as_faer_mut},
    model::{Findings, Outcome},
    options::Options,
    plan::Plan,
    runtime::{check_room, fill, zeros},
    spectrum::{Eigenproblem, Spectrum, fix_signs},
    stats::features,
};

/// The room that a column's statistics and terms take, in f64 values.
const VALUES_A_COLUMN: usize = 32;

/// The first six steps of the method. The seventh, which projects rows on W, is [`Model::transform`].
fn find_components(options: &Options, plan: &Plan, reading: &Reading<'_>) -> Result<Solution> {
    // 1. Standardize. The covariance route sums the columns' products in the pass that finds their means.
    let (stats, moments) = match reading.data {
        Data::Rows(rows) if plan.route != Route::Covariance => (rows.passes.column_stats()?, None),
        Data::Rows(rows) => {
            rows.passes.moments().map(|moments| (moments.column_stats(), Some(Cow::Owned(moments))))?
        }
        Data::Moments(moments) => (moments.column_stats(), Some(Cow::Borrowed(moments))),
    };
    let features = features(&stats, options)?;
    drop(stats);
    let solver = reading.solver(options, plan, &features);

    // 2. Form the covariance, or a matrix that has its eigenvalues.
    let Covariance { matrix, way_back } = match (&moments, reading.data) {
        (None, Data::Rows(rows)) => routes::of_rows(rows, plan, solver)?,
        (moments, _) => routes::of_moments(moments.as_deref().expect("there are rows or moments"), &features),
    };

    // 3. Decompose it.
    let problem = Eigenproblem::new(&matrix, solver);
    let pairs = problem.decompose(matrix)?;

    // 4. Sort by falling variance.
    let pairs = problem.sort(pairs)?;

    // 5. Keep k eigenvectors.
    let mut spectrum = problem.keep(pairs)?;

    // 6. Make them the columns of W.
    way_back(&mut spectrum)?;
    fix_signs(&mut spectrum.vectors);

    let moments = if let Some(Cow::Owned(moments)) = moments { Some(moments) } else { None };
    Ok(Solution { features, spectrum, arithmetic: reading.arithmetic, moments })
}

/// Fits `source`, and under [`Missing::Em`] again and again with better values in its holes.
pub(super) fn fit(pca: &Pca, source: &mut dyn Source) -> Result<Model> {
    let model = fit_as_filled(pca, &pca.options, source)?;
    if pca.options.missing != Missing::Em || !source.has_fills() {
        return Ok(model);
    }
    em::iterate(model, |options, filler| {
        filler.map_or(Ok(()), |filler| source.fill_holes(filler))?;
        fit_as_filled(pca, options, source)
    })
}

/// Makes attempts until the plan has no better one: on another route, or in f64.
fn fit_as_filled(pca: &Pca, options: &Options, source: &mut dyn Source) -> Result<Model> {
    let mut plan = Plan::new(source.outline(), options)?;
    check_room(VALUES_A_COLUMN * plan.outline.shape.columns)?;
    let Solution { features, spectrum, arithmetic, moments } = loop {
        plan = match source.read(&plan, &|reading| find_components(options, &plan, reading)) {
            Err(error) => plan.after(error, options)?,
            Ok(solution) => match plan.redo(options) {
                Some(redo) if solution.arithmetic == Arithmetic::F32 && solution.spectrum.is_faint() => redo,
                _ => break solution,
            },
        };
    };

    let Spectrum { values: variances, vectors, first_faint, has_faint_noise, .. } = spectrum;
    let (d, k) = vectors.shape();
    let mut components = zeros(k, d)?;
    fill(as_faer_mut(&mut components), |component, feature| vectors[(feature, component)]);
    let (sample, place, first_faint) =
        (plan.outline.sample, source.place(), first_faint.filter(|&first| first < k));
    let outcome = Outcome { first_faint, has_faint_noise, route: plan.route, arithmetic, convergence: None };
    let findings = Findings { sample, features, components, variances, place, outcome, edit: None };
    let mut model = Model::new(findings, options.clone(), &pca.hardware);
    // The values that fill holes would have to move with any further rows.
    model.moments = moments.filter(|_| options.resumable && !source.has_fills());
    Ok(model)
}
