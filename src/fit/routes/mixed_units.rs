//! The Gram route for columns whose spreads differ by many powers of ten.
//!
//! A Gram matrix adds all the columns together, so a large column rounds the small ones away. Here
//! the columns are put in bands of like variance, and each band's own Gram matrix turns it into at most
//! n columns that span the same rows. The covariance of those keeps every scale apart.

use std::ops::Range;

use faer::Mat;

use super::{Covariance, gram, in_common_unit};
use crate::{
    Keep, Result,
    data::Sample,
    fit::source::Rows,
    plan,
    runtime::{mat_from_fn, product, zero_mat},
    spectrum::{Eigenproblem, KeepRule, Solver, Spectrum, Symmetric, orthonormal_columns},
    stats::Feature,
};

/// The most that two variances of one band differ by.
const WIDEST_BAND: f64 = 1e6;
/// Under this share of the largest, an eigenvalue may be mostly the rounding error of larger columns.
const FAINTEST: f64 = 1e-10;

/// Whether small columns may hold variance that `spectrum` lost in the rounding of large ones.
pub(super) fn may_have_lost_variance(spectrum: &Spectrum, rule: KeepRule<'_>) -> bool {
    let (features, largest_rank) = (rule.features, rule.largest_rank());
    let (least, greatest) = variances(features).fold((f64::INFINITY, 0.0), |(least, greatest), variance| {
        (variance.min(least), variance.max(greatest))
    });
    let mut values = spectrum.values.iter().take(largest_rank.min(variances(features).count()));
    greatest > WIDEST_BAND * least && values.any(|&value| value < FAINTEST * spectrum.values[0])
}

fn variances(features: &[Feature]) -> impl Iterator<Item = f64> {
    features.iter().map(|feature| feature.variance).filter(|&variance| variance > 0.0)
}

/// The variances of each band, from the largest down.
fn bands(features: &[Feature]) -> Vec<Range<f64>> {
    let (mut bands, mut end) = (Vec::new(), f64::INFINITY);
    while let Some(greatest) = variances(features).filter(|&variance| variance < end).reduce(f64::max) {
        bands.push(greatest / WIDEST_BAND..end);
        end = greatest / WIDEST_BAND;
    }
    bands
}

/// With the columns outside `band` taken as constant.
fn only(band: &Range<f64>, features: &[Feature]) -> Vec<Feature> {
    let masked = |&feature: &Feature| {
        if band.contains(&feature.variance) { feature } else { Feature { variance: 0.0, ..feature } }
    };
    features.iter().map(masked).collect()
}

/// The columns of one band, as no more new ones than their rank.
struct Reduced {
    /// n×rank. Their products with each other are their covariances.
    columns: Mat<f64>,
    /// The rows' weights that give each new column as a unit vector of the band's own.
    to_own: Mat<f64>,
}

pub(super) fn in_bands<'a>(rows: Rows<'a>, solver: Solver<'a>) -> Result<Covariance<'a>> {
    let (features, bands) = (solver.rule.features, bands(solver.rule.features));
    let reduced =
        bands.iter().map(|band| reduce(rows, solver, &only(band, features))).collect::<Result<Vec<_>>>()?;

    let columns: Vec<_> = reduced.iter().flat_map(|band| band.columns.col_iter()).collect();
    plan::check_order(columns.len())?;
    let columns = mat_from_fn(rows.shape.rows, columns.len(), |i, j| columns[j][i])?;
    let covariance = product(columns.transpose(), columns.as_ref())?;
    let variances = covariance.diagonal().column_vector().iter().copied().collect();
    let mut matrix = Symmetric::of_entries(variances, move |i, j| covariance[(i, j)]);
    matrix.is_graded = true;

    let way_back = move |spectrum: &mut Spectrum| {
        let (mut components, mut first) = (zero_mat(features.len(), spectrum.vectors.ncols())?, 0);
        for (band, Reduced { to_own, .. }) in bands.iter().zip(&reduced) {
            let weights = product(
                to_own.as_ref(),
                spectrum.vectors.get(first..first + to_own.ncols(), ..spectrum.rank),
            )?;
            let part = rows.to_features(weights.as_ref(), &in_common_unit(&only(band, features)).0)?;
            faer::zip!(components.get_mut(.., ..spectrum.rank), &part)
                .for_each(|faer::unzip!(sum, part)| *sum += part);
            first += to_own.ncols();
        }
        spectrum.vectors = orthonormal_columns(components)?;
        Ok(())
    };
    Ok(Covariance { matrix, way_back: Box::new(way_back) })
}

fn reduce(rows: Rows<'_>, solver: Solver<'_>, band: &[Feature]) -> Result<Reduced> {
    let rule @ KeepRule { sample: Sample { weight, .. }, .. } =
        KeepRule { keep: Keep::All, features: band, ..solver.rule };
    let matrix = gram(rows, rule)?;
    let problem = Eigenproblem::new(&matrix, Solver { rule, ..solver });
    let Spectrum { values, vectors, rank, .. } = problem.keep(problem.sort(problem.decompose(matrix)?)?)?;
    // The eigensolver keeps scales apart best where like columns are correlated, so these are mixed at random.
    let turn = orthonormal_columns(zero_mat(rank, rank)?)?;
    let turned = |length: &dyn Fn(f64) -> f64| {
        product(
            vectors.get(.., ..rank),
            mat_from_fn(rank, rank, |i, j| turn[(i, j)] * length(values[i]))?.as_ref(),
        )
    };
    let (unit, share) = (in_common_unit(band).1, (weight - 1.0) / weight);
    Ok(Reduced { columns: turned(&f64::sqrt)?, to_own: turned(&|value| unit / (value * share).sqrt())? })
}
