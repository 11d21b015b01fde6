//! The affine map of sparse rows.

use std::ops::Range;

use super::{
    centred::Centred,
    product::{BAND, Row, as_band, product, rows_of},
};
use crate::{
    Result,
    backend::AffineMap,
    data::{CellsMut, Compressed, steps},
};

/// What gives one band of a map's outputs.
#[derive(Debug)]
pub struct MapBand {
    outputs: Range<usize>,
    weights: Vec<Row>,
    bias: Row,
    /// The means times the weights.
    of_means: Row,
}

impl MapBand {
    pub(super) fn all_of(map: &AffineMap) -> Result<Vec<Self>> {
        let band = |outputs: Range<usize>| {
            let weights = rows_of(map.weights.get(.., outputs.clone()), |j| map.standardizers[j].gain)?;
            let of_means = Row::sum(&weights, |j| map.standardizers[j].mean.anchor);
            Ok(Self {
                bias: Row::padded(map.bias[outputs.clone()].iter().copied()),
                outputs,
                weights,
                of_means,
            })
        };
        steps(0..map.bias.len(), BAND).map(band).collect()
    }

    /// Without a `centred` form of `x`, all its centring is implicit.
    pub(super) fn project(
        &self,
        x: &Compressed<'_>,
        centred: Option<&Centred<'_>>,
        output: &mut CellsMut<'_>,
    ) -> Result<()> {
        let (stored, implicit) = match centred {
            Some(centred) => (centred.stored(), Row::sum(&self.weights, |j| centred.implicit[j])),
            None => (*x, self.of_means),
        };
        let (mut rows, mut bias) = (product(&stored, &self.weights)?, self.bias);
        bias.add(-1.0, &implicit);
        rows.iter_mut().for_each(|row| row.add(1.0, &bias));
        output.part(0..rows.len(), self.outputs.clone()).fill_from(as_band(&rows, self.outputs.len()))
    }
}
