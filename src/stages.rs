//! The first stages of the fit on their own, and the fit from its third stage on.

use faer::{
    Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
};
use nalgebra::DMatrix;

use crate::{
    Error, Input, Missing, Model, Output, Pca, Result, Route, Score,
    backend::{Job, Place},
    data::{Arithmetic, Destination, as_faer, as_faer_mut},
    dataset::{Dataset, Sample},
    error::check_len,
    features::{self, Feature, features},
    memory::{faer_scratch, mat_from_fn, zero_mat, zeros},
    missing::check_observed,
    moments::{Column, Mean, Moments, Summary},
    plan::{self, Work},
    progress::Monitor,
    routes::Fit,
    spectrum::fill_symmetric,
};

/// How far a correlation may stray by rounding: from its mirror image, or an eigenvalue below 0.
const ROUNDING: f64 = 1e-4;

impl Pca {
    /// `x` as the fit sees it: centred and scaled as [`Pca::scaling`] says, with its holes filled
    /// as [`Pca::missing`] says. Dropped rows are NaN.
    pub fn standardize<X: Input>(&self, x: &X) -> Result<DMatrix<Score<X>>> {
        let shape = x.source().shape();
        let mut standardized = zeros(shape.rows, shape.columns)?;
        self.standardize_into(x, &mut standardized)?;
        Ok(standardized)
    }

    /// Like [`Pca::standardize`], but writes to `output`, which must have the shape of `x`.
    pub fn standardize_into<X: Input>(&self, x: &X, output: &mut impl Output<Score<X>>) -> Result<()> {
        self.standardize_dataset(Dataset::of(x), output.destination())
    }

    fn standardize_dataset(&self, data: Dataset<'_>, output: Destination<'_>) -> Result<()> {
        let (shape, options) = (data.shape(), &self.options);
        output.check_shape(shape.rows, shape.columns)?;
        let work = Work::read(shape, data.source().kind(), options.precision).then_copy();
        let mut job = self.start_stage(data, work)?;
        let features = job.run(work.arithmetic, |engine| features(&engine.column_stats()?, options))?;
        let standardizers: Vec<_> = features.iter().map(Feature::standardizer).collect();
        let arithmetic = if features::fit_f32(&features) { work.arithmetic } else { Arithmetic::F64 };
        let dropped = job.data.holes.clone().filter(|_| options.missing == Missing::Drop);
        let mut write = |mut output: Destination<'_>| {
            job.run(arithmetic, |engine| engine.standardize(&standardizers, output.reborrow()))
        };
        match dropped {
            None => write(output),
            Some(holes) => output.then_overwrite(write, holes.rows(), std::iter::repeat(f64::NAN)),
        }
    }

    /// The d×d matrix that the fit decomposes: ZᵀZ/(n−1), where Z is [`Pca::standardize`] of `x`.
    pub fn covariance(&self, x: &impl Input) -> Result<DMatrix<f64>> {
        self.covariance_of_dataset(Dataset::of(x))
    }

    fn covariance_of_dataset(&self, data: Dataset<'_>) -> Result<DMatrix<f64>> {
        let (shape, options) = (data.shape(), &self.options);
        plan::check_order(shape.columns)?;
        let work = Work::fit(shape, data.source().kind(), Route::Covariance, options);
        self.start_stage(data, work)?.run(work.arithmetic, |engine| {
            let moments = engine.moments()?;
            let entry = features::covariance(&moments, &features(&moments.column_stats(), options)?);
            let mut covariance = zeros(shape.columns, shape.columns)?;
            fill_symmetric(as_faer_mut(&mut covariance), &Vec::from_iter(0..shape.columns), entry);
            Ok(covariance)
        })
    }

    fn start_stage<'a>(&self, mut data: Dataset<'a>, work: Work) -> Result<Job<'a>> {
        let options = &self.options;
        options.check(data.shape().columns)?;
        plan::check_sample(data.sample())?;
        if options.missing == Missing::Em {
            // What fills the holes depends on the components.
            data = crate::fit::fit(options, data, false)?.1.data;
        } else {
            check_observed(data.settle_holes(options.missing)?)?;
            plan::check_sample(data.sample())?;
            data.monitor = Monitor::new(options.progress.as_ref(), data.shape(), work.passes);
        }
        Job::start(data, options, work)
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
        let monitor = &Monitor::without_data(options.progress.as_ref());
        let solution = Fit {
            options,
            sample,
            arithmetic: Arithmetic::F64,
            accuracy: Arithmetic::F64,
            monitor,
            gpu: None,
        }
        .by_covariance(&Moments { summary, comoments })?;
        Model::new(solution, options.clone(), Place::Cpu { because: None })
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
