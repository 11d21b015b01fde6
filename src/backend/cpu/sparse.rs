//! The operations whose cost can follow the stored values alone, in f64.
//!
//! Centring is implicit: (X − 1·μᵀ)·W = X·W − 1·(μᵀW). That cancels badly where a mean is far
//! from 0 beside the spread, which takes a column without zeros. Those are centred explicitly.

use std::{ops::Range, sync::OnceLock};

use faer::{Mat, MatRef};

use super::{Cpu, simd::vectorized};
use crate::{
    Result,
    backend::{AffineMap, Engine},
    data::{
        Arithmetic, CellsMut, Compressed, Destination, Stored, row_slice, steps, total_weight, with_matrix,
    },
    memory::zero_mat,
    moments::{Column, ColumnStats, Mean, Moments, Summary},
    parallel::{for_each, tree_reduce},
    progress::Monitor,
    standardizer::Standardizer,
};

/// The columns of a dense operand that are taken at once.
const BAND: usize = 16;
const STORED_A_TASK: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Row([f64; BAND]);

pub(crate) struct SparseCpu<'a> {
    stored: &'a Compressed<'a>,
    /// For what needs every cell anyway: it expands a panel at a time.
    dense: Cpu<'a>,
    is_full: OnceLock<Vec<bool>>,
}

impl<'a> SparseCpu<'a> {
    pub fn new(stored: &'a Compressed<'a>, dense: Cpu<'a>) -> Self {
        Self { stored, dense: Cpu { arithmetic: Arithmetic::F64, ..dense }, is_full: OnceLock::new() }
    }

    /// Splits each mean into what is subtracted from the stored values, and what is implicit.
    fn split_means(&self, standardizers: &[Standardizer]) -> (Vec<f64>, Vec<f64>) {
        let shape = self.stored.shape();
        let is_full = self.is_full.get_or_init(|| {
            let mut counts = vec![0; shape.columns];
            visit(self.stored, |_, column, _| counts[column] += 1);
            counts.into_iter().map(|count| count == shape.rows).collect()
        });
        let split = |(Standardizer { mean, .. }, &is_full): (&Standardizer, &bool)| {
            if is_full { (mean.anchor, mean.offset) } else { (0.0, mean.anchor) }
        };
        standardizers.iter().zip(is_full).map(split).unzip()
    }
}

impl Engine for SparseCpu<'_> {
    fn arithmetic(&self) -> Arithmetic {
        Arithmetic::F64
    }

    fn column_stats(&self) -> Result<ColumnStats> {
        let (shape, weights) = (self.stored.shape(), self.dense.weights);
        let weight_of = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let (rows, weight) = (
            (0..shape.rows).filter(|&row| weight_of(row) > 0.0).count(),
            weights.map_or(shape.rows as f64, total_weight),
        );
        let mut sums = vec![ColumnSums::default(); shape.columns];
        visit(self.stored, |row, column, value| sums[column].add(value, weight_of(row)));
        let columns: Vec<Column> = sums.iter().map(|sums| sums.column(rows, weight)).collect();

        let of_zeros = |(sums, column): (&ColumnSums, &Column)| {
            Mean::new(sums.weight_of_zeros(rows, weight) * column.mean.anchor.powi(2), 0.0)
        };
        let mut squares: Vec<Mean> = sums.iter().zip(&columns).map(of_zeros).collect();
        visit(self.stored, |row, column, value| {
            add_exactly(
                &mut squares[column],
                weight_of(row) * Mean::new(value, 0.0).minus(columns[column].mean).powi(2),
            )
        });
        self.dense.monitor.advance(shape.rows * shape.columns)?;
        Ok(ColumnStats {
            summary: Summary { weight, columns },
            squares: squares.iter().map(|sum| sum.anchor).collect(),
        })
    }

    fn moments(&self) -> Result<Moments> {
        self.dense.moments()
    }

    fn gram(&self, standardizers: &[Standardizer]) -> Result<Mat<f64>> {
        self.dense.gram(standardizers)
    }

    fn standardize(&self, standardizers: &[Standardizer], output: Destination<'_>) -> Result<()> {
        self.dense.standardize(standardizers, output)
    }

    fn project(&self, map: &AffineMap, output: Destination<'_>) -> Result<()> {
        let (explicit, implicit) = self.split_means(&map.standardizers);
        let product = Product {
            x: *self.stored,
            shifts: &explicit,
            shifts_are_by_line: self.stored.lines_are_columns,
            monitor: self.dense.monitor,
        };
        output.on_host(|mut output| {
            product.by_bands(
                map.weights.as_ref(),
                |j| map.standardizers[j].gain,
                |band, operand, mut result| {
                    let mut bias = Row::default();
                    bias.0[..band.len()].copy_from_slice(&map.bias[band.clone()]);
                    operand.iter().zip(&implicit).for_each(|(row, mean)| add_scaled(&mut bias, -mean, row));
                    result.iter_mut().for_each(|row| add_scaled(row, 1.0, &bias));
                    write(&result, output.part(0..result.len(), band))
                },
            )
        })
    }

    fn project_transposed(
        &self,
        standardizers: &[Standardizer],
        weights: MatRef<'_, f64>,
    ) -> Result<Mat<f64>> {
        let (explicit, implicit) = self.split_means(standardizers);
        let product = Product {
            x: self.stored.transposed(),
            shifts: &explicit,
            shifts_are_by_line: self.stored.lines_are_columns,
            monitor: self.dense.monitor,
        };
        let mut output = zero_mat(standardizers.len(), weights.ncols())?;
        product.by_bands(
            weights,
            |_| 1.0,
            |band, operand, mut result| {
                let mut total = Row::default();
                operand.iter().for_each(|row| add_scaled(&mut total, 1.0, row));
                for ((row, mean), standardizer) in result.iter_mut().zip(&implicit).zip(standardizers) {
                    add_scaled(row, -mean, &total);
                    row.0 = row.0.map(|value| value * standardizer.gain);
                }
                write(&result, CellsMut::F64(output.get_mut(.., band)))
            },
        )?;
        Ok(output)
    }
}

