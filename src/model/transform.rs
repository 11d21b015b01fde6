//! From rows to scores and back. Both ways are one affine map.

use std::sync::Arc;

use super::Model;
use crate::{
    Error, Input, Missing, Output, Result, Score,
    backend::{AffineMap, Basis, IncompleteRows, PlacedBlock},
    data::{Arithmetic, Block, Calls, Destination, Fills, Storage, Writable, Zeros},
    error::check_width,
    plan::{self, Cost},
    runtime::{fill, mat_from_fn, zero_mat},
    stats::{Feature, Standardizer, fills_need_f64, fit_f32, reciprocal},
};

impl Model {
    /// The n×k scores of `x`, standardized with the mean and scale of the training data.
    /// [`Missing`] says what becomes of a row with a NaN.
    pub fn transform<X: Input>(&self, x: &X) -> Result<X::Matrix> {
        let mut scores = X::Matrix::zeros(x.storage().shape().rows, self.n_components())?;
        self.transform_into(x, &mut scores)?;
        Ok(scores)
    }

    /// Writes the scores of `x` to `scores`, whose contents are unspecified after an error.
    /// Up to five dense rows on the CPU allocate nothing, after the model's first transform.
    pub fn transform_into<X: Input>(&self, x: &X, scores: &mut impl Output<Score<X>>) -> Result<()> {
        self.write_scores(self.block(x.storage(), 1), scores.destination()).map(drop)
    }

    /// What the adjacent columns in `block`, from `first_column` on, add to the scores. The sum over
    /// blocks that cover all the columns is [`Model::transform`]. A row with holes needs all its cells, so a NaN is an error.
    pub fn partial_scores<X: Input>(&self, first_column: usize, block: &X) -> Result<X::Matrix> {
        let (shape, whole) = (block.storage().shape(), self.n_features());
        let columns = first_column..first_column.saturating_add(shape.columns);
        if columns.end > whole {
            return Err(Error::WrongWidth { expected: whole, found: columns.end });
        }
        let mut scores = X::Matrix::zeros(shape.rows, self.n_components())?;
        match self.apply(
            &self.map_of_columns(columns)?,
            Missing::Error,
            self.block(block.storage(), 1),
            scores.destination(),
        ) {
            Err(Error::NotFinite { value, .. })
                if value.is_nan() && self.options.missing != Missing::Error =>
            {
                Err(Error::Unsupported("partial scores of a row with holes; transform whole rows"))
            }
            outcome => outcome.map(|_| scores).map_err(|error| error.shifted(0, first_column)),
        }
    }

    /// The n×d rows, in the original units, that have these scores and lie in the kept subspace.
    /// If the model allows missing values, scores with a NaN give a row of NaN.
    pub fn inverse_transform<X: Input>(&self, scores: &X) -> Result<X::Matrix> {
        let mut rows = X::Matrix::zeros(scores.storage().shape().rows, self.n_features())?;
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
        self.apply(self.inverse_map()?, missing, self.block(scores.storage(), 1), rows.destination())
            .map(drop)
    }

