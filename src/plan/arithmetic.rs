//! Whether a pass computes in f32 or in f64.

use crate::{
    Precision,
    data::{Arithmetic, Kind},
};

/// What the values and the precision ask for.
pub(super) fn first_arithmetic(precision: Precision, kind: Kind) -> Arithmetic {
    match (precision, kind) {
        (Precision::Double, _) | (Precision::Auto, Kind::F64) => Arithmetic::F64,
        _ => Arithmetic::F32,
    }
}

/// For a map of rows, which would be in the `usual` arithmetic if its numbers all fitted f32 and none
/// of its components were too faint for that.
pub(crate) fn arithmetic_of_map(
    usual: Arithmetic,
    precision: Precision,
    fits_f32: bool,
    is_faint: bool,
) -> Arithmetic {
    if fits_f32 && !(is_faint && precision == Precision::Auto) { usual } else { Arithmetic::F64 }
}
