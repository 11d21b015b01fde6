//! The Gram route for columns whose spreads differ by many powers of ten.
//!
//! A Gram matrix adds all the columns together, so a large column rounds the small ones away. Here
//! the columns are put in bands of like variance, and each band's own Gram matrix turns it into at most
//! n columns that span the same rows. The covariance of those keeps every scale apart.

use std::ops::Range;

use faer::Mat;

use super::{Fit, Rows, Solution, in_common_unit};
use crate::{
    Keep, Result, Route,
    features::Feature,
    memory::{mat_from_fn, zero_mat},
    plan,
    spectrum::{Problem, Spectrum, orthonormal_columns, product},
};

/// The most that two variances of one band differ by.
const WIDEST_BAND: f64 = 1e6;
/// Under this share of the largest, an eigenvalue may be mostly the rounding error of larger columns.
const FAINTEST: f64 = 1e-10;

/// Whether small columns may hold variance that `spectrum` lost in the rounding of large ones.
pub(super) fn may_have_lost_variance(spectrum: &Spectrum, features: &[Feature], largest_rank: usize) -> bool {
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

impl Fit<'_> {
    pub(super) fn by_bands(&self, rows: &Rows<'_>, features: Vec<Feature>) -> Result<Solution> {
        let bands = bands(&features);
        let reduced = bands.iter().map(|band| self.reduce(rows, &only(band, &features)));
        let reduced = reduced.collect::<Result<Vec<_>>>()?;

        let columns: Vec<_> = reduced.iter().flat_map(|band| band.columns.col_iter()).collect();
        plan::check_order(columns.len())?;
        let columns = mat_from_fn(rows.shape.rows, columns.len(), |i, j| columns[j][i])?;
        let covariance = product(columns.transpose(), columns.as_ref())?;
        let variances = covariance.diagonal().column_vector().iter().copied().collect();
        // Only the dense solver keeps eigenvalues of such different sizes.
        let problem = Problem { whole_spectrum: true, ..self.problem(variances, &features) };
        let mut spectrum = problem.solve(|i, j| covariance[(i, j)])?;

        let (mut components, mut first) = (zero_mat(features.len(), spectrum.vectors.ncols())?, 0);
        for (band, Reduced { to_own, .. }) in bands.iter().zip(&reduced) {
            let weights = product(
                to_own.as_ref(),
                spectrum.vectors.get(first..first + to_own.ncols(), ..spectrum.rank),
            )?;
            let part = rows.to_features(weights.as_ref(), &in_common_unit(&only(band, &features)).0)?;
            faer::zip!(components.get_mut(.., ..spectrum.rank), &part)
                .for_each(|faer::unzip!(sum, part)| *sum += part);
            first += to_own.ncols();
        }
        spectrum.vectors = orthonormal_columns(components)?;
        Ok(self.solution(Route::Gram, features, spectrum))
    }

    fn reduce(&self, rows: &Rows<'_>, band: &[Feature]) -> Result<Reduced> {
        let Spectrum { values, vectors, rank, .. } = self.gram_spectrum(rows, band, Keep::All)?;
        // The eigensolver keeps scales apart best where like columns are correlated, so these are mixed at random.
        let turn = orthonormal_columns(zero_mat(rank, rank)?)?;
        let turned = |length: &dyn Fn(f64) -> f64| {
            product(
                vectors.get(.., ..rank),
                mat_from_fn(rank, rank, |i, j| turn[(i, j)] * length(values[i]))?.as_ref(),
            )
        };
        let (unit, share) = (in_common_unit(band).1, (self.sample.weight - 1.0) / self.sample.weight);
        Ok(Reduced { columns: turned(&f64::sqrt)?, to_own: turned(&|value| unit / (value * share).sqrt())? })
    }
}
