//! What a pass asks of some columns, and their part of its result. Both can travel.

use std::ops::Range;

use faer::Mat;

use crate::{
    Error, Missing, Pca, Result,
    backend::{AffineMap, Passes, Place},
    data::{Arithmetic, Block, CellsMut, Destination, Sample, weight_of},
    error::{check_len, check_width},
    plan::Cost,
    runtime::{copy, mat_from_fn, reserve, zero_mat},
    stats::{Column, ColumnStats, Mean, Standardizer, Summary},
};

/// Z is the standardized columns.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Wanted {
    Stats,
    /// Z·Zᵀ.
    Gram,
    /// Z·operand.
    Product,
    /// Zᵀ·operand, transposed.
    TransposedProduct,
}

/// Mean, in two parts, least and greatest value, and sum of squares.
const STATS_A_COLUMN: usize = 5;

pub(crate) struct Task {
    pub wanted: Wanted,
    pub rows: usize,
    pub columns: Range<usize>,
    /// `None` to follow the values.
    pub arithmetic: Option<Arithmetic>,
    /// In place of the blocks' own.
    pub weights: Option<Vec<f64>>,
    pub standardizers: Vec<Standardizer>,
    pub operand: Mat<f64>,
}

pub(crate) struct Part {
    pub wanted: Wanted,
    pub columns: Range<usize>,
    /// A sum over the columns for a Gram matrix or a product. Otherwise it has a column for each.
    pub values: Mat<f64>,
    /// The coarsest that any block was computed in.
    pub arithmetic: Arithmetic,
    pub weights: Option<Vec<f64>>,
    /// Whether some blocks counted a row that others dropped.
    pub has_dropped_rows: bool,
    pub place: Place,
}

impl Task {
    /// For some `columns` of a task that has them all.
    pub fn part(&self, columns: Range<usize>) -> Result<Self> {
        if columns.is_empty() || columns.end > self.columns.end {
            return Err(Error::WrongWidth { expected: self.columns.end, found: columns.end });
        }
        let operand = if self.wanted == Wanted::Product {
            self.operand.get(columns.clone(), ..)
        } else {
            self.operand.as_ref()
        };
        let standardizers = self.standardizers.get(columns.clone()).unwrap_or_default().to_vec();
        Ok(Self { columns, weights: self.weights.clone(), standardizers, operand: copy(operand)?, ..*self })
    }

    /// For this many `columns`.
    pub fn shape_of_result(&self, columns: usize) -> (usize, usize) {
        match self.wanted {
            Wanted::Stats => (STATS_A_COLUMN, columns),
            Wanted::Gram => (self.rows, self.rows),
            Wanted::Product => (self.rows, self.operand.ncols()),
            Wanted::TransposedProduct => (self.operand.ncols(), columns),
        }
    }

    pub fn run(&self, pca: &Pca, block: Block<'_>) -> Result<Part> {
        check_len("rows in each block", self.rows, block.shape().rows)?;
        check_width(self.columns.len(), block.shape().columns)?;
        self.on_backend(pca, block).map_err(|error| error.shifted(0, self.columns.start))
    }

    fn on_backend(&self, pca: &Pca, mut block: Block<'_>) -> Result<Part> {
        block.weights = self.weights.clone().map(Into::into).or(block.weights);
        let width = if self.wanted == Wanted::Gram { self.rows / 2 } else { self.operand.ncols() };
        let cost = Cost::read(block.shape(), block.storage().kind(), pca.options.precision)
            .projecting(block.shape(), width);
        let mut placed = pca.place(block, |_| Ok(cost))?;
        let weights = placed.data.weights.as_deref().map(Vec::from);
        let (values, arithmetic) = placed.run(self.arithmetic.unwrap_or(cost.arithmetic), |passes| {
            Ok((self.compute(passes)?, passes.arithmetic()))
        })?;
        Ok(Part {
            wanted: self.wanted,
            columns: self.columns.clone(),
            values,
            arithmetic,
            weights,
            has_dropped_rows: false,
            place: placed.place(),
        })
    }

