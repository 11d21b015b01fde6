//! The passes over packed genotypes. Each goes through them once, a block of variants at a time, so that they may
//! be a mapped file that is larger than memory.

mod counts;
mod lookup;
mod products;
mod tile;

use std::ops::Range;

use faer::{Mat, MatRef};
use products::{Gram, Standardized};

use super::{Cpu, panel::Panel};
use crate::{
    Result,
    backend::{AffineMap, Passes},
    data::{Arithmetic, Calls, Destination, Real, Shape, Table, steps, with_float},
    plan,
    runtime::{Reporter, mat_from_fn, zero_mat},
    stats::{ColumnStats, Moments, Standardizer},
};

pub(crate) struct GenotypeCpu<'a> {
    pub calls: Calls<'a>,
    pub weights: Option<&'a [f64]>,
    pub arithmetic: Arithmetic,
    pub reporter: &'a Reporter,
}

impl GenotypeCpu<'_> {
    fn blocks<T: Real>(
        &self,
        standardizers: &[Standardizer],
    ) -> impl Iterator<Item = (Range<usize>, Standardized<'_, T>)> {
        let Shape { rows, columns } = self.calls.shape();
        steps(0..columns, plan::variants_a_block(rows)).map(move |variants| {
            let (calls, standardizers) =
                (self.calls.part(0..rows, variants.clone()), &standardizers[variants.clone()]);
            (variants, Standardized::new(calls, standardizers, self.reporter))
        })
    }

    /// For what needs every cell as a float: it expands a panel at a time.
    fn dense<'s>(&'s self, means: &'s [f64]) -> Cpu<'s> {
        let Self { calls, weights, arithmetic, reporter } = *self;
        Cpu { x: Table::of_calls(calls, means), weights, arithmetic, reporter }
    }
}

fn column_totals(weights: MatRef<'_, f64>) -> Vec<f64> {
    weights.col_iter().map(|column| column.sum()).collect()
}

impl Passes for GenotypeCpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        self.arithmetic
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        counts::column_stats(self.calls, self.weights, self.reporter)
    }

    fn moments(&self) -> Result<Moments> {
        let columns = self.column_stats()?.summary.columns;
        self.dense(&Vec::from_iter(columns.iter().map(|column| column.mean.anchor))).moments()
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let mut gram = Gram::new(self.calls.shape().rows)?;
        with_float!(self.arithmetic, T => self.blocks::<T>(standardizers).try_for_each(|(_, z)| z.add_gram(&mut gram)))?;
        gram.finish()
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        self.dense(&Standardizer::means(standardizers)).standardize(standardizers, output)
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        let mut sums = mat_from_fn(self.calls.shape().rows, map.bias.len(), |_, column| map.bias[column])?;
        with_float!(self.arithmetic, T => for (variants, z) in self.blocks::<T>(&map.standardizers) {
            z.add_product(map.weights.get(variants, ..), sums.as_mut())?;
        });
        output.on_host(|output| output.fill_from(sums.as_ref()))
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let (mut sums, totals) = (zero_mat(standardizers.len(), weights.ncols())?, column_totals(weights));
        with_float!(self.arithmetic, T => {
            let weights = Panel::<T>::of(weights)?;
            for (variants, z) in self.blocks(standardizers) {
                z.add_transposed_product(&weights, &totals, sums.get_mut(variants, ..))?;
            }
        });
        Ok(sums)
    }

    /// Each block serves both products, so a file is read once for the two.
    fn times_gram(&self, standardizers: &[Standardizer], vectors: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let (mut images, totals) = (zero_mat(vectors.nrows(), vectors.ncols())?, column_totals(vectors));
        with_float!(self.arithmetic, T => {
            let packed = Panel::<T>::of(vectors)?;
            for (variants, z) in self.blocks(standardizers) {
                let mut between = zero_mat(variants.len(), vectors.ncols())?;
                z.add_transposed_product(&packed, &totals, between.as_mut())?;
                z.add_product(between.as_ref(), images.as_mut())?;
            }
        });
        Ok(images)
    }
}
