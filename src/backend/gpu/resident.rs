//! A matrix of any element type that lives on a GPU, in pieces.

use std::any::Any;

use super::{
    Gpu,
    commands::Commands,
    kernels::standardize::copy,
    rect::{Axis, Rect},
    region::{Pieces, Region},
};
use crate::{
    Result,
    data::{Arithmetic, Kind, Shape, Storage},
};

pub(super) struct Resident {
    pub gpu: Gpu,
    pub kind: Kind,
    pub shape: Shape,
    pub pieces: Pieces,
}

impl Gpu {
    /// The device that these values are on.
    pub(crate) fn holding(storage: Storage<'_>) -> Option<Self> {
        Resident::of(storage).map(|resident| resident.gpu.clone())
    }
}

impl Resident {
    pub fn of(storage: Storage<'_>) -> Option<&Self> {
        let Storage::Device(matrix) = storage else { return None };
        (matrix as &dyn Any).downcast_ref()
    }

    /// A packed copy of `rect`, as floats.
    pub fn gather(&self, commands: &Commands<'_>, rect: &Rect, is_column_major: bool) -> Result<Region> {
        let gathered =
            Region::scratch(commands, Arithmetic::of(self.kind).kind(), rect.shape(), is_column_major)?;
        self.pieces
            .overlapping(rect)
            .try_for_each(|(within, from)| copy(commands, &from, &gathered.part(&within), false))?;
        Ok(gathered)
    }

    /// The values from one row, or column, to the next.
    pub fn stride_along(&self, axis: Axis) -> usize {
        self.pieces
            .first()
            .map_or(0, |region| if axis == Axis::Rows { region.row_stride } else { region.column_stride })
    }
}
