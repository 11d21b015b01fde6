//! The backend's operations, each as a walk over the chunks.

mod affine;
mod moments;
mod products;
mod residuals;

use std::borrow::Cow;

use affine::Projection;
use faer::{Mat, MatRef};

use super::{
    Gpu,
    chunks::Chunks,
    commands::Commands,
    kernels::{column_stats::Anchor, covariance::Triangle, standardize::standardize},
    rect::Axis,
    region::Region,
    sink,
};
use crate::{
    Error, Result,
    backend::{AffineMap, FeatureAxis, Operator, Passes, Side, cpu::Cpu},
    data::{Arithmetic, Block, CellsMut, Destination, Kind, Storage, Table},
    runtime::zero_mat,
    stats::{ColumnStats, Mean, Moments, Standardizer},
};

/// A block on one GPU.
pub(crate) struct OnGpu<'a> {
    chunks: Chunks<'a>,
    arithmetic: Arithmetic,
}

impl<'a> OnGpu<'a> {
    pub fn new(gpu: Gpu, data: Block<'a>, passes: usize) -> Self {
        let room = if passes > 1 { gpu.room_for_data().saturating_sub(gpu.leased_bytes()) } else { 0 };
        Self { chunks: Chunks::new(gpu, data, room), arithmetic: Arithmetic::F32 }
    }

    pub fn device(&self) -> &Gpu {
        &self.chunks.gpu
    }

    /// For passes in this arithmetic.
    pub fn prepare(&mut self, arithmetic: Arithmetic) -> Result<&dyn Passes> {
        self.device().check_trusted()?;
        // Only the host can centre f64 values before it rounds them.
        self.arithmetic = match self.chunks.data.storage() {
            Storage::Device(resident) if resident.kind() == Kind::F64 => Arithmetic::F64,
            _ => arithmetic,
        };
        if self.narrowed().is_none() && self.chunks.narrowing.take().is_some() {
            self.chunks.kept.give_up_all();
        }
        Ok(self)
    }

    fn commands(&self) -> Result<Commands<'_>> {
        Commands::new(self.device(), self.arithmetic, Some(&self.chunks.kept))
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

    fn map(
        &self,
        features: FeatureAxis,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
        bias: Option<&[f64]>,
        output: Destination<'_>,
    ) -> Result<()> {
        let (commands, standardizers) = (&self.commands()?, &self.remaining(standardizers));
        let projection =
            Projection { commands, chunks: &self.chunks, features, standardizers, weights, bias };
        sink::fill(commands, output, |sink| projection.run(sink))
    }
}

impl Passes for OnGpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn gpu(&self) -> Option<&Gpu> {
        Some(self.device())
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        self.narrowed().map_or_else(|| self.stats_on_device(), |cpu| cpu.column_stats())
    }

    fn moments(&self) -> Result<Moments> {
        if let Some(cpu) = self.narrowed() {
            return self.moments_about(cpu.column_stats()?.summary);
        }
        match self.moments_by_batches(Anchor::Sampled) {
            Err(Error::OutOfRange) => self.moments_by_batches(Anchor::Exact),
            moments => moments,
        }
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let (commands, standardizers, rows) =
            (&self.commands()?, self.remaining(standardizers), self.chunks.shape().rows);
        let mut triangle = Triangle::new(commands, FeatureAxis::Depth, rows);
        for rect in self.chunks.rects(Axis::Columns) {
            let chunk = self.chunks.load(commands, &rect)?.transposed();
            triangle.add(&chunk, &commands.upload_terms(&standardizers[rect.columns])?, None)?;
        }
        let (triangle, mut gram) = (triangle.finish()?, zero_mat(rows, rows)?);
        triangle.end().wait(commands)?;
        triangle.read(gram.as_mut(), |_, product, _, _| product).map(|()| gram)
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        let (commands, standardizers, kind) =
            (&self.commands()?, self.remaining(standardizers), self.arithmetic.kind());
        let axis = self.chunks.shape().long_axis();
        let lines =
            (commands.gpu.scratch_limit() / (self.chunks.shape().along(axis.other()) * kind.bytes())).max(1);
        sink::fill(commands, output, |sink| {
            for rect in self.chunks.rects(axis) {
                let chunk = self.chunks.load(commands, &rect)?;
                for part in rect.clone().split(axis, lines) {
                    let terms = commands.upload_terms(&standardizers[part.columns.clone()])?;
                    let result = Region::scratch(commands, kind, part.shape(), sink.is_column_major())?;
                    standardize(commands, &chunk.part(&part.within(&rect)), &terms, &result)?;
                    sink.put(result, &part)?;
                }
            }
            Ok(())
        })
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        self.map(FeatureAxis::Depth, &map.standardizers, map.weights.as_ref(), Some(&map.bias), output)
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
            None,
            Destination::Host(CellsMut::F64(product.as_mut())),
        )?;
        Ok(product)
    }

    fn operator<'s>(
        &'s self,
        standardizers: Vec<Standardizer>,
        _: Option<&'s [f64]>,
        _: usize,
    ) -> Result<Operator<'s>> {
        let standardizers = self.remaining(&standardizers).into_owned();
        let multiply = move |vectors: MatRef<'_, f64>| self.times_square(&standardizers, vectors);
        Ok(Operator { multiply: Box::new(multiply), side: Side::Features })
    }
}
