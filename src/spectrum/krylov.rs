//! The leading eigenpairs alone: block Lanczos with full orthogonalization and thick restarts.
//!
//! The start is seeded, and nothing is returned until each residual ‖Av − λv‖ has been checked.

use faer::{Mat, MatRef};
use fastrand::Rng;

use super::{Eigenpairs, Goal, basis::orthonormalize, dense::ritz_pairs};
use crate::{
    Result,
    backend::Multiply,
    runtime::{mat_from_fn, product, reserve, zero_mat},
};

/// Eigenvalues closer than this, relative to their size, may be copies of one.
const CLUSTER_WIDTH: f64 = 1e-3;

/// Bounds on a residual.
#[derive(Clone, Copy)]
pub(super) struct Tolerance {
    /// As a share of the largest eigenvalue.
    pub of_largest: f64,
    /// As a share of its own eigenvalue.
    pub of_own: f64,
    /// The least share of the largest eigenvalue that rounding in the products allows.
    pub attainable: f64,
}

impl Tolerance {
    pub const DOUBLE: Self = Self { of_largest: 1e-13, of_own: 1e-3, attainable: 1e-13 };
    /// For products in f32.
    pub const SINGLE: Self = Self { of_largest: 2e-6, of_own: 2e-4, attainable: 3e-7 };

    /// Whether each residual is small beside its own eigenvalue, and not just as small as attainable.
    pub fn resolves(self, pairs: &Eigenpairs) -> bool {
        pairs.residuals.iter().zip(&pairs.values).all(|(residual, value)| *residual <= self.of_own * value)
    }

    fn bound(self, value: f64, largest: f64) -> f64 {
        (self.of_own * value).min(self.of_largest * largest).max(self.attainable * largest)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Krylov<'a> {
    pub order: usize,
    pub multiply: &'a Multiply<'a>,
    pub goal: Goal,
    pub tolerance: Tolerance,
    /// The vectors that are multiplied at once.
    pub block: usize,
    /// Convergence is checked this often, and before each restart.
    pub steps_a_check: usize,
    /// The most vectors to multiply.
    pub budget: usize,
    /// The most eigenpairs to look for.
    pub most: usize,
}

/// An orthonormal basis V, with A·V and the lower triangle of Vᵀ·A·V.
struct Subspace {
    basis: Mat<f64>,
    images: Mat<f64>,
    projected: Mat<f64>,
}

impl Krylov<'_> {
    /// `None` if the budget runs out, or the goal needs too many eigenpairs.
    pub fn solve(self) -> Result<Option<Eigenpairs>> {
        let Some(pairs) = self.iterate()? else { return Ok(None) };
        // A block finds at most as many copies of a repeated eigenvalue as it has vectors. Copies
        // that it missed matter only if a smaller eigenvalue took their place.
        let last = pairs.values.last().copied().unwrap_or(0.0);
        let is_full_cluster = |run: &[f64]| {
            run[0] - run[self.block - 1] <= CLUSTER_WIDTH * run[0]
                && run[0] - last > self.tolerance.bound(run[0], pairs.values[0])
        };
        if self.block < pairs.values.len() && pairs.values.windows(self.block).any(is_full_cluster) {
            return Self { block: pairs.values.len(), ..self }.iterate();
        }
        Ok(Some(pairs))
    }