    fn compute(&self, passes: &dyn Passes) -> Result<Mat<f64>> {
        match self.wanted {
            Wanted::Stats => {
                let ColumnStats { summary: Summary { columns, .. }, squares } = passes.column_stats()?;
                let stats = mat_from_fn(STATS_A_COLUMN, squares.len(), |field, j| {
                    let Column { mean, min, max } = columns[j];
                    [mean.anchor, mean.offset, min, max, squares[j]][field]
                })?;
                if stats.row(0).is_all_finite() { Ok(stats) } else { Err(Error::OutOfRange) }
            }
            Wanted::Gram => passes.gram(&self.standardizers),
            Wanted::Product => {
                let map = AffineMap::linear(self.standardizers.clone(), copy(self.operand.as_ref())?);
                let mut product = zero_mat(self.rows, self.operand.ncols())?;
                passes.project(&map, Destination::Host(CellsMut::F64(product.as_mut()))).map(|()| product)
            }
            Wanted::TransposedProduct => {
                copy(passes.project_transposed(&self.standardizers, self.operand.as_ref())?.transpose())
            }
        }
    }
}

impl Part {
    /// Adds it to the part for the columns just `before` it, if there are any.
    pub fn join_to(self, before: &mut Option<Self>, missing: Missing) -> Result<()> {
        let Some(ours) = before else {
            *before = Some(self);
            return Ok(());
        };
        let is_sum = matches!(self.wanted, Wanted::Gram | Wanted::Product);
        let fits = |part: &Self| (part.wanted, part.values.nrows(), is_sum.then_some(part.values.ncols()));
        if fits(ours) != fits(&self) || ours.columns.end != self.columns.start {
            return Err(Error::Unsupported(
                "joining results that are not of one pass's adjacent columns, in order",
            ));
        }
        let weights = joint_weights(ours.weights.as_deref(), self.weights.as_deref(), missing)?;
        if is_sum {
            ours.values += &self.values;
        } else {
            let ((rows, old), more) = (ours.values.shape(), self.values.ncols());
            reserve(&mut ours.values, rows, (old + more).next_power_of_two())?;
            ours.values.resize_with(rows, old + more, |i, j| self.values[(i, j - old)]);
        }
        ours.has_dropped_rows |= self.has_dropped_rows || ours.weights != self.weights;
        ours.arithmetic = ours.arithmetic.min(self.arithmetic);
        (ours.columns.end, ours.weights, ours.place) = (self.columns.end, weights, self.place);
        Ok(())
    }

    /// The result of [`Wanted::Stats`].
    pub fn stats(&self, sample: Sample) -> ColumnStats {
        let column = |stats: faer::ColRef<'_, f64>| Column {
            mean: Mean { anchor: stats[0], offset: stats[1] },
            min: stats[2],
            max: stats[3],
        };
        let summary =
            Summary { weight: sample.weight, columns: self.values.col_iter().map(column).collect() };
        ColumnStats { summary, squares: self.values.row(4).iter().copied().collect() }
    }
}

/// Two blocks may differ only in the rows that they have dropped.
fn joint_weights(ours: Option<&[f64]>, theirs: Option<&[f64]>, missing: Missing) -> Result<Option<Vec<f64>>> {
    let differing = Error::Unsupported("blocks of columns whose rows have different weights");
    if ours.zip(theirs).is_some_and(|(ours, theirs)| ours.len() != theirs.len()) {
        return Err(differing);
    }
    let joint = |row| match (weight_of(ours, row), weight_of(theirs, row)) {
        (a, b) if a == b || (missing == Missing::Drop && a.min(b) == 0.0) => Ok(a.min(b)),
        _ => Err(differing.clone()),
    };
    ours.or(theirs).map(|either| (0..either.len()).map(joint).collect()).transpose()
}
