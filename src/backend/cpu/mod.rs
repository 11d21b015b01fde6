//! The CPU backend: cache-sized panels, standardized as they are packed, around one SIMD kernel.

mod column_stats;
mod covariance;
mod multiply;
mod packer;
mod panel;
mod prefetch;
mod project;
mod project_row;
mod reader;
pub mod simd;
mod sparse;
mod standardize;

use std::ops::Range;

use faer::{Mat, MatRef};
use once_cell::race::OnceBox;
use project::PackedMap;
pub(crate) use sparse::SparseCpu;

use super::{AffineMap, Engine, FeatureAxis};
use crate::{
    Result,
    data::{Arithmetic, CellsMut, Destination, Real, Table, with_float},
    dataset::Dataset,
    memory::zero_mat,
    moments::{ColumnStats, Moments},
    progress::Monitor,
    standardizer::Standardizer,
};

/// Fewer rows than this would leave a panel mostly padding.
const FEWEST_ROWS_FOR_A_PANEL: usize = 6;

/// A model packs its maps on first use, so that transforming a few rows costs only their product.
#[derive(Debug, Default)]
pub struct PackedMaps {
    single: OnceBox<PackedMap<f32>>,
    double: OnceBox<PackedMap<f64>>,
    sparse: OnceBox<Vec<sparse::MapBand>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Cpu<'a> {
    pub x: Table<'a>,
    pub weights: Option<&'a [f64]>,
    pub arithmetic: Arithmetic,
    pub monitor: &'a Monitor,
}

impl<'a> Cpu<'a> {
    /// `None` for data on a GPU.
    pub fn of(data: &'a Dataset<'_>, arithmetic: Arithmetic) -> Option<Self> {
        Some(Self { x: data.table()?, weights: data.weights.as_deref(), arithmetic, monitor: &data.monitor })
    }

    /// Without weights or progress reports.
    pub fn plain(x: Table<'a>, arithmetic: Arithmetic) -> Self {
        static SILENT: Monitor = Monitor::SILENT;
        Self { x, weights: None, arithmetic, monitor: &SILENT }
    }

    fn weights_of(&self, rows: &Range<usize>) -> Option<&'a [f64]> {
        self.weights.map(|weights| &weights[rows.clone()])
    }

    fn project_with<T: Real>(
        &self,
        map: &AffineMap,
        packed: &OnceBox<PackedMap<T>>,
        mut output: CellsMut<'_>,
    ) -> Result<()> {
        let packed = packed.get_or_try_init(|| {
            PackedMap::new(&map.standardizers, map.weights.as_ref(), &map.bias).map(Box::new)
        })?;
        let shape = self.x.shape();
        if shape.rows >= FEWEST_ROWS_FOR_A_PANEL || self.x.has_overlay() {
            return packed.project(&self.x.transposed(), FeatureAxis::Depth, self.monitor, output);
        }
        for row in 0..shape.rows {
            packed.project_row(
                self.x.cells.part(row..row + 1, 0..shape.columns),
                output.part(row..row + 1, 0..map.bias.len()),
            )?;
        }
        self.monitor.advance(shape.rows * shape.columns)
    }
}

impl Engine for Cpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        // Narrow values are exact in f32, but what fills their holes may not be.
        let exact = if self.x.has_overlay() { Arithmetic::F64 } else { Arithmetic::of(self.x.cells.kind()) };
        let stats = with_float!(exact, T => column_stats::column_stats::<T>(self));
        self.monitor.check().map(|()| stats)
    }

    fn moments(&self) -> Result<Moments> {
        with_float!(self.arithmetic, T => covariance::moments::<T>(self))
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        with_float!(self.arithmetic, T => covariance::gram::<T>(self, standardizers))
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        output.on_host(|output| with_float!(self.arithmetic, T => standardize::standardize::<T>(self, standardizers, output)))
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        output.on_host(|output| match self.arithmetic {
            Arithmetic::F32 => self.project_with(map, &map.for_cpu.single, output),
            Arithmetic::F64 => self.project_with(map, &map.for_cpu.double, output),
        })
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let mut product = zero_mat(standardizers.len(), weights.ncols())?;
        let (bias, output) = (vec![0.0; weights.ncols()], CellsMut::F64(product.as_mut()));
        with_float!(self.arithmetic, T => {
            PackedMap::<T>::new(standardizers, weights, &bias)?.project(&self.x, FeatureAxis::Lanes, self.monitor, output)?;
        });
        Ok(product)
    }
}

#[cfg(test)]
mod tests;
