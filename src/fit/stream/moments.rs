//! From a batch of rows to its moments.

use super::Stream;
use crate::{
    Error, Missing, Pca, Result, Route,
    backend::{Place, PlacedBlock},
    data::{Arithmetic, Block, Fills, Holes, Kind, Storage, steps},
    plan::{self, Cost},
    stats::Partial,
};

impl Stream {
    /// `None` if no row counts.
    pub(super) fn moments_of(&self, mut data: Block<'_>) -> Result<Option<(Partial, Place)>> {
        let options = &self.pca.options;
        // A column with no value here may have some in a later batch.
        _ = data.settle_holes(options.missing)?;
        if data.sample().rows == 0 {
            return Ok(None);
        }
        let (kind, mut data) = (data.storage().kind(), data.reported(options.progress.as_ref(), 1));
        match (data.holes.clone(), &self.filler) {
            (Some(_), Some(model)) => data.fill_holes(&model.basis(false))?,
            (Some(holes), None) if options.missing != Missing::Drop => {
                return self.with_companions(&data, &holes);
            }
            _ => {}
        }
        self.on_backend(data, kind).map(Some)
    }

    /// In the arithmetic that suits values of `kind`.
    fn on_backend(&self, data: Block<'_>, kind: Kind) -> Result<(Partial, Place)> {
        let Pca { options, hardware } = &self.pca;
        let (rows, cost) = (data.sample().rows, Cost::fit(data.shape(), kind, Route::Covariance, options));
        let mut placed = PlacedBlock::new(data, options.backend, hardware, cost)?;
        let partial =
            placed.run(if self.is_in_f64 { Arithmetic::F64 } else { cost.arithmetic }, |passes| {
                let partial = Partial::new(passes.moments()?, rows, passes.arithmetic());
                if partial.is_in_range() { Ok(partial) } else { Err(Error::OutOfRange) }
            })?;
        Ok((partial, placed.place()))
    }

    fn with_companions(&self, data: &Block<'_>, holes: &Holes) -> Result<Option<(Partial, Place)>> {
        let Fills::OfColumns(means) = &holes.fills else {
            unreachable!("only a model fills each hole on its own")
        };
        let with_holes: Vec<usize> = holes.columns().collect();
        let fills: Vec<(usize, f64)> = with_holes.iter().map(|&column| (column, means[column])).collect();

        let (columns, mut total, mut place) = (self.columns + fills.len(), None, None);
        for rows in steps(0..data.shape().rows, plan::rows_to_copy(columns)) {
            data.reporter.advance(rows.len() * self.columns)?;
            let copy = data.with_companions(rows.clone(), &with_holes)?;
            let chunk = Block::new(
                Storage::Host(copy.cells()),
                data.weights.as_deref().map(|weights| &weights[rows]),
            );
            if chunk.sample().rows > 0 {
                let (partial, used) = self.on_backend(chunk, data.storage().kind())?;
                Partial { fills: fills.clone(), ..partial }.merge_into(&mut total);
                place = Some(used);
            }
        }
        Ok(total.zip(place))
    }
}
