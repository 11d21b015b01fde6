//! Fitting rows that arrive in batches.

mod file;
mod gather;
mod partial;
mod reduce;

use std::sync::Arc;

use gather::Gathered;
use partial::Partial;
use reduce::Reducer;

use crate::{
    Backend, Error, Input, Missing, Model, Pca, Result,
    backend::{Place, Series, gpu::Gpu},
    data::{Arithmetic, Cells, Source},
    dataset::{Dataset, Sample},
    memory::check_room,
    missing::iterate,
    moments::Moments,
    options::Options,
    plan,
    progress::Monitor,
    routes::{Fit, Solution},
};

/// The merges into one subtotal. A single running sum would lose digits over billions of rows.
const MERGES_A_SUBTOTAL: usize = 256;

/// A fit in progress. It keeps d×d moments and no more than a few megabytes of rows, and its result
/// is that of fitting all the rows at once.
///
/// ```
/// use nalgebra::dmatrix;
///
/// let mut stream = wgpca::Pca::new(1).stream(2)?;
/// stream.push(&dmatrix![2.0, 11.0; 10.0, 5.0_f32])?;
/// stream.push(&dmatrix![-10.0, -5.0; -2.0, -11.0_f32])?;
/// assert_eq!(stream.finish()?.n_rows(), 4);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Debug)]
pub struct Stream {
    options: Options,
    columns: usize,
    filler: Option<Model>,
    /// Whether to compute in f64, whatever the options say.
    is_redo: bool,
    gathered: Option<Gathered>,
    subtotal: Option<Partial>,
    merges: usize,
    total: Option<Partial>,
    place: Place,
}

impl Pca {
    /// Starts a fit of rows with this many `columns`: at most [`Stream::most_columns`].
    /// It reads each row once, so it refuses [`Missing::Em`], and cannot redo f32
    /// products in f64: see [`Model::unresolved`], and [`Pca::fit_batches`], which does both.
    pub fn stream(&self, columns: usize) -> Result<Stream> {
        if self.options.missing == Missing::Em {
            return Err(Error::Unsupported("`em` on a stream, which reads each row only once"));
        }
        Stream::new(self.options.clone(), columns, None)
    }

    /// Fits batches that can be read again. `read` must push the same rows each time it is called:
    /// once, or again for a redo in f64 and for each iteration of [`Missing::Em`].
    /// Each push reports its own progress.
    pub fn fit_batches<E: From<Error>>(
        &self,
        columns: usize,
        mut read: impl FnMut(&mut Stream) -> Result<(), E>,
    ) -> Result<Model, E> {
        let mut first_rows = None;
        // Also says whether there were holes, if no filler hid them.
        let mut pass = |options: &Options, filler: Option<&Model>| -> Result<(Model, bool), E> {
            let mut is_redo = false;
            loop {
                let mut stream = Stream::new(options.clone(), columns, filler.cloned())?;
                stream.is_redo = is_redo;
                first_rows.into_iter().for_each(|rows| stream.expect_rows(rows));
                read(&mut stream)?;
                stream.settle()?;
                let later = stream.total.as_ref().map_or(0, |total| total.rows);
                let first = *first_rows.get_or_insert(later);
                if first != later {
                    return Err(Error::BatchesChanged { first, later }.into());
                }
                let solution = stream.solve()?;
                if !is_redo && solution.needs_redo(options) {
                    is_redo = true;
                    continue;
                }
                let has_holes = stream.total.is_some_and(|total| !total.fills.is_empty());
                return Ok((Model::new(solution, stream.options, stream.place)?, has_holes));
            }
        };
        match pass(&self.options, None)? {
            (model, true) if self.options.missing == Missing::Em => {
                iterate(model, |options, before| Ok(pass(options, before)?.0))
            }
            (model, _) => Ok(model),
        }
    }
}

/// A column whose holes are filled has a companion.
fn moments_a_column(missing: Missing) -> usize {
    if matches!(missing, Missing::Mean | Missing::Em) { 2 } else { 1 }
}

impl Stream {
    /// The widest rows that a stream takes: 16,384 columns, or half that if it fills holes.
    pub fn most_columns(missing: Missing) -> usize {
        plan::MAX_ORDER / moments_a_column(missing)
    }

    fn new(options: Options, columns: usize, filler: Option<Model>) -> Result<Self> {
        options.check(columns)?;
        plan::check_order(columns.saturating_mul(moments_a_column(options.missing)))?;
        options.keep.check(columns)?;
        Ok(Self {
            options: Options { series: Some(Arc::default()), ..options },
            columns,
            filler,
            is_redo: false,
            gathered: None,
            subtotal: None,
            merges: 0,
            total: None,
            place: Place::Cpu { because: None },
        })
    }

    /// Goes on from the moments of a fit, if a stream could have had its rows and its options.
    pub(crate) fn resume(
        options: Options,
        moments: Moments,
        rows: u64,
        arithmetic: Arithmetic,
        place: Place,
    ) -> Option<Self> {
        let stream = Pca { options }.stream(moments.summary.columns.len()).ok()?;
        let total = Partial { moments, fills: Vec::new(), rows, arithmetic };
        total.is_in_range().then_some(Self { total: Some(total), place, ..stream })
    }

    /// Computes in f64 from now on, as a redo does: on the CPU if the GPU cannot. Unlike
    /// [`Precision::Double`](crate::Precision::Double), it leaves the model's transforms in f32.
    pub fn compute_in_f64(&mut self) {
        self.is_redo = true;
    }

