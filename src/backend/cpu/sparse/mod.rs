//! The operations whose cost can follow the stored values alone, in f64.

mod centred;
mod column_stats;
mod product;
mod project;
mod square;
mod strips;
mod sum;

use centred::Centred;
use faer::{Mat, MatRef};
use product::{BAND, Row, as_band, product, rows_of};
pub use project::MapBand;
use square::Square;

use super::Cpu;
use crate::{
    Result,
    backend::{AffineMap, Operator, Passes, Side},
    data::{Arithmetic, Compressed, Destination, steps, weight_of},
    plan::SparseWay,
    runtime::zero_mat,
    stats::{ColumnStats, Moments, Standardizer},
};

pub(crate) struct SparseCpu<'a> {
    stored: &'a Compressed<'a>,
    /// For what needs every cell anyway: it expands a panel at a time.
    dense: Cpu<'a>,
}

impl<'a> SparseCpu<'a> {
    pub fn new(stored: &'a Compressed<'a>, dense: Cpu<'a>) -> Self {
        Self { stored, dense: Cpu { arithmetic: Arithmetic::F64, ..dense } }
    }

    fn centred(&self, standardizers: &[Standardizer]) -> Result<Centred<'a>> {
        Centred::new(*self.stored, self.dense.weights, |column| standardizers[column].mean)
    }

    fn way_to_square(&self, order: usize) -> SparseWay {
        SparseWay::quickest(self.stored.shape(), self.stored.stored(), order).0
    }

    fn count_pass(&self) -> Result<()> {
        self.dense.reporter.advance(self.stored.lines.rows * self.stored.lines.columns)
    }
}

impl Passes for SparseCpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::F64
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        let stats = column_stats::column_stats(self.stored, self.dense.weights)?;
        self.count_pass().map(|()| stats)
    }

    fn moments(&self) -> Result<Moments> {
        let way = self.way_to_square(self.stored.shape().columns);
        if way == SparseWay::Panels {
            return self.dense.moments();
        }
        let summary = column_stats::column_stats(self.stored, self.dense.weights)?.summary;
        let centred = Centred::new(*self.stored, self.dense.weights, |column| summary.columns[column].mean)?;
        let comoments =
            Square::covariance(centred, self.dense.weights)?.triangle(way, self.dense.reporter)?;
        Ok(Moments { summary, comoments })
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        let way = self.way_to_square(self.stored.shape().rows);
        if way == SparseWay::Panels {
            return self.dense.gram(standardizers);
        }
        Square::gram(self.centred(standardizers)?, standardizers)?.triangle(way, self.dense.reporter)
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        self.dense.standardize(standardizers, output)
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        let bands = map.for_cpu.sparse.get_or_try_init(|| MapBand::all_of(map).map(Box::new))?;
        let centred = (!map.has_small_means).then(|| self.centred(&map.standardizers)).transpose()?;
        output.on_host(|mut output| {
            for band in bands {
                band.project(self.stored, centred.as_ref(), &mut output)?;
                self.dense.reporter.check()?;
            }
            self.count_pass()
        })
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let centred = self.centred(standardizers)?;
        let mut output = zero_mat(standardizers.len(), weights.ncols())?;
        for band in steps(0..weights.ncols(), BAND) {
            let operand = rows_of(weights.get(.., band.clone()), |_| 1.0)?;
            let total = Row::sum(&operand, |_| 1.0);
            let mut rows = product(&centred.stored().transposed(), &operand)?;
            for ((row, mean), standardizer) in rows.iter_mut().zip(&centred.implicit).zip(standardizers) {
                row.add(-mean, &total);
                *row = row.scaled(standardizer.gain);
            }
            output.get_mut(.., band.clone()).copy_from(as_band(&rows, band.len()));
            self.dense.reporter.check()?;
        }
        self.count_pass().map(|()| output)
    }

    /// The smaller of the two, so that the solver's vectors are short and stay in the cache.
    fn operator<'s>(
        &'s self,
        standardizers: Vec<Standardizer>,
        weights: Option<&'s [f64]>,
        _: usize,
    ) -> Result<Operator<'s>> {
        let (shape, centred) = (self.stored.shape(), self.centred(&standardizers)?);
        let (square, factors, side): (_, Vec<f64>, _) = if shape.rows < shape.columns {
            let weight = |row| weight_of(weights, row);
            let square = Square::gram(centred, &standardizers)?;
            let diagonal =
                square.diagonal().iter().enumerate().map(|(row, entry)| entry * weight(row)).collect();
            (square, (0..shape.rows).map(|row| weight(row).sqrt()).collect(), Side::Rows(Some(diagonal)))
        } else {
            (
                Square::covariance(centred, weights)?,
                standardizers.iter().map(|column| column.gain).collect(),
                Side::Features,
            )
        };
        let multiply =
            Box::new(move |vectors: MatRef<'_, f64>| square.times(&factors, vectors, self.dense.reporter));
        Ok(Operator { multiply, side })
    }
}
