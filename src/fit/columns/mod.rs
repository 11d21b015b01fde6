//! The source whose blocks are runs of whole columns. Each block is standardized by itself, so only
//! its statistics and its products with a few vectors, or with its own transpose, are ever kept.

mod pass;
mod task;

use std::cell::{Cell, RefCell};

use faer::{Mat, MatRef};
pub use pass::ColumnPass;
pub(crate) use task::{Part, Task, Wanted};

use super::{
    driver::fit,
    source::{Reader, Rows, Solution, Source, Steps, with_reader},
};
use crate::{
    Error, Missing, Model, Pca, Result,
    backend::{AffineMap, Passes, Place},
    data::{Arithmetic, Destination, Kind, Sample, Shape},
    plan::{self, Blocks, Outline, Plan},
    runtime::{Reporter, copy, mat_from_fn},
    stats::{ColumnStats, Moments, Standardizer},
};

impl Pca {
    /// Fits data that can be read by columns, and never holds more than one block of it.
    ///
    /// Each call of `read` must push all the columns, from the first to the last. It is called three
    /// times, again for a redo in f64, and many times if there are over 16,384 rows. Blocks of a few
    /// thousand columns keep the kernels busy, and each push reports its own progress.
    /// [`Missing::Em`] needs whole rows, and is refused.
    ///
    /// ```
    /// let x = nalgebra::DMatrix::from_fn(4, 6, |i, j| ((i * j) % 5) as f32);
    /// let model = wgpca::Pca::new(2).fit_columns(4, 6, |pass| {
    ///     pass.push(&x.columns(0, 4))?;
    ///     pass.push(&x.columns(4, 2))
    /// })?;
    /// let scores = model.partial_scores(0, &x.columns(0, 4))? + model.partial_scores(4, &x.columns(4, 2))?;
    /// assert!((scores - model.transform(&x)?).amax() < 1e-5);
    /// # Ok::<(), wgpca::Error>(())
    /// ```
    pub fn fit_columns<E: From<Error>>(
        &self,
        rows: usize,
        columns: usize,
        read: impl FnMut(&mut ColumnPass) -> Result<(), E>,
    ) -> Result<Model, E> {
        with_reader(read, |read| fit(self, &mut ByColumns::new(self, Shape { rows, columns }, read)?))
    }

    /// Whether data of this shape that can be read either way is better fitted by
    /// [`Pca::fit_columns`] than by [`Pca::fit_batches`], which would keep all its rows.
    pub fn prefers_columns(rows: usize, columns: usize) -> bool {
        plan::is_wide(Shape { rows, columns })
    }
}

struct ByColumns<'a> {
    pca: Pca,
    read: RefCell<&'a mut Reader<'a, ColumnPass>>,
    outline: Outline,
    weights: Option<Vec<f64>>,
    /// Those of the first reading, until an attempt takes them.
    stats: Cell<Option<ColumnStats>>,
    /// `None` until the first reading has shown what the values are.
    arithmetic: Option<Arithmetic>,
    place: RefCell<Place>,
}

impl<'a> ByColumns<'a> {
    fn new(
        Pca { options, hardware }: &Pca,
        shape: Shape,
        read: &'a mut Reader<'a, ColumnPass>,
    ) -> Result<Self> {
        if options.missing == Missing::Em {
            return Err(Error::Unsupported(
                "`em` on blocks of columns, since it fills a hole from its whole row",
            ));
        }
        let outline =
            Outline::new(shape, Sample::unweighted(shape.rows as u64), Kind::F32, Blocks::OfColumns);
        // This refuses a bad job before any data is read.
        Plan::new(outline, options)?;
        let mut source = Self {
            pca: Pca { options: options.clone(), hardware: hardware.for_batches(None) },
            read: read.into(),
            outline,
            weights: None,
            stats: Cell::new(None),
            arithmetic: None,
            place: RefCell::default(),
        };
        let first = source.pass(Wanted::Stats, &[], Mat::new())?;
        (source.outline.kind, source.outline.sample) =
            (first.arithmetic.kind(), Sample::of(shape.rows, first.weights.as_deref()));
        // A row that one block dropped must be left out of the others' statistics too.
        source.stats.set((!first.has_dropped_rows).then(|| first.stats(source.outline.sample)));
        Ok(Self { weights: first.weights, ..source })
    }

    fn pass(&self, wanted: Wanted, standardizers: &[Standardizer], operand: Mat<f64>) -> Result<Part> {
        let Shape { rows, columns } = self.outline.shape;
        let (arithmetic, weights, standardizers) =
            (self.arithmetic, self.weights.clone(), standardizers.to_vec());
        let task = Task { wanted, rows, columns: 0..columns, arithmetic, weights, standardizers, operand };
        let mut pass = ColumnPass::new(self.pca.clone(), task);
        self.read.borrow_mut()(&mut pass)?;
        pass.finish().inspect(|part| *self.place.borrow_mut() = part.place.clone())
    }
}

impl Source for ByColumns<'_> {
    fn outline(&self) -> Outline {
        self.outline
    }

    fn read(&mut self, plan: &Plan, steps: &Steps<'_>) -> Result<Solution> {
        self.arithmetic = Some(plan.cost.arithmetic);
        let rows = Rows { passes: self, shape: self.outline.shape, weights: self.weights.as_deref() };
        steps(&rows.reading(&Reporter::without_data(self.pca.options.progress.as_ref())))
    }

    fn place(&self) -> Place {
        self.place.borrow().clone()
    }
}

const NEEDS_ROWS: Error = Error::Unsupported("a pass that needs whole rows, on blocks of columns");

impl Passes for ByColumns<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic.unwrap_or(Arithmetic::F32)
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        let read = || Ok(self.pass(Wanted::Stats, &[], Mat::new())?.stats(self.outline.sample));
        self.stats.take().map_or_else(read, Ok)
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        Ok(self.pass(Wanted::Gram, standardizers, Mat::new())?.values)
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        let sum = self.pass(Wanted::Product, &map.standardizers, copy(map.weights.as_ref())?)?.values;
        output.on_host(|cells| {
            cells.fill_from(mat_from_fn(sum.nrows(), sum.ncols(), |i, j| sum[(i, j)] + map.bias[j])?.as_ref())
        })
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        copy(self.pass(Wanted::TransposedProduct, standardizers, copy(weights)?)?.values.transpose())
    }

    fn moments(&self) -> Result<Moments> {
        Err(NEEDS_ROWS)
    }

    fn standardize(&self, _: &[Standardizer], _: Destination<'_>) -> Result<()> {
        Err(NEEDS_ROWS)
    }
}
