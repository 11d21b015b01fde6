//! The Gram route for columns whose spreads differ by many powers of ten.
//!
//! A Gram matrix adds all the columns together, so a large column rounds the small ones away. Here
//! the columns are put in bands of like variance, and each band's own Gram matrix turns it into at most
//! n orthogonal columns that span the same rows. The covariance of those keeps every scale apart.

use std::ops::Range;

use faer::{Mat, MatRef};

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

impl Fit<'_> {
    pub(super) fn by_bands(&self, rows: &Rows<'_>, features: Vec<Feature>) -> Result<Solution> {
        let bands = bands(&features);
        let spectra = bands.iter().map(|band| self.gram_spectrum(rows, &only(band, &features), Keep::All));
        let spectra = spectra.collect::<Result<Vec<_>>>()?;

        // Each new column is an eigenvector of a band, with its eigenvalue as its variance.
        let new_columns =
            spectra.iter().flat_map(|band| band.vectors.col_iter().zip(&band.values).take(band.rank));
        let (vectors, variances): (Vec<_>, Vec<f64>) = new_columns.unzip();
        plan::check_order(vectors.len())?;
        let vectors = mat_from_fn(rows.shape.rows, vectors.len(), |i, j| vectors[j][i])?;
        let cosines = product(vectors.transpose(), vectors.as_ref())?;
        let spreads: Vec<f64> = variances.iter().map(|variance| variance.sqrt()).collect();
        // Only the dense solver keeps eigenvalues of such different sizes.
        let problem = Problem { whole_spectrum: true, ..self.problem(variances, &features) };
        let mut spectrum = problem.solve(|i, j| cosines[(i, j)] * spreads[i] * spreads[j])?;

        let (mut components, mut first) = (zero_mat(features.len(), spectrum.vectors.ncols())?, 0);
        for (band, own) in bands.iter().zip(&spectra).filter(|(_, own)| own.rank > 0) {
            let new_columns = first..first + own.rank;
            let weights = spectrum.vectors.get(new_columns.clone(), ..spectrum.rank);
            let part = self.in_band(rows, &only(band, &features), own, weights)?;
            faer::zip!(components.get_mut(.., ..spectrum.rank), &part)
                .for_each(|faer::unzip!(sum, part)| *sum += part);
            first = new_columns.end;
        }
        spectrum.vectors = orthonormal_columns(components)?;
        Ok(self.solution(Route::Gram, features, spectrum))
    }

    /// From `weights` on a band's new columns to weights on its own.
    fn in_band(
        &self,
        rows: &Rows<'_>,
        band: &[Feature],
        own: &Spectrum,
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let (standardizers, unit) = in_common_unit(band);
        let share = (self.sample.weight - 1.0) / self.sample.weight;
        let lengths: Vec<f64> = own.values.iter().map(|value| (value * share).sqrt() / unit).collect();
        let scaled = mat_from_fn(own.rank, weights.ncols(), |i, j| weights[(i, j)] / lengths[i])?;
        rows.to_features(product(own.vectors.get(.., ..own.rank), scaled.as_ref())?.as_ref(), &standardizers)
    }
}
