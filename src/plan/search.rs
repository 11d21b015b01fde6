//! How the top-k solver searches, and when something else would be cheaper.
//!
//! Times here are nanoseconds on two cores. Only their ratios matter, and they are fixed, so that the
//! same job takes the same steps on any machine.

use crate::{
    Keep,
    data::{Arithmetic, Shape},
    error::MAX_ORDER,
};

/// The most vectors to multiply where there is no square matrix to fall back on.
const MOST_VECTORS: f64 = 32_768.0;
/// For one f32 operation in our kernel.
pub(super) const OPERATION: f64 = 0.006;
/// For reading a value and standardizing it.
const PACKING: f64 = 0.25;
/// The same two for packed genotypes.
pub(super) const LOOKUP: f64 = 0.002;
const PACKING_A_CALL: f64 = 0.04;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Search {
    /// The vectors that are multiplied at once.
    pub block: usize,
    /// The time of one vector's product.
    a_product: f64,
    /// How many times the vectors that a power law needs this kind of data usually does.
    flatness: f64,
    /// What would be done instead, if anything can be.
    instead: Option<Alternative>,
}

/// A way to the same eigenpairs, which may have a search of its own.
#[derive(Clone, Copy, Debug)]
struct Alternative {
    to_start: f64,
    /// For each vector that the first search needs, and the most that they can take in all.
    a_vector: f64,
    to_decompose: f64,
}

impl Alternative {
    fn time(self, vectors: f64) -> f64 {
        self.to_start + (vectors * self.a_vector).min(self.to_decompose)
    }
}

impl Search {
    /// In place of a square matrix of this `order`, which may be formed `as_integers`.
    pub(super) fn dense(
        shape: Shape,
        order: usize,
        count: usize,
        arithmetic: Arithmetic,
        as_integers: bool,
    ) -> Self {
        let (block, values) = (dense_block(count), shape.values() as f64 * slowdown(arithmetic));
        let a_product = values * (4.0 * OPERATION + 2.0 * PACKING / block as f64);
        let to_form =
            if as_integers { shape.values() as f64 / 2.0 } else { values } * order as f64 * OPERATION;
        Self { block, a_product, flatness: 1.0, instead: by_square(to_form, order, count, block, arithmetic) }
    }

    /// Lookups take sixteen vectors at a time. They form the Gram matrix too, but not the covariance.
    pub(super) fn genotypes(shape: Shape, order: usize, count: usize, arithmetic: Arithmetic) -> Self {
        let (block, values) = (dense_block(count), shape.values() as f64 * slowdown(arithmetic));
        let a_product = values * (4.0 * LOOKUP + 2.0 * PACKING_A_CALL / block as f64);
        let to_form = values * order as f64 * if shape.rows < shape.columns { LOOKUP } else { OPERATION };
        Self { block, a_product, flatness: 3.0, instead: by_square(to_form, order, count, block, arithmetic) }
    }

    /// Products are cheap beside the solver's own work, so it takes small blocks.
    pub(super) fn sparse(shape: Shape, stored: usize, count: usize) -> Self {
        let (order, lines) = (shape.rows.min(shape.columns), shape.rows.max(shape.columns));
        let (_, to_form) = SparseWay::quickest(shape, stored, order);
        let block = if stored < 1 << 16 { 4 } else { 8 };
        let a_product = 0.3 * stored as f64 + lines as f64;
        Self {
            block,
            a_product,
            flatness: 1.0,
            instead: by_square(to_form, order, count, block, Arithmetic::F64),
        }
    }

    /// Of a matrix that is at hand, in place of the dense solver.
    pub fn of_square(order: usize, keep: Keep, arithmetic: Arithmetic) -> Self {
        let has_few = matches!(keep, Keep::Count(..=128)) && order <= 2_048;
        let block = if has_few || order <= 1_024 { 8 } else { 16 };
        // A product with fewer vectors than these waits for memory.
        let a_product = (order as f64).powi(2) * 2.0 * OPERATION * slowdown(arithmetic) * 16.0 / block as f64;
        Self {
            block,
            a_product,
            flatness: 1.0,
            instead: Some(Alternative { to_start: decomposing(order), a_vector: 0.0, to_decompose: 0.0 }),
        }
    }

    pub fn with_block(self, block: usize) -> Self {
        Self { block, ..self }
    }

    /// The size of the basis at which a search for this many eigenpairs restarts.
    pub fn capacity(self, count: usize) -> usize {
        5 * count / 2 + 8 * self.block
    }

    /// Whether it is the quicker way, if the variances fall as they usually do.
    pub fn is_promising(self, order: usize, count: usize) -> bool {
        self.instead.is_none_or(|instead| {
            self.flatness * self.time(order, count)
                < instead.time(self.flatness * expected_vectors(self.block, count) as f64)
        })
    }