fn write(rows: &[Row], output: CellsMut<'_>) -> Result<()> {
    let values: Vec<f64> = rows.iter().flat_map(|row| row.0).collect();
    let width = output.as_cells().shape().columns;
    output.fill_from(MatRef::from_row_major_slice(&values, rows.len(), BAND).subcols(0, width))
}

/// Calls `visit(row, column, value)` for all that is stored.
fn visit(x: &Compressed<'_>, mut visit: impl FnMut(usize, usize, f64)) {
    let mut values = Vec::new();
    for line in 0..x.lines.rows {
        widen_line(x, line, &mut values);
        for (at, &value) in x.line(line).zip(&values) {
            if x.lines_are_columns {
                visit(x.indices.get(at), line, value)
            } else {
                visit(line, x.indices.get(at), value)
            }
        }
    }
}

#[inline(always)]
fn widen_line(x: &Compressed<'_>, line: usize, values: &mut Vec<f64>) {
    values.clear();
    with_matrix!(x.values, all => values.extend(row_slice(all, 0).unwrap_or_default()[x.line(line)].iter().map(|value| value.to_real::<f64>())));
}

/// Columns are summed a value at a time, so the rounding errors are carried along.
fn add_exactly(sum: &mut Mean, term: f64) {
    *sum = Mean::new(sum.anchor, sum.offset + term);
}

/// Of a column's stored values that have weight.
#[derive(Clone, Default)]
struct ColumnSums {
    count: usize,
    weight: Mean,
    first: f64,
    deviations: Mean,
    min: f64,
    max: f64,
}

impl ColumnSums {
    fn add(&mut self, value: f64, weight: f64) {
        if weight == 0.0 {
            return;
        }
        if self.count == 0 {
            (self.first, self.min, self.max) = (value, value, value);
        }
        (self.count, self.min, self.max) = (self.count + 1, self.min.min(value), self.max.max(value));
        add_exactly(&mut self.weight, weight);
        add_exactly(&mut self.deviations, weight * (value - self.first));
    }

    fn weight_of_zeros(&self, rows: usize, weight: f64) -> f64 {
        if self.count == rows { 0.0 } else { (weight - self.weight.anchor).max(0.0) }
    }

