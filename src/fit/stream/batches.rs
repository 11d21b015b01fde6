//! The source whose blocks are batches of rows: a stream, and perhaps a way to fill it again.

use super::Stream;
use crate::{
    Backend, Error, Model, Pca, Result,
    backend::Place,
    data::{Sample, Shape},
    fit::{
        driver::fit,
        source::{Data, Reader, Reading, Solution, Source, Steps, with_reader},
        whole::Whole,
    },
    plan::{Blocks, Outline, Plan},
    runtime::Reporter,
    stats::Partial,
};

impl Pca {
    /// Fits batches that can be read again. `read` must push the same rows each time it is called:
    /// once, or again for a redo in f64 and for each iteration of [`Missing::Em`](crate::Missing::Em).
    /// Each push reports its own progress.
    pub fn fit_batches<E: From<Error>>(
        &self,
        columns: usize,
        read: impl FnMut(&mut Stream) -> Result<(), E>,
    ) -> Result<Model, E> {
        self.check_columns(columns)?;
        with_reader(read, |read| {
            let mut stream = Stream::new(self, columns, None);
            read(&mut stream)?;
            stream.fit(Some(read))
        })
    }
}

impl Stream {
    /// The model of the rows so far. More can be pushed afterwards.
    pub fn finish(&mut self) -> Result<Model> {
        self.fit(None)
    }

    fn fit<'a>(&'a mut self, read_again: Option<&'a mut Reader<'a, Self>>) -> Result<Model> {
        self.settle()?;
        let pca = &self.pca.clone();
        let Some(Partial { moments, fills, rows, arithmetic }) = &self.total else {
            let mut source = Whole::new(pca, self.kept_rows(), false)?;
            source.outline.starts_in_f64 = self.is_in_f64;
            return fit(pca, &mut source);
        };
        let shape = Shape { rows: usize::try_from(*rows).unwrap_or(usize::MAX), columns: self.columns };
        let sample = Sample { rows: *rows, weight: moments.summary.weight };
        let mut outline = Outline::new(shape, sample, arithmetic.kind(), Blocks::OfRows);
        outline.can_be_read_again = read_again.is_some();
        fit(pca, &mut Batches { has_fills: !fills.is_empty(), stream: self, outline, read_again })
    }
}

struct Batches<'a> {
    stream: &'a mut Stream,
    outline: Outline,
    has_fills: bool,
    read_again: Option<&'a mut Reader<'a, Stream>>,
}

impl Batches<'_> {
    fn read_again(&mut self, is_in_f64: bool, filler: Option<Model>) -> Result<()> {
        let (stream, first) = (&mut *self.stream, self.outline.sample.rows);
        *stream = Stream { is_in_f64, filler, ..Stream::new(&stream.pca, stream.columns, None) };
        stream.expect_rows(first);
        self.read_again.as_mut().map_or(Ok(()), |read| read(stream))?;
        stream.settle()?;
        let later = stream.total.as_ref().map_or(stream.kept_rows().sample().rows, |total| total.rows);
        (stream.total.is_some() && first == later).ok_or(Error::BatchesChanged { first, later })
    }
}

impl Source for Batches<'_> {
    fn outline(&self) -> Outline {
        self.outline
    }

    fn read(&mut self, plan: &Plan, steps: &Steps<'_>) -> Result<Solution> {
        if plan.is_redo {
            self.read_again(true, self.stream.filler.clone())?;
        }
        let Stream { pca: Pca { options, hardware }, total, place, .. } = &*self.stream;
        let total = total.as_ref().expect("the batches have been reduced");
        let (moments, reporter) = (total.settled()?, &Reporter::without_data(options.progress.as_ref()));
        let on = |gpu| {
            steps(&Reading { data: Data::Moments(&moments), arithmetic: total.arithmetic, reporter, gpu })
        };
        // The solver may use the GPU that the batches ran on.
        let gpu = place.gpu.as_ref().and_then(|_| hardware.of_batches(options.backend, total.arithmetic));
        match on(gpu.as_ref()) {
            Err(Error::Gpu(_)) if options.backend == Backend::Auto => on(None),
            solution => solution,
        }
    }

    fn place(&self) -> Place {
        self.stream.place.clone()
    }

    fn has_fills(&self) -> bool {
        self.has_fills
    }

    fn fill_holes(&mut self, model: &Model) -> Result<()> {
        self.read_again(false, Some(model.clone()))
    }
}
