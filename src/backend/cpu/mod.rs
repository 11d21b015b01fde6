//! The CPU backend: cache-sized panels, standardized as they are packed, around one SIMD kernel.

mod bytes;
mod column_stats;
mod covariance;
mod find_holes;
mod genotypes;
mod holes;
mod incomplete;
mod multiply;
mod packer;
mod panel;
mod prefetch;
mod project;
mod project_row;
mod reader;
mod residuals;
mod simd;
mod sparse;
mod square_matrix;
mod standardize;

use std::{any::Any, ops::Range};

use faer::{Mat, MatRef};
use genotypes::GenotypeCpu;
pub(crate) use incomplete::IncompleteRows;
use once_cell::race::OnceBox;
use project::PackedMap;
pub(crate) use residuals::{Residuals, Statistic};
use sparse::SparseCpu;
pub(crate) use square_matrix::SquareMatrix;

use super::{AffineMap, FeatureAxis, Passes};
use crate::{
    Result,
    data::{Arithmetic, Block, Cells, CellsMut, Destination, Real, Storage, Table, with_float},
    runtime::{Reporter, zero_mat},
    stats::{ColumnStats, Moments, Standardizer},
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

impl AffineMap {
    fn packed<T: Real>(&self) -> Result<&PackedMap<T>> {
        let forms: [&dyn Any; 2] = [&self.for_cpu.single, &self.for_cpu.double];
        let form: &OnceBox<_> = forms.iter().find_map(|form| form.downcast_ref()).expect("T is f32 or f64");
        form.get_or_try_init(|| {
            PackedMap::new(&self.standardizers, self.weights.as_ref(), &self.bias).map(Box::new)
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Cpu<'a> {
    pub x: Table<'a>,
    pub weights: Option<&'a [f64]>,
    pub arithmetic: Arithmetic,
    pub reporter: &'a Reporter,
}

impl<'a> Cpu<'a> {
    pub fn of(data: &'a Block<'_>, arithmetic: Arithmetic) -> Self {
        Self { x: data.host_table(), weights: data.weights.as_deref(), arithmetic, reporter: &data.reporter }
    }

    /// Without weights or progress reports.
    pub fn plain(x: Table<'a>, arithmetic: Arithmetic) -> Self {
        static SILENT: Reporter = Reporter::SILENT;
        Self { x, weights: None, arithmetic, reporter: &SILENT }
    }

    /// Copies `x`, with what is laid over it, and standardized if there are `standardizers`.
    pub fn copy(x: Table<'_>, standardizers: Option<&[Standardizer]>, output: CellsMut<'_>) -> Result<()> {
        let as_it_is =
            vec![Standardizer::IDENTITY; if standardizers.is_none() { x.shape().columns } else { 0 }];
        standardize::standardize::<f64>(
            &Cpu::plain(x, Arithmetic::F64),
            standardizers.unwrap_or(&as_it_is),
            output,
        )
    }

    fn weights_of(&self, rows: &Range<usize>) -> Option<&'a [f64]> {
        self.weights.map(|weights| &weights[rows.clone()])
    }

    fn project_with<T: Real>(&self, packed: &PackedMap<T>, mut output: CellsMut<'_>) -> Result<()> {
        let shape = self.x.shape();
        if shape.rows >= FEWEST_ROWS_FOR_A_PANEL || self.x.has_overlay() {
            return packed.project(&self.x.transposed(), FeatureAxis::Depth, self.reporter, output);
        }
        for row in 0..shape.rows {
            packed.project_row(
                self.x.cells.part(row..row + 1, 0..shape.columns),
                output.part(row..row + 1, 0..packed.bias.len()),
            )?;
        }
        self.reporter.advance(shape.rows * shape.columns)
    }
}

/// Runs `task` on data that is on the host, with the passes that suit its encoding.
pub(crate) fn run<R>(data: &Block<'_>, arithmetic: Arithmetic, task: impl FnOnce(&dyn Passes) -> R) -> R {
    match data.storage() {
        Storage::Genotypes(calls) => task(&GenotypeCpu {
            calls,
            weights: data.weights.as_deref(),
            arithmetic,
            reporter: &data.reporter,
        }),
        Storage::Sparse(stored) => task(&SparseCpu::new(stored, Cpu::of(data, arithmetic))),
        _ => task(&Cpu::of(data, arithmetic)),
    }
}

/// The lower triangle of `matrix` times its transpose.
pub(crate) fn gram_of(matrix: MatRef<'_, f64>) -> Result<Mat<f64>> {
    Cpu::plain(Table::new(Cells::F64(matrix), None), Arithmetic::F64)
        .gram(&vec![Standardizer::IDENTITY; matrix.ncols()])
}

impl Passes for Cpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        // Narrow values are exact in f32, but what fills their holes may not be.
        let is_wide = self.x.needs_f64() || (self.x.has_overlay() && self.arithmetic == Arithmetic::F64);
        let exact = if is_wide { Arithmetic::F64 } else { Arithmetic::F32 };
        let stats = with_float!(exact, T => column_stats::column_stats::<T>(self));
        self.reporter.check().map(|()| stats)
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
        output.on_host(
            |output| with_float!(self.arithmetic, T => self.project_with(map.packed::<T>()?, output)),
        )
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let mut product = zero_mat(standardizers.len(), weights.ncols())?;
        let (bias, output) = (vec![0.0; weights.ncols()], CellsMut::F64(product.as_mut()));
        with_float!(self.arithmetic, T => {
            PackedMap::<T>::new(standardizers, weights, &bias)?.project(&self.x, FeatureAxis::Lanes, self.reporter, output)?;
        });
        Ok(product)
    }
}

#[cfg(test)]
mod tests;
