//! How the matrix-free route searches, and when a square matrix would be cheaper.

use crate::{data::Shape, error::MAX_ORDER};

/// The budget where there is no square matrix to fall back on.
const MOST_VECTORS: usize = 1 << 15;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    /// The vectors that are multiplied at once.
    pub block: usize,
    /// Convergence is checked this often, and before each restart.
    pub steps_a_check: usize,
    /// The most vectors to multiply: as many as cost what the square matrix would.
    pub budget: usize,
    /// Whether that should be enough, if the spectrum is not flat.
    pub is_promising: bool,
}

impl Search {
    /// In place of a square matrix of this `order`.
    pub(super) fn dense(order: usize, count: usize) -> Self {
        // A vector costs as much as six rows of the square matrix.
        let budget = if order > MAX_ORDER { MOST_VECTORS } else { order / 6 };
        Self { block: 32, steps_a_check: 1, budget, is_promising: 2 * dense_vectors(count) < budget }
    }

    /// Products are cheap beside the solver's own work, so it takes small blocks and checks seldom.
    pub(super) fn sparse(shape: Shape, stored: usize, count: usize) -> Self {
        let (order, lines) = (shape.rows.min(shape.columns), shape.rows.max(shape.columns));
        let square = SparseSquare::new(shape, stored, order);
        let (size, to_form) = (order as f64, square.by_stored_values.min(square.by_panels));
        let (to_form, to_decompose) = (to_form + 3.0 * size.powi(2), 0.06 * size.powi(3));
        let (a_product, a_dense_product) = (0.17 * stored as f64 + 0.5 * lines as f64, 0.04 * size.powi(2));
        // The square matrix would be decomposed whole, or searched with just as many vectors.
        let beside_whole = (to_form + to_decompose) / (a_product + size * (20.0 + count as f64));
        let beside_search = to_form / (a_product - a_dense_product).max(0.0);
        let budget = if order > MAX_ORDER { MOST_VECTORS } else { beside_whole.min(beside_search) as usize };
        let block = if stored < 1 << 16 { 4 } else { 8 };
        Self { block, steps_a_check: usize::MAX, budget, is_promising: 64 + 8 * count < budget }
    }
}

/// About how many vectors a search of dense data multiplies, if the spectrum is not flat.
pub(super) fn dense_vectors(count: usize) -> usize {
    256 + 4 * count
}

/// The two ways from sparse data to a square matrix. These times, and those of a sparse search, are
/// nanoseconds on two cores with AVX-512. Only their ratios matter.
pub(crate) struct SparseSquare {
    pub by_stored_values: f64,
    pub by_panels: f64,
}

impl SparseSquare {
    pub fn new(shape: Shape, stored: usize, order: usize) -> Self {
        let (stored, order) = (stored as f64, order as f64);
        Self {
            by_stored_values: stored * (35.0 + 1.4 * order * stored / shape.values() as f64) + order * order,
            by_panels: shape.values() as f64 * (0.15 + 0.0045 * order) + 2.0 * stored,
        }
    }
}
