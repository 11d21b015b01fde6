//! From rows to scores and back. Both ways are one affine map.

use std::sync::Arc;

use nalgebra::DMatrix;

use super::Model;
use crate::{
    Error, Input, Missing, Output, Precision, Result, Score,
    backend::{AffineMap, Job},
    data::{Arithmetic, Destination, Kind, Source},
    dataset::Dataset,
    features::Feature,
    memory::{check_room, mat_from_fn, zeros},
    missing::IncompleteRows,
    plan::Work,
    progress::Monitor,
    standardizer::{Standardizer, reciprocal},
};

impl Model {
    /// The n×k scores of `x`, standardized with the mean and scale of the training data.
    /// [`Missing`] says what becomes of a row with a NaN.
    pub fn transform<X: Input>(&self, x: &X) -> Result<DMatrix<Score<X>>> {
        let mut scores = zeros(x.source().shape().rows, self.n_components())?;
        self.transform_into(x, &mut scores)?;
        Ok(scores)
    }

    /// Writes the scores of `x` to `scores`, whose contents are unspecified after an error.
    /// Up to five dense rows on the CPU allocate nothing, after the model's first transform.
    pub fn transform_into<X: Input>(&self, x: &X, scores: &mut impl Output<Score<X>>) -> Result<()> {
        self.write_scores(self.monitored(x.source(), 1), scores.destination()).map(drop)
    }

    /// The n×d rows, in the original units, that have these scores and lie in the kept subspace.
    /// If the model allows missing values, scores with a NaN give a row of NaN.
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
        let missing = if self.options.missing == Missing::Error { Missing::Error } else { Missing::Drop };
        self.apply(self.inverse_map()?, missing, self.monitored(scores.source(), 1), rows.destination())
            .map(drop)
    }

    pub(crate) fn monitored<'a>(&self, x: Source<'a>, passes: usize) -> Dataset<'a> {
        let mut data = Dataset::new(x, None);
        data.monitor = Monitor::new(self.options.progress.as_ref(), x.shape(), passes);
        data
    }

    /// Returns the data, with the holes that it was found to have.
    pub(crate) fn write_scores<'a>(&self, data: Dataset<'a>, scores: Destination<'_>) -> Result<Dataset<'a>> {
        self.apply(self.forward_map()?, self.options.missing, data, scores)
    }

    /// Writes the scores of the training data, which `job` still holds.
    pub(crate) fn with_scores(mut self, mut job: Job<'_>, scores: Destination<'_>) -> Result<Self> {
        scores.check_shape(job.data.shape().rows, self.n_components())?;
        self.project(&mut job, self.fitted.arithmetic, self.forward_map()?, self.options.missing, scores)?;
        Arc::make_mut(&mut self.fitted).place = job.place();
        Ok(self)
    }

    fn apply<'a>(
        &self,
        map: &AffineMap,
        missing: Missing,
        mut data: Dataset<'a>,
        output: Destination<'_>,
    ) -> Result<Dataset<'a>> {
        let (shape, (expected, width)) = (data.shape(), map.weights.shape());
        if shape.columns != expected {
            return Err(Error::WrongWidth { expected, found: shape.columns });
        }
        output.check_shape(shape.rows, width)?;
        if shape.rows == 0 {
            return Ok(data);
        }
        if let Some(mut holes) = data.find_holes(missing)? {
            holes.fill_columns(
                &map.standardizers.iter().map(|standardizer| standardizer.mean.anchor).collect::<Vec<_>>(),
            );
            data.holes = Some(Arc::new(holes));
        }
        let work = Work::read(shape, data.source().kind(), self.options.precision).projecting(shape, width);
        let mut job = Job::start(data, &self.options, work)?;
        self.project(&mut job, work.arithmetic, map, missing, output)?;
        Ok(job.data)
    }

    fn project(
        &self,
        job: &mut Job<'_>,
        arithmetic: Arithmetic,
        map: &AffineMap,
        missing: Missing,
        output: Destination<'_>,
    ) -> Result<()> {
        let arithmetic = if self.has_faint_components() || !self.fits_f32 || !map.fits_f32 {
            Arithmetic::F64
        } else {
            arithmetic
        };
        let holes = job.data.holes.clone();
        let least_squares = match (&holes, job.data.source()) {
            (Some(holes), Source::Host(cells)) if missing != Missing::Drop => {
                check_room(3 * holes.rows().count() * self.n_components())?;
                let factors: Vec<f64> = self.score_units().into_iter().map(reciprocal).collect();
                IncompleteRows::projecting(self).map(cells, holes, &job.data.monitor, |_, scores| {
                    factors
                        .iter()
                        .enumerate()
                        .map(move |(c, factor)| scores.get(c).map_or(0.0, |score| score * factor))
                })?
            }
            _ => Vec::new(),
        };
        let mut write = |mut output: Destination<'_>| {
            job.run(arithmetic, |engine| engine.project(map, output.reborrow()))
        };
        match holes {
            None => write(output),
            Some(holes) => output.then_overwrite(
                write,
                holes.rows(),
                least_squares.into_iter().chain(std::iter::repeat(f64::NAN)),
            ),
        }
    }

    /// Whether `auto` precision should project in f64.
    fn has_faint_components(&self) -> bool {
        self.options.precision == Precision::Auto && self.fitted.first_faint.is_some()
    }

    /// f32 if that is good enough for what the components leave of a row of this `kind`.
    pub(crate) fn arithmetic_for_residuals(&self, kind: Kind) -> Arithmetic {
        let is_plain = self.fits_f32 && !self.has_faint_components() && !self.fitted.has_faint_noise;
        if is_plain && self.options.precision != Precision::Double {
            Arithmetic::of(kind)
        } else {
            Arithmetic::F64
        }
    }

    /// What a unit of each score stands for.
    pub(crate) fn score_units(&self) -> Vec<f64> {
        self.explained_variance()
            .iter()
            .map(|variance| if self.options.whiten { variance.sqrt() } else { 1.0 })
            .collect()
    }

    pub(crate) fn forward_map(&self) -> Result<&AffineMap> {
        self.maps.forward.get_or_try_init(|| {
            let factors: Vec<f64> = self.score_units().into_iter().map(reciprocal).collect();
            let weights = mat_from_fn(self.n_features(), self.n_components(), |j, c| {
                self.components()[(c, j)] * factors[c]
            })?;
            let mut map =
                AffineMap::linear(self.features().iter().map(Feature::standardizer).collect(), weights);
            map.has_small_means = self.features().iter().all(Feature::has_small_mean);
            Ok(Box::new(map))
        })
    }

    pub(crate) fn inverse_map(&self) -> Result<&AffineMap> {
        self.maps.inverse.get_or_try_init(|| {
            let (units, scale) = (self.score_units(), self.scale());
            let weights = mat_from_fn(self.n_components(), self.n_features(), |c, j| {
                self.components()[(c, j)] * units[c] * scale[j]
            })?;
            let standardizers = vec![Standardizer::IDENTITY; self.n_components()];
            Ok(Box::new(AffineMap::new(standardizers, weights, self.mean())))
        })
    }
}
