//! The three ways from data to components.

use faer::{Mat, MatRef};
use fastrand::Rng;

use crate::{
    Error, Result, Route, Scaling,
    backend::{AffineMap, Engine},
    data::{Arithmetic, CellsMut, Destination, Shape},
    features::{Feature, covariance, features},
    moments::Moments,
    options::Options,
    plan,
    spectrum::{Problem, Spectrum, fix_signs, orthonormalize},
    standardizer::{Standardizer, power_of_two, reciprocal},
};

/// What a route finds. The spectrum's vectors are the components.
pub(crate) struct Solution {
    pub features: Vec<Feature>,
    pub spectrum: Spectrum,
    pub route: Route,
    pub arithmetic: Arithmetic,
}

/// The job that the routes share.
pub(crate) struct Fit<'a> {
    pub shape: Shape,
    pub options: &'a Options,
    pub arithmetic: Arithmetic,
}

impl Fit<'_> {
    pub fn solve(&self, route: Route, engine: &dyn Engine) -> Result<Solution> {
        match route {
            Route::Covariance => self.by_covariance(&engine.moments()?),
            Route::Gram => self.by_gram(engine),
            Route::MatrixFree => match (self.matrix_free(engine), plan::square_route(self.shape)) {
                // A flat spectrum converges slowly, and by now the square matrix costs less.
                (Err(Error::NoConvergence), Ok(square)) => self.solve(square, engine),
                (result, _) => result,
            },
        }
    }

    pub fn by_covariance(&self, moments: &Moments) -> Result<Solution> {
        let features = features(&moments.column_stats(), self.options)?;
        let spectrum = self.problem(variances(&features)).solve(covariance(moments, &features))?;
        Ok(self.solution(Route::Covariance, features, spectrum))
    }

    /// Z·Zᵀ has the eigenvalues of ZᵀZ, and Zᵀ turns its eigenvectors into the components.
    fn by_gram(&self, engine: &dyn Engine) -> Result<Solution> {
        let features = features(&engine.column_stats()?, self.options)?;
        let (standardizers, unit) = in_common_unit(&features);
        let mut gram = engine.gram(&standardizers)?;
        if self.options.scaling != Scaling::None {
            double_centre(&mut gram);
        }
        let factor = unit * unit / (self.shape.rows - 1) as f64;
        let diagonal = gram.diagonal().column_vector().iter().map(|entry| entry * factor).collect();
        let mut spectrum = self.problem(diagonal).solve(|i, j| gram[(i, j)] * factor)?;

        let kept = spectrum.vectors.ncols();
        let mut components = match spectrum.rank {
            0 => Mat::new(),
            rank => engine.project_transposed(&standardizers, spectrum.vectors.subcols(0, rank))?,
        };
        components.resize_with(self.shape.columns, kept, |_, _| 0.0);
        orthonormalize(
            Mat::zeros(self.shape.columns, 0).as_ref(),
            components.as_mut(),
            &mut Rng::with_seed(0),
        );
        spectrum.vectors = components;
        Ok(self.solution(Route::Gram, features, spectrum))
    }

    /// The covariance acts on vectors V as Zᵀ(Z·V)/(n−1), and is never formed.
    fn matrix_free(&self, engine: &dyn Engine) -> Result<Solution> {
        let features = features(&engine.column_stats()?, self.options)?;
        let (standardizers, unit) = in_common_unit(&features);
        let factor = faer::Scale(unit * unit / (self.shape.rows - 1) as f64);
        let multiply = |vectors: MatRef<'_, f64>| {
            let mut scores = Mat::zeros(self.shape.rows, vectors.ncols());
            let map = AffineMap::linear(standardizers.clone(), vectors.to_owned());
            engine.project(&map, Destination::Host(CellsMut::F64(scores.as_mut())))?;
            Ok(engine.project_transposed(&standardizers, scores.as_ref())? * factor)
        };
        let spectrum = self
            .problem(variances(&features))
            .solve_by_products(plan::product_budget(self.shape), &multiply)?;
        Ok(self.solution(Route::MatrixFree, features, spectrum))
    }

    fn problem(&self, diagonal: Vec<f64>) -> Problem {
        let Shape { rows, columns } = self.shape;
        Problem {
            diagonal,
            keep: self.options.keep,
            whole_spectrum: self.options.whole_spectrum,
            size: rows.min(columns),
            largest_rank: (rows - usize::from(self.options.scaling != Scaling::None)).min(columns),
            arithmetic: self.arithmetic,
        }
    }

    fn solution(&self, route: Route, features: Vec<Feature>, mut spectrum: Spectrum) -> Solution {
        fix_signs(&mut spectrum.vectors);
        Solution { features, spectrum, route, arithmetic: self.arithmetic }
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

/// Removes what rounding left of the mean, from the lower triangle of a Gram matrix.
fn double_centre(gram: &mut Mat<f64>) {
    let order = gram.nrows();
    let mut means = vec![0.0; order];
    for j in 0..order {
        means[j] += gram.col_as_slice(j)[j..].iter().sum::<f64>();
        for (mean, entry) in means.iter_mut().zip(gram.col_as_slice(j)).skip(j + 1) {
            *mean += entry;
        }
    }
    means.iter_mut().for_each(|mean| *mean /= order as f64);
    let grand_mean = means.iter().sum::<f64>() / order as f64;
    for j in 0..order {
        for (entry, mean) in gram.col_as_slice_mut(j).iter_mut().zip(&means).skip(j) {
            *entry -= mean + means[j] - grand_mean;
        }
    }
}
