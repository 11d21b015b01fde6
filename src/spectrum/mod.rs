//! From a symmetric matrix to the components worth keeping. Order, rank and the choice of k are
//! decided here, once for every route and backend.

mod basis;
mod dense;
mod krylov;
mod rounding;
pub mod stopwatch;

pub(crate) use basis::orthonormalize;
use basis::symmetric_product;
use faer::{Mat, MatMut, MatRef};
use krylov::{Krylov, Tolerance};

use crate::{
    Error, Keep, Result,
    data::{Arithmetic, square_zeros},
    parallel::for_each,
    standardizer::power_of_two,
};

/// Below this order, the dense solver is as quick as any.
const SMALLEST_FOR_KRYLOV: usize = 192;
/// An eigenvalue under this share of the largest needs the dense solver to be told from zero.
const FAINTEST_FOR_KRYLOV: f64 = 1e-10;

/// A positive semi-definite matrix, known so far by its diagonal, and what is wanted of it.
pub(crate) struct Problem {
    pub diagonal: Vec<f64>,
    pub keep: Keep,
    pub whole_spectrum: bool,
    /// min(n, d): how many components there are.
    pub size: usize,
    /// How many of them can have any variance. Centring uses up one row.
    pub largest_rank: usize,
    /// The arithmetic that formed the matrix.
    pub arithmetic: Arithmetic,
}

pub(crate) struct Spectrum {
    /// By falling size: all of them if a dense solver ran, and otherwise the kept ones.
    pub values: Vec<f64>,
    /// One column for each kept value.
    pub vectors: Mat<f64>,
    /// How many kept values stand above rounding error. The others are 0.
    pub rank: usize,
    /// How many kept values are too small for f32 products to resolve.
    pub beyond_single: usize,
}

/// What a solver returns, by falling value.
struct Eigenpairs {
    values: Vec<f64>,
    vectors: Mat<f64>,
    /// ‖Av − λv‖ from an iterative solver, and 0 from a dense one.
    residuals: Vec<f64>,
}

/// The solvers see only the indices that have variance, by falling variance, since they lose small
/// eigenvalues in any other order. They see the matrix scaled to about 1, so nothing overflows.
struct Posed<'a> {
    problem: &'a Problem,
    order: Vec<usize>,
    unit: f64,
    diagonal: Vec<f64>,
}

impl Problem {
    /// Solves the matrix whose lower triangle `entry` gives.
    pub fn solve(&self, entry: impl Fn(usize, usize) -> f64 + Sync) -> Result<Spectrum> {
        let _timer = stopwatch::Timer::start();
        let posed = self.pose();
        let (mut matrix, factor) = (square_zeros(posed.order.len()), posed.unit.recip());
        fill_symmetric(matrix.as_mut(), &posed.order, |i, j| entry(i, j) * factor);
        let pairs = match posed.top_of_matrix(matrix.as_ref())? {
            Some(pairs) => pairs,
            None => dense::eigenpairs(matrix)?,
        };
        Ok(posed.conclude(pairs))
    }

    /// Solves a matrix known only by `multiply`, or gives up after it has seen `budget` vectors.
    pub fn solve_by_products(
        &self,
        budget: usize,
        multiply: &dyn Fn(MatRef<'_, f64>) -> Result<Mat<f64>>,
    ) -> Result<Spectrum> {
        let posed = self.pose();
        let multiply = |vectors: MatRef<'_, f64>| {
            let images = multiply(posed.in_original_order(vectors, vectors.ncols()).as_ref())?;
            Ok(Mat::from_fn(posed.order.len(), images.ncols(), |i, j| {
                images[(posed.order[i], j)] / posed.unit
            }))
        };
        let tolerance = match self.arithmetic {
            Arithmetic::F32 => Tolerance { of_largest: 2e-6, of_own: 2e-4, attainable: 3e-7 },
            Arithmetic::F64 => Tolerance::DOUBLE,
        };
        let krylov = Krylov {
            order: posed.order.len(),
            multiply: &multiply,
            goal: posed.goal(),
            tolerance,
            block: 32,
            steps_a_check: 1,
            budget,
            most: 1024,
        };
        Ok(posed.conclude(krylov.solve()?.ok_or(Error::NoConvergence)?))
    }

    fn pose(&self) -> Posed<'_> {
        let mut order: Vec<usize> = (0..self.diagonal.len()).filter(|&i| self.diagonal[i] > 0.0).collect();
        // Sorting by the leading bits leaves standardized columns, tied but for rounding, in place.
        order.sort_by_key(|&i| std::cmp::Reverse((self.diagonal[i] * 1.3).to_bits() >> 50));
        let unit = order.first().map_or(1.0, |&i| power_of_two(self.diagonal[i]));
        let diagonal = order.iter().map(|&i| self.diagonal[i] / unit).collect();
        Posed { problem: self, order, unit, diagonal }
    }
}

/// Which leading eigenvalues are wanted.
#[derive(Clone, Copy, Debug)]
enum Goal {
    Count(usize),
    /// The fewest whose sum is above this.
    Sum(f64),
}

