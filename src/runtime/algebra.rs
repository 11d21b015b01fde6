//! Products and copies of f64 matrices, on all the threads and with the same bits on any number.

use faer::{Accum, Mat, MatMut, MatRef, Par, linalg::matmul::matmul, reborrow::ReborrowMut};

use super::{
    memory::{copy, faer_scratch, zero_mat},
    threads::{for_each, try_for_each},
};
use crate::Result;

/// `a·b`.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let mut product = zero_mat(a.nrows(), b.ncols())?;
    add_product(product.as_mut(), 1.0, a, b)?;
    Ok(product)
}

/// `a·b` for a symmetric `a` and a narrow `b`. As `(bᵀ·a)ᵀ`, it reads `a` once and never repacks it.
pub fn symmetric_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let (mut transposed, b) = (zero_mat(b.ncols(), a.ncols())?, copy(b.transpose())?);
    add_product(transposed.transpose_mut(), 1.0, a.transpose(), b.transpose())?;
    copy(transposed.transpose())
}

/// `sum += factor·a·b`, in bands of rows that depend on the shapes alone.
pub fn add_product(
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
    try_for_each(&mut bands, true, |(sum, a)| {
        faer_scratch::reserve().map(|()| matmul(sum.rb_mut(), Accum::Add, *a, b, factor, Par::Seq))
    })
}

/// Fills a symmetric matrix from `entry(i, j)`, which is asked only for i ≥ j of `indices`.
pub fn fill_symmetric(
    matrix: MatMut<'_, f64>,
    indices: &[usize],
    entry: impl Fn(usize, usize) -> f64 + Sync,
) {
    fill(matrix, |row, column| {
        let (i, j) = (indices[row], indices[column]);
        entry(i.max(j), i.min(j))
    });
}

/// Sets each entry to `entry(row, column)`. It goes across a band of columns, so that a source that
/// lies the other way is read in runs.
pub fn fill(matrix: MatMut<'_, f64>, entry: impl Fn(usize, usize) -> f64 + Sync) {
    const BAND: usize = 8;
    const VALUES_A_TASK: usize = 1 << 15;
    let (rows, columns) = matrix.shape();
    let width = VALUES_A_TASK.div_ceil(rows.max(1)).next_multiple_of(BAND);
    let (mut tasks, mut left) = (Vec::new(), matrix);
    for first in (0..columns).step_by(width) {
        let part;
        (part, left) = left.split_at_col_mut(width.min(columns - first));
        tasks.push((first, part));
    }
    for_each(&mut tasks, true, |(first, part)| {
        for start in (0..part.ncols()).step_by(BAND) {
            for row in 0..rows {
                for column in start..part.ncols().min(start + BAND) {
                    part[(row, column)] = entry(row, *first + column);
                }
            }
        }
    });
}