    pub(super) fn block<'a>(&self, x: Storage<'a>, passes: usize) -> Block<'a> {
        Block::new(x, None).reported(self.options.progress.as_ref(), passes)
    }

    /// Returns the data, with the holes that it was found to have.
    pub(super) fn write_scores<'a>(&self, data: Block<'a>, scores: Destination<'_>) -> Result<Block<'a>> {
        if let Storage::Genotypes(Calls { names: Some(names), .. }) = data.storage()
            && self.options.variant_names().is_some_and(|own| own != *names)
        {
            return Err(Error::Unsupported(
                "a cohort with other variants than the model's; call `matched_to` first",
            ));
        }
        self.apply(self.forward_map()?, self.options.missing, data, scores)
    }

    /// Writes the scores of the training data, which `placed` still holds.
    pub(crate) fn with_scores(
        mut self,
        mut placed: PlacedBlock<'_>,
        scores: Destination<'_>,
    ) -> Result<Self> {
        scores.check_shape(placed.data.shape().rows, self.n_components())?;
        self.project(
            &mut placed,
            self.findings.outcome.arithmetic,
            self.forward_map()?,
            self.options.missing,
            scores,
        )?;
        Arc::make_mut(&mut self.findings).place = placed.place();
        Ok(self)
    }

    fn apply<'a>(
        &self,
        map: &AffineMap,
        missing: Missing,
        mut data: Block<'a>,
        output: Destination<'_>,
    ) -> Result<Block<'a>> {
        let (shape, (expected, width)) = (data.shape(), map.weights.shape());
        check_width(expected, shape.columns)?;
        output.check_shape(shape.rows, width)?;
        if shape.values() == 0 {
            return Ok(data);
        }
        if let Storage::Genotypes(_) = data.storage() {
            plan::check_genotypes(self.options.scaling, Missing::Mean)?;
        }
        if let Some(mut holes) = data.find_holes(missing)? {
            let means = Standardizer::means(&map.standardizers);
            holes.fill(Fills::OfColumns(means), fills_need_f64(self.features()));
            data.holes = Some(Arc::new(holes));
        }
        let cost = Cost::read(shape, data.storage().kind(), self.options.precision).projecting(shape, width);
        let mut placed = PlacedBlock::new(data, self.options.backend, &self.hardware, cost)?;
        self.project(&mut placed, cost.arithmetic, map, missing, output)?;
        Ok(placed.data)
    }

    fn project(
        &self,
        placed: &mut PlacedBlock<'_>,
        arithmetic: Arithmetic,
        map: &AffineMap,
        missing: Missing,
        output: Destination<'_>,
    ) -> Result<()> {
        let arithmetic = self.arithmetic_for(map, arithmetic);
        let data = placed.data.holes.is_some().then(|| placed.data.clone());
        let mut write = |mut output: Destination<'_>| {
            placed.run(arithmetic, |passes| passes.project(map, output.reborrow()))
        };
        let Some(data @ Block { holes: Some(holes), reporter, .. }) = &data else { return write(output) };
        if missing == Missing::Drop {
            return output.with_nans(write, holes.rows());
        }
        self.check_basis().and(self.check_noise_is_known())?;
        let rows =
            IncompleteRows { model: &self.basis(false), cells: data.host_table().cells, holes, reporter };
        output.on_host(|output| rows.write_scores(output, |output| write(Destination::Host(output))))
    }

    /// The `usual` arithmetic, if that is good enough for one of the model's maps.
    pub(super) fn arithmetic_for(&self, map: &AffineMap, usual: Arithmetic) -> Arithmetic {
        plan::arithmetic_of_map(
            usual,
            self.options.precision,
            map.fits_f32,
            self.findings.outcome.first_faint.is_some(),
        )
    }

    pub(crate) fn basis(&self, in_original_units: bool) -> Basis<'_> {
        Basis {
            features: self.features(),
            components: self.components(),
            variances: &self.explained_variance()[..self.rank()],
            noise_variance: self.noise_variance(),
            score_units: self.score_units(),
            in_original_units,
        }
    }

    /// What a unit of each score stands for.
    fn score_units(&self) -> Vec<f64> {
        self.explained_variance()
            .iter()
            .map(|variance| if self.options.whiten { variance.sqrt() } else { 1.0 })
            .collect()
    }

    fn check_units_are_known(&self) -> Result<()> {
        if self.options.whiten { self.check_variances_are_known() } else { Ok(()) }
    }

    pub(super) fn forward_map(&self) -> Result<&AffineMap> {
        self.maps.forward.get_or_try_init(|| self.map_of_columns(0..self.n_features()).map(Box::new))
    }

    fn map_of_columns(&self, columns: std::ops::Range<usize>) -> Result<AffineMap> {
        self.check_units_are_known()?;
        let factors: Vec<f64> = self.score_units().into_iter().map(reciprocal).collect();
        let (components, mut weights) = (self.components(), zero_mat(columns.len(), self.n_components())?);
        fill(weights.as_mut(), |j, c| components[(c, columns.start + j)] * factors[c]);
        let features = &self.features()[columns];
        let mut map = AffineMap::linear(features.iter().map(Feature::standardizer).collect(), weights);
        map.has_small_means = features.iter().all(Feature::has_small_mean);
        map.fits_f32 &= fit_f32(features);
        Ok(map)
    }

    pub(super) fn inverse_map(&self) -> Result<&AffineMap> {
        self.maps.inverse.get_or_try_init(|| {
            self.check_units_are_known()?;
            let (units, scale) = (self.score_units(), self.scale());
            let weights = mat_from_fn(self.n_components(), self.n_features(), |c, j| {
                self.components()[(c, j)] * units[c] * scale[j]
            })?;
            let standardizers = vec![Standardizer::IDENTITY; self.n_components()];
            let mut map = AffineMap::new(standardizers, weights, self.mean());
            map.fits_f32 &= fit_f32(self.features());
            Ok(Box::new(map))
        })
    }
}
