//! The scores of a row with holes, by least squares on the cells that it has.
//!
//! With W the components, M their columns at the holes, and b = W·z over the observed cells, the
//! scores solve (D − M·Mᵀ)·s = b, where D is the identity plus a ridge.
//!
//! In mixed units, least squares would heed only the largest columns, and go far astray when one of
//! them is missing. There the holes get their expected values, with each cell weighed by how well the
//! components explain its column, and the scores are those of the filled row.

use std::borrow::Cow;

use nalgebra::{DMatrix, DVector};

use super::simd::vectorized;
use crate::{
    Result,
    backend::Basis,
    data::{Cells, Holes, Stored, with_matrix},
    runtime::{Reporter, try_tree_reduce},
    stats::Feature,
};

/// Picks the shortest scores where the observed cells leave them open.
const LEAST_RIDGE: f64 = 1e-10;
/// Least squares is trusted while its error has at most this many times a component's variance.
const WORST_TRUSTED: f64 = 4.0;
/// Units are mixed if the largest variance of a column is this many times the median.
const MIXED_UNITS: f64 = 1e4;
/// At least this share of a column's variance is taken to be noise.
const LEAST_NOISE: f64 = 1e-6;
const PRODUCTS_A_TASK: usize = 1 << 20;

pub(crate) struct IncompleteRows<'a> {
    features: Cow<'a, [Feature]>,
    /// Those that have variance.
    components: DMatrix<f64>,
    /// The D whose scores are the expected ones under probabilistic PCA.
    shrinking: DVector<f64>,
    /// The D for plain least squares, and one that leaves D − M·Mᵀ positive definite only where
    /// that can be trusted.
    plain: Option<(DVector<f64>, DVector<f64>)>,
    /// What fills the holes, for a model in mixed units.
    weighted: Option<Box<Self>>,
}

impl<'a> IncompleteRows<'a> {
    /// Plain least squares, which does not shrink the scores. It would blow noise up in a row
    /// whose cells say next to nothing of some component, so such a row gets the expected scores.
    pub fn projecting(model: &Basis<'a>) -> Self {
        let noise = model.noise_variance;
        let plain =
            (diagonal(model, |_| 0.0), diagonal(model, |variance| -noise / (WORST_TRUSTED * variance)));
        let weighted = has_mixed_units(model).then(|| Box::new(Self::in_units_of_noise(model)));
        Self { plain: Some(plain), weighted, ..Self::expecting(model) }
    }

    /// The same model, with each column in a unit in which what the components leave of it has variance 1.
    fn in_units_of_noise(model: &Basis<'_>) -> Self {
        let loading = |j, c: usize| model.components[(c, j)] * model.variances[c].sqrt();
        let (mut features, mut loadings) =
            (model.features.to_vec(), DMatrix::from_fn(model.features.len(), model.variances.len(), loading));
        for (feature, mut loadings) in
            features.iter_mut().zip(loadings.row_iter_mut()).filter(|(feature, _)| feature.variance > 0.0)
        {
            let unit =
                (feature.variance - loadings.norm_squared()).max(LEAST_NOISE * feature.variance).sqrt();
            feature.scale *= unit;
            loadings /= unit;
        }
        let eigen = loadings.tr_mul(&loadings).symmetric_eigen();
        let variances = eigen.eigenvalues.map(|variance| variance.max(LEAST_RIDGE));
        let components = (loadings * eigen.eigenvectors)
            .transpose()
            .map_with_location(|c, _, value| value / variances[c].sqrt());
        let shrinking = variances.map(|variance| 1.0 + variance.recip());
        Self { features: features.into(), components, shrinking, plain: None, weighted: None }
    }

    /// Shrinks the scores by as much as the noise calls for, which keeps the iteration from
    /// chasing rows that have few cells.
    pub fn expecting(model: &Basis<'a>) -> Self {
        let noise = model.noise_variance;
        let shrinking = diagonal(model, |variance| noise / (variance - noise).max(LEAST_RIDGE * variance));
        Self {
            features: model.features.into(),
            components: model.components.rows(0, model.variances.len()).into_owned(),
            shrinking,
            plain: None,
            weighted: None,
        }
    }

