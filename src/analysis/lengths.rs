//! T² and Q alone, which a GPU finds for its own data without sending the rows back.

use crate::{
    Backend, Error, Model, Result, RowStatistics,
    backend::{AffineMap, Residuals, gpu::Session},
    data::{Arithmetic, CellsMut, Source},
    memory::{check_room, mat_from_fn},
    standardizer::{Standardizer, reciprocal},
};

impl Model {
    pub(super) fn t2_and_q(&self, x: Source<'_>) -> Result<RowStatistics> {
        if let Some([hotelling_t2, q_residuals]) = self.lengths_on_device(x, None)? {
            return Ok(RowStatistics { hotelling_t2, q_residuals });
        }
        let statistics = self.per_row(x, 2, &|row, results| (results[0], results[1]) = (row.t2, row.q))?;
        check_room(statistics.len())?;
        let (t2, q) = statistics.as_slice().split_at(statistics.nrows());
        Ok(RowStatistics { hotelling_t2: t2.to_vec(), q_residuals: q.to_vec() })
    }

    /// T² and Q for data on a GPU. If the rows are to be `rebuilt`, Q is in their original units.
    /// `None` if the host is to do it: it treats holes, and names the cell behind an error.
    pub(super) fn lengths_on_device(
        &self,
        x: Source<'_>,
        rebuilt: Option<CellsMut<'_>>,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        let (Source::Device(resident), shape) = (x, x.shape()) else { return Ok(None) };
        if self.options.backend == Backend::Cpu || shape.rows == 0 || shape.columns != self.n_features() {
            return Ok(None);
        }
        let residuals = self.residuals(rebuilt.is_some())?;
        let rebuilt = rebuilt.map(|rows| self.inverse_map().map(|inverse| (inverse, rows))).transpose()?;
        let fits_f32 = residuals.forward.fits_f32
            && residuals.explain.fits_f32
            && rebuilt.as_ref().is_none_or(|(inverse, _)| inverse.fits_f32);
        let arithmetic = if fits_f32 { self.arithmetic_for_residuals(x.kind()) } else { Arithmetic::F64 };
        let session = Session::new(resident.gpu().clone(), self.monitored(x, 1), 1);
        match session.residuals(arithmetic, &residuals, rebuilt) {
            Err(Error::OutOfRange) => Ok(None),
            Err(Error::Gpu(_)) if self.options.backend == Backend::Auto => Ok(None),
            lengths => lengths,
        }
    }

    fn residuals(&self, in_original_units: bool) -> Result<Residuals<'_>> {
        let (features, score_units, k) = (self.features(), self.score_units(), self.n_components());
        let unit = |j: usize| if in_original_units { features[j].scale } else { 1.0 };
        let rank = self.rank();
        let weights = mat_from_fn(k, features.len(), |c, j| {
            if c < rank { self.components()[(c, j)] * score_units[c] * unit(j) } else { 0.0 }
        })?;
        let whiten = |(unit, variance): (&f64, &f64)| Standardizer {
            gain: unit * reciprocal(variance.sqrt()),
            ..Standardizer::IDENTITY
        };
        let to_residual =
            |j: usize| Standardizer { mean: features[j].mean, gain: unit(j) / features[j].scale };
        Ok(Residuals {
            forward: self.forward_map()?,
            whitening: score_units.iter().zip(self.explained_variance()).map(whiten).collect(),
            residual_terms: (0..features.len()).map(to_residual).collect(),
            explain: AffineMap::linear(vec![Standardizer::IDENTITY; k], weights),
        })
    }
}
