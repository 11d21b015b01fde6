//! Refits with the holes filled from the model before, until the model stands still.

use crate::{Convergence, Error, Keep, Model, Result, Scaling, options::Options, stats::reciprocal};

const MOST_ITERATIONS: usize = 500;
const ITERATIONS_A_COUNT: usize = 10;
/// The change in a model, from one iteration to the next, at which it has converged.
const TOLERANCE: f64 = 1e-6;

/// Goes on from a `model` of data whose holes hold their columns' means. `refit` fits again with the
/// holes filled from a model, or as they are if it is given none.
///
/// The holes are filled in standardized units, whatever the scaling. Otherwise the largest column
/// would have a component to itself, and the other cells of a row would say too little of its hole.
pub(super) fn iterate(
    model: Model,
    mut refit: impl FnMut(&Options, Option<&Model>) -> Result<Model>,
) -> Result<Model> {
    let options = model.options.clone();
    if options.keep == Keep::All {
        return Err(Error::EmWithAllComponents);
    }
    if options.scaling == Scaling::Standardize {
        return settle(model, refit).map(|(model, convergence)| model.with_convergence(convergence));
    }
    let standardized = refit(&Options { scaling: Scaling::Standardize, ..options.clone() }, None)?;
    let (filler, convergence) = settle(standardized, &mut refit)?;
    Ok(refit(&options, Some(&filler))?.with_convergence(convergence))
}

fn settle(
    mut model: Model,
    mut refit: impl FnMut(&Options, Option<&Model>) -> Result<Model>,
) -> Result<(Model, Convergence)> {
    let keep = model.options.keep;
    let mut options =
        Options { whole_spectrum: model.options.whole_spectrum || keep.is_rule(), ..model.options.clone() };
    let mut convergence = Convergence { iterations: 0, converged: false };
    while !convergence.converged && convergence.iterations < MOST_ITERATIONS {
        options.keep = Keep::Count(model.n_components());
        let next = refit(&options, Some(&model))?;
        convergence = Convergence {
            iterations: convergence.iterations + 1,
            converged: change(&model, &next) <= TOLERANCE,
        };
        model = next;
        // Means in the holes look like noise, so a fraction or a rule starts with too many
        // components. Their count may only fall, or it could go back and forth for ever.
        if (convergence.converged || convergence.iterations.is_multiple_of(ITERATIONS_A_COUNT))
            && let Ok(fewer) = model.truncate(keep)
            && fewer.n_components() < model.n_components()
        {
            (model, convergence.converged) = (fewer, false);
        }
    }
    Ok((model, convergence))
}

/// The largest relative change in a mean, in a scale, or in the covariance that the components explain.
fn change(before: &Model, after: &Model) -> f64 {
    let features = before.features().iter().zip(after.features()).filter(|(_, after)| after.variance > 0.0);
    let of_features = features.fold(0.0, |largest: f64, (before, after)| {
        let of_mean = after.mean.minus(before.mean) / (after.scale * after.variance.sqrt());
        largest.max(of_mean.abs()).max((before.scale / after.scale - 1.0).abs())
    });
    // ‖AAᵀ − BBᵀ‖ for the loadings A and B, without any d×d matrix.
    let unit = reciprocal(after.explained_variance()[0].sqrt());
    let (a, b) = (before.loadings() * unit, after.loadings() * unit);
    let squared =
        a.tr_mul(&a).norm_squared() + b.tr_mul(&b).norm_squared() - 2.0 * a.tr_mul(&b).norm_squared();
    of_features.max((squared.max(0.0) / b.tr_mul(&b).norm_squared().max(1.0)).sqrt())
}
