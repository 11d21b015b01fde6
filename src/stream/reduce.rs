//! From a batch of rows to its moments.

use std::borrow::Cow;

use super::partial::Partial;
use crate::{
    Error, Missing, Model, Result, Route,
    backend::{Engine, Job, Place, cpu::Cpu},
    data::{Arithmetic, CellsMut, Destination, Kind, Owned, Shape, Source, steps},
    dataset::Dataset,
    missing::Holes,
    options::Options,
    plan::Work,
    progress::Monitor,
    standardizer::Standardizer,
};

/// The values that are copied at once to give columns their companions.
const COPIED_VALUES: usize = 1 << 21;
/// Beyond this, a later merge could overflow.
pub(super) const LARGEST_VALUE: f64 = 1e140;

pub(super) struct Reducer<'a> {
    pub options: &'a Options,
    /// Fills the holes, in place of their columns' means.
    pub filler: Option<&'a Model>,
    pub is_redo: bool,
}

impl Reducer<'_> {
    /// `None` if no row counts.
    pub fn reduce(&self, mut data: Dataset<'_>) -> Result<Option<(Partial, Place)>> {
        data.settle_holes(self.options.missing)?;
        if data.sample().rows == 0 {
            return Ok(None);
        }
        data.monitor = Monitor::new(self.options.progress.as_ref(), data.shape(), 1);
        let kind = data.source().kind();
        match (data.holes.clone(), self.filler) {
            (Some(_), Some(model)) => data.fill_from(model)?,
            (Some(holes), None) if self.options.missing != Missing::Drop => {
                return self.with_companions(&data, &holes);
            }
            _ => {}
        }
        self.moments_of(data, kind).map(Some)
    }

    /// In the arithmetic that suits values of `kind`.
    fn moments_of(&self, data: Dataset<'_>, kind: Kind) -> Result<(Partial, Place)> {
        let (rows, work) =
            (data.sample().rows, Work::fit(data.shape(), kind, Route::Covariance, self.options));
        let mut job = Job::start(data, self.options, work)?;
        let partial = job.run(if self.is_redo { Arithmetic::F64 } else { work.arithmetic }, |engine| {
            let partial = Partial {
                moments: engine.moments()?,
                fills: Vec::new(),
                rows,
                arithmetic: engine.arithmetic(),
            };
            if partial.is_in_range() { Ok(partial) } else { Err(Error::OutOfRange) }
        })?;
        Ok((partial, job.place()))
    }

    fn with_companions(&self, data: &Dataset<'_>, holes: &Holes) -> Result<Option<(Partial, Place)>> {
        let (Shape { rows, columns: width }, table) =
            (data.shape(), data.table().expect("holes are found on the host"));
        let mut fill_of = vec![None; width];
        holes.compressed().for_each(|_, column, fill| fill_of[column] = Some(fill));
        let fills: Vec<(usize, f64)> =
            fill_of.into_iter().enumerate().filter_map(|(column, fill)| Some((column, fill?))).collect();

        let (columns, mut total, mut place) = (width + fills.len(), None, None);
        for rows in steps(0..rows, (COPIED_VALUES / columns).max(4 * columns)) {
            data.monitor.advance(rows.len() * width)?;
            let (mut copy, part) = (
                Owned::zeros(Kind::F64, Shape { rows: rows.len(), columns }, false)?,
                table.part(rows.clone(), 0..width),
            );
            let (values, mut companions) = copy.values_mut().split_at_col_mut(width);
            Cpu::plain(part, Arithmetic::F64).standardize(
                &vec![Standardizer::IDENTITY; width],
                Destination::Host(CellsMut::F64(values)),
            )?;
            part.for_each_overlaid(|row, column, _| {
                companions[(row, fills.partition_point(|fill| fill.0 < column))] = 1.0
            });

            let mut chunk = Dataset::new(Source::Host(copy.cells()), None);
            chunk.weights = data.weights.as_deref().map(|weights| Cow::Borrowed(&weights[rows]));
            if chunk.sample().rows > 0 {
                let (partial, used) = self.moments_of(chunk, data.source().kind())?;
                Partial { fills: fills.clone(), ..partial }.merge_into(&mut total);
                place = Some(used);
            }
        }
        Ok(total.zip(place))
    }
}
