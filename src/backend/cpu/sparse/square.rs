//! The covariance and the Gram matrix are both Mᵀ·W·M, for a diagonal W and M = A − p·qᵀ.
//!
//! For the covariance, the lines of A are the rows, p is ones and q the implicit means. For the Gram
//! matrix they are the columns, and p and q change places.

use std::borrow::Cow;

use faer::{Mat, MatRef};

use super::{
    centred::Centred,
    product::{BAND, Row, as_band, gather, rows_of, scatter, sum_over_lines},
    strips,
    sum::Sum,
};
use crate::{
    Result,
    backend::cpu::simd::vectorized,
    data::{Compressed, SparseCopy, steps, weight_of, with_lines},
    plan::SparseWay,
    runtime::{Reporter, try_for_each, zero_mat},
    stats::Standardizer,
};

const COLUMNS_A_TASK: usize = 16;

pub struct Square<'a> {
    centred: Centred<'a>,
    is_gram: bool,
    /// W, unless it is ones.
    weights: Option<Cow<'a, [f64]>>,
    /// A, if the caller's lines run the other way.
    flipped: Option<SparseCopy>,
}

impl<'a> Square<'a> {
    pub fn covariance(centred: Centred<'a>, row_weights: Option<&'a [f64]>) -> Result<Self> {
        Self::new(centred, false, row_weights.map(Cow::Borrowed))
    }

    pub fn gram(centred: Centred<'a>, standardizers: &[Standardizer]) -> Result<Self> {
        Self::new(centred, true, Some(standardizers.iter().map(|column| column.gain.powi(2)).collect()))
    }

    fn new(centred: Centred<'a>, is_gram: bool, weights: Option<Cow<'a, [f64]>>) -> Result<Self> {
        let stored = centred.stored();
        let flipped =
            (stored.lines_are_columns != is_gram).then(|| SparseCopy::flipped(&stored)).transpose()?;
        Ok(Self { centred, is_gram, weights, flipped })
    }

    fn a(&self) -> Compressed<'_> {
        self.flipped.as_ref().map_or(self.centred.stored(), SparseCopy::compressed)
    }

    #[inline(always)]
    fn w(&self, line: usize) -> f64 {
        weight_of(self.weights.as_deref(), line)
    }

    #[inline(always)]
    fn p(&self, line: usize) -> f64 {
        if self.is_gram { self.centred.implicit[line] } else { 1.0 }
    }

    fn q(&self, index: usize) -> f64 {
        if self.is_gram { 1.0 } else { self.centred.implicit[index] }
    }

    /// F·Mᵀ·W·M·F·vectors, for the diagonal F of `factors`. Each line is read once for both products,
    /// and nothing is held that grows with their number.
    pub fn times(&self, factors: &[f64], vectors: MatRef<'_, f64>, reporter: &Reporter) -> Result<Mat<f64>> {
        let (a, order) = (self.a(), factors.len());
        let mut images = zero_mat(order, vectors.ncols())?;
        for band in steps(0..vectors.ncols(), BAND) {
            reporter.check()?;
            let operand = rows_of(vectors.get(.., band.clone()), |index| factors[index])?;
            let along_q = Row::sum(&operand, |index| self.q(index));
            // One more row holds the product with pᵀ.
            let mut rows = sum_over_lines(&a, order + 1, &|lines, result| {
                with_lines!(a, entries => vectorized!(_ => for line in lines {
                    let mut scores = gather(entries(line), &operand);
                    scores.add(-self.p(line), &along_q);
                    let scores = scores.scaled(self.w(line));
                    scatter(entries(line), scores, result);
                    result[order].add(self.p(line), &scores);
                }));
            })?;
            let along_p = rows[order];
            for (index, (row, &factor)) in rows.iter_mut().zip(factors).enumerate() {
                row.add(-self.q(index), &along_p);
                *row = row.scaled(factor);
            }
            images.get_mut(.., band.clone()).copy_from(as_band(&rows[..order], band.len()));
        }
        reporter.advance(2 * a.lines.rows * order).map(|()| images)
    }

    /// r such that Mᵀ·W·M = Aᵀ·W·A − r·qᵀ − q·rᵀ.
    fn corrections(&self) -> Vec<f64> {
        let a = self.a();
        let along_p = Sum::of((0..a.lines.rows).map(|line| self.w(line) * self.p(line).powi(2))).total();
        let start = |index| Sum::of([-0.5 * along_p * self.q(index)]);
        let mut sums: Vec<Sum> = (0..a.lines.columns).map(start).collect();
        a.for_each_by_line(|line, index, value| sums[index].add(self.w(line) * self.p(line) * value));
        sums.iter().map(|sum| sum.total()).collect()
    }

    pub fn diagonal(&self) -> Vec<f64> {
        let corrections = self.corrections().into_iter().enumerate();
        let mut diagonal: Vec<f64> = corrections.map(|(index, r)| -2.0 * r * self.q(index)).collect();
        self.a().for_each_by_line(|line, index, value| diagonal[index] += self.w(line) * value * value);
        diagonal
    }

    /// The lower triangle, in one of the two ways that take only the stored values.
    pub fn triangle(&self, way: SparseWay, reporter: &Reporter) -> Result<Mat<f64>> {
        let (a, r) = (self.a(), self.corrections());
        let flipped = self.flipped.is_none().then(|| SparseCopy::flipped(&a)).transpose()?;
        let across = flipped.as_ref().map_or(self.centred.stored(), SparseCopy::compressed);
        let mut triangle = zero_mat(r.len(), r.len())?;
        match way {
            SparseWay::Strips => {
                strips::multiply(&across, self.weights.as_deref(), triangle.as_mut(), reporter)?
            }
            _ => self.multiply_pairs(&across, &mut triangle, reporter)?,
        }
        for j in 0..r.len() {
            for (i, cell) in triangle.col_as_slice_mut(j).iter_mut().enumerate().skip(j) {
                *cell -= r[i] * self.q(j) + self.q(i) * r[j];
            }
        }
        Ok(triangle)
    }

    /// Column j of Aᵀ·W·A is a sum over just the lines that store something at j.
    fn multiply_pairs(
        &self,
        across: &Compressed<'_>,
        triangle: &mut Mat<f64>,
        reporter: &Reporter,
    ) -> Result<()> {
        let (a, order) = (self.a(), triangle.ncols());
        let mut columns: Vec<_> = triangle.col_iter_mut().enumerate().collect();
        try_for_each(&mut Vec::from_iter(columns.chunks_mut(COLUMNS_A_TASK)), true, |columns| {
            let mut sums = vec![Sum::default(); order];
            for &mut (j, ref mut column) in columns.iter_mut() {
                with_lines!(a, entries => for at in across.line(j) {
                    let line = across.indices.get(at);
                    let factor = self.w(line) * across.values.get(0, at);
                    for (i, value) in entries(line).rev().take_while(|&(i, _)| i >= j) {
                        sums[i].add(factor * value);
                    }
                });
                (j..order).for_each(|i| column[i] = std::mem::take(&mut sums[i]).total());
            }
            reporter.advance(a.lines.rows * columns.len())
        })
    }
}
