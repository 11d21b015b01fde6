//! What the driver needs of the data, wherever that comes from.

use faer::{Mat, MatRef};

use crate::{
    Error, Model, Result,
    backend::{Passes, Place, gpu::Gpu},
    data::{Arithmetic, Shape, total_weight, weight_of},
    options::Options,
    plan::{Outline, Plan},
    runtime::{Reporter, mat_from_fn},
    spectrum::{Accuracy, KeepRule, Solver, Spectrum},
    stats::{Feature, Moments, Standardizer},
};

/// Data in blocks: a single one, or several that cut its rows or its columns.
pub(super) trait Source {
    fn outline(&self) -> Outline;

    /// Runs `steps` on the data, as `plan` says. They are run again if a GPU fails.
    fn read(&mut self, plan: &Plan, steps: &Steps<'_>) -> Result<Solution>;

    /// Where the last reading ended.
    fn place(&self) -> Place;

    /// Whether it has filled holes that `em` can improve on.
    fn has_fills(&self) -> bool {
        false
    }

    /// Gives the holes what `model` expects of them, given the rest of their rows.
    fn fill_holes(&mut self, _model: &Model) -> Result<()> {
        Ok(())
    }
}

pub(super) type Steps<'a> = dyn Fn(&Reading<'_>) -> Result<Solution> + 'a;

/// A source while it is read.
pub(super) struct Reading<'a> {
    pub data: Data<'a>,
    /// That of the products.
    pub arithmetic: Arithmetic,
    pub reporter: &'a Reporter,
    pub gpu: Option<&'a Gpu>,
}

impl<'a> Reading<'a> {
    pub fn solver(&self, options: &Options, plan: &Plan, features: &'a [Feature]) -> Solver<'a> {
        let Options { keep, scaling, whole_spectrum, .. } = *options;
        let Self { arithmetic, reporter, gpu, .. } = *self;
        // Products may be finer than the plan asks for, or coarser if a stream made them before it.
        let accuracy = Accuracy::of(arithmetic.min(plan.cost.arithmetic));
        let rule = KeepRule { keep, features, sample: plan.outline.sample, scaling, accuracy, reporter };
        let may_give_up = arithmetic == Arithmetic::F32 && plan.redo(options).is_some();
        Solver { rule, whole_spectrum, arithmetic, may_give_up, gpu }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Data<'a> {
    Rows(Rows<'a>),
    /// All that is left of rows that came in batches.
    Moments(&'a Moments),
}

/// Data that a backend can pass over.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub passes: &'a dyn Passes,
    pub shape: Shape,
    pub weights: Option<&'a [f64]>,
}

impl<'a> Rows<'a> {
    pub fn reading(self, reporter: &'a Reporter) -> Reading<'a> {
        Reading {
            data: Data::Rows(self),
            arithmetic: self.passes.arithmetic(),
            reporter,
            gpu: self.passes.gpu(),
        }
    }

    /// Zᵀ·vectors, with each row of Z times the root of its share of the weight.
    pub fn to_features(self, vectors: MatRef<'_, f64>, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let total = self.weights.map_or(self.shape.rows as f64, total_weight);
        let root = |row| (weight_of(self.weights, row) / total).sqrt();
        let weighted = mat_from_fn(vectors.nrows(), vectors.ncols(), |i, j| vectors[(i, j)] * root(i))?;
        match vectors.ncols() {
            0 => Ok(Mat::new()),
            _ => self.passes.project_transposed(standardizers, weighted.as_ref()),
        }
    }
}

/// What one attempt finds. The spectrum's vectors are the components.
pub(super) struct Solution {
    pub features: Vec<Feature>,
    pub spectrum: Spectrum,
    pub arithmetic: Arithmetic,
    /// Those that the attempt gathered itself.
    pub moments: Option<Moments>,
}

/// Runs `fit` on the caller's way to `read` the data, whose own errors come out as they went in.
pub(super) fn with_reader<T, E: From<Error>>(
    mut read: impl FnMut(&mut T) -> Result<(), E>,
    fit: impl FnOnce(&mut Reader<'_, T>) -> Result<Model>,
) -> Result<Model, E> {
    let mut failure = None;
    let mut stop = |error| {
        failure = Some(error);
        Error::Cancelled
    };
    let model = fit(&mut |pass| read(pass).map_err(&mut stop));
    model.map_err(|error| failure.unwrap_or_else(|| error.into()))
}

pub(super) type Reader<'a, T> = dyn FnMut(&mut T) -> Result<()> + 'a;
