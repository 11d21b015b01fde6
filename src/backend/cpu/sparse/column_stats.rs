//! Each column's mean, extremes and sum of squares, from its stored values and its count of zeros.

use super::sum::Sum;
use crate::{
    data::{Compressed, weight_of},
    stats::{Column, ColumnStats, Mean, Summary},
};

pub fn column_stats(x: &Compressed<'_>, weights: Option<&[f64]>) -> ColumnStats {
    let all_weights = || (0..x.shape().rows).map(|row| weight_of(weights, row));
    let (rows, weight) = (all_weights().filter(|&weight| weight > 0.0).count(), Sum::of(all_weights()));
    let mut sums = vec![ColumnSums::default(); x.shape().columns];
    x.for_each(|row, column, value| sums[column].add(value, weight_of(weights, row)));
    let columns: Vec<Column> = sums.iter().map(|sums| sums.column(rows, weight)).collect();

    let of_zeros = |(sums, column): (&ColumnSums, &Column)| {
        Sum::of([sums.weight_of_zeros(rows, weight) * column.mean.anchor.powi(2)])
    };
    let mut squares: Vec<Sum> = sums.iter().zip(&columns).map(of_zeros).collect();
    x.for_each(|row, column, value| {
        let deviation = Mean::new(value, 0.0).minus(columns[column].mean);
        squares[column].add(weight_of(weights, row) * deviation * deviation);
    });
    let summary = Summary { weight: weight.total(), columns };
    ColumnStats { summary, squares: squares.into_iter().map(Sum::total).collect() }
}

/// Of a column's stored values that have weight.
#[derive(Clone, Default)]
struct ColumnSums {
    count: usize,
    weight: Sum,
    first: f64,
    deviations: Sum,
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
        self.weight.add(weight);
        self.deviations.add(weight * (value - self.first));
    }

    fn weight_of_zeros(&self, rows: usize, weight: Sum) -> f64 {
        if self.count == rows { 0.0 } else { weight.minus(self.weight).max(0.0) }
    }

    fn column(&self, rows: usize, weight: Sum) -> Column {
        let offset =
            (self.deviations.total() - self.first * self.weight_of_zeros(rows, weight)) / weight.total();
        let (min, max) =
            if self.count == rows { (self.min, self.max) } else { (self.min.min(0.0), self.max.max(0.0)) };
        Column { mean: Mean::new(self.first, offset), min, max }
    }
}