    fn time(self, order: usize, count: usize) -> f64 {
        let size = self.capacity(count).min(order);
        expected_vectors(self.block, count) as f64 * self.a_vector(order, size / 2) + 1.5 * decomposing(size)
    }

    /// With its part of the solver's own work, at a basis of this `size`.
    fn a_vector(self, order: usize, size: usize) -> f64 {
        self.a_product + order as f64 * (10.0 + 0.15 * size as f64)
    }
}

pub(super) fn dense_block(count: usize) -> usize {
    if count <= 16 { 16 } else { 32 }
}

/// About how many vectors a search multiplies, if the variances fall by a power law.
pub(super) fn expected_vectors(block: usize, count: usize) -> usize {
    6 * block + 27 * count / 10
}

fn slowdown(arithmetic: Arithmetic) -> f64 {
    if arithmetic == Arithmetic::F32 { 1.0 } else { 2.0 }
}

/// For the dense solver.
fn decomposing(order: usize) -> f64 {
    (order as f64).powi(2) * (70.0 + 0.1 * order as f64)
}

/// Forming a square matrix and solving it, in place of a search with this `block`, unless it is past the limit.
fn by_square(
    to_form: f64,
    order: usize,
    count: usize,
    block: usize,
    arithmetic: Arithmetic,
) -> Option<Alternative> {
    let search = Search::of_square(order, Keep::Count(count), arithmetic);
    (order <= MAX_ORDER).then(|| Alternative {
        to_start: to_form + 8.0 * (order as f64).powi(2),
        a_vector: search.time(order, count) / expected_vectors(block, count) as f64,
        to_decompose: decomposing(order),
    })
}

/// What a search has cost so far, and how quickly it converges.
pub(crate) struct Pace {
    search: Search,
    order: usize,
    vectors: f64,
    spent: f64,
    spent_at_last_check: f64,
    /// For each check in a row that had them: the time spent, and the log of the residuals over their aim.
    excesses: Vec<(f64, f64)>,
}

impl Pace {
    pub fn new(search: Search, order: usize) -> Self {
        Self { search, order, vectors: 0.0, spent: 0.0, spent_at_last_check: 0.0, excesses: Vec::new() }
    }

    pub fn count_step(&mut self, size: usize) {
        self.vectors += self.search.block as f64;
        self.spent += self.search.block as f64 * self.search.a_vector(self.order, size);
    }

    /// Checks take at most a fifth of the time.
    pub fn repays_a_check(&self, size: usize) -> bool {
        self.spent - self.spent_at_last_check >= 4.0 * decomposing(size)
    }

    pub fn count_check(&mut self, size: usize, excess: Option<f64>) {
        self.spent += decomposing(size);
        self.spent_at_last_check = self.spent;
        match excess {
            Some(excess) => self.excesses.push((self.spent, excess.ln())),
            None => self.excesses.clear(),
        }
    }

    /// Whether finishing looks quicker than what could be done instead. A flat spectrum shows within a few
    /// steps, so that little is lost on it.
    pub fn may_go_on(&self, count: usize) -> bool {
        let Some(instead) = self.search.instead else { return self.vectors < MOST_VECTORS };
        // The first check tells little. Later the pace quickens, to about twice what it has been.
        let left = match self.excesses[..] {
            [_, (then, before), .., (now, excess)] => {
                excess * (now - then) / (2.0 * (before - excess).max(1e-9))
            }
            _ => 0.0,
        };
        // Residuals may stall for long before they fall, yet even a flat spectrum seldom needs more than this.
        let flat = (4 * expected_vectors(self.search.block, count)) as f64;
        let left = if self.vectors < flat {
            left.min(self.spent * (flat / self.vectors.max(1.0) - 1.0))
        } else {
            left
        };
        let instead = |time: f64| instead.time(self.vectors * time / self.spent.max(1.0));
        let so_far = instead(self.spent);
        self.spent < 0.25 * so_far || (left < instead(self.spent + left) && self.spent < 2.5 * so_far)
    }
}

/// The ways from sparse data to a square matrix, from the one for the fewest stored values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SparseWay {
    /// Stored values times stored values.
    Pairs,
    /// Stored values times dense strips.
    Strips,
    /// As dense data.
    Panels,
}

impl SparseWay {
    /// With its time.
    pub fn quickest(shape: Shape, stored: usize, order: usize) -> (Self, f64) {
        let (stored, order, cells) = (stored as f64, order as f64, shape.values() as f64);
        let times = [
            (Self::Pairs, stored * (90.0 + 3.5 * order * stored / cells) + order * order),
            (Self::Strips, stored * (40.0 + 0.03 * order) + cells * (0.2 + 0.0005 * order) + order * order),
            (Self::Panels, cells * (0.5 + 0.018 * order) + 12.0 * stored),
        ];
        times.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are three")
    }
}
