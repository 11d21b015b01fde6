//! Rows rebuilt from the kept components alone.

use nalgebra::DMatrix;

use crate::{
    Input, Model, Result, Score,
    data::{Real, Storage, as_faer_mut},
    runtime::zeros,
};

/// Both in the original units.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reconstruction<F: nalgebra::Scalar> {
    /// n×d, with any holes filled.
    pub rows: DMatrix<F>,
    /// For each row, the sum of the squared differences from its observed values.
    pub squared_errors: Vec<f64>,
}

impl Model {
    /// `x` without what the discarded components add. With [`Keep::Denoise`](crate::Keep::Denoise)
    /// that is mostly noise.
    pub fn reconstruct<X: Input>(&self, x: &X) -> Result<Reconstruction<Score<X>>> {
        if let Storage::Device(resident) = x.storage() {
            let mut rows = zeros::<Score<X>>(resident.shape().rows, self.n_features())?;
            if let Some([_, squared_errors]) =
                self.lengths_on_device(x.storage(), Some(Real::erase_mut(as_faer_mut(&mut rows))))?
            {
                return Ok(Reconstruction { rows, squared_errors });
            }
        }
        let mut scores = zeros::<Score<X>>(x.storage().shape().rows, self.n_components())?;
        let kept = Some(Real::erase_mut(as_faer_mut(&mut scores)));
        let errors =
            self.per_row_of(&self.basis(true), x.storage(), 1, &|row, result| result[0] = row.q, kept)?;
        Ok(Reconstruction { rows: self.inverse_transform(&scores)?, squared_errors: errors.data.into() })
    }
}
