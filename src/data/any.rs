//! Input whose element type is known only at run time.

use std::marker::PhantomData;

use super::{
    Calls, Cells, Compressed, Element, Float, Genotypes, Input, Readable, Sparse, Storage, View, Weighted,
};
use crate::Result;

/// A [`View`] or a [`Sparse`] matrix of any element type, or [`Genotypes`], whose results have the type `F`.
///
/// The arithmetic still follows the values and the [`Precision`](crate::Precision).
///
/// ```
/// use wgpca::{AnyInput, Pca, View};
///
/// let x = AnyInput::<f64>::from(View::row_major(&[0_u8, 4], 2, 1)?);
/// assert_eq!(Pca::new(1).fit_transform(&x)?.1.as_slice(), [-1.0_f64, 1.0]);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct AnyInput<'a, F> {
    values: Values<'a>,
    weights: Option<&'a [f64]>,
    results: PhantomData<F>,
}

#[derive(Clone, Copy, Debug)]
enum Values<'a> {
    Dense(Cells<'a>),
    Sparse(Compressed<'a>),
    Genotypes(Calls<'a>),
}

impl<'a, F: Float> AnyInput<'a, F> {
    fn new(values: Values<'a>) -> Self {
        Self { values, weights: None, results: PhantomData }
    }

    /// With a weight for each row, as in [`Weighted`].
    pub fn weighted(self, weights: &'a [f64]) -> Result<Self> {
        Weighted::new(&self, weights)?;
        Ok(Self { weights: Some(weights), ..self })
    }
}

impl<'a, E: Element, F: Float> From<View<'a, E>> for AnyInput<'a, F> {
    fn from(view: View<'a, E>) -> Self {
        Self::new(Values::Dense(E::erase(view.0)))
    }
}

impl<'a, E: Element, F: Float> From<Sparse<'a, E>> for AnyInput<'a, F> {
    fn from(sparse: Sparse<'a, E>) -> Self {
        Self::new(Values::Sparse(sparse.0))
    }
}

impl<'a, F: Float> From<&'a Genotypes<'_>> for AnyInput<'a, F> {
    fn from(genotypes: &'a Genotypes<'_>) -> Self {
        Self::new(Values::Genotypes(genotypes.calls()))
    }
}

impl<F: Float> Input for AnyInput<'_, F> {
    type Element = F;
    type Matrix = nalgebra::DMatrix<F>;
}

impl<F> Readable for AnyInput<'_, F> {
    fn storage(&self) -> Storage<'_> {
        match &self.values {
            Values::Dense(cells) => Storage::Host(*cells),
            Values::Sparse(stored) => Storage::Sparse(stored),
            Values::Genotypes(calls) => Storage::Genotypes(*calls),
        }
    }

    fn weights(&self) -> Option<&[f64]> {
        self.weights
    }
}
