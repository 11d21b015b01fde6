//! ndarray's 2-D arrays as input and output.

/// For one release of ndarray, since linfa is not on the latest.
macro_rules! arrays {
    ($ndarray:ident) => {
        const _: () = {
            use faer::{MatMut, MatRef};
            use $ndarray::{Array2, ArrayBase, Data, DataMut, Ix2};

            use super::{Destination, Element, Float, Input, Output, Readable, Storage, Writable, Zeros};
            use crate::{Result, runtime::zeroed};

            impl<E: Element, S: Data<Elem = E>> Input for ArrayBase<S, Ix2> {
                type Element = E;
                type Matrix = Array2<E::Score>;
            }

            impl<E: Element, S: Data<Elem = E>> Readable for ArrayBase<S, Ix2> {
                #[allow(unsafe_code, reason = "a view with gaps cannot be borrowed as a slice")]
                fn storage(&self) -> Storage<'_> {
                    let ((rows, columns), strides) = (self.dim(), self.strides());
                    // SAFETY: the array holds a value at each index under these strides, and stays borrowed.
                    Storage::Host(E::erase(unsafe {
                        MatRef::from_raw_parts(self.as_ptr(), rows, columns, strides[0], strides[1])
                    }))
                }
            }

            impl<F: Float, S: DataMut<Elem = F>> Output<F> for ArrayBase<S, Ix2> {}

            impl<F: Float, S: DataMut<Elem = F>> Writable for ArrayBase<S, Ix2> {
                #[allow(unsafe_code, reason = "a view with gaps cannot be borrowed as a slice")]
                fn destination(&mut self) -> Destination<'_> {
                    // This comes first, because it copies a shared array and may change its strides.
                    let first = self.as_mut_ptr();
                    let ((rows, columns), strides) = (self.dim(), self.strides());
                    // SAFETY: as above; ndarray also ensures that no two indices of a mutable array share a value.
                    Destination::Host(F::erase_mut(unsafe {
                        MatMut::from_raw_parts_mut(first, rows, columns, strides[0], strides[1])
                    }))
                }
            }

            impl<F: Float> Zeros for Array2<F> {
                fn zeros(rows: usize, columns: usize) -> Result<Self> {
                    let values = zeroed(rows.saturating_mul(columns))?;
                    Ok(Self::from_shape_vec((rows, columns), values).expect("there is a value for each cell"))
                }
            }
        };
    };
}

#[cfg(feature = "ndarray")]
arrays!(ndarray);
#[cfg(feature = "linfa")]
arrays!(linfa_ndarray);
