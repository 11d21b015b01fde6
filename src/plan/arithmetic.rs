//! Whether a pass computes in f32 or in f64.

use crate::{
    Backend, Keep, Precision,
    data::{Arithmetic, Kind, Shape},
    options::Options,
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

/// f32 seldom resolves the last eigenvalues of nearly square data whose columns are correlated.
/// A redo would repeat the eigensolver, which is most of such a job, while f64 adds little to it.
pub(super) fn expects_redo(shape: Shape, options: &Options) -> bool {
    let (order, longer) = (shape.rows.min(shape.columns), shape.rows.max(shape.columns));
    let may_choose = options.precision == Precision::Auto && options.backend != Backend::Gpu;
    may_choose && options.keep == Keep::All && order >= 128 && longer <= 2 * order
}
