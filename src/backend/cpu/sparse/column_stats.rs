//! Each column's mean, extremes and sum of squares, from its stored values and its count of zeros.

use crate::{
    data::{Compressed, total_weight},
    moments::{Column, ColumnStats, Mean, Summary},
};

pub fn column_stats(x: &Compressed<'_>, weights: Option<&[f64]>) -> ColumnStats {
    let shape = x.shape();
    let weight_of = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let (rows, weight) = (
        (0..shape.rows).filter(|&row| weight_of(row) > 0.0).count(),
        weights.map_or(shape.rows as f64, total_weight),
    );
    let mut sums = vec![ColumnSums::default(); shape.columns];
    x.for_each(|row, column, value| sums[column].add(value, weight_of(row)));
    let columns: Vec<Column> = sums.iter().map(|sums| sums.column(rows, weight)).collect();

    let of_zeros = |(sums, column): (&ColumnSums, &Column)| {
        Mean::new(sums.weight_of_zeros(rows, weight) * column.mean.anchor.powi(2), 0.0)
    };
    let mut squares: Vec<Mean> = sums.iter().zip(&columns).map(of_zeros).collect();
    x.for_each(|row, column, value| {
        squares[column].add(weight_of(row) * Mean::new(value, 0.0).minus(columns[column].mean).powi(2))
    });

    ColumnStats {
        summary: Summary { weight, columns },
        squares: squares.iter().map(|sum| sum.anchor).collect(),
    }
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
        self.weight.add(weight);
        self.deviations.add(weight * (value - self.first));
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
