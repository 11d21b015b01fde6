//! faer's matrices as input and output.

use faer::{
    Mat, MatMut, MatRef,
    reborrow::{Reborrow, ReborrowMut},
};

use super::{Destination, Element, Float, Input, Output, Readable, Storage, Writable, Zeros};
use crate::{Result, runtime::mat_from_fn};

macro_rules! input {
    ($($matrix:ty),+) => {$(
        impl<E: Element> Input for $matrix {
            type Element = E;
            type Matrix = Mat<E::Score>;
        }

        impl<E: Element> Readable for $matrix {
            fn storage(&self) -> Storage<'_> {
                Storage::Host(E::erase(self.rb()))
            }
        }
    )+};
}
input!(Mat<E>, MatRef<'_, E>, MatMut<'_, E>);

macro_rules! output {
    ($($matrix:ty),+) => {$(
        impl<F: Float> Output<F> for $matrix {}

        impl<F: Float> Writable for $matrix {
            fn destination(&mut self) -> Destination<'_> {
                Destination::Host(F::erase_mut(self.rb_mut()))
            }
        }
    )+};
}
output!(Mat<F>, MatMut<'_, F>);

impl<F: Float> Zeros for Mat<F> {
    fn zeros(rows: usize, columns: usize) -> Result<Self> {
        mat_from_fn(rows, columns, |_, _| F::default())
    }
}
