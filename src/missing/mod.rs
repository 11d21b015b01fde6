//! Missing values: dropping their rows, and filling them with means or from a model.

mod holes;
mod incomplete_rows;

use std::sync::Arc;

pub(crate) use holes::Holes;
pub(crate) use incomplete_rows::IncompleteRows;

use crate::{
    Error, Keep, Missing, Model, Result, Scaling,
    backend::{Engine, cpu::Cpu},
    data::{Arithmetic, Cells, Source, Table, weight_of},
    dataset::Dataset,
    options::Options,
};

const MOST_ITERATIONS: usize = 500;
const ITERATIONS_A_COUNT: usize = 10;
/// The change in a model, from one iteration to the next, at which it has converged.
const TOLERANCE: f64 = 1e-6;

/// How the fit under [`Missing::Em`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Convergence {
    /// The refits after the first: at most 500.
    pub iterations: usize,
    /// Whether the model had stopped changing.
    pub converged: bool,
}

impl Dataset<'_> {
    /// Gives incomplete rows no weight, or fills their holes with the means of what was observed.
    /// A column in which nothing was gets 0, and so is constant. If it costs every row its weight, it is returned.
    pub fn settle_holes(&mut self, missing: Missing) -> Result<Option<usize>> {
        let Some(mut holes) = self.find_holes(missing)? else {
            return self.check_weightless_rows().map(|()| None);
        };
        let Source::Host(cells) = self.source() else { unreachable!("holes are found on the host") };
        let (mut fills, unobserved) = observed_values(cells, self.weights.as_deref());
        holes.fill_columns(&fills);
        if missing == Missing::Drop {
            let rows = self.shape().rows;
            let weights = self.weights.get_or_insert_with(|| vec![1.0; rows].into()).to_mut();
            holes.rows().for_each(|row| weights[row] = 0.0);
        } else {
            move_to_observed_means(&mut fills, cells, self.weights.as_deref(), &holes)?;
            holes.fill_columns(&fills);
        }
        self.holes = Some(Arc::new(holes));
        Ok(unobserved.filter(|_| missing == Missing::Drop))
    }

    /// Some routes never read a row of weight 0, and all must refuse the same data.
    fn check_weightless_rows(&self) -> Result<()> {
        match self.source() {
            _ if !self.weights.as_ref().is_some_and(|weights| weights.contains(&0.0)) => Ok(()),
            Source::Host(cells) => Holes::find(cells)?.map_or(Ok(()), |holes| {
                let row = holes.rows().next().expect("there is a hole");
                Err(Error::NotFinite { row, column: holes.in_row(row)[0], value: f64::NAN })
            }),
            Source::Sparse(stored) => stored.first_non_finite().map_or(Ok(()), Err),
            Source::Device(_) => Ok(()),
        }
    }

    /// Fills the holes with what `model` expects of them, given the rest of their rows.
    pub fn fill_from(&mut self, model: &Model) -> Result<()> {
        let Some(mut holes) = self.holes.take() else { return Ok(()) };
        if let Source::Host(cells) = self.source() {
            Arc::make_mut(&mut holes).fills =
                IncompleteRows::expecting(model).fills(cells, &holes, &self.monitor)?;
        }
        self.holes = Some(holes);
        Ok(())
    }
}

/// Each column's first observed value, and the first column that has none.
fn observed_values(cells: Cells<'_>, weights: Option<&[f64]>) -> (Vec<f64>, Option<usize>) {
    let counted = (0..cells.shape().rows).filter(|&row| weight_of(weights, row) > 0.0);
    let first = |column| counted.clone().map(|row| cells.get(row, column)).find(|value| !value.is_nan());
    let firsts: Vec<Option<f64>> = (0..cells.shape().columns).map(first).collect();
    (firsts.iter().map(|first| first.unwrap_or(0.0)).collect(), firsts.iter().position(Option::is_none))
}

/// The holes, filled with `fills`, pull each mean toward its fill by their share of the weight.
fn move_to_observed_means(
    fills: &mut [f64],
    cells: Cells<'_>,
    weights: Option<&[f64]>,
    holes: &Holes,
) -> Result<()> {
    let x = Table::new(cells, Some(holes.compressed()));
    let summary = Cpu { weights, ..Cpu::plain(x, Arithmetic::F64) }.column_stats()?.summary;
    let mut observed = vec![summary.weight; fills.len()];
    holes.compressed().for_each(|row, column, _| observed[column] -= weight_of(weights, row));
    for ((fill, column), observed) in fills.iter_mut().zip(&summary.columns).zip(observed) {
        if column.min < column.max {
            let mean =
                *fill + ((column.mean.anchor - *fill) + column.mean.offset) * summary.weight / observed;
            *fill = mean.max(column.min).min(column.max);
        }
    }
    Ok(())
}

pub(crate) fn check_observed(unobserved: Option<usize>) -> Result<()> {
    unobserved.map_or(Ok(()), |column| Err(Error::NothingObserved { column }))
}

/// Goes on from a `model` of data whose holes hold their columns' means. `refit` fits again with the
/// holes filled from a model, or with those means if it is given none.
///
/// The holes are filled in standardized units, whatever the scaling. Otherwise the largest column
/// would have a component to itself, and the other cells of a row would say too little of its hole.
pub(crate) fn iterate<E: From<Error>>(
    model: Model,
    mut refit: impl FnMut(&Options, Option<&Model>) -> Result<Model, E>,
) -> Result<Model, E> {
    let options = model.options.clone();
    if options.keep == Keep::All {
        return Err(Error::EmWithAllComponents.into());
    }
    if options.scaling == Scaling::Standardize {
        return settle(model, refit).map(|(model, convergence)| model.with_convergence(convergence));
    }
    let standardized = refit(&Options { scaling: Scaling::Standardize, ..options.clone() }, None)?;
    let (filler, convergence) = settle(standardized, &mut refit)?;
    Ok(refit(&options, Some(&filler))?.with_convergence(convergence))
}

/// Refits, with the holes filled from the model before, until the model stands still.
fn settle<E: From<Error>>(
    mut model: Model,
    mut refit: impl FnMut(&Options, Option<&Model>) -> Result<Model, E>,
) -> Result<(Model, Convergence), E> {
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
    let unit = crate::standardizer::reciprocal(after.explained_variance()[0].sqrt());
    let (a, b) = (before.loadings() * unit, after.loadings() * unit);
    let squared =
        a.tr_mul(&a).norm_squared() + b.tr_mul(&b).norm_squared() - 2.0 * a.tr_mul(&b).norm_squared();
    of_features.max((squared.max(0.0) / b.tr_mul(&b).norm_squared().max(1.0)).sqrt())
}