impl Goal {
    /// How many of `values` that is, if they reach the goal.
    fn count_in(self, values: &[f64]) -> Option<usize> {
        match self {
            Self::Count(count) => (count <= values.len()).then_some(count),
            Self::Sum(target) => {
                let mut sum = 0.0;
                let reaches = |value: &f64| {
                    sum += value;
                    sum > target
                };
                values.iter().position(reaches).map(|index| index + 1)
            }
        }
    }
}

impl Posed<'_> {
    fn goal(&self) -> Goal {
        match self.problem.keep {
            Keep::Count(count) => Goal::Count(count),
            Keep::Variance(fraction) => Goal::Sum(fraction * self.diagonal.iter().sum::<f64>()),
            Keep::All => Goal::Count(self.problem.size),
        }
    }

    /// The wanted eigenpairs alone, if that is quicker than finding them all.
    fn top_of_matrix(&self, matrix: MatRef<'_, f64>) -> Result<Option<Eigenpairs>> {
        let order = self.order.len();
        if self.problem.whole_spectrum || order < SMALLEST_FOR_KRYLOV {
            return Ok(None);
        }
        let tolerance = match self.problem.arithmetic {
            Arithmetic::F32 => Tolerance { of_largest: 1e-7, of_own: 1e-5, ..Tolerance::DOUBLE },
            Arithmetic::F64 => Tolerance::DOUBLE,
        };
        let multiply = |vectors: MatRef<'_, f64>| Ok(symmetric_product(matrix, vectors));
        let krylov = Krylov {
            order,
            multiply: &multiply,
            goal: self.goal(),
            tolerance,
            block: 8,
            steps_a_check: usize::MAX,
            budget: order,
            most: order / 6,
        };
        Ok(krylov
            .solve()?
            .filter(|pairs| pairs.values.iter().all(|&value| value > FAINTEST_FOR_KRYLOV * pairs.values[0])))
    }

    fn conclude(&self, pairs: Eigenpairs) -> Spectrum {
        let Problem { size, largest_rank, arithmetic, .. } = *self.problem;
        let is_whole = pairs.values.len() == self.order.len();
        let pairs = rounding::with_noise_as_zero(pairs, &self.diagonal, largest_rank, arithmetic);
        let above_noise = pairs.values.iter().take_while(|&&value| value > 0.0).count();
        let kept = match self.goal() {
            Goal::Count(count) => count,
            goal => goal.count_in(&pairs.values).unwrap_or(above_noise.max(1)),
        };
        let beyond_single = rounding::beyond_single(&pairs, &self.diagonal, kept.min(largest_rank));

        let mut values: Vec<f64> = pairs.values.iter().map(|value| value * self.unit).collect();
        values.resize(if is_whole { size } else { kept }, 0.0);
        let mut vectors = self.in_original_order(pairs.vectors.as_ref(), kept);
        let without_variance = (0..self.problem.diagonal.len()).filter(|&i| self.problem.diagonal[i] <= 0.0);
        for (column, axis) in (pairs.values.len()..kept).zip(without_variance) {
            vectors[(axis, column)] = 1.0;
        }
        Spectrum { values, vectors, rank: above_noise.min(kept), beyond_single }
    }

    /// The first `count` of `vectors`, with zeros for the indices and columns that they lack.
    fn in_original_order(&self, vectors: MatRef<'_, f64>, count: usize) -> Mat<f64> {
        let mut original = Mat::zeros(self.problem.diagonal.len(), count);
        for (mut to, from) in original.col_iter_mut().zip(vectors.col_iter()) {
            for (&index, &value) in self.order.iter().zip(from.iter()) {
                to[index] = value;
            }
        }
        original
    }
}

/// Fills a symmetric matrix from `entry(i, j)`, which is asked only for i ≥ j of `indices`.
pub(crate) fn fill_symmetric(
    matrix: MatMut<'_, f64>,
    indices: &[usize],
    entry: impl Fn(usize, usize) -> f64 + Sync,
) {
    // Going across a band of columns reads the mirrored half in runs.
    const BAND: usize = 8;
    let mut bands: Vec<_> = matrix.col_iter_mut().zip(indices).collect();
    let mut bands: Vec<_> = bands.chunks_mut(BAND).collect();
    for_each(&mut bands, indices.len() >= SMALLEST_FOR_KRYLOV, |band| {
        for (row, &i) in indices.iter().enumerate() {
            for &mut (ref mut column, &j) in band.iter_mut() {
                column[row] = entry(i.max(j), i.min(j));
            }
        }
    });
}

/// Makes the largest entry of each column positive. Entries within a relative 1e-3 of the largest
/// count as tied and the first wins, so that rounding cannot flip a sign between backends.
pub(crate) fn fix_signs(components: &mut Mat<f64>) {
    for column in 0..components.ncols() {
        let component = components.col_as_slice_mut(column);
        let largest = component.iter().fold(0.0, |largest, value| value.abs().max(largest));
        if component
            .iter()
            .find(|value| value.abs() >= largest * (1.0 - 1e-3))
            .is_some_and(|&value| value < 0.0)
        {
            component.iter_mut().for_each(|value| *value = 0.0 - *value);
        }
    }
}
