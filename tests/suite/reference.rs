//! The slow, obvious PCA in f64, to check the backends against. It shares no arithmetic with them.

use nalgebra::{DMatrix, DVector, SymmetricEigen};

use crate::Scaling;

/// The textbook steps, with every intermediate result kept.
#[derive(Clone, Debug)]
pub struct Reference {
    /// What was subtracted from each column.
    pub mean: Vec<f64>,
    /// Z, n×d.
    pub standardized: DMatrix<f64>,
    /// ZᵀZ/(n−1).
    pub covariance: DMatrix<f64>,
    /// All d eigenvalues, by falling size. Rounding may leave some slightly negative.
    pub variances: Vec<f64>,
    /// d×d, with one eigenvector a row.
    pub components: DMatrix<f64>,
}

impl Reference {
    /// Analyses `x`, which must be finite and have at least two rows and one column.
    pub fn new(x: &DMatrix<f64>, scaling: Scaling, ddof: u8) -> Self {
        let (n, d) = x.shape();
        let (mut mean, mut scale, mut z) = (vec![0.0; d], vec![1.0; d], x.clone());
        for (j, mut column) in z.column_iter_mut().enumerate() {
            if scaling == Scaling::None {
                continue;
            }
            let is_constant = column.max() - column.min() <= 4.0 * f64::EPSILON * column.amax();
            // The second round removes what rounding left of the mean.
            for _ in 0..2 {
                let shift = sum(0..n, &|i| column[i]) / n as f64;
                column.add_scalar_mut(-shift);
                mean[j] += shift;
            }
            if is_constant {
                column.fill(0.0);
            } else if scaling == Scaling::Standardize {
                scale[j] = (sum(0..n, &|i| column[i] * column[i]) / (n as f64 - f64::from(ddof))).sqrt();
                column /= scale[j];
            } else if scaling == Scaling::Binomial {
                let frequency = mean[j] / 2.0;
                scale[j] = (2.0 * frequency * (1.0 - frequency)).sqrt();
                column /= scale[j];
            }
        }

        let mut covariance = DMatrix::zeros(d, d);
        for (a, b) in (0..d).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let (first, second) = (&z.as_slice()[a * n..][..n], &z.as_slice()[b * n..][..n]);
            covariance[(a, b)] = sum(0..n, &|i| first[i] * second[i]) / (n - 1) as f64;
            covariance[(b, a)] = covariance[(a, b)];
        }

        // The solver keeps small eigenvalues only if the large columns come first.
        let columns = falling_order(&covariance.diagonal());
        let eigen = SymmetricEigen::new(covariance.select_rows(&columns).select_columns(&columns));
        let order = falling_order(&eigen.eigenvalues);
        let mut components = DMatrix::zeros(d, d);
        for (mut component, &index) in components.row_iter_mut().zip(&order) {
            for (&column, &value) in columns.iter().zip(&eigen.eigenvectors.column(index)) {
                component[column] = value;
            }
            let tied = component.amax() * (1.0 - 1e-3);
            component *=
                component.iter().find(|value| value.abs() >= tied).map_or(1.0, |value| value.signum());
        }
        let variances = order.iter().map(|&index| eigen.eigenvalues[index]).collect();
        Self { mean, standardized: z, covariance, variances, components }
    }

    /// The scores of the training rows on the first `k` components.
    pub fn scores(&self, k: usize) -> DMatrix<f64> {
        &self.standardized * self.components.rows(0, k).transpose()
    }
}

fn falling_order(values: &DVector<f64>) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    order
}

/// A pairwise sum, since a running one would be less accurate than what it checks.
fn sum(range: std::ops::Range<usize>, term: &impl Fn(usize) -> f64) -> f64 {
    if range.len() <= 32 {
        return range.map(term).sum();
    }
    let middle = range.start + range.len() / 2;
    sum(range.start..middle, term) + sum(middle..range.end, term)
}
