//! From rows to scores and back. Both ways are one affine map.

use faer::Mat;
use nalgebra::DMatrix;

use super::Model;
use crate::{
    Error, Input, Output, Precision, Result, Score,
    backend::{AffineMap, Job},
    data::{Arithmetic, Destination, Source, zeros},
    features::Feature,
    plan::{self, Work},
    standardizer::{Standardizer, reciprocal},
};

impl Model {
    /// The n×k scores of `x`, standardized with the mean and scale of the training data.
    pub fn transform<X: Input>(&self, x: &X) -> Result<DMatrix<Score<X>>> {
        let mut scores = zeros(x.source().shape().rows, self.n_components())?;
        self.transform_into(x, &mut scores)?;
        Ok(scores)
    }

    /// Writes the scores of `x` to `scores`, whose contents are unspecified after an error.
    /// Up to five rows on the CPU allocate nothing, after the model's first transform.
    pub fn transform_into<X: Input>(&self, x: &X, scores: &mut impl Output<Score<X>>) -> Result<()> {
        self.apply(self.forward_map(), x.source(), scores.destination())
    }

    /// The n×d rows, in the original units, that have these scores and lie in the kept subspace.
    pub fn inverse_transform<X: Input>(&self, scores: &X) -> Result<DMatrix<Score<X>>> {
        let mut rows = zeros(scores.source().shape().rows, self.n_features())?;
        self.inverse_transform_into(scores, &mut rows)?;
        Ok(rows)
    }

    /// Like [`Model::inverse_transform`], but writes to `rows`.
    pub fn inverse_transform_into<X: Input>(
        &self,
        scores: &X,
        rows: &mut impl Output<Score<X>>,
    ) -> Result<()> {
        self.apply(self.inverse_map(), scores.source(), rows.destination())
    }

    /// Writes the scores of the training data, which `job` still holds.
    pub(crate) fn with_scores(mut self, job: &mut Job<'_>, scores: Destination<'_>) -> Result<Self> {
        scores.check_shape(self.n_samples as usize, self.n_components())?;
        self.project(job, self.arithmetic, self.forward_map(), scores)?;
        self.place = job.place();
        Ok(self)
    }

    fn apply(&self, map: &AffineMap, x: Source<'_>, output: Destination<'_>) -> Result<()> {
        let (shape, (expected, width)) = (x.shape(), map.weights.shape());
        if shape.columns != expected {
            return Err(Error::WrongWidth { expected, found: shape.columns });
        }
        output.check_shape(shape.rows, width)?;
        if shape.rows == 0 {
            return Ok(());
        }
        let work = Work::read(shape, x.kind(), self.options.precision).projecting(shape, width);
        let mut job = Job::start(x, &self.options, work)?;
        self.project(&mut job, plan::arithmetic(self.options.precision, x.kind()), map, output)
    }

    fn project(
        &self,
        job: &mut Job<'_>,
        arithmetic: Arithmetic,
        map: &AffineMap,
        mut output: Destination<'_>,
    ) -> Result<()> {
        let is_too_faint = self.options.precision == Precision::Auto && self.beyond_single > 0;
        let arithmetic =
            if is_too_faint || !self.fits_f32 || !map.fits_f32 { Arithmetic::F64 } else { arithmetic };
        job.run(arithmetic, |engine| engine.project(map, output.reborrow()))
    }

    /// What a unit of each score stands for.
    fn score_units(&self) -> Vec<f64> {
        self.explained_variance()
            .iter()
            .map(|variance| if self.options.whiten { variance.sqrt() } else { 1.0 })
            .collect()
    }

    fn forward_map(&self) -> &AffineMap {
        self.forward.get_or_init(|| {
            let factors: Vec<f64> = self.score_units().into_iter().map(reciprocal).collect();
            let weights = Mat::from_fn(self.n_features(), self.n_components(), |j, c| {
                self.components[(c, j)] * factors[c]
            });
            AffineMap::linear(self.features.iter().map(Feature::standardizer).collect(), weights)
        })
    }

    fn inverse_map(&self) -> &AffineMap {
        self.inverse.get_or_init(|| {
            let units = self.score_units();
            let weights = Mat::from_fn(self.n_components(), self.n_features(), |c, j| {
                self.components[(c, j)] * units[c] * self.features[j].scale
            });
            AffineMap::new(vec![Standardizer::IDENTITY; self.n_components()], weights, self.mean())
        })
    }
}