    fn iterate(&self) -> Result<Option<Eigenpairs>> {
        let mut wanted = match self.goal {
            Goal::Count(count) => count.min(self.order),
            Goal::Sum(_) => self.block,
        };
        let mut rng = Rng::with_seed(0);
        let mut space = Subspace {
            basis: Mat::zeros(self.order, 0),
            images: Mat::zeros(self.order, 0),
            projected: Mat::new(),
        };
        let mut next = zero_mat(self.order, self.block.min(self.order))?;
        orthonormalize(space.basis.as_ref(), next.as_mut(), &mut rng)?;
        if self.order == 0 {
            return Ok(Some(Eigenpairs { values: Vec::new(), vectors: next, residuals: Vec::new() }));
        }

        for step in 1..=self.budget / self.block {
            if wanted > self.most {
                break;
            }
            let images = (self.multiply)(next.as_ref())?;
            space.extend(next.as_ref(), images.as_ref())?;
            let size = space.basis.ncols();
            next = images;
            next.truncate(self.order, self.order - size);
            orthonormalize(space.basis.as_ref(), next.as_mut(), &mut rng)?;

            let is_full = size >= self.capacity(wanted);
            if !(is_full || size == self.order || (step % self.steps_a_check == 0 && size > wanted)) {
                continue;
            }
            let ritz = ritz_pairs(space.projected.as_ref())?;
            match self.goal.count_in(&ritz.values).or((size == self.order).then_some(size)) {
                Some(count) => {
                    let pairs = space.eigenpairs(&ritz, count)?;
                    if size == self.order || self.has_converged(&pairs) {
                        return Ok(Some(pairs));
                    }
                    wanted = count.min(2 * wanted);
                }
                None => wanted = self.guess_count(&ritz.values).min(if is_full { usize::MAX } else { size }),
            }
            if size >= self.capacity(wanted) {
                space.restart(&ritz, (wanted + size) / 2 - self.block)?;
            }
        }
        Ok(None)
    }

    fn capacity(&self, wanted: usize) -> usize {
        2 * wanted + 6 * self.block
    }

    fn has_converged(&self, pairs: &Eigenpairs) -> bool {
        let mut residuals = pairs.residuals.iter().zip(&pairs.values);
        residuals.all(|(&residual, &value)| residual <= self.tolerance.bound(value, pairs.values[0]))
    }

    /// How many eigenvalues the goal will take, were the rest as large as those found halfway.
    fn guess_count(&self, values: &[f64]) -> usize {
        let half = values.len() / 2;
        match self.goal {
            Goal::Count(count) => count,
            Goal::Sum(target) => {
                let more =
                    (target - values[..half].iter().sum::<f64>()) / values[half].max(f64::MIN_POSITIVE);
                // The later Ritz values are still far too small, so trust the guess only so far.
                (half + 1).max(((half as f64 + more) as usize).min(2 * values.len()))
            }
        }
    }
}

impl Subspace {
    fn extend(&mut self, vectors: MatRef<'_, f64>, images: MatRef<'_, f64>) -> Result<()> {
        let (order, old) = self.basis.shape();
        let size = old + vectors.ncols();
        for (matrix, more) in [(&mut self.basis, vectors), (&mut self.images, images)] {
            reserve(matrix, order, size.next_power_of_two())?;
            matrix.resize_with(order, size, |i, j| more[(i, j - old)]);
        }
        let overlaps = product(self.basis.transpose(), images)?;
        reserve(&mut self.projected, size, size)?;
        self.projected.resize_with(size, size, |i, j| overlaps[(i.min(j), i.max(j) - old)]);
        Ok(())
    }

    /// The first `count` Ritz pairs, in the full space.
    fn eigenpairs(&self, ritz: &Eigenpairs, count: usize) -> Result<Eigenpairs> {
        let coordinates = ritz.vectors.subcols(0, count);
        let (vectors, images) =
            (product(self.basis.as_ref(), coordinates)?, product(self.images.as_ref(), coordinates)?);
        let residuals =
            (0..count).map(|j| (images.col(j) - vectors.col(j) * ritz.values[j]).norm_l2()).collect();
        Ok(Eigenpairs { values: ritz.values[..count].to_vec(), vectors, residuals })
    }

    /// Shrinks to the first `count` Ritz vectors.
    fn restart(&mut self, ritz: &Eigenpairs, count: usize) -> Result<()> {
        let coordinates = ritz.vectors.subcols(0, count);
        self.basis = product(self.basis.as_ref(), coordinates)?;
        self.images = product(self.images.as_ref(), coordinates)?;
        self.projected = mat_from_fn(count, count, |i, j| if i == j { ritz.values[i] } else { 0.0 })?;
        Ok(())
    }
}
