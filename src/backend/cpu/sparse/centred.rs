//! Centring is implicit: (X − 1·μᵀ)·W = X·W − 1·(μᵀW). That cancels badly where a mean is far
//! from 0 beside the spread, which takes a column without zeros. Those are centred explicitly.

use faer::MatRef;

use crate::{
    Result,
    data::{Cells, Compressed},
    memory::{check_room, zeroed},
    moments::Mean,
};

/// X less its means, as stored values less what is `implicit` in each column.
pub struct Centred<'a> {
    x: Compressed<'a>,
    /// Stands in for the values, if a full column has a mean.
    shifted: Option<Vec<f64>>,
    pub implicit: Vec<f64>,
}

impl<'a> Centred<'a> {
    pub fn new(x: Compressed<'a>, mean: impl Fn(usize) -> Mean) -> Result<Self> {
        let shape = x.shape();
        check_room(3 * shape.columns)?;
        let mut counts = vec![0; shape.columns];
        x.for_each(|_, column, _| counts[column] += 1);
        let split = |(column, count)| match mean(column) {
            Mean { anchor, offset } if count == shape.rows => (anchor, offset),
            Mean { anchor, .. } => (0.0, anchor),
        };
        let (explicit, implicit): (Vec<f64>, _) = counts.into_iter().enumerate().map(split).unzip();
        if explicit.iter().all(|&mean| mean == 0.0) {
            return Ok(Self { x, shifted: None, implicit });
        }
        let (mut shifted, mut at) = (zeroed(x.stored())?, 0);
        x.for_each(|_, column, value| (shifted[at], at) = (value - explicit[column], at + 1));
        Ok(Self { x, shifted: Some(shifted), implicit })
    }

    pub fn stored(&self) -> Compressed<'_> {
        let mut x = self.x;
        if let Some(values) = &self.shifted {
            x.values = Cells::F64(MatRef::from_row_major_slice(values, 1, values.len()));
        }
        x
    }
}
