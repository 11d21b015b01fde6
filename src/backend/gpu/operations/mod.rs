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
    backend::{AffineMap, FeatureAxis, Operator, Passes, Side, cpu},
    data::{Arithmetic, Block, CellsMut, Destination, Kind, Storage},
    runtime::{Reporter, zero_mat},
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
        if !self.is_narrowed() && self.chunks.narrowing.take().is_some() {
            self.chunks.kept.give_up_all();
        }
        Ok(self)
    }

    fn commands(&self) -> Result<Commands<'_>> {
        Commands::new(self.device(), self.arithmetic, Some(&self.chunks.kept))
    }

    /// Whether the host has f64 values, or fills of holes, that reach the GPU as f32.
    fn is_narrowed(&self) -> bool {
        let data = &self.chunks.data;
        self.arithmetic == Arithmetic::F32 && (data.storage().kind() == Kind::F64 || data.holes.is_some())
    }

    /// The host finds them if it needs them to narrow the values, or can from the packed ones.
    fn stats_from_host(&self) -> Option<Result<ColumnStats>> {
        let mut data = self.chunks.data.clone();
        match data.storage() {
            Storage::Sparse(_) | Storage::Genotypes(_) => {}
            _ if self.is_narrowed() => data.reporter = Reporter::SILENT,
            _ => return None,
        }
        Some(cpu::run(&data, Arithmetic::F64, |passes| passes.column_stats()))
    }

    /// What is left for the kernels to do of `wanted`. The first call settles how data is narrowed.
    fn remaining<'s>(&self, wanted: &'s [Standardizer]) -> Cow<'s, [Standardizer]> {
        if !self.is_narrowed() {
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
        self.stats_from_host().unwrap_or_else(|| self.stats_on_device())
    }

    fn moments(&self) -> Result<Moments> {
        if let Some(stats) = self.stats_from_host() {
            return self.moments_about(stats?.summary);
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
        weights: Option<&'s [f64]>,
        rows: usize,
    ) -> Result<Operator<'s>> {
        // Vectors with an entry for each variant would take the solver longer than the products, and more memory than the calls.
        if self.chunks.data.storage().kind() == Kind::Calls && rows < standardizers.len() {
            return Ok(Operator::of_projections(self, standardizers, weights, rows));
        }
        let standardizers = self.remaining(&standardizers).into_owned();
        let multiply = move |vectors: MatRef<'_, f64>| self.times_square(&standardizers, vectors);
        Ok(Operator { multiply: Box::new(multiply), side: Side::Features })
    }
}
