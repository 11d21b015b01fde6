//! Rows that arrive in batches.

mod batches;
mod gather;
mod moments;

use gather::Gathered;

use crate::{
    Error, Input, Missing, Model, Pca, Result,
    backend::Place,
    data::{Block, Shape, Storage},
    error::check_width,
    model::Findings,
    plan,
    runtime::check_room,
    stats::Partial,
};

/// The merges into one subtotal. A single running sum would lose digits over billions of rows.
const MERGES_A_SUBTOTAL: usize = 256;

/// A fit in progress. Its result is that of fitting all the rows at once.
///
/// It keeps d×d moments, and no more than a few megabytes of rows. With over 1,024 columns, it keeps
/// the rows themselves for as long as there are fewer of them than columns.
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
    pca: Pca,
    pub(crate) columns: usize,
    /// Fills the holes, in place of their columns' means.
    filler: Option<Model>,
    is_in_f64: bool,
    gathered: Gathered,
    subtotal: Option<Partial>,
    merges: usize,
    pub(crate) total: Option<Partial>,
    pub(crate) place: Place,
}

impl Pca {
    /// Starts a fit of rows with this many `columns`. It reads each row once, so it refuses
    /// [`Missing::Em`], and cannot redo f32 moments in f64: see [`Model::unresolved`], and
    /// [`Pca::fit_batches`], which does both.
    pub fn stream(&self, columns: usize) -> Result<Stream> {
        if self.options.missing == Missing::Em {
            return Err(Error::Unsupported("`em` on a stream, which reads each row only once"));
        }
        self.check_columns(columns).map(|()| Stream::new(self, columns, None))
    }

    fn check_columns(&self, columns: usize) -> Result<()> {
        self.options.check(columns).and(self.options.keep.check(columns))
    }
}

impl Model {
    /// A stream that has had the training rows, and can take more. Only a [`resumable`](Pca::resumable)
    /// fit by [`Route::Covariance`](crate::Route::Covariance) that filled no holes has one.
    pub fn take_stream(&mut self) -> Option<Stream> {
        let (moments, Findings { sample, place, outcome, .. }) = (self.moments.take()?, &*self.findings);
        let total = Partial::new(moments, sample.rows, outcome.arithmetic);
        let stream = Pca { options: self.options.clone(), hardware: self.hardware.clone() }
            .stream(self.n_features())
            .ok()?;
        total.is_in_range().then_some(Stream { total: Some(total), place: place.clone(), ..stream })
    }
}

impl Stream {
    /// The widest rows of which a stream takes any number: 16,384 columns, or half that if it fills holes.
    /// Of wider ones it takes up to 16,384, and fewer than it has columns.
    pub fn most_columns(missing: Missing) -> usize {
        plan::most_columns(missing)
    }

    /// Whether dense data of this shape is better fitted batch by batch than loaded whole.
    pub fn suits(rows: usize, columns: usize, missing: Missing) -> bool {
        plan::prefers_batches(Shape { rows, columns }, missing)
    }

    pub(super) fn new(pca: &Pca, columns: usize, total: Option<Partial>) -> Self {
        Self {
            pca: Pca { options: pca.options.clone(), hardware: pca.hardware.for_batches(None) },
            columns,
            filler: None,
            is_in_f64: false,
            gathered: Gathered::new(columns),
            subtotal: None,
            merges: 0,
            total,
            place: Place::default(),
        }
    }

    /// Computes in f64 from now on, as a redo does: on the CPU if the GPU cannot. Unlike
    /// [`Precision::Double`](crate::Precision::Double), it leaves the model's transforms in f32.
    pub fn compute_in_f64(&mut self) {
        self.is_in_f64 = true;
    }

    /// Whether it was told to [`Stream::compute_in_f64`]. When [`Pca::fit_batches`] has told it so, any
    /// streams that are to be merged into it should be told too.
    pub fn is_in_f64(&self) -> bool {
        self.is_in_f64
    }

    /// Says that about this many `rows` are to come, so that [`Backend::Auto`](crate::Backend::Auto) chooses once for all
    /// of them. Otherwise it takes a GPU only once the batches so far would have repaid one.
    pub fn expect_rows(&mut self, rows: u64) {
        self.pca.hardware = self.pca.hardware.for_batches(Some(rows));
    }

    /// Adds a batch of any number of rows. After an error, the stream is as it was before.
    pub fn push(&mut self, batch: &impl Input) -> Result<()> {
        self.push_block(Block::of(batch))
    }

    fn push_block(&mut self, batch: Block<'_>) -> Result<()> {
        let (Shape { rows, columns }, missing) = (batch.shape(), self.pca.options.missing);
        check_width(self.columns, columns)?;
        if let Storage::Genotypes(_) = batch.storage() {
            return Err(Error::Unsupported("genotypes in batches of people; fit them all at once"));
        }
        if rows == 0 {
            return Ok(());
        }
        if self.would_keep(rows, matches!(batch.storage(), Storage::Sparse(_))) {
            return self.gathered.push(batch, missing);
        }
        plan::check_moments(columns, missing)?;
        if !plan::gathers(batch.storage()) {
            let reduced = self.moments_of(batch)?;
            return self.add(reduced);
        }
        if self.gathered.rows() + rows > plan::rows_to_gather(columns) {
            self.reduce_gathered()?;
        }
        self.gathered.push(batch, missing)
    }

    /// Adds the rows of another stream, which keeps them too. Any order of merges gives the same result, to rounding.
    pub fn merge(&mut self, other: &mut Self) -> Result<()> {
        check_width(self.columns, other.columns)?;
        other.settle()?;
        let Some(total) = &other.total else { return self.merge_rows(other.kept_rows()) };
        check_room(total.moments.comoments.nrows().pow(2))?;
        self.merge_moments(total.clone(), other.place.clone())
    }

    /// Adds what another stream kept.
    pub(crate) fn merge_rows(&mut self, mut rows: Block<'_>) -> Result<()> {
        self.check_allowed(rows.find_holes(Missing::Mean)?.is_some())?;
        self.push_block(rows)
    }

    /// Adds what another stream reduced.
    pub(crate) fn merge_moments(&mut self, partial: Partial, place: Place) -> Result<()> {
        self.check_allowed(!partial.fills.is_empty())?;
        plan::check_moments(self.columns, self.pca.options.missing)?;
        self.add(Some((partial, place)))
    }

    /// Rows that another stream counted must not be dropped here.
    fn check_allowed(&self, has_holes: bool) -> Result<()> {
        let is_allowed = !has_holes || matches!(self.pca.options.missing, Missing::Mean | Missing::Em);
        is_allowed.ok_or(Error::Unsupported("taking in rows with holes, unless `missing` is mean"))
    }

    /// With this many `more` rows.
    fn would_keep(&self, more: usize, is_sparse: bool) -> bool {
        let shape = Shape { rows: self.gathered.rows() + more, columns: self.columns };
        self.total.is_none() && self.merges == 0 && plan::keeps_rows(shape, is_sparse)
    }

    /// Brings all the rows into the total, unless they are to be kept as they are.
    pub(crate) fn settle(&mut self) -> Result<()> {
        if self.would_keep(0, false) {
            return Ok(());
        }
        self.reduce_gathered()?;
        self.close_subtotal()
    }

    /// Once it has settled without a total, these are all its rows.
    pub(crate) fn kept_rows(&self) -> Block<'_> {
        self.gathered.block()
    }

    fn reduce_gathered(&mut self) -> Result<()> {
        let reduced = self.moments_of(self.gathered.block())?;
        self.add(reduced).map(|()| self.gathered.clear())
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
}
