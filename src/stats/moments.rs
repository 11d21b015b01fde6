//! Statistics of a set of rows that merge exactly with those of another, by Chan's update.

use faer::Mat;

/// A mean held as `anchor + offset`. One f64 would lose five digits of a merge at 1e5 σ.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mean {
    pub anchor: f64,
    pub offset: f64,
}

impl Mean {
    /// The sum of `a` and `b`, with the rounding error of that sum as the offset.
    pub fn new(a: f64, b: f64) -> Self {
        let anchor = a + b;
        let b_kept = anchor - a;
        Self { anchor, offset: (a - (anchor - b_kept)) + (b - b_kept) }
    }

    pub fn minus(self, other: Self) -> f64 {
        (self.anchor - other.anchor) + (self.offset - other.offset)
    }
}

/// Where the values of one column lie.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Column {
    pub mean: Mean,
    pub min: f64,
    pub max: f64,
}

impl Column {
    pub fn is_constant(&self) -> bool {
        self.max - self.min <= 4.0 * f64::EPSILON * self.min.abs().max(self.max.abs())
    }
}

/// The weight of some rows, and where each of their columns lies.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub weight: f64,
    pub columns: Vec<Column>,
}

impl Summary {
    /// The summary of no rows.
    pub fn empty(width: usize) -> Self {
        Self { weight: 0.0, columns: vec![Column::default(); width] }
    }

    /// Takes in the rows of `other`. Returns the gap g between the two means, weighted so that the
    /// co-moments of all the rows are those of the two parts plus g·gᵀ.
    pub fn merge(&mut self, other: &Self) -> Vec<f64> {
        if self.weight == 0.0 {
            self.clone_from(other);
        } else if other.weight > 0.0 {
            let share = other.weight / (self.weight + other.weight);
            let gap_weight = (self.weight * share).sqrt();
            self.weight += other.weight;
            let merge_column = |(ours, theirs): (&mut Column, &Column)| {
                let gap = theirs.mean.minus(ours.mean);
                // Stepping from the heavier side keeps the step, and so its rounding error, small.
                let (from, step) =
                    if share <= 0.5 { (ours.mean, gap * share) } else { (theirs.mean, gap * (share - 1.0)) };
                ours.mean = Mean::new(from.anchor, from.offset + step);
                ours.min = ours.min.min(theirs.min);
                ours.max = ours.max.max(theirs.max);
                gap * gap_weight
            };
            return self.columns.iter_mut().zip(&other.columns).map(merge_column).collect();
        }
        vec![0.0; self.columns.len()]
    }
}

/// A summary, with each column's sum of squared deviations from its mean.
#[derive(Clone, Debug)]
pub struct ColumnStats {
    pub summary: Summary,
    pub squares: Vec<f64>,
}

impl ColumnStats {
    pub fn empty(width: usize) -> Self {
        Self { summary: Summary::empty(width), squares: vec![0.0; width] }
    }

    pub fn merge(&mut self, other: &Self) {
        let gap = self.summary.merge(&other.summary);
        for ((ours, theirs), gap) in self.squares.iter_mut().zip(&other.squares).zip(gap) {
            *ours += theirs + gap * gap;
        }
    }

    /// Joins statistics of further columns of the same rows.
    pub fn append(&mut self, mut other: Self) {
        self.summary.weight = other.summary.weight;
        self.summary.columns.append(&mut other.summary.columns);
        self.squares.append(&mut other.squares);
    }
}

/// A summary, with the sums of products of deviations from the mean.
#[derive(Clone, Debug)]
pub struct Moments {
    pub summary: Summary,
    /// Only the lower triangle is meaningful.
    pub comoments: Mat<f64>,
}

impl Moments {
    pub fn merge(&mut self, other: &Self) {
        let gap = self.summary.merge(&other.summary);
        for (j, gap_j) in gap.iter().enumerate() {
            let ours = &mut self.comoments.col_as_slice_mut(j)[j..];
            let theirs = &other.comoments.col_as_slice(j)[j..];
            for ((ours, theirs), gap_i) in ours.iter_mut().zip(theirs).zip(&gap[j..]) {
                *ours += theirs + gap_i * gap_j;
            }
        }
    }

    pub fn column_stats(&self) -> ColumnStats {
        let squares = self.comoments.diagonal().column_vector().iter().copied().collect();
        ColumnStats { summary: self.summary.clone(), squares }
    }
}
