//! Centring is implicit: (X − 1·μᵀ)·W = X·W − 1·(μᵀW). That cancels badly where a mean is far from 0
//! beside the spread, which takes a column with few zeros. Those are centred explicitly, in a copy.

use super::product::tally;
use crate::{
    Result,
    data::{Compressed, SparseCopy, total_weight, weight_of},
    runtime::check_room,
    stats::Mean,
};

/// With no more of its weight on stored values, a column's mean is at most three times its spread.
const MOST_STORED: f64 = 0.9;

/// X less its means, as stored values less what is `implicit` in each column.
pub struct Centred<'a> {
    x: Compressed<'a>,
    shifted: Option<SparseCopy>,
    pub implicit: Vec<f64>,
}

impl<'a> Centred<'a> {
    pub fn new(x: Compressed<'a>, weights: Option<&[f64]>, mean: impl Fn(usize) -> Mean) -> Result<Self> {
        let shape = x.shape();
        let add = |tally: &mut (usize, f64), (count, weight): (usize, f64)| {
            *tally = (tally.0 + count, tally.1 + weight)
        };
        let stored = tally(&x, |tally, row, _, _| add(tally, (1, weight_of(weights, row))), add)?;
        let total = weights.map_or(shape.rows as f64, total_weight);
        let is_explicit = |&column: &usize| {
            let (count, weight) = stored[column];
            (count as f64 / shape.rows as f64).max(weight / total) > MOST_STORED && mean(column).anchor != 0.0
        };
        check_room(2 * shape.columns)?;
        let explicit: Vec<usize> = (0..shape.columns).filter(is_explicit).collect();
        let mut implicit: Vec<f64> = (0..shape.columns).map(|column| mean(column).anchor).collect();
        explicit.iter().for_each(|&column| implicit[column] = mean(column).offset);
        let zeros = explicit.iter().map(|&column| shape.rows - stored[column].0).sum();
        let shift = || SparseCopy::shifted(&x, &explicit, zeros, |column| mean(column).anchor);
        Ok(Self { x, shifted: (!explicit.is_empty()).then(shift).transpose()?, implicit })
    }

    pub fn stored(&self) -> Compressed<'_> {
        self.shifted.as_ref().map_or(self.x, SparseCopy::compressed)
    }
}