    fn column(&self, rows: usize, weight: f64) -> Column {
        let offset = (self.deviations.anchor - self.first * self.weight_of_zeros(rows, weight)) / weight;
        let (min, max) =
            if self.count == rows { (self.min, self.max) } else { (self.min.min(0.0), self.max.max(0.0)) };
        Column { mean: Mean::new(self.first, offset), min, max }
    }
}

#[inline(always)]
fn add_scaled(sum: &mut Row, factor: f64, row: &Row) {
    *sum = Row(std::array::from_fn(|i| sum.0[i] + factor * row.0[i]));
}

/// x·operand, with a shift taken off each stored value by its line, or by its index.
struct Product<'a> {
    x: Compressed<'a>,
    shifts: &'a [f64],
    shifts_are_by_line: bool,
    monitor: &'a Monitor,
}

impl Product<'_> {
    /// Gives `conclude` each band of the operand's columns, with its rows scaled, and its product.
    fn by_bands(
        &self,
        operand: MatRef<'_, f64>,
        row_factor: impl Fn(usize) -> f64,
        mut conclude: impl FnMut(Range<usize>, &[Row], Vec<Row>) -> Result<()>,
    ) -> Result<()> {
        for band in steps(0..operand.ncols(), BAND) {
            let row = |i| {
                Row(std::array::from_fn(|j| {
                    if j < band.len() { operand[(i, band.start + j)] * row_factor(i) } else { 0.0 }
                }))
            };
            let rows: Vec<Row> = (0..operand.nrows()).map(row).collect();
            let result = if self.x.lines_are_columns { self.scatter(&rows) } else { self.gather(&rows) };
            conclude(band, &rows, result)?;
            self.monitor.check()?;
        }
        self.monitor.advance(self.x.lines.rows * self.x.lines.columns)
    }

    /// Each line is a row of the result.
    fn gather(&self, operand: &[Row]) -> Vec<Row> {
        let mut result = vec![Row::default(); self.x.lines.rows];
        let lines_a_task = self.x.lines.rows.div_ceil(self.x.stored() / STORED_A_TASK + 1).max(1);
        let (mut tasks, is_shifted) =
            (result.chunks_mut(lines_a_task).enumerate().collect::<Vec<_>>(), self.is_shifted());
        for_each(&mut tasks, true, |(task, rows)| {
            let mut values = Vec::new();
            vectorized!(_ => for (line, row) in (*task * lines_a_task..).zip(rows.iter_mut()) {
                self.read_line(line, is_shifted, &mut values);
                let mut sum = Row::default();
                for (at, &value) in self.x.line(line).zip(&values) {
                    add_scaled(&mut sum, value, &operand[self.x.indices.get(at)]);
                }
                *row = sum;
            });
        });
        result
    }

    /// Each line adds to many rows of the result, so each task has a result of its own.
    fn scatter(&self, operand: &[Row]) -> Vec<Row> {
        let tasks = (self.x.stored() / (BAND * self.x.lines.columns).max(STORED_A_TASK)).clamp(1, 16);
        let is_shifted = self.is_shifted();
        let of_lines = |lines: Range<usize>| {
            let (mut result, mut values) = (vec![Row::default(); self.x.lines.columns], Vec::new());
            vectorized!(_ => for line in lines {
                self.read_line(line, is_shifted, &mut values);
                let row = operand[line];
                for (at, &value) in self.x.line(line).zip(&values) {
                    add_scaled(&mut result[self.x.indices.get(at)], value, &row);
                }
            });
            result
        };
        let merge = |sums: &mut Vec<Row>, more: Vec<Row>| {
            sums.iter_mut().zip(&more).for_each(|(sum, row)| add_scaled(sum, 1.0, row))
        };
        tree_reduce(0..self.x.lines.rows, self.x.lines.rows.div_ceil(tasks), true, &of_lines, &merge)
    }

    fn is_shifted(&self) -> bool {
        self.shifts.iter().any(|&shift| shift != 0.0)
    }

    #[inline(always)]
    fn read_line(&self, line: usize, is_shifted: bool, values: &mut Vec<f64>) {
        widen_line(&self.x, line, values);
        if is_shifted {
            for (at, value) in self.x.line(line).zip(values) {
                *value -= self.shifts[if self.shifts_are_by_line { line } else { self.x.indices.get(at) }];
            }
        }
    }
}
