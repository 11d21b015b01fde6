//! The backend's operations, each as a walk over the chunks.

use std::borrow::Cow;

use faer::{Mat, MatRef};

use super::{
    Gpu,
    chunks::Chunks,
    column_stats::{Anchor, PendingStats},
    covariance::{PendingTriangle, Triangle},
    project::Projection,
    readback::NonFiniteFlag,
    rect::{Axis, Rect},
    region::{Region, upload_reals, upload_terms},
    sink,
    standardize::standardize,
};
use crate::{
    Error, GpuError, Result,
    backend::{AffineMap, Engine, FeatureAxis, cpu::Cpu},
    data::{Arithmetic, CellsMut, Destination, Kind, Source, Table, heaviest},
    dataset::Dataset,
    memory::zero_mat,
    moments::{ColumnStats, Mean, Moments, Summary},
    standardizer::{Standardizer, reciprocal},
};

/// One job's data on one GPU.
pub(crate) struct Session<'a> {
    chunks: Chunks<'a>,
    arithmetic: Arithmetic,
}

impl<'a> Session<'a> {
    pub fn new(gpu: Gpu, data: Dataset<'a>, passes: usize) -> Self {
        Self { chunks: Chunks::new(gpu, data, passes), arithmetic: Arithmetic::F32 }
    }

    pub fn gpu(&self) -> &Gpu {
        &self.chunks.gpu
    }

    pub fn can_do(&self, arithmetic: Arithmetic) -> bool {
        arithmetic == Arithmetic::F32 || self.gpu().has_f64()
    }

    pub fn run<R>(
        &mut self,
        arithmetic: Arithmetic,
        mut task: impl FnMut(&dyn Engine) -> Result<R>,
    ) -> Result<R> {
        // Only the host can centre f64 values before it rounds them.
        self.arithmetic = match self.chunks.data.source() {
            Source::Device(resident) if resident.kind() == Kind::F64 => Arithmetic::F64,
            _ => arithmetic,
        };
        if self.narrowed().is_none() && self.chunks.narrowing.take().is_some() {
            self.chunks.forget_kept();
        }
        match task(self) {
            Err(Error::Gpu(GpuError::OutOfMemory)) if self.chunks.economize() => task(self),
            result => result,
        }
    }

    /// The CPU's view of f64 values, or fills of holes, that reach the GPU as f32.
    fn narrowed(&self) -> Option<Cpu<'_>> {
        let data = &self.chunks.data;
        let narrows = |x: &Table<'_>| {
            (x.cells.kind() == Kind::F64 || x.has_overlay()) && self.arithmetic == Arithmetic::F32
        };
        data.table()
            .filter(narrows)
            .map(|x| Cpu { weights: data.weights.as_deref(), ..Cpu::plain(x, Arithmetic::F64) })
    }

    /// What is left for the kernels to do of `wanted`. The first call settles how data is narrowed.
    fn remaining<'s>(&self, wanted: &'s [Standardizer]) -> Cow<'s, [Standardizer]> {
        if self.narrowed().is_none() {
            return wanted.into();
        }
        let mut narrowing = self.chunks.narrowing.borrow_mut();
        let invertible = |wanted: &Standardizer| Standardizer {
            gain: if wanted.gain == 0.0 { 1.0 } else { wanted.gain },
            ..*wanted
        };
        let done = narrowing.get_or_insert_with(|| wanted.iter().map(invertible).collect());
        let remaining = |(wanted, done): (&Standardizer, &Standardizer)| Standardizer {
            mean: Mean::new(wanted.mean.minus(done.mean) * done.gain, 0.0),
            gain: wanted.gain / done.gain,
        };
        wanted.iter().zip(&*done).map(remaining).collect()
    }

    fn loaded<'r>(&'r self, rects: &'r [Rect]) -> impl Iterator<Item = Result<Region>> + 'r {
        rects.iter().map(|rect| self.chunks.load(rect))
    }

    /// The statistics of the `chunks` at `rects`.
    fn stats_of(
        &self,
        rects: &[Rect],
        chunks: impl Iterator<Item = Result<Region>>,
        anchor: Anchor,
    ) -> Result<ColumnStats> {
        let flag = NonFiniteFlag::new(self.gpu())?;
        let start = |(rect, chunk): (&Rect, Result<Region>)| {
            PendingStats::start(
                self.gpu(),
                self.arithmetic,
                &chunk?,
                self.chunks.weights_of(rect),
                anchor,
                &flag,
            )
        };
        let pending = rects.iter().zip(chunks).map(start).collect::<Result<Vec<_>>>()?;
        flag.check(self.gpu())?;
        let mut stats = ColumnStats::empty(0);
        for (rect, pending) in rects.iter().zip(pending) {
            if rect.rows == rects[0].rows {
                stats.append(pending.read()?)
            } else {
                stats.merge(&pending.read()?)
            }
        }
        let is_finite = stats.summary.columns.iter().all(|column| column.mean.anchor.is_finite());
        if is_finite { Ok(stats) } else { Err(Error::OutOfRange) }
    }

    /// Centres some chunks of rows on their own mean, and starts their product.
    fn start_moments(&self, rects: &[Rect]) -> Result<PendingMoments> {
        let chunks = self.loaded(rects).collect::<Result<Vec<_>>>()?;
        let stats = |anchor| self.stats_of(rects, chunks.iter().cloned().map(Ok), anchor);
        let stats = match stats(Anchor::Sampled) {
            Err(Error::OutOfRange) => stats(Anchor::Exact),
            stats => stats,
        };
        self.start_product(stats?.summary, rects, chunks.into_iter().map(Ok))
    }

    fn start_product(
        &self,
        summary: Summary,
        rects: &[Rect],
        chunks: impl Iterator<Item = Result<Region>>,
    ) -> Result<PendingMoments> {
        let standardizers = Standardizer::to_unit_range(&summary);
        let terms = upload_terms(self.gpu(), &self.remaining(&standardizers), self.arithmetic)?;
        let weights = rects.iter().filter_map(|rect| self.chunks.weights_of(rect));
        let largest = weights.map(|weights| heaviest(weights).1).reduce(f64::max).unwrap_or(1.0);
        let mut triangle =
            Triangle::new(self.gpu(), self.arithmetic, FeatureAxis::Lanes, standardizers.len());
        for (rect, chunk) in rects.iter().zip(chunks) {
            let roots = |weights: &[f64]| {
                upload_reals(
                    self.gpu(),
                    self.arithmetic,
                    weights.iter().map(|weight| (weight * reciprocal(largest)).sqrt()),
                )
            };
            triangle.add(&chunk?, &terms, self.chunks.weights_of(rect).map(roots).transpose()?.as_ref())?;
        }
        Ok(PendingMoments {
            summary,
            factors: Standardizer::undoing(&standardizers, largest),
            triangle: triangle.finish()?,
        })
    }

    fn map(
        &self,
        features: FeatureAxis,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
        bias: &[f64],
        output: Destination<'_>,
    ) -> Result<()> {
        let standardizers = &self.remaining(standardizers);
        let projection = Projection {
            gpu: self.gpu(),
            arithmetic: self.arithmetic,
            features,
            standardizers,
            weights,
            bias,
        };
        sink::fill(self.gpu(), output, &mut |sink| projection.run(&self.chunks, sink))
    }
}

