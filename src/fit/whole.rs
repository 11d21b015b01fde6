//! The source that is a single block: a matrix in memory, or on a GPU.

use super::{
    driver::fit,
    source::{Rows, Solution, Source, Steps},
};
use crate::{
    Input, Keep, Missing, Model, Output, Pca, Result, Score,
    backend::{Place, PlacedBlock},
    data::{Block, Kind, Sample, Storage, Writable, Zeros},
    plan::{self, Blocks, Cost, Outline, Plan},
};

impl Pca {
    /// Finds the components of `x`, which has one sample a row.
    pub fn fit(&self, x: &impl Input) -> Result<Model> {
        Whole::fit(self, Block::of(x), false).map(|(model, _)| model)
    }

    /// Fits `x` and returns its scores too. A GPU receives the data once, if it has the room.
    pub fn fit_transform<X: Input>(&self, x: &X) -> Result<(Model, X::Matrix)> {
        let (model, placed) = Whole::fit(self, Block::of(x), true)?;
        let mut scores = X::Matrix::zeros(x.storage().shape().rows, model.n_components())?;
        Ok((model.with_scores(placed, scores.destination())?, scores))
    }

    /// Like [`Pca::fit_transform`], but writes the scores to `scores`, which must be n×k.
    pub fn fit_transform_into<X: Input>(&self, x: &X, scores: &mut impl Output<Score<X>>) -> Result<Model> {
        if let Keep::Count(count) = self.options.keep {
            scores.destination().check_shape(x.storage().shape().rows, count)?;
        }
        let (model, placed) = Whole::fit(self, Block::of(x), true)?;
        model.with_scores(placed, scores.destination())
    }

    /// Settles the holes of `data`, and puts it where a job of this `cost` runs. That may depend on the rows that are left.
    pub(super) fn place<'a>(
        &self,
        mut data: Block<'a>,
        cost: impl FnOnce(Sample) -> Result<Cost>,
    ) -> Result<PlacedBlock<'a>> {
        if let Storage::Genotypes(_) = data.storage() {
            plan::check_genotypes(self.options.scaling, self.options.missing)?;
        }
        data.settle_holes(self.options.missing)??;
        let (options, sample) = (&self.options, data.sample());
        let cost = plan::check_sample(sample).and_then(|()| cost(sample))?;
        PlacedBlock::new(
            data.reported(options.progress.as_ref(), cost.passes),
            options.backend,
            &self.hardware,
            cost,
        )
    }
}

pub(super) struct Whole<'a> {
    pub placed: PlacedBlock<'a>,
    pub outline: Outline,
    missing: Missing,
}

impl<'a> Whole<'a> {
    /// Also returns the data, where the fit left it.
    pub fn fit(pca: &Pca, data: Block<'a>, with_scores: bool) -> Result<(Model, PlacedBlock<'a>)> {
        let pca = pca.for_input(data.storage());
        let mut source = Self::new(&pca, data, with_scores)?;
        fit(&pca, &mut source).map(|model| (model, source.placed))
    }

    pub fn new(pca @ Pca { options, .. }: &Pca, data: Block<'a>, with_scores: bool) -> Result<Self> {
        let mut outline = Outline::new(data.shape(), data.sample(), data.storage().kind(), Blocks::One);
        if let Storage::Sparse(sparse) = data.storage() {
            outline.stored = Some(sparse.stored());
        }
        // This refuses a bad job before any data is read. Dropped rows may change it.
        Plan::new(outline, options)?;
        let placed = pca.place(data, |sample| {
            outline.sample = sample;
            let cost = Plan::new(outline, options)?.cost;
            Ok(if with_scores { cost.then_project(outline.shape, options.keep) } else { cost })
        })?;
        Ok(Self { placed, outline, missing: options.missing })
    }
}

impl Source for Whole<'_> {
    fn outline(&self) -> Outline {
        self.outline
    }

    fn read(&mut self, plan: &Plan, steps: &Steps<'_>) -> Result<Solution> {
        let data = self.placed.data.clone();
        let (shape, weights) = (data.shape(), data.weights.as_deref());
        self.placed.run(plan.cost.arithmetic, |passes| {
            steps(&Rows { passes, shape, weights }.reading(&data.reporter))
        })
    }

    fn place(&self) -> Place {
        self.placed.place()
    }

    fn has_fills(&self) -> bool {
        (self.placed.data.holes.is_some() || self.outline.kind == Kind::Calls)
            && self.missing != Missing::Drop
    }

    fn fill_holes(&mut self, model: &Model) -> Result<()> {
        self.placed.change(|data| data.fill_holes(&model.basis(false)))
    }
}
