//! Whether a row is the sum of others.

/// Under fewer rows, a row may well be their sum by chance.
const FEWEST_ROWS: u64 = 4;
/// What rounding leaves between a labelled row and the figures that it claims to hold.
pub const ROUNDING: f64 = 1e-2;
/// The same for a row that only its values give away.
const UNLABELLED_ROUNDING: f64 = 1e-4;

#[derive(Clone, Default)]
pub struct Sums {
    pub columns: Vec<f64>,
    pub rows: u64,
}

impl Sums {
    pub fn new(width: usize) -> Self {
        Self { columns: vec![0.0; width], rows: 0 }
    }

    /// `values` stand for so many `rows`. A missing value adds nothing.
    #[inline]
    pub fn add(&mut self, values: &[f64], rows: u64) {
        self.columns.iter_mut().zip(values).for_each(|(sum, &value)| *sum += or_zero(value));
        self.rows += rows;
    }

    pub fn without<'a>(&self, rows: impl Iterator<Item = &'a [f64]>) -> Self {
        let mut sums = self.clone();
        for row in rows {
            sums.columns.iter_mut().zip(row).for_each(|(sum, &value)| *sum -= or_zero(value));
            sums.rows -= 1;
        }
        sums
    }

    pub fn means(&self) -> Vec<f64> {
        self.columns.iter().map(|sum| sum / self.rows as f64).collect()
    }

    /// Whether a `row` among those that are summed is the sum of the others. `terms` are some of those.
    pub fn are_twice<'a>(&self, row: &[f64], terms: impl Iterator<Item = &'a [f64]> + Clone) -> bool {
        let others = self.without([row].into_iter());
        let Some(columns) = agreeing(row, &others.columns, UNLABELLED_ROUNDING) else { return false };
        if others.rows < FEWEST_ROWS && (others.rows < 2 || columns.len() < 3) {
            return false;
        }
        // A column of mostly zeros, or with one huge value twice, adds up by chance.
        let is_proof = |&column: &usize| {
            let mut values = terms.clone().map(|term| or_zero(term[column]));
            values.clone().filter(|&value| value != 0.0).count() as u64 >= others.rows.min(3)
                && !values.any(|value| is_near(row[column], value, UNLABELLED_ROUNDING))
        };
        columns.len() == telling(row, &others.columns).count() || columns.iter().any(is_proof)
    }
}

#[inline(always)]
fn or_zero(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value }
}

fn is_near(value: f64, expected: f64, tolerance: f64) -> bool {
    (value - expected).abs() <= tolerance * value.abs()
}

fn telling(values: &[f64], expected: &[f64]) -> impl Iterator<Item = usize> {
    (0..values.len()).filter(|&at| values[at].is_finite() && (values[at], expected[at]) != (0.0, 0.0))
}

/// The columns where a row has the `expected` values, if at least half do. Some columns of a
/// totals row are often blank, or averaged.
pub fn agreeing(values: &[f64], expected: &[f64], tolerance: f64) -> Option<Vec<usize>> {
    let columns: Vec<usize> =
        telling(values, expected).filter(|&at| is_near(values[at], expected[at], tolerance)).collect();
    (!columns.is_empty() && 2 * columns.len() >= telling(values, expected).count()).then_some(columns)
}
