//! Rows rebuilt from the kept components alone.

use crate::{
    Input, Model, Result, Score,
    data::{Destination, Real, Storage, Writable, Zeros, as_faer_mut},
    error::check_width,
    runtime::zeros,
};

/// Both in the original units.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reconstruction<M> {
    /// n×d, with any holes filled.
    pub rows: M,
    /// For each row, the sum of the squared differences from its observed values.
    pub squared_errors: Vec<f64>,
}

impl Model {
    /// `x` without what the discarded components add. With [`Keep::Denoise`](crate::Keep::Denoise)
    /// that is mostly noise.
    pub fn reconstruct<X: Input>(&self, x: &X) -> Result<Reconstruction<X::Matrix>> {
        check_width(self.n_features(), x.storage().shape().columns)?;
        let mut rows = X::Matrix::zeros(x.storage().shape().rows, self.n_features())?;
        if let (Storage::Device(_), Destination::Host(cells)) = (x.storage(), rows.destination())
            && let Some([_, squared_errors]) = self.lengths_on_device(x.storage(), Some(cells))?
        {
            return Ok(Reconstruction { rows, squared_errors });
        }
        let mut scores = zeros::<Score<X>>(x.storage().shape().rows, self.n_components())?;
        let kept = Some(Real::erase_mut(as_faer_mut(&mut scores)));
        let errors =
            self.per_row_of(&self.basis(true), x.storage(), 1, &|row, result| result[0] = row.q, kept)?;
        self.inverse_transform_into(&scores, &mut rows)?;
        Ok(Reconstruction { rows, squared_errors: errors.data.into() })
    }
}
