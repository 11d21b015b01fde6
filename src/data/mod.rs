//! What the library reads and writes. All of it is borrowed.

mod any;
mod block;
mod calls;
mod cells;
mod element;
#[cfg(feature = "faer")]
mod faer_matrices;
mod genotypes;
mod holes;
mod matrices;
#[cfg(any(feature = "ndarray", feature = "linfa"))]
mod ndarrays;
mod owned;
mod sparse;
mod sparse_copy;
mod table;
mod view;
mod weighted;

use std::{any::Any, ops::Range};

pub use any::AnyInput;
pub use block::{Block, Sample};
pub use calls::{CALLS_A_WORD, Calls, LOW_BITS, MISSING_CALL, VariantNames};
pub(crate) use cells::with_matrix;
pub use cells::{Cells, CellsMut, is_column_major, packed_rows, row_slice, split_rows};
pub use element::{Arithmetic, Element, Float, Kind, Real, Stored};
pub(crate) use element::{with_element, with_float};
pub use genotypes::Genotypes;
pub use holes::{Fills, Holes};
pub use matrices::{as_faer, as_faer_mut};
pub use owned::Owned;
pub(crate) use sparse::with_lines;
pub use sparse::{Compressed, Indices, Sparse, SparseIndex};
pub use sparse_copy::SparseCopy;
pub use table::{Overlay, Table};
pub use view::{Layout, View, ViewMut};
pub use weighted::{Weighted, check_weights, heaviest, total_weight, weight_of};

use crate::{Error, Result};

/// A matrix to read, with one sample a row: a nalgebra matrix or view, a [`View`] of a slice, a
/// [`Sparse`] matrix, [`Genotypes`] or a `GpuMatrix`, or any of these [`Weighted`]. The features `ndarray`,
/// `faer` and `linfa` add those libraries' matrices.
pub trait Input: Readable {
    /// The type of its values.
    type Element: Element;

    /// What its scores come back in: an `Array2` for ndarray, a `Mat` for faer, and otherwise a `DMatrix`.
    type Matrix: Input<Element = Score<Self>> + Output<Score<Self>> + Zeros;
}

/// A matrix to write: a nalgebra matrix or view, a [`ViewMut`] of a slice, or a `GpuMatrix`. The features
/// `ndarray` and `faer` add those libraries' matrices.
pub trait Output<F: Float>: Writable {}

/// The type of the results for input `X`: `f64` for `f64` values, and otherwise `f32`.
pub type Score<X> = <<X as Input>::Element as Element>::Score;

/// The private half of [`Input`].
pub trait Readable {
    fn storage(&self) -> Storage<'_>;

    fn weights(&self) -> Option<&[f64]> {
        None
    }
}

/// The private half of [`Output`].
pub trait Writable {
    fn destination(&mut self) -> Destination<'_>;
}

/// An [`Output`] that the library can make.
pub trait Zeros: Sized {
    fn zeros(rows: usize, columns: usize) -> Result<Self>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
}

impl Shape {
    pub fn values(self) -> u64 {
        (self.rows as u64).saturating_mul(self.columns as u64)
    }
}

/// A matrix in a GPU's memory. Only the GPU backend knows what else it is.
pub trait OnDevice: Any + Sync {
    fn shape(&self) -> Shape;
    fn kind(&self) -> Kind;
    fn is_column_major(&self) -> bool;
    /// Some rows, as floats, NaN and all.
    fn download(&self, rows: Range<usize>) -> Result<Owned>;
    fn overwrite(&self, values: Cells<'_>) -> Result<()>;
}

/// Where the values of any [`Input`] are, and how they are stored.
#[derive(Clone, Copy)]
pub enum Storage<'a> {
    Host(Cells<'a>),
    Sparse(&'a Compressed<'a>),
    Genotypes(Calls<'a>),
    Device(&'a dyn OnDevice),
}

impl Storage<'_> {
    pub fn shape(self) -> Shape {
        match self {
            Self::Host(cells) => cells.shape(),
            Self::Sparse(stored) => stored.shape(),
            Self::Genotypes(calls) => calls.shape(),
            Self::Device(resident) => resident.shape(),
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Host(cells) => cells.kind(),
            Self::Sparse(stored) => stored.values.kind(),
            Self::Genotypes(_) => Kind::Calls,
            Self::Device(resident) => resident.kind(),
        }
    }

    /// The error for the first NaN or infinity on the host, if there is one.
    pub fn first_non_finite(self) -> Option<Error> {
        let error =
            |row, column, value: f64| (!value.is_finite()).then_some(Error::NotFinite { row, column, value });
        let (Shape { rows, columns }, mut first) = (self.shape(), None);
        match self {
            Self::Host(cells) => {
                first = (0..rows).find_map(|i| (0..columns).find_map(|j| error(i, j, cells.get(i, j))))
            }
            Self::Sparse(stored) => stored.for_each(|i, j, value| {
                if !value.is_finite() && first.is_none() {
                    first = error(i, j, value)
                }
            }),
            Self::Genotypes(_) | Self::Device(_) => {}
        }
        first
    }
}

/// Any [`Output`].
pub enum Destination<'a> {
    Host(CellsMut<'a>),
    Device(&'a dyn OnDevice),
}

impl Destination<'_> {
    pub fn reborrow(&mut self) -> Destination<'_> {
        match self {
            Self::Host(cells) => Destination::Host(cells.reborrow()),
            Self::Device(resident) => Destination::Device(*resident),
        }
    }

    pub fn as_storage(&self) -> Storage<'_> {
        match self {
            Self::Host(cells) => Storage::Host(cells.as_cells()),
            Self::Device(resident) => Storage::Device(*resident),
        }
    }

    /// Has `write` fill it, through a copy on the host if it is on a GPU.
    pub fn on_host(self, write: impl FnOnce(CellsMut<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::Host(cells) => write(cells),
            Self::Device(resident) => {
                let mut copy = Owned::zeros(resident.kind(), resident.shape(), resident.is_column_major())?;
                write(copy.cells_mut())?;
                resident.overwrite(copy.cells())
            }
        }
    }

    /// Has `write` fill it, and then overwrites some `rows` with NaN.
    pub fn with_nans(
        self,
        write: impl FnOnce(Destination<'_>) -> Result<()>,
        rows: impl Iterator<Item = usize>,
    ) -> Result<()> {
        self.on_host(|mut cells| {
            write(Destination::Host(cells.reborrow()))?;
            let columns = cells.as_cells().shape().columns;
            rows.for_each(|row| (0..columns).for_each(|column| cells.set(row, column, f64::NAN)));
            Ok(())
        })
    }

    pub fn check_shape(&self, rows: usize, columns: usize) -> Result<()> {
        let Shape { rows: height, columns: width } = self.as_storage().shape();
        let (expected, found) = ((rows, columns), (height, width));
        (found == expected).ok_or(Error::WrongOutputShape { expected, found })
    }
}

/// Cuts `range` into steps of `step`; the last may be shorter.
#[inline(always)]
pub fn steps(range: Range<usize>, step: usize) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(step).map(move |start| start..end.min(start.saturating_add(step)))
}
