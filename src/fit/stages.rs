//! The first stages of the fit on their own, and the fit from its third stage on.

use faer::{
    Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
};
use nalgebra::DMatrix;

use super::{Stream, whole::Whole};
use crate::{
    Error, Input, Missing, Model, Output, Pca, Result, Route, Scaling, Score,
    backend::PlacedBlock,
    data::{Arithmetic, Block, Destination, Sample, Zeros, as_faer, as_faer_mut},
    error::check_len,
    plan::{self, Cost},
    runtime::{faer_scratch, fill_symmetric, mat_from_fn, zero_mat, zeros},
    stats::{self, Column, Feature, Mean, Moments, Partial, Summary, features, fit_f32},
};

/// How far a correlation may stray by rounding: from its mirror image, or an eigenvalue below 0.
const ROUNDING: f64 = 1e-4;

impl Pca {
    /// `x` as the fit sees it: centred and scaled as [`Pca::scaling`] says, with its holes filled
    /// as [`Pca::missing`] says. Dropped rows are NaN.
    pub fn standardize<X: Input>(&self, x: &X) -> Result<X::Matrix> {
        let shape = x.storage().shape();
        let mut standardized = X::Matrix::zeros(shape.rows, shape.columns)?;
        self.standardize_into(x, &mut standardized)?;
        Ok(standardized)
    }

    /// Like [`Pca::standardize`], but writes to `output`, which must have the shape of `x`.
    pub fn standardize_into<X: Input>(&self, x: &X, output: &mut impl Output<Score<X>>) -> Result<()> {
        self.for_input(x.storage()).standardize_block(Block::of(x), output.destination())
    }

    fn standardize_block(&self, data: Block<'_>, output: Destination<'_>) -> Result<()> {
        let (shape, options) = (data.shape(), &self.options);
        output.check_shape(shape.rows, shape.columns)?;
        let cost = Cost::read(shape, data.storage().kind(), options.precision).then_copy();
        let mut placed = self.start_stage(data, cost)?;
        let features = placed.run(cost.arithmetic, |passes| features(&passes.column_stats()?, options))?;
        let standardizers: Vec<_> = features.iter().map(Feature::standardizer).collect();
        let arithmetic =
            plan::arithmetic_of_map(cost.arithmetic, options.precision, fit_f32(&features), false);
        let dropped = placed.data.holes.clone().filter(|_| options.missing == Missing::Drop);
        let mut write = |mut output: Destination<'_>| {
            placed.run(arithmetic, |passes| passes.standardize(&standardizers, output.reborrow()))
        };
        match dropped {
            None => write(output),
            Some(holes) => output.with_nans(write, holes.rows()),
        }
    }

    /// The d×d matrix that the fit decomposes: ZᵀZ/(n−1), where Z is [`Pca::standardize`] of `x`.
    pub fn covariance(&self, x: &impl Input) -> Result<DMatrix<f64>> {
        self.for_input(x.storage()).covariance_of_block(Block::of(x))
    }

    fn covariance_of_block(&self, data: Block<'_>) -> Result<DMatrix<f64>> {
        let (shape, options) = (data.shape(), &self.options);
        plan::check_order(shape.columns)?;
        let cost = Cost::fit(shape, data.storage().kind(), Route::Covariance, options);
        self.start_stage(data, cost)?.run(cost.arithmetic, |passes| {
            let moments = passes.moments()?;
            let entry = stats::covariance(&moments, &features(&moments.column_stats(), options)?);
            let mut covariance = zeros(shape.columns, shape.columns)?;
            fill_symmetric(as_faer_mut(&mut covariance), &Vec::from_iter(0..shape.columns), entry);
            Ok(covariance)
        })
    }

    fn start_stage<'a>(&self, data: Block<'a>, cost: Cost) -> Result<PlacedBlock<'a>> {
        self.options.check(data.shape().columns).and(plan::check_sample(data.sample()))?;
        if self.options.missing != Missing::Em {
            return self.place(data, |_| Ok(cost));
        }
        // What fills the holes depends on the components.
        Whole::fit(self, data, false).map(|(_, placed)| placed)
    }

    /// Fits from the d×d `covariance` (over n − 1) and the column means of `n_rows` rows.
    /// [`Pca::scaling`] applies as it would to the rows.
    pub fn fit_covariance(&self, covariance: &DMatrix<f64>, mean: &[f64], n_rows: u64) -> Result<Model> {
        let (sample, options) = (Sample::unweighted(n_rows), &self.options);
        plan::check_order(covariance.ncols())?;
        check_len("rows of the covariance matrix", covariance.ncols(), covariance.nrows())?;
        check_len("means", covariance.ncols(), mean.len())?;
        plan::check_fit(mean.len(), sample, options)?;
        check_covariance(covariance, mean)?;
        if options.scaling == Scaling::Binomial {
            return Err(Error::Unsupported("the scaling `binomial` of a covariance matrix"));
        }

        let column = |(&mean, variance): (&f64, &f64)| Column {
            mean: Mean::new(mean, 0.0),
            min: mean - variance.sqrt(),
            max: mean + variance.sqrt(),
        };
        let summary = Summary {
            weight: sample.weight,
            columns: mean.iter().zip(&covariance.diagonal()).map(column).collect(),
        };
        let mut comoments = zero_mat(mean.len(), mean.len())?;
        fill_symmetric(comoments.as_mut(), &Vec::from_iter(0..mean.len()), |i, j| {
            covariance[(i, j)] * (sample.weight - 1.0)
        });
        let total = Partial::new(Moments { summary, comoments }, n_rows, Arithmetic::F64);
        Stream::new(self, mean.len(), Some(total)).finish()
    }
}

fn check_covariance(covariance: &DMatrix<f64>, mean: &[f64]) -> Result<()> {
    let (covariance, order, bad) =
        (as_faer(covariance), mean.len(), |why: String| Err(Error::BadCovariance(why)));
    if !covariance.is_all_finite() || !mean.iter().all(|mean| mean.is_finite()) {
        return bad("it, or a mean, is NaN or infinite".into());
    }
    if let Some(i) = (0..order).find(|&i| covariance[(i, i)] < 0.0) {
        return bad(format!("the variance at ({i}, {i}) is negative"));
    }
    let spreads: Vec<f64> = (0..order).map(|i| covariance[(i, i)].sqrt().max(1e-150)).collect();
    let correlation = |i: usize, j: usize| covariance[(i, j)] / (spreads[i] * spreads[j]);
    let mut pairs = (0..order).flat_map(|i| (0..i).map(move |j| (i, j)));
    if let Some((i, j)) = pairs.find(|&(i, j)| (correlation(i, j) - correlation(j, i)).abs() > ROUNDING) {
        return bad(format!("the entries at ({i}, {j}) and ({j}, {i}) differ"));
    }
    let mut lifted =
        mat_from_fn(order, order, |i, j| if i == j { 1.0 + ROUNDING } else { correlation(i, j) })?;
    faer_scratch::reserve()?;
    // `llt` would take rayon's global pool.
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(order, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    match cholesky_in_place(lifted.as_mut(), Default::default(), Par::Seq, stack, Default::default()) {
        Ok(_) => Ok(()),
        Err(_) => bad("it has a negative eigenvalue".into()),
    }
}
