//! The three ways from data to components.

mod mixed_units;

use faer::{Mat, MatRef};
use mixed_units::may_have_lost_variance;

use crate::{
    Error, Keep, Precision, Result, Route, Scaling,
    backend::{Engine, gpu::Gpu},
    data::{Arithmetic, Shape, total_weight, weight_of},
    dataset::Sample,
    features::{Feature, covariance, features},
    memory::{check_room, mat_from_fn, reserve},
    moments::Moments,
    options::Options,
    plan::{self, Plan},
    progress::Monitor,
    spectrum::{Chooser, Problem, Spectrum, fix_signs, orthonormal_columns},
    standardizer::{Standardizer, power_of_two, reciprocal},
};

/// The room that a column's statistics and terms take, in f64 values.
const VALUES_A_COLUMN: usize = 32;

/// What a route finds. The spectrum's vectors are the components.
pub(crate) struct Solution {
    pub sample: Sample,
    pub features: Vec<Feature>,
    pub spectrum: Spectrum,
    pub route: Route,
    pub arithmetic: Arithmetic,
    /// What [`Route::Covariance`] gathered, if it read the rows itself.
    pub moments: Option<Moments>,
}

impl Solution {
    /// Whether f32 products left a kept component, or the rest in all, unresolved, and the options allow f64.
    pub fn needs_redo(&self, options: &Options) -> bool {
        options.precision == Precision::Auto
            && self.arithmetic == Arithmetic::F32
            && (self.spectrum.first_faint.is_some() || self.spectrum.has_faint_noise)
    }
}

/// The job that the routes share.
pub(crate) struct Fit<'a> {
    pub options: &'a Options,
    pub sample: Sample,
    /// That of the products.
    pub arithmetic: Arithmetic,
    /// Which column of the accuracy contract applies.
    pub accuracy: Arithmetic,
    pub monitor: &'a Monitor,
    /// Where the top-k solver may multiply by a large square matrix.
    pub gpu: Option<&'a Gpu>,
}

/// The data as the routes that go through its rows see it: each row times the root of its weight.
pub(crate) struct Rows<'a> {
    pub engine: &'a dyn Engine,
    pub shape: Shape,
    pub weights: Option<&'a [f64]>,
}

impl Rows<'_> {
    fn weight(&self, row: usize) -> f64 {
        weight_of(self.weights, row)
    }

    /// Zᵀ·vectors, with each row of Z times the root of its share of the weight.
    fn to_features(&self, vectors: MatRef<'_, f64>, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let total = self.weights.map_or(self.shape.rows as f64, total_weight);
        let root = |row| (self.weight(row) / total).sqrt();
        let weighted = mat_from_fn(vectors.nrows(), vectors.ncols(), |i, j| vectors[(i, j)] * root(i))?;
        match vectors.ncols() {
            0 => Ok(Mat::new()),
            _ => self.engine.project_transposed(standardizers, weighted.as_ref()),
        }
    }

    /// Zᵀ turns the eigenvectors of Z·Zᵀ into the components.
    fn to_components(&self, spectrum: &mut Spectrum, features: &[Feature]) -> Result<()> {
        let (columns, count) = (self.shape.columns, spectrum.vectors.ncols());
        let mut components =
            self.to_features(spectrum.vectors.get(.., ..spectrum.rank), &in_common_unit(features).0)?;
        reserve(&mut components, columns, count)?;
        components.resize_with(columns, count, |_, _| 0.0);
        spectrum.vectors = orthonormal_columns(components)?;
        Ok(())
    }
}