    /// Calls `conclude(row, scores)` on each incomplete row in parallel, and joins what it returns.
    pub fn map<I: IntoIterator<Item = f64>>(
        &self,
        cells: Cells<'_>,
        holes: &Holes,
        reporter: &Reporter,
        conclude: impl Fn(usize, DVector<f64>) -> I + Sync,
    ) -> Result<Vec<f64>> {
        let rows: Vec<usize> = holes.rows().collect();
        let join = |mut values: Vec<f64>, &row: &usize| {
            reporter.check()?;
            values.extend(conclude(row, self.scores(cells, row, holes.in_row(row))));
            Ok(values)
        };
        try_tree_reduce(
            0..rows.len(),
            (PRODUCTS_A_TASK / self.components.len().max(1)).clamp(1, 512),
            true,
            &|some| rows[some].iter().try_fold(Vec::new(), join),
            &Vec::extend,
        )
    }

    /// A value for each hole, in the original units.
    pub fn fills(&self, cells: Cells<'_>, holes: &Holes, reporter: &Reporter) -> Result<Vec<f64>> {
        self.map(cells, holes, reporter, |row, scores| {
            holes.in_row(row).iter().map(move |&j| {
                self.features[j].mean.anchor + self.features[j].scale * self.components.column(j).dot(&scores)
            })
        })
    }

    fn scores(&self, cells: Cells<'_>, row: usize, holes: &[usize]) -> DVector<f64> {
        let rank = self.components.nrows();
        let mut b = DVector::zeros(rank);
        if rank == 0 {
            return b;
        }
        let weights = self.components.as_slice().chunks_exact(rank).zip(self.features.iter());
        let sums = b.as_mut_slice();
        with_matrix!(cells, matrix => vectorized!(_ => for (value, (weights, feature)) in matrix.row(row).iter().zip(weights) {
            let z = feature.standardized(value.to_real());
            if !z.is_nan() {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += z * weight);
            }
        }));

        if let Some(weighted) = &self.weighted {
            let expected = weighted.scores(cells, row, holes);
            for &j in holes {
                let unit = weighted.features[j].scale / self.features[j].scale;
                b += self.components.column(j) * (unit * weighted.components.column(j).dot(&expected));
            }
            return b;
        }
        let at_holes = self.components.select_columns(holes);
        let trusted = self.plain.as_ref().filter(|(_, test)| solve(test, &at_holes, &b).is_some());
        solve(trusted.map_or(&self.shrinking, |(plain, _)| plain), &at_holes, &b).unwrap_or(b)
    }
}

fn has_mixed_units(model: &Basis<'_>) -> bool {
    let variances = model.features.iter().map(|feature| feature.variance).filter(|&variance| variance > 0.0);
    let largest = variances.clone().fold(0.0, f64::max);
    let small = variances.clone().filter(|variance| variance * MIXED_UNITS < largest).count();
    small > 0 && 2 * small >= variances.count() && !model.variances.is_empty()
}

/// 1 plus the `ridge` for each component's variance.
fn diagonal(model: &Basis<'_>, ridge: impl Fn(f64) -> f64) -> DVector<f64> {
    DVector::from_iterator(
        model.variances.len(),
        model.variances.iter().map(|&variance| 1.0 + LEAST_RIDGE + ridge(variance)),
    )
}

/// (D − M·Mᵀ)⁻¹·b, if that matrix is positive definite.
fn solve(d: &DVector<f64>, m: &DMatrix<f64>, b: &DVector<f64>) -> Option<DVector<f64>> {
    if m.ncols() >= m.nrows() {
        return Some((DMatrix::from_diagonal(d) - m * m.transpose()).cholesky()?.solve(b));
    }
    // By Woodbury's identity, a system as small as the number of holes.
    let (b, scaled) = (b.component_div(d), m.map_with_location(|i, _, value| value / d[i]));
    let correction =
        (DMatrix::identity(m.ncols(), m.ncols()) - m.tr_mul(&scaled)).cholesky()?.solve(&m.tr_mul(&b));
    Some(b + scaled * correction)
}
