//! NumPy's arrays, SciPy's sparse matrices and genotypes, borrowed as the library's input.

use numpy::{PyArrayDyn, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArray, prelude::*};
use pyo3::{exceptions::PyTypeError, prelude::*};
use wgpca::{AnyInput, Element, Float, Layout, Sparse, SparseIndex, View, bf16, f16};

use crate::{cohort::Genotypes, error::exception};

/// A 2-D array, a CSR or CSC matrix or genotypes, as `wgpca._input.as_matrix` returns it.
pub struct Matrix<'py> {
    pub shape: (usize, usize),
    values: Values<'py>,
    pattern: Option<Pattern<'py>>,
}

/// Where a sparse matrix has its values.
struct Pattern<'py> {
    is_by_rows: bool,
    arrays: Indices<'py>,
}

/// `indptr` and `indices`.
#[derive(FromPyObject)]
enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

macro_rules! values {
    ($($variant:ident $type:ty),+) => {
        enum Values<'py> {
            $($variant(PyReadonlyArrayDyn<'py, $type>),)+
            /// NumPy has no such type, so these are its bits.
            Bf16(PyReadonlyArrayDyn<'py, u16>),
            Genotypes(wgpca::Genotypes<'static>),
        }

        impl<'py> Values<'py> {
            fn of(array: &Bound<'py, PyAny>) -> PyResult<Self> {
                $(if let Ok(array) = array.cast::<PyArrayDyn<$type>>() {
                    return Ok(Self::$variant(array.try_readonly()?));
                })+
                // The one field of `wgpca._bfloat16.BFLOAT16`.
                if array.cast::<PyUntypedArray>()?.dtype().has_fields() {
                    return Ok(Self::Bf16(array.get_item("bfloat16")?.extract()?));
                }
                Err(PyTypeError::new_err("the values are not of a type that can be borrowed"))
            }
        }

        impl Matrix<'_> {
            /// With results of the type `F`.
            pub fn input<F: Float>(&self) -> PyResult<AnyInput<'_, F>> {
                match &self.values {
                    $(Values::$variant(values) => self.borrow(values),)+
                    Values::Bf16(bits) => dense::<_, bf16>(bits).map(Into::into),
                    Values::Genotypes(genotypes) => Ok(genotypes.into()),
                }
            }
        }
    };
}
values!(F64 f64, F32 f32, F16 f16, U8 u8, I8 i8, U16 u16, I16 i16);

impl<'py> FromPyObject<'_, 'py> for Matrix<'py> {
    type Error = PyErr;

    fn extract(x: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(array) = x.cast::<PyUntypedArray>() {
            let &[rows, columns] = array.shape() else { return Err(PyTypeError::new_err("X is not 2-D")) };
            let values = match layout(&array) {
                Some(_) => Values::of(&x)?,
                None => Values::of(&x.call_method0("copy")?)?,
            };
            return Ok(Self { shape: (rows, columns), values, pattern: None });
        }
        if let Ok(genotypes) = x.cast::<Genotypes>() {
            let (shape, values) = (genotypes.get().shape(), Values::Genotypes(genotypes.get().0.clone()));
            return Ok(Self { shape, values, pattern: None });
        }
        let arrays = (x.getattr("indptr")?, x.getattr("indices")?).into_pyobject(x.py())?.extract()?;
        let pattern = Some(Pattern { is_by_rows: x.getattr("format")?.eq("csr")?, arrays });
        Ok(Self { shape: x.getattr("shape")?.extract()?, values: Values::of(&x.getattr("data")?)?, pattern })
    }
}

impl Matrix<'_> {
    pub fn weighted<'a, F: Float>(&'a self, weights: &'a Weights<'_>) -> PyResult<AnyInput<'a, F>> {
        match weights {
            Some(weights) => self.input()?.weighted(weights.as_slice()?).map_err(exception),
            None => self.input(),
        }
    }

    fn borrow<'a, E: Element + numpy::Element, F: Float>(
        &'a self,
        values: &'a PyReadonlyArrayDyn<'_, E>,
    ) -> PyResult<AnyInput<'a, F>> {
        let Some(Pattern { is_by_rows, arrays }) = &self.pattern else {
            return dense::<E, E>(values).map(Into::into);
        };
        let (py, values) = (values.py(), values.as_slice()?);
        let sparse = match arrays {
            Indices::Narrow(starts, indices) => {
                sparse(py, self.shape, *is_by_rows, [starts.as_slice()?, indices.as_slice()?], values)
            }
            Indices::Wide(starts, indices) => {
                sparse(py, self.shape, *is_by_rows, [starts.as_slice()?, indices.as_slice()?], values)
            }
        };
        sparse.map(Into::into).map_err(exception)
    }
}

pub type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;

/// The layout of a 2-D array and the number of values that it spans, unless it must be copied.
fn layout(array: &Bound<'_, PyUntypedArray>) -> Option<(Layout, usize)> {
    let (&[rows, columns], &[down, across]) = (array.shape(), array.strides()) else { return None };
    if array.is_empty() {
        return Some((Layout::RowMajor, 0));
    }
    let size = array.dtype().itemsize() as isize;
    // Of `count` runs that are `apart` bytes apart, each of `len` values that are `step` bytes apart.
    let runs = |count: usize, apart: isize, len: usize, step: isize| {
        let stride = if count == 1 { len } else { usize::try_from(apart.checked_div(size)?).ok()? };
        let fits = (len == 1 || step == size) && (count == 1 || apart % size == 0) && stride >= len;
        (fits && array.is_aligned()).then(|| (stride, (count - 1) * stride + len))
    };
    let by_rows = runs(rows, down, columns, across).map(|(stride, span)| (Layout::RowStride(stride), span));
    by_rows.or(runs(columns, across, rows, down).map(|(stride, span)| (Layout::ColumnStride(stride), span)))
}

#[allow(unsafe_code, reason = "an array with gaps cannot be borrowed as a slice")]
fn dense<'a, Bits: numpy::Element, E: Element>(
    array: &'a PyReadonlyArrayDyn<'_, Bits>,
) -> PyResult<View<'a, E>> {
    const { assert!(size_of::<Bits>() == size_of::<E>() && align_of::<Bits>() == align_of::<E>()) };
    let (layout, span) = layout(array.as_untyped()).expect("any other array was copied");
    let first = array.data().cast::<E>();
    // SAFETY: the span runs from the array's first value to its last, so it is aligned and within one
    // allocation, which the borrow keeps alive. Any bits are a valid `E`, and the gaps are never read.
    let values = if span == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, span) } };
    View::new(values, array.shape()[0], array.shape()[1], layout).map_err(exception)
}

fn sparse<'a, I: SparseIndex + Sync, E: Element>(
    py: Python<'_>,
    (rows, columns): (usize, usize),
    is_by_rows: bool,
    [starts, indices]: [&'a [I]; 2],
    values: &'a [E],
) -> wgpca::Result<Sparse<'a, E>> {
    // Checking the indices reads them all.
    py.detach(|| if is_by_rows { Sparse::csr } else { Sparse::csc }(rows, columns, starts, indices, values))
}