    /// Says that about this many `rows` are to come, so that [`Backend::Auto`] chooses once for all
    /// of them. Otherwise it takes a GPU only once the batches so far would have repaid one.
    pub fn expect_rows(&mut self, rows: u64) {
        self.options.series = Some(Arc::new(Series::of_rows(rows)));
    }

    /// Adds a batch of any number of rows. After an error, the stream is as it was before.
    pub fn push(&mut self, batch: &impl Input) -> Result<()> {
        self.push_source(batch.source(), batch.weights())
    }

    fn push_source(&mut self, batch: Source<'_>, weights: Option<&[f64]>) -> Result<()> {
        self.check_width(batch.shape().columns)?;
        match batch {
            _ if batch.shape().rows == 0 => Ok(()),
            Source::Host(cells) if Gathered::is_small(cells.shape()) => self.gather(cells, weights),
            _ => {
                let reduced = self.reducer().reduce(Dataset::new(batch, weights))?;
                self.add(reduced)
            }
        }
    }

    /// Adds the rows of another stream, which keeps them too. Any order of merges gives the same result, to rounding.
    pub fn merge(&mut self, other: &mut Self) -> Result<()> {
        self.check_width(other.columns)?;
        other.settle()?;
        other.total.as_ref().map_or(Ok(()), |total| self.check_allowed(total))?;
        check_room(other.total.as_ref().map_or(0, |total| total.moments.comoments.nrows().pow(2)))?;
        self.add(other.total.clone().map(|total| (total, other.place.clone())))
    }

    /// The model of the rows so far. More can be pushed afterwards.
    pub fn finish(&mut self) -> Result<Model> {
        Model::new(self.solve()?, self.options.clone(), self.place.clone())
    }

    fn solve(&mut self) -> Result<Solution> {
        self.settle()?;
        let options = &self.options;
        let total = self.total.as_ref().ok_or(Error::TooFewRows { rows: 0 })?;
        let sample = Sample { rows: total.rows, weight: total.moments.summary.weight };
        plan::check_fit(self.columns, sample, options)?;
        let monitor = &Monitor::without_data(options.progress.as_ref());
        let (moments, arithmetic) = (total.settled()?, total.arithmetic);
        let solve = |gpu| {
            Fit { options, sample, arithmetic, accuracy: arithmetic, monitor, gpu }.by_covariance(&moments)
        };
        match solve(self.gpu(arithmetic).as_ref()) {
            Err(Error::Gpu(_)) if options.backend == Backend::Auto => solve(None),
            solution => solution,
        }
    }

    /// The GPU that the batches ran on.
    fn gpu(&self, arithmetic: Arithmetic) -> Option<Gpu> {
        match (&self.place, self.options.backend) {
            (Place::Gpu { .. }, Backend::Gpu) => self.options.device.open().ok(),
            (Place::Gpu { .. }, Backend::Auto) => self.options.series.as_ref()?.gpu(arithmetic),
            _ => None,
        }
    }

    fn gather(&mut self, batch: Cells<'_>, weights: Option<&[f64]>) -> Result<()> {
        if self.gathered.as_ref().is_some_and(|gathered| !gathered.has_room_for(batch)) {
            self.reduce_gathered()?;
        }
        let gathered = match &mut self.gathered {
            Some(gathered) if gathered.holds(batch.kind()) => gathered,
            other => other.insert(Gathered::new(batch.kind(), self.columns)?),
        };
        gathered.push(batch, weights, self.options.missing)
    }

    fn reduce_gathered(&mut self) -> Result<()> {
        let Some(gathered) = &self.gathered else { return Ok(()) };
        let reduced = self.reducer().reduce(gathered.dataset())?;
        self.add(reduced)?;
        self.gathered.iter_mut().for_each(Gathered::clear);
        Ok(())
    }

    /// Brings all the rows into the total.
    fn settle(&mut self) -> Result<()> {
        self.reduce_gathered()?;
        self.close_subtotal()
    }

    fn add(&mut self, reduced: Option<(Partial, Place)>) -> Result<()> {
        let Some((partial, place)) = reduced else { return Ok(()) };
        if self.merges == MERGES_A_SUBTOTAL {
            self.close_subtotal()?;
        }
        partial.check_room_to_merge(self.subtotal.as_ref())?;
        partial.merge_into(&mut self.subtotal);
        (self.place, self.merges) = (place, self.merges + 1);
        Ok(())
    }

    fn close_subtotal(&mut self) -> Result<()> {
        self.subtotal.iter().try_for_each(|subtotal| subtotal.check_room_to_merge(self.total.as_ref()))?;
        self.subtotal.take().into_iter().for_each(|subtotal| subtotal.merge_into(&mut self.total));
        self.merges = 0;
        Ok(())
    }

    fn reducer(&self) -> Reducer<'_> {
        Reducer { options: &self.options, filler: self.filler.as_ref(), is_redo: self.is_redo }
    }

    fn check_width(&self, found: usize) -> Result<()> {
        if found == self.columns { Ok(()) } else { Err(Error::WrongWidth { expected: self.columns, found }) }
    }

    fn check_allowed(&self, partial: &Partial) -> Result<()> {
        match self.options.missing {
            Missing::Error | Missing::Drop if !partial.fills.is_empty() => {
                Err(Error::Unsupported("taking in rows with holes, unless `missing` is mean"))
            }
            _ => Ok(()),
        }
    }
}
