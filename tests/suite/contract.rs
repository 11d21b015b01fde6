//! The accuracy contract of `docs/design.md`, as one check against the reference.

use approx::assert_abs_diff_eq;
use nalgebra::DMatrix;
use wgpca::{Element, Input, Keep, Model, Pca, Scaling, Score, View};

use crate::{Machine, reference::Reference};

pub trait Value: Element<Score: Into<f64>> + Into<f64> {}
impl<E: Element<Score: Into<f64>> + Into<f64>> Value for E {}

pub fn double<E: Value>(x: &DMatrix<E>) -> DMatrix<f64> {
    x.map(Into::into)
}

#[track_caller]
pub fn assert_close(found: impl AsRef<[f64]>, expected: impl AsRef<[f64]>, tolerance: f64) {
    assert_abs_diff_eq!(found.as_ref(), expected.as_ref(), epsilon = tolerance);
}

/// The ratios, scales and means agree within `tolerance`, and the loadings within ten times that.
#[track_caller]
pub fn assert_same(found: &Model, expected: &Model, tolerance: f64) {
    assert_eq!(found.n_rows(), expected.n_rows());
    assert_close(found.explained_variance_ratio(), expected.explained_variance_ratio(), tolerance);
    assert_close(
        flat(&found.loadings()),
        flat(&expected.loadings()),
        10.0 * tolerance * expected.explained_variance()[0].sqrt(),
    );
    approx::assert_relative_eq!(&found.scale()[..], &expected.scale()[..], max_relative = tolerance);
    approx::assert_relative_eq!(
        &found.mean()[..],
        &expected.mean()[..],
        epsilon = tolerance,
        max_relative = 1e-14
    );
}

/// The values row by row.
pub fn flat<E: Value>(x: &DMatrix<E>) -> Vec<f64> {
    double(x).transpose().data.into()
}

pub struct Contract {
    reference: Reference,
    x: DMatrix<f64>,
    is_f64: bool,
    label: String,
}

/// Checks the fit and the scores of `x`, in both layouts. Returns the last model.
pub(crate) fn check<E: Value>(
    machine: &Machine,
    x: &DMatrix<E>,
    keep: impl Into<Keep>,
    scaling: Scaling,
) -> Model {
    let (contract, pca) = (Contract::new(x, scaling), machine.pca(keep).scaling(scaling));
    let row_major = x.transpose();
    contract.check(&pca, x);
    contract.check(&pca, &View::row_major(row_major.as_slice(), x.nrows(), x.ncols()).unwrap())
}

impl Contract {
    pub fn new<E: Value>(x: &DMatrix<E>, scaling: Scaling) -> Self {
        let label = format!("{:?} of {}, {scaling}", x.shape(), std::any::type_name::<E>());
        Self {
            reference: Reference::new(&double(x), scaling, 0),
            x: double(x),
            is_f64: size_of::<E>() == 8,
            label,
        }
    }

    /// For input that has the f32 contract, though only f64 holds the values that it stands for.
    pub fn of_f32(self) -> Self {
        Self { is_f64: false, ..self }
    }

    #[track_caller]
    fn assert_within(&self, what: &str, error: f64, unit: f64, single: f64) {
        let share = if self.is_f64 { 1e-12 } else { single };
        assert!(error.abs() <= share * unit, "{}: {what} is off by {:e}", self.label, error / unit);
    }

    pub fn check<X: Input<Element: Value, Matrix = DMatrix<Score<X>>>>(&self, pca: &Pca, x: &X) -> Model {
        self.check_covariance(&pca.covariance(x).unwrap());
        let (model, scores) = pca.fit_transform(x).unwrap();
        self.check_model(&model);
        self.check_scores::<Score<X>>(&model, &scores);
        model
    }

    pub fn check_covariance(&self, covariance: &DMatrix<f64>) {
        let expected = &self.reference.covariance;
        let spreads = expected.diagonal().map(f64::sqrt);
        for (index, error) in (covariance - expected).iter().enumerate() {
            self.assert_within(
                "a covariance",
                *error,
                spreads[index % spreads.len()] * spreads[index / spreads.len()],
                2e-5,
            );
        }
    }

    pub fn check_model(&self, model: &Model) {
        let Reference { variances, covariance, .. } = &self.reference;
        let (largest, components) = (variances[0], model.components());
        for (found, expected) in model.spectrum().unwrap_or(model.explained_variance()).iter().zip(variances)
        {
            self.assert_within("an eigenvalue", found - expected, largest, 1e-5);
        }
        for ((&found, &expected), component) in
            model.explained_variance().iter().zip(variances).zip(components.row_iter())
        {
            self.assert_within(
                "a residual",
                (component * covariance - component * found).norm(),
                largest,
                1e-5,
            );
            assert!(
                expected <= 1e-10 * largest || (found / expected - 1.0).abs() <= 1e-3,
                "{}: {found:e} for {expected:e}",
                self.label
            );
        }
        let overlaps = components * components.transpose();
        self.assert_within(
            "orthonormality",
            (&overlaps - DMatrix::identity(overlaps.nrows(), overlaps.nrows())).amax(),
            1.0,
            1e-6,
        );
        assert!(model.explained_variance().is_sorted_by(|a, b| a >= b));
    }

    pub fn check_scores<S: Copy + Into<f64> + nalgebra::Scalar>(&self, model: &Model, scores: &DMatrix<S>) {
        let (mean, scale) = (model.mean(), model.scale());
        let given_the_model =
            DMatrix::from_fn(self.x.nrows(), self.x.ncols(), |i, j| (self.x[(i, j)] - mean[j]) / scale[j]);
        // One f64 does not hold a mean well enough to check f64 scores with.
        let z = if self.is_f64 { &self.reference.standardized } else { &given_the_model };
        let errors = scores.map(Into::into) - z * model.components().transpose();
        // The reference's own mean is good to a rounding of the typical row.
        let least_norm = if self.is_f64 { 1e-3 * model.total_variance().sqrt() } else { 0.0 };
        for (errors, row) in errors.row_iter().zip(z.row_iter()) {
            assert!(errors.iter().all(|error| error.is_finite()));
            self.assert_within("a score", errors.amax(), row.norm().max(least_norm), 1e-5);
        }
    }
}
