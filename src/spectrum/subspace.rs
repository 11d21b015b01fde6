//! The block Krylov subspace of a symmetric matrix A.

use faer::{Mat, MatRef};
use fastrand::Rng;

use super::{
    Eigenpairs,
    basis::{orthonormalize, orthonormalize_with_overlaps, remove_span},
};
use crate::{
    Result,
    backend::Multiply,
    runtime::{copy, mat_from_fn, product, reserve, zero_mat},
};

pub(super) struct Subspace {
    /// An orthonormal V.
    basis: Mat<f64>,
    /// A·V.
    images: Mat<f64>,
    /// Vᵀ·A·V.
    projected: Mat<f64>,
    /// The block that joins V next.
    next: Mat<f64>,
    /// The overlaps of `next` with the images of the last block. No other image reaches outside V.
    leak: Mat<f64>,
    rng: Rng,
}

impl Subspace {
    pub fn new(order: usize, block: usize) -> Result<Self> {
        let (mut rng, mut next, basis) =
            (Rng::with_seed(0), zero_mat(order, block.min(order))?, Mat::zeros(order, 0));
        orthonormalize(basis.as_ref(), next.as_mut(), &mut rng)?;
        Ok(Self { images: basis.clone(), basis, projected: Mat::new(), next, leak: Mat::new(), rng })
    }

    pub fn size(&self) -> usize {
        self.basis.ncols()
    }

    pub fn projected(&self) -> MatRef<'_, f64> {
        self.projected.as_ref()
    }

    /// Takes in one more block. Room is reserved for about `capacity` vectors, but not touched.
    pub fn extend(&mut self, multiply: &Multiply<'_>, capacity: usize) -> Result<()> {
        let ((order, block), old) = (self.next.shape(), self.size());
        let (size, mut images) = (old + block, multiply(self.next.as_ref())?);
        for (matrix, more) in [(&mut self.basis, &self.next), (&mut self.images, &images)] {
            reserve(matrix, order, size.max(capacity + block).min(order))?;
            matrix.resize_with(order, size, |i, j| more[(i, j - old)]);
        }

        // All but rounding errors of the images' overlap is with the last two blocks, so once that is
        // removed, one pass over the whole basis is enough.
        let near = old.saturating_sub(block);
        let of_near = remove_span(self.basis.get(.., near..), images.as_mut())?;
        let mut next = copy(images.as_ref())?;
        let mut overlaps = orthonormalize_with_overlaps(self.basis.as_ref(), &mut next, &mut self.rng)?;
        let mut rows = overlaps.get_mut(near.., ..);
        rows += of_near;
        reserve(&mut self.projected, size, size)?;
        self.projected.resize_with(size, size, |i, j| overlaps[(i.min(j), i.max(j) - old)]);
        (self.leak, self.next) = (product(next.transpose(), images.as_ref())?, next);
        Ok(())
    }

    /// Of the first `count` Ritz pairs, were the products exact.
    pub fn residuals(&self, ritz: &Eigenpairs, count: usize) -> Vec<f64> {
        let last = ritz.vectors.get(self.size() - self.leak.ncols().., ..count);
        // faer's `*` would start rayon's global pool.
        let along = |i, j| self.leak.row(i).iter().zip(last.col(j).iter()).map(|(a, b)| a * b).sum::<f64>();
        let length = |j| (0..self.leak.nrows()).map(|i| along(i, j).powi(2)).sum::<f64>().sqrt();
        (0..count).map(length).collect()
    }

    /// The first `count` Ritz pairs, in the full space, with their true residuals.
    pub fn eigenpairs(&self, ritz: &Eigenpairs, count: usize) -> Result<Eigenpairs> {
        let coordinates = ritz.vectors.subcols(0, count);
        let (vectors, images) =
            (product(self.basis.as_ref(), coordinates)?, product(self.images.as_ref(), coordinates)?);
        let residuals =
            (0..count).map(|j| (images.col(j) - vectors.col(j) * ritz.values[j]).norm_l2()).collect();
        Ok(Eigenpairs { values: ritz.values[..count].to_vec(), vectors, residuals })
    }

    /// Shrinks to the first `count` Ritz vectors.
    pub fn restart(&mut self, ritz: &Eigenpairs, count: usize) -> Result<()> {
        for matrix in [&mut self.basis, &mut self.images] {
            let rotated = product(matrix.as_ref(), ritz.vectors.subcols(0, count))?;
            matrix.truncate(rotated.nrows(), count);
            matrix.copy_from(rotated);
        }
        self.projected = mat_from_fn(count, count, |i, j| if i == j { ritz.values[i] } else { 0.0 })?;
        Ok(())
    }
}
