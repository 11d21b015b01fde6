//! Each column's mean, extremes and sum of squares, from its stored values and its count of zeros.

use super::{product::tally, sum::Sum};
use crate::{
    Result,
    data::{Compressed, weight_of},
    stats::{Column, ColumnStats, Mean, Summary},
};

pub fn column_stats(x: &Compressed<'_>, weights: Option<&[f64]>) -> Result<ColumnStats> {
    let all_weights = || (0..x.shape().rows).map(|row| weight_of(weights, row));
    let (rows, weight) = (all_weights().filter(|&weight| weight > 0.0).count(), Sum::of(all_weights()));
    let sums = tally(
        x,
        |sums: &mut ColumnSums, row, _, value| sums.add(value, weight_of(weights, row)),
        ColumnSums::merge,
    )?;
    let columns: Vec<Column> = sums.iter().map(|sums| sums.column(rows, weight)).collect();

    let add_square = |squares: &mut Sum, row, column: usize, value| {
        let deviation = Mean::new(value, 0.0).minus(columns[column].mean);
        squares.add(weight_of(weights, row) * deviation * deviation);
    };
    let with_zeros = |((squares, sums), column): ((Sum, &ColumnSums), &Column)| {
        squares.total() + sums.weight_of_zeros(rows, weight) * column.mean.anchor.powi(2)
    };
    let squares =
        tally(x, add_square, Sum::merge)?.into_iter().zip(&sums).zip(&columns).map(with_zeros).collect();
    Ok(ColumnStats { summary: Summary { weight: weight.total(), columns }, squares })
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

    fn merge(&mut self, other: Self) {
        if self.count == 0 {
            *self = other;
        } else if other.count > 0 {
            (self.count, self.min, self.max) =
                (self.count + other.count, self.min.min(other.min), self.max.max(other.max));
            self.weight.merge(other.weight);
            self.deviations.merge(other.deviations);
            self.deviations.add(other.weight.total() * (other.first - self.first));
        }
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
