//! The ways to a matrix that has the covariance's eigenvalues, and from its eigenvectors back to the components.

mod mixed_units;

use faer::{Mat, MatRef};

use super::source::Rows;
use crate::{
    Error, Result, Route, Scaling,
    backend::{Operator, Side},
    data::{Arithmetic, weight_of},
    plan::Plan,
    runtime::reserve,
    spectrum::{KeepRule, Solver, Spectrum, Symmetric, orthonormal_columns},
    stats::{self, Feature, Moments, Standardizer, power_of_two, reciprocal},
};

pub(super) struct Covariance<'a> {
    pub matrix: Symmetric<'a>,
    pub way_back: Box<WayBack<'a>>,
}

/// Turns the kept eigenvectors into components.
type WayBack<'a> = dyn FnOnce(&mut Spectrum) -> Result<()> + 'a;

/// ZᵀZ/(n−1) itself.
pub(super) fn of_moments<'a>(moments: &'a Moments, features: &[Feature]) -> Covariance<'a> {
    let matrix = Symmetric::of_entries(variances(features), stats::covariance(moments, features));
    Covariance { matrix, way_back: Box::new(|_| Ok(())) }
}

pub(super) fn of_rows<'a>(rows: Rows<'a>, plan: &Plan, solver: Solver<'a>) -> Result<Covariance<'a>> {
    let (matrix, is_gram) = match plan.route {
        Route::MatrixFree => products(rows, plan, solver.rule)?,
        _ if plan.in_bands => return mixed_units::in_bands(rows, solver),
        _ => (gram(rows, solver.rule)?, true),
    };
    // An attempt in f32 is redone in f64 first. If it may not be, the covariance still keeps the scales apart.
    let may_take_covariance = !solver.may_give_up && plan.can_take_covariance();
    let way_back = move |spectrum: &mut Spectrum| {
        let may_have_lost_variance = match solver.arithmetic {
            Arithmetic::F32 => may_take_covariance && spectrum.first_faint.is_some(),
            Arithmetic::F64 => mixed_units::may_have_lost_variance(spectrum, solver.rule),
        };
        if may_have_lost_variance {
            return Err(Error::MixedUnits);
        }
        if is_gram { to_components(rows, spectrum, solver.rule.features) } else { Ok(()) }
    };
    Ok(Covariance { matrix, way_back: Box::new(way_back) })
}

/// Z·Zᵀ/(n−1), with each row times the root of its weight.
fn gram<'a>(
    rows: Rows<'_>,
    KeepRule { features, sample, scaling, .. }: KeepRule<'_>,
) -> Result<Symmetric<'a>> {
    let (standardizers, unit) = in_common_unit(features);
    let mut gram = rows.passes.gram(&standardizers)?;
    let shares: Vec<f64> =
        (0..rows.shape.rows).map(|row| weight_of(rows.weights, row) / sample.weight).collect();
    if scaling != Scaling::None {
        double_centre(&mut gram, &shares);
    }
    let roots: Vec<f64> = shares.iter().map(|share| share.sqrt()).collect();
    let factor = unit * unit * sample.weight / (sample.weight - 1.0);
    let entry = move |i: usize, j: usize| gram[(i, j)] * roots[i] * roots[j] * factor;
    as_gram(Symmetric::of_entries((0..rows.shape.rows).map(|i| entry(i, i)).collect(), entry))
}

/// The covariance acts on vectors V as Zᵀ(Z·V)/(n−1), and is never formed. Also says whether the
/// backend stands in the Gram matrix for it.
fn products<'a>(rows: Rows<'a>, plan: &Plan, rule: KeepRule<'_>) -> Result<(Symmetric<'a>, bool)> {
    let (standardizers, unit) = in_common_unit(rule.features);
    let Operator { multiply, side } = rows.passes.operator(standardizers, rows.weights, rows.shape.rows)?;
    let factor = unit * unit / (rule.sample.weight - 1.0);
    let multiply = Box::new(move |vectors: MatRef<'_, f64>| {
        let mut images = multiply(vectors)?;
        images *= faer::Scale(factor);
        Ok(images)
    });
    let matrix = |diagonal| Symmetric::of_products(diagonal, plan.search, multiply);
    let diagonal = match side {
        Side::Features => return Ok((matrix(variances(rule.features)), false)),
        Side::Rows(Some(diagonal)) => diagonal.iter().map(|entry| entry * factor).collect(),
        // It serves only to judge rounding errors, for which the average row will do.
        Side::Rows(None) => {
            let average = rule.total_variance() / rule.sample.weight;
            (0..rows.shape.rows).map(|row| average * weight_of(rows.weights, row)).collect()
        }
    };
    Ok((as_gram(matrix(diagonal))?, true))
}

fn as_gram(mut matrix: Symmetric<'_>) -> Result<Symmetric<'_>> {
    // Centring mixes all the rows, so even one that lies at the mean has their rounding error.
    matrix.shared_q = matrix.diagonal.iter().sum::<f64>() / matrix.diagonal.len() as f64;
    if matrix.shared_q.is_finite() { Ok(matrix) } else { Err(Error::OutOfRange) }
}

/// Zᵀ turns the eigenvectors of Z·Zᵀ into the components.
fn to_components(rows: Rows<'_>, spectrum: &mut Spectrum, features: &[Feature]) -> Result<()> {
    let (columns, count) = (rows.shape.columns, spectrum.vectors.ncols());
    let mut components =
        rows.to_features(spectrum.vectors.get(.., ..spectrum.rank), &in_common_unit(features).0)?;
    reserve(&mut components, columns, count)?;
    components.resize_with(columns, count, |_, _| 0.0);
    spectrum.vectors = orthonormal_columns(components)?;
    Ok(())
}

fn variances(features: &[Feature]) -> Vec<f64> {
    features.iter().map(|feature| feature.variance).collect()
}

/// Standardizers whose results are also divided by one power of two, so that products fit f32.
fn in_common_unit(features: &[Feature]) -> (Vec<Standardizer>, f64) {
    let unit =
        power_of_two(features.iter().fold(0.0, |largest, feature| feature.variance.max(largest)).sqrt());
    let gain =
        |feature: &Feature| if feature.variance == 0.0 { 0.0 } else { reciprocal(feature.scale * unit) };
    (features.iter().map(|feature| Standardizer { mean: feature.mean, gain: gain(feature) }).collect(), unit)
}

/// Removes what rounding left of the mean from the lower triangle of a Gram matrix, whose rows
/// have these `shares` of the weight.
fn double_centre(gram: &mut Mat<f64>, shares: &[f64]) {
    let dot = |values: &[f64], shares: &[f64]| {
        values.iter().zip(shares).map(|(value, share)| value * share).sum::<f64>()
    };
    let mut means = vec![0.0; shares.len()];
    for (j, share) in shares.iter().enumerate() {
        means[j] += dot(&gram.col_as_slice(j)[j..], &shares[j..]);
        for (mean, entry) in means.iter_mut().zip(gram.col_as_slice(j)).skip(j + 1) {
            *mean += entry * share;
        }
    }
    let grand_mean = dot(&means, shares);
    for j in 0..shares.len() {
        for (entry, mean) in gram.col_as_slice_mut(j).iter_mut().zip(&means).skip(j) {
            *entry -= mean + means[j] - grand_mean;
        }
    }
}
