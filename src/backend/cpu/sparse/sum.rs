//! Sparse values come one at a time, so their long sums carry the rounding errors along.

use crate::stats::Mean;

#[derive(Clone, Copy, Default)]
pub struct Sum {
    rounded: f64,
    errors: f64,
}

impl Sum {
    pub fn of(terms: impl IntoIterator<Item = f64>) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum
    }

    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let exact = Mean::new(self.rounded, term);
        (self.rounded, self.errors) = (exact.anchor, self.errors + exact.offset);
    }

    pub fn merge(&mut self, other: Self) {
        self.add(other.rounded);
        self.errors += other.errors;
    }

    pub fn total(self) -> f64 {
        self.rounded + self.errors
    }

    /// Keeps its digits even if the two sums differ by a single tiny term.
    pub fn minus(self, other: Self) -> f64 {
        (self.rounded - other.rounded) + (self.errors - other.errors)
    }
}
