//! The leading eigenpairs alone: block Lanczos with full orthogonalization and thick restarts.
//!
//! The start is seeded, and nothing is returned until each residual ‖Av − λv‖ has been checked.

use faer::Mat;

use super::{Eigenpairs, Goal, dense::ritz_pairs, subspace::Subspace};
use crate::{
    Result,
    backend::Multiply,
    plan::{Pace, Search},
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
    /// The least share of the largest eigenvalue that rounding in the products is sure to allow.
    pub attainable: f64,
    /// The share of the first two that the search aims for, leaving rounding aside.
    pub aim: f64,
}

impl Tolerance {
    pub const DOUBLE: Self = Self { of_largest: 1e-13, of_own: 1e-3, attainable: 1e-13, aim: 1.0 };
    /// For products in f32.
    pub const SINGLE: Self = Self { of_largest: 2e-6, of_own: 2e-4, attainable: 3e-7, aim: 1.0 };

    /// Whether each residual is small beside its own eigenvalue, and not just as small as attainable.
    pub fn resolves(self, pairs: &Eigenpairs) -> bool {
        pairs.residuals.iter().zip(&pairs.values).all(|(residual, value)| *residual <= self.of_own * value)
    }

    fn wanted(self, value: f64, largest: f64) -> f64 {
        (self.of_own * value).min(self.of_largest * largest)
    }

    fn bound(self, value: f64, largest: f64) -> f64 {
        self.wanted(value, largest).max(self.attainable * largest)
    }

    fn accepts(self, pairs: &Eigenpairs) -> bool {
        let mut residuals = pairs.residuals.iter().zip(&pairs.values);
        residuals.all(|(&residual, &value)| residual <= self.bound(value, pairs.values[0]))
    }

    /// The largest ratio of a residual to its aim. Rounding is mostly far under what is sure to be attainable.
    fn excess(self, residuals: &[f64], values: &[f64]) -> f64 {
        let aim = |value| (self.aim * self.wanted(value, values[0])).max(self.attainable / 20.0 * values[0]);
        residuals.iter().zip(values).fold(0.0, |most, (residual, &value)| (residual / aim(value)).max(most))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Krylov<'a> {
    pub order: usize,
    pub multiply: &'a Multiply<'a>,
    pub goal: Goal,
    pub tolerance: Tolerance,
    pub search: Search,
    /// The most eigenpairs to look for.
    pub most: usize,
}

impl Krylov<'_> {
    /// `None` if the search does not pay, or the goal needs too many eigenpairs.
    pub fn solve(self) -> Result<Option<Eigenpairs>> {
        let Some(pairs) = self.iterate()? else { return Ok(None) };
        // A block finds at most as many copies of a repeated eigenvalue as it has vectors. Copies
        // that it missed matter only if a smaller eigenvalue took their place.
        let (values, block) = (&pairs.values, self.search.block);
        let is_full_cluster = |run: &[f64]| {
            run[0] - run[block - 1] <= CLUSTER_WIDTH * run[0]
                && run[0] - values[values.len() - 1] > self.tolerance.bound(run[0], values[0])
        };
        match values.windows(block).position(is_full_cluster) {
            Some(first) if values.len() - first > block => {
                Self { search: self.search.with_block(values.len() - first), ..self }.iterate()
            }
            _ => Ok(Some(pairs)),
        }
    }

    fn iterate(&self) -> Result<Option<Eigenpairs>> {
        let Self { order, goal, tolerance, search, .. } = *self;
        if order == 0 {
            return Ok(Some(Eigenpairs { values: Vec::new(), vectors: Mat::new(), residuals: Vec::new() }));
        }
        let mut wanted = match goal {
            Goal::Count(count) => count.min(order),
            Goal::Sum(_) => search.block,
        };
        let (mut space, mut pace) = (Subspace::new(order, search.block)?, Pace::new(search, order));
        while wanted <= self.most && pace.may_go_on(wanted) {
            space.extend(self.multiply, search.capacity(wanted))?;
            let size = space.size();
            pace.count_step(size);
            let is_full = size >= search.capacity(wanted);
            if !(is_full || size == order || (size > wanted && pace.repays_a_check(size))) {
                continue;
            }
            let ritz = ritz_pairs(space.projected())?;
            let count = goal.count_in(&ritz.values).or((size == order).then_some(size));
            let excess = count.map(|count| tolerance.excess(&space.residuals(&ritz, count), &ritz.values));
            pace.count_check(size, excess.filter(|_| count == Some(wanted)));
            if let Some(count) = count.filter(|_| excess <= Some(1.0) || size == order) {
                let pairs = space.eigenpairs(&ritz, count)?;
                if size == order || tolerance.accepts(&pairs) {
                    return Ok(Some(pairs));
                }
            }
            wanted = match count {
                Some(count) => count.min(2 * wanted),
                None => self.guess_count(&ritz.values).min(if is_full { usize::MAX } else { size }),
            };
            if size >= search.capacity(wanted) {
                space.restart(&ritz, (wanted + size) / 2 - search.block)?;
            }
        }
        Ok(None)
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