struct PendingMoments {
    summary: Summary,
    factors: Vec<f64>,
    triangle: PendingTriangle,
}

impl PendingMoments {
    fn merged_with(self, earlier: Option<Moments>) -> Result<Moments> {
        let mut moments = Moments { summary: self.summary, comoments: self.triangle.read(&self.factors)? };
        if let Some(earlier) = earlier {
            moments.merge(&earlier);
        }
        Ok(moments)
    }
}

impl Engine for Session<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        if let Some(cpu) = self.narrowed() {
            return cpu.column_stats();
        }
        let rects = self.chunks.rects(self.chunks.shape().long_axis());
        self.stats_of(&rects, self.loaded(&rects), Anchor::Exact)
    }

    fn moments(&self) -> Result<Moments> {
        let rects = self.chunks.rects(Axis::Rows);
        if let Some(cpu) = self.narrowed() {
            return self
                .start_product(cpu.column_stats()?.summary, &rects, self.loaded(&rects))?
                .merged_with(None);
        }
        // A batch ends with a d×d readback, which only many rows repay.
        let batch = match rects.iter().all(|rect| self.chunks.is_in_place(rect)) {
            true => rects.len(),
            false => (32 * self.chunks.shape().columns)
                .div_ceil(rects[0].rows.len())
                .min(self.chunks.longest_batch),
        };
        // The next batch is uploaded while the GPU multiplies this one.
        let (mut moments, mut pending) = (None, self.start_moments(&rects[..batch.min(rects.len())])?);
        for batch in rects.chunks(batch).skip(1) {
            moments = Some(std::mem::replace(&mut pending, self.start_moments(batch)?).merged_with(moments)?);
        }
        pending.merged_with(moments)
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let (standardizers, rows) = (self.remaining(standardizers), self.chunks.shape().rows);
        let mut triangle = Triangle::new(self.gpu(), self.arithmetic, FeatureAxis::Depth, rows);
        for rect in self.chunks.rects(Axis::Columns) {
            let terms = upload_terms(self.gpu(), &standardizers[rect.columns.clone()], self.arithmetic)?;
            triangle.add(&self.chunks.load(&rect)?.transposed(), &terms, None)?;
        }
        triangle.finish()?.read(&vec![1.0; rows])
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        let (gpu, standardizers, kind) = (self.gpu(), self.remaining(standardizers), self.arithmetic.kind());
        let axis = self.chunks.shape().long_axis();
        let lines = (gpu.scratch_limit() / (self.chunks.shape().along(axis.other()) * kind.bytes())).max(1);
        sink::fill(gpu, output, &mut |sink| {
            for rect in self.chunks.rects(axis) {
                let chunk = self.chunks.load(&rect)?;
                for part in rect.clone().split(axis, lines) {
                    let terms = upload_terms(gpu, &standardizers[part.columns.clone()], self.arithmetic)?;
                    let result = Region::scratch(gpu, kind, part.shape(), sink.is_column_major())?;
                    standardize(
                        gpu,
                        self.arithmetic,
                        &chunk.part(&part.within(&rect)),
                        Some(&terms),
                        &result,
                        Some(&sink.flag),
                    )?;
                    sink.put(result, &part)?;
                }
            }
            Ok(())
        })
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        self.map(FeatureAxis::Depth, &map.standardizers, map.weights.as_ref(), &map.bias, output)
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let mut product = zero_mat(standardizers.len(), weights.ncols())?;
        self.map(
            FeatureAxis::Lanes,
            standardizers,
            weights,
            &vec![0.0; weights.ncols()],
            Destination::Host(CellsMut::F64(product.as_mut())),
        )?;
        Ok(product)
    }
}
