//! Products and orthonormal bases of tall f64 matrices.

use faer::{
    Accum, Mat, MatMut, MatRef, Par,
    linalg::matmul::matmul,
    reborrow::{Reborrow, ReborrowMut},
};
use fastrand::Rng;

use crate::{
    Result,
    memory::{faer_scratch, mat_from_fn, zero_mat},
    parallel::try_for_each,
};

/// `a·b`.
pub(crate) fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let mut product = zero_mat(a.nrows(), b.ncols())?;
    add_product(product.as_mut(), 1.0, a, b)?;
    Ok(product)
}

/// `a·b` for a symmetric `a` and a narrow `b`. As `(bᵀ·a)ᵀ`, it reads `a` once and never repacks it.
pub(super) fn symmetric_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let transpose =
        |matrix: MatRef<'_, f64>| mat_from_fn(matrix.ncols(), matrix.nrows(), |i, j| matrix[(j, i)]);
    let (mut transposed, b) = (zero_mat(b.ncols(), a.ncols())?, transpose(b)?);
    add_product(transposed.transpose_mut(), 1.0, a.transpose(), b.transpose())?;
    transpose(transposed.as_ref())
}

/// `sum += factor·a·b`, in bands of rows that depend on the shapes alone.
fn add_product(
    mut sum: MatMut<'_, f64>,
    factor: f64,
    mut a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
) -> Result<()> {
    const WORK_A_BAND: usize = 1 << 20;
    let rows_a_band = (WORK_A_BAND / (b.nrows() * b.ncols()).max(1)).max(1).next_multiple_of(48);
    let mut bands = Vec::new();
    while a.nrows() > 0 {
        let rows = rows_a_band.min(a.nrows());
        let (band_of_sum, band_of_a);
        (band_of_sum, sum) = sum.split_at_row_mut(rows);
        (band_of_a, a) = a.split_at_row(rows);
        bands.push((band_of_sum, band_of_a));
    }
    try_for_each(&mut bands, |(sum, a)| {
        faer_scratch::reserve().map(|()| matmul(sum.rb_mut(), Accum::Add, *a, b, factor, Par::Seq))
    })
}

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

fn remove_span(basis: MatRef<'_, f64>, block: MatMut<'_, f64>) -> Result<()> {
    if basis.ncols() == 0 {
        return Ok(());
    }
    let overlap = product(basis.transpose(), block.rb())?;
    add_product(block, -1.0, basis, overlap.as_ref())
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
