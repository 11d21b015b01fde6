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
mod simd;
mod standardize;

use faer::{Mat, MatRef};
use project::PackedMap;
pub use project::PackedMaps;

use super::{AffineMap, Engine, FeatureAxis};
use crate::{
    Result,
    data::{Arithmetic, Cells, CellsMut, Destination, Real, with_float},
    moments::{ColumnStats, Moments},
    standardizer::Standardizer,
};

/// Fewer rows than this would leave a panel mostly padding.
const FEWEST_ROWS_FOR_A_PANEL: usize = 6;

pub(crate) struct Cpu<'a> {
    pub x: Cells<'a>,
    pub arithmetic: Arithmetic,
}

impl Cpu<'_> {
    fn project_with<T: Real>(
        &self,
        map: &AffineMap,
        packed: &std::sync::OnceLock<PackedMap<T>>,
        mut output: CellsMut<'_>,
    ) -> Result<()> {
        let packed =
            packed.get_or_init(|| PackedMap::new(&map.standardizers, map.weights.as_ref(), &map.bias));
        let shape = self.x.shape();
        if shape.rows >= FEWEST_ROWS_FOR_A_PANEL {
            return packed.project(self.x.transposed(), FeatureAxis::Depth, output);
        }
        (0..shape.rows).try_for_each(|row| {
            packed.project_row(
                self.x.part(row..row + 1, 0..shape.columns),
                output.part(row..row + 1, 0..map.bias.len()),
            )
        })
    }
}

impl Engine for Cpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        Ok(with_float!(Arithmetic::of(self.x.kind()), T => column_stats::column_stats::<T>(self.x)))
    }

    fn moments(&self) -> Result<Moments> {
        Ok(with_float!(self.arithmetic, T => covariance::moments::<T>(self.x)))
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        Ok(with_float!(self.arithmetic, T => covariance::gram::<T>(self.x, standardizers)))
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        on_host(
            output,
            |output| with_float!(self.arithmetic, T => standardize::standardize::<T>(self.x, standardizers, output)),
        )
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        on_host(output, |output| match self.arithmetic {
            Arithmetic::F32 => self.project_with(map, &map.for_cpu.single, output),
            Arithmetic::F64 => self.project_with(map, &map.for_cpu.double, output),
        })
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let mut product = Mat::zeros(standardizers.len(), weights.ncols());
        let (bias, output) = (vec![0.0; weights.ncols()], CellsMut::F64(product.as_mut()));
        with_float!(self.arithmetic, T => PackedMap::<T>::new(standardizers, weights, &bias).project(self.x, FeatureAxis::Lanes, output))?;
        Ok(product)
    }
}

fn on_host(output: Destination<'_>, write: impl FnOnce(CellsMut<'_>) -> Result<()>) -> Result<()> {
    match output {
        Destination::Host(cells) => write(cells),
        Destination::Device(resident) => resident.write_through_host(write),
    }
}

#[cfg(test)]
mod tests;