impl Fit<'_> {
    pub fn solve(&self, plan: Plan, rows: &Rows<'_>) -> Result<Solution> {
        check_room(VALUES_A_COLUMN * rows.shape.columns)?;
        match plan.route {
            Route::Covariance => {
                let moments = rows.engine.moments()?;
                self.by_covariance(&moments).map(|solution| Solution { moments: Some(moments), ..solution })
            }
            Route::Gram => self.by_gram(rows),
            Route::MatrixFree => match (self.matrix_free(plan, rows), plan::square_route(rows.shape)) {
                // A flat spectrum converges slowly, and by now the square matrix costs less.
                // Only that matrix resolves small columns beside far larger ones.
                (Err(Error::NoConvergence | Error::MixedUnits), Ok(route)) => {
                    self.solve(Plan { route, ..plan }, rows)
                }
                (result, _) => result,
            },
        }
    }

    pub fn by_covariance(&self, moments: &Moments) -> Result<Solution> {
        let features = features(&moments.column_stats(), self.options)?;
        let spectrum = self.problem(variances(&features), &features).solve(covariance(moments, &features))?;
        Ok(self.solution(Route::Covariance, features, spectrum))
    }

    /// Z·Zᵀ has the eigenvalues of ZᵀZ.
    fn by_gram(&self, rows: &Rows<'_>) -> Result<Solution> {
        let features = features(&rows.engine.column_stats()?, self.options)?;
        let mut spectrum = self.gram_spectrum(rows, &features, self.options.keep)?;
        if self.needs_bands(&spectrum, &features) {
            return self.by_bands(rows, features);
        }
        rows.to_components(&mut spectrum, &features)?;
        Ok(self.solution(Route::Gram, features, spectrum))
    }

    /// An attempt in f32 is redone in f64 first.
    fn needs_bands(&self, spectrum: &Spectrum, features: &[Feature]) -> bool {
        self.arithmetic == Arithmetic::F64
            && may_have_lost_variance(spectrum, features, self.chooser(features).largest_rank())
    }

    fn gram_spectrum(&self, rows: &Rows<'_>, features: &[Feature], keep: Keep) -> Result<Spectrum> {
        let (standardizers, unit) = in_common_unit(features);
        let mut gram = rows.engine.gram(&standardizers)?;
        let shares: Vec<f64> =
            (0..rows.shape.rows).map(|row| rows.weight(row) / self.sample.weight).collect();
        if self.options.scaling != Scaling::None {
            double_centre(&mut gram, &shares);
        }
        let roots: Vec<f64> = shares.iter().map(|share| share.sqrt()).collect();
        let factor = unit * unit * self.sample.weight / (self.sample.weight - 1.0);
        let entry = |i: usize, j: usize| gram[(i, j)] * roots[i] * roots[j] * factor;
        let diagonal: Vec<f64> = (0..rows.shape.rows).map(|i| entry(i, i)).collect();
        let problem = self.gram_problem(diagonal, features)?;
        Problem { chooser: Chooser { keep, ..problem.chooser }, ..problem }.solve(entry)
    }

    /// The covariance acts on vectors V as Zᵀ(Z·V)/(n−1), and is never formed. Nor is the Gram matrix,
    /// which an engine may use in its place.
    fn matrix_free(&self, plan: Plan, rows: &Rows<'_>) -> Result<Solution> {
        let features = features(&rows.engine.column_stats()?, self.options)?;
        let (standardizers, unit) = in_common_unit(&features);
        let operator = rows.engine.operator(&standardizers, rows.weights, rows.shape.rows)?;
        let factor = unit * unit / (self.sample.weight - 1.0);
        let multiply = |vectors: MatRef<'_, f64>| {
            let mut images = (operator.multiply)(vectors)?;
            images *= faer::Scale(factor);
            Ok(images)
        };
        let problem = match &operator.gram_diagonal {
            None => self.problem(variances(&features), &features),
            Some(diagonal) => {
                self.gram_problem(diagonal.iter().map(|entry| entry * factor).collect(), &features)?
            }
        };
        let mut spectrum = problem.solve_by_products(plan.search, &multiply)?;
        if self.needs_bands(&spectrum, &features) {
            return Err(Error::MixedUnits);
        }
        if operator.gram_diagonal.is_some() {
            rows.to_components(&mut spectrum, &features)?;
        }
        Ok(self.solution(Route::MatrixFree, features, spectrum))
    }

    fn gram_problem<'p>(&'p self, diagonal: Vec<f64>, features: &'p [Feature]) -> Result<Problem<'p>> {
        if !diagonal.iter().all(|entry| entry.is_finite()) {
            return Err(Error::OutOfRange);
        }
        // Centring mixes all the rows, so even one that lies at the mean has their rounding error.
        let shared_q = diagonal.iter().sum::<f64>() / diagonal.len() as f64;
        Ok(Problem { shared_q, ..self.problem(diagonal, features) })
    }

    fn chooser<'p>(&'p self, features: &'p [Feature]) -> Chooser<'p> {
        let Self { options: &Options { keep, scaling, .. }, sample, accuracy, monitor, .. } = *self;
        Chooser { keep, features, sample, scaling, accuracy, monitor }
    }

    fn problem<'p>(&'p self, diagonal: Vec<f64>, features: &'p [Feature]) -> Problem<'p> {
        Problem {
            diagonal,
            chooser: self.chooser(features),
            shared_q: 0.0,
            whole_spectrum: self.options.whole_spectrum,
            arithmetic: self.arithmetic,
            accuracy: self.accuracy,
            gpu: self.gpu,
        }
    }

    fn solution(&self, route: Route, features: Vec<Feature>, mut spectrum: Spectrum) -> Solution {
        fix_signs(&mut spectrum.vectors);
        Solution {
            sample: self.sample,
            features,
            spectrum,
            route,
            arithmetic: self.arithmetic,
            moments: None,
        }
    }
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
