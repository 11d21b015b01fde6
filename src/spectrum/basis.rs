//! Orthonormal bases of tall f64 matrices.

use faer::{
    Mat, MatMut, MatRef,
    reborrow::{Reborrow, ReborrowMut},
};
use fastrand::Rng;

use crate::{
    Result,
    runtime::{add_product, product},
    stats::reciprocal,
};

/// By Gram–Schmidt in order. A column that brings no new direction becomes a random one.
pub(crate) fn orthonormal_columns(mut matrix: Mat<f64>) -> Result<Mat<f64>> {
    orthonormalize(Mat::zeros(matrix.nrows(), 0).as_ref(), matrix.as_mut(), &mut Rng::with_seed(0))?;
    Ok(matrix)
}

/// Makes the columns of `block` orthonormal, and orthogonal to `basis`, by Gram–Schmidt in order.
/// A column that brings no new direction becomes a random one.
pub(super) fn orthonormalize(
    basis: MatRef<'_, f64>,
    mut block: MatMut<'_, f64>,
    rng: &mut Rng,
) -> Result<()> {
    for column in block.rb_mut().col_iter_mut() {
        normalize(column.as_mat_mut(), 0.0, rng);
    }
    // A pass that cancels most of a column leaves it inexact, so another must follow.
    for _ in 0..8 {
        remove_span(basis, block.rb_mut())?;
        if among_themselves(block.rb_mut(), rng)? > 0.5 {
            break;
        }
    }
    Ok(())
}

/// The same for a `block` that is nearly orthogonal to `basis` already. Returns its overlaps with that,
/// and keeps only as many columns as there are directions left.
pub(super) fn orthonormalize_with_overlaps(
    basis: MatRef<'_, f64>,
    block: &mut Mat<f64>,
    rng: &mut Rng,
) -> Result<Mat<f64>> {
    let norms: Vec<f64> = block.col_iter().map(|column| column.norm_l2()).collect();
    let overlaps = remove_span(basis, block.as_mut())?;
    block.truncate(basis.nrows(), basis.nrows() - basis.ncols());
    for (mut column, norm) in block.col_iter_mut().zip(norms) {
        column *= faer::Scale(reciprocal(norm));
    }
    if among_themselves(block.as_mut(), rng)? < 0.1 {
        orthonormalize(basis, block.as_mut(), rng)?;
    }
    Ok(overlaps)
}

/// Returns the overlaps that it removed.
pub(super) fn remove_span(basis: MatRef<'_, f64>, block: MatMut<'_, f64>) -> Result<Mat<f64>> {
    let overlaps = product(basis.transpose(), block.rb())?;
    add_product(block, -1.0, basis, overlaps.as_ref()).map(|()| overlaps)
}

/// Returns the least norm that was left of any column.
fn among_themselves(block: MatMut<'_, f64>, rng: &mut Rng) -> Result<f64> {
    match block.ncols() {
        0 => Ok(1.0),
        1 => Ok(normalize(block, 1e-15, rng)),
        count => {
            let (mut left, mut right) = block.split_at_col_mut(count / 2);
            let least = among_themselves(left.rb_mut(), rng)?;
            remove_span(left.rb(), right.rb_mut())?;
            Ok(least.min(among_themselves(right, rng)?))
        }
    }
}

/// Returns the norm that the column had.
fn normalize(mut column: MatMut<'_, f64>, negligible: f64, rng: &mut Rng) -> f64 {
    let norm = column.norm_l2();
    if norm > negligible {
        column *= faer::Scale(norm.recip());
    } else {
        column.rb_mut().col_mut(0).iter_mut().for_each(|value| *value = rng.f64() - 0.5);
        normalize(column, 0.0, rng);
    }
    norm
}
