//! What all statistics of rows share: a backend finds their scores, and what those leave of them.

use faer::{
    MatMut,
    reborrow::{Reborrow, ReborrowMut},
    traits::ComplexField,
};
use nalgebra::DMatrix;

use crate::{
    Backend, Error, Model, Precision, Result, RowStatistics,
    backend::{
        Basis, Residuals, Statistic,
        gpu::{Gpu, OnGpu},
    },
    data::{Arithmetic, Block, CellsMut, Destination, Real, Storage, as_faer_mut, steps, with_float},
    error::check_width,
    plan,
    runtime::{check_room, zeros},
};

impl Model {
    pub(super) fn t2_and_q(&self, x: Storage<'_>) -> Result<RowStatistics> {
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
        x: Storage<'_>,
        rebuilt: Option<CellsMut<'_>>,
    ) -> Result<Option<[Vec<f64>; 2]>> {
        let is_wanted = self.options.backend != Backend::Cpu
            && x.shape().rows > 0
            && x.shape().columns == self.n_features();
        let Some(gpu) = Gpu::holding(x).filter(|_| is_wanted) else { return Ok(None) };
        self.check_basis()?;
        let (basis, usual) = (self.basis(rebuilt.is_some()), self.arithmetic_for_residuals(x)?);
        let rebuilt = rebuilt.map(|rows| self.inverse_map().map(|inverse| (inverse, rows))).transpose()?;
        let arithmetic = rebuilt.as_ref().map_or(usual, |(inverse, _)| self.arithmetic_for(inverse, usual));
        match OnGpu::new(gpu, self.block(x, 1), 1).residuals(arithmetic, &basis, self.forward_map()?, rebuilt)
        {
            Err(Error::OutOfRange) => Ok(None),
            Err(Error::Gpu(_)) if self.options.backend == Backend::Auto => Ok(None),
            lengths => lengths,
        }
    }

    fn arithmetic_for_residuals(&self, x: Storage<'_>) -> Result<Arithmetic> {
        let is_fine = self.findings.outcome.has_faint_noise || self.options.precision == Precision::Double;
        Ok(self.arithmetic_for(
            self.forward_map()?,
            if is_fine { Arithmetic::F64 } else { Arithmetic::of(x.kind()) },
        ))
    }

    /// A matrix with a row of `width` results, from `statistic`, for each row of `x`.
    pub(super) fn per_row(
        &self,
        x: Storage<'_>,
        width: usize,
        statistic: Statistic<'_>,
    ) -> Result<DMatrix<f64>> {
        self.per_row_of(&self.basis(false), x, width, statistic, None)
    }

    /// The same on some `basis`. The scores that it finds on the way can be kept.
    pub(super) fn per_row_of(
        &self,
        basis: &Basis<'_>,
        x: Storage<'_>,
        width: usize,
        statistic: Statistic<'_>,
        kept_scores: Option<CellsMut<'_>>,
    ) -> Result<DMatrix<f64>> {
        check_width(self.n_features(), x.shape().columns)?;
        self.check_basis()?;
        let mut results = zeros(x.shape().rows, width)?;
        with_float!(self.arithmetic_for_residuals(x)?, T => {
            let residuals = Residuals::<T>::new(basis, self.forward_map()?, self.options.missing, statistic)?;
            self.walk(&residuals, x, as_faer_mut(&mut results), kept_scores)?
        });
        Ok(results)
    }

    /// Takes a chunk of rows at a time, so that their scores need little room.
    fn walk<T: Real + ComplexField>(
        &self,
        residuals: &Residuals<'_, T>,
        x: Storage<'_>,
        mut results: MatMut<'_, f64>,
        mut kept_scores: Option<CellsMut<'_>>,
    ) -> Result<()> {
        let (shape, k, reporter, mut scores) =
            (x.shape(), self.n_components(), self.block(x, 2).reporter, Vec::new());
        for rows in steps(0..shape.rows, plan::rows_to_score(x, k)) {
            let downloaded;
            let chunk = match x {
                Storage::Host(cells) => Storage::Host(cells.part(rows.clone(), 0..shape.columns)),
                Storage::Device(resident) => {
                    downloaded = resident.download(rows.clone())?;
                    Storage::Host(downloaded.cells())
                }
                Storage::Genotypes(calls) => Storage::Genotypes(calls.part(rows.clone(), 0..shape.columns)),
                Storage::Sparse(_) => x,
            };
            let mut chunk = Block::new(chunk, None);
            chunk.reporter = reporter.clone();
            check_room((rows.len() * k).saturating_sub(scores.len()))?;
            scores.resize(rows.len() * k, T::default());
            let mut scores = MatMut::from_column_major_slice_mut(&mut scores, rows.len(), k);
            let chunk = self.write_scores(chunk, Destination::Host(T::erase_mut(scores.rb_mut())));
            residuals.run(
                &chunk.map_err(|error| error.shifted(rows.start, 0))?,
                scores.rb(),
                results.rb_mut().get_mut(rows.clone(), ..),
            )?;
            if let Some(kept) = &mut kept_scores {
                kept.part(rows, 0..k).copy_from(T::erase(scores.rb()));
            }
        }
        Ok(())
    }
}
