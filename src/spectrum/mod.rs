//! From a symmetric matrix to the components worth keeping. Order, rank and the choice of k are
//! decided here, once for every route and backend.

mod basis;
mod choose;
mod dense;
mod krylov;
mod parallel_analysis;
mod rounding;
pub mod stopwatch;

use basis::symmetric_product;
pub(crate) use basis::{orthonormal_columns, product};
pub(crate) use choose::Chooser;
use faer::{Mat, MatMut, MatRef};
use krylov::{Krylov, Tolerance};

use crate::{
    Error, GpuError, Keep, Result,
    backend::{Multiply, gpu::Gpu},
    data::Arithmetic,
    memory::{mat_from_fn, zero_mat},
    parallel::for_each,
    plan::{MOST_MATRIX_FREE, Search},
    standardizer::power_of_two,
};

/// Below this order, the dense solver is as quick as any.
const SMALLEST_FOR_KRYLOV: usize = 192;
/// From this order on, the dense solver takes long enough to be worth cancelling.
const SMALLEST_TO_WATCH: usize = 512;
/// An eigenvalue under this share of the largest needs the dense solver to be told from zero.
const FAINTEST_FOR_KRYLOV: f64 = 1e-10;

/// A positive semi-definite matrix, known so far by its diagonal, and what is wanted of it.
pub(crate) struct Problem<'a> {
    pub diagonal: Vec<f64>,
    pub chooser: Chooser<'a>,
    pub whole_spectrum: bool,
    /// What rounding adds to every entry alike, as a variance to count in each q.
    pub shared_q: f64,
    /// The arithmetic that formed the matrix.
    pub arithmetic: Arithmetic,
    pub accuracy: Arithmetic,
    pub gpu: Option<&'a Gpu>,
}

pub(crate) struct Spectrum {
    /// By falling size: all of them if a dense solver ran, and otherwise the kept ones.
    pub values: Vec<f64>,
    /// One column for each kept value.
    pub vectors: Mat<f64>,
    /// How many kept values stand above rounding error. The others are 0.
    pub rank: usize,
    /// The first value that matters and is too small for f32 products to resolve.
    pub first_faint: Option<usize>,
    /// Whether the discarded variance is, in all.
    pub has_faint_noise: bool,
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
    problem: &'a Problem<'a>,
    order: Vec<usize>,
    unit: f64,
    diagonal: Vec<f64>,
}

impl Problem<'_> {
    /// Solves the matrix whose lower triangle `entry` gives.
    pub fn solve(&self, entry: impl Fn(usize, usize) -> f64 + Sync) -> Result<Spectrum> {
        let _timer = stopwatch::Timer::start();
        let posed = self.pose();
        let (mut matrix, factor) = (zero_mat(posed.order.len(), posed.order.len())?, posed.unit.recip());
        fill_symmetric(matrix.as_mut(), &posed.order, |i, j| entry(i, j) * factor);
        let pairs = match posed.top_of_matrix(matrix.as_ref())? {
            Some(pairs) => pairs,
            None if posed.order.len() < SMALLEST_TO_WATCH => dense::eigenpairs(matrix)?,
            None => self.chooser.monitor.watch(|| dense::eigenpairs(matrix))?,
        };
        posed.conclude(pairs)
    }

    /// Solves a matrix known only by `multiply`, or gives up when the search's budget is spent.
    pub fn solve_by_products(&self, search: Search, multiply: &Multiply<'_>) -> Result<Spectrum> {
        let posed = self.pose();
        let multiply = |vectors: MatRef<'_, f64>| {
            let images = multiply(posed.in_original_order(vectors, vectors.ncols())?.as_ref())?;
            mat_from_fn(posed.order.len(), images.ncols(), |i, j| images[(posed.order[i], j)] / posed.unit)
        };
        let tolerance = match (self.arithmetic, self.accuracy) {
            (Arithmetic::F32, _) => Tolerance::SINGLE,
            (_, Arithmetic::F32) => {
                Tolerance { attainable: Tolerance::DOUBLE.attainable, ..Tolerance::SINGLE }
            }
            _ => Tolerance::DOUBLE,
        };
        let krylov = Krylov {
            order: posed.order.len(),
            multiply: &multiply,
            goal: posed.goal(),
            tolerance,
            block: search.block,
            steps_a_check: search.steps_a_check,
            budget: search.budget,
            most: MOST_MATRIX_FREE,
        };
        posed.conclude(krylov.solve()?.ok_or(Error::NoConvergence)?)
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
        match self.problem.chooser.keep {
            Keep::Count(count) => Goal::Count(count),
            Keep::Variance(fraction) => {
                Goal::Sum(self.problem.chooser.variance_to_pass(fraction) / self.unit)
            }
            _ => Goal::Count(self.order.len()),
        }
    }

    /// The wanted eigenpairs alone, if that is quicker than finding them all.
    fn top_of_matrix(&self, matrix: MatRef<'_, f64>) -> Result<Option<Eigenpairs>> {
        let order = self.order.len();
        if self.problem.whole_spectrum || order < SMALLEST_FOR_KRYLOV {
            return Ok(None);
        }
        let Problem { accuracy, gpu, .. } = *self.problem;
        if let Some(multiply) = gpu.and_then(|gpu| gpu.multiplier(matrix, accuracy)) {
            let tolerance = if accuracy == Arithmetic::F32 { Tolerance::SINGLE } else { Tolerance::DOUBLE };
            match self.search(&multiply, tolerance) {
                // The host's f64 products can resolve eigenvalues that are too small for these.
                Ok(Some(pairs)) if !tolerance.resolves(&pairs) => {}
                Err(Error::Gpu(GpuError::OutOfMemory)) => {}
                outcome => return outcome,
            }
        }
        let tolerance = match accuracy {
            Arithmetic::F32 => Tolerance { of_largest: 1e-7, of_own: 1e-5, ..Tolerance::DOUBLE },
            Arithmetic::F64 => Tolerance::DOUBLE,
        };
        self.search(&|vectors| symmetric_product(matrix, vectors), tolerance)
    }

    fn search(&self, multiply: &Multiply<'_>, tolerance: Tolerance) -> Result<Option<Eigenpairs>> {
        let order = self.order.len();
        let krylov = Krylov {
            order,
            multiply: &|vectors| self.problem.chooser.monitor.check().and_then(|()| multiply(vectors)),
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

    fn conclude(&self, pairs: Eigenpairs) -> Result<Spectrum> {
        let Problem { chooser, arithmetic, .. } = *self.problem;
        let pairs = rounding::with_noise_as_zero(
            pairs,
            &self.diagonal,
            self.problem.shared_q / self.unit,
            chooser.largest_rank(),
            arithmetic,
        )?;
        let mut values: Vec<f64> = pairs.values.iter().map(|value| value * self.unit).collect();
        if values.len() == self.order.len() {
            values.resize(chooser.size(), 0.0);
        }
        let kept = chooser.count(&values)?;
        // These rules are swayed by the small variances too.
        let needed = if matches!(chooser.keep, Keep::Mle | Keep::Denoise) { values.len() } else { kept };
        let first_faint = rounding::first_faint(&pairs, &self.diagonal, needed.min(chooser.largest_rank()));
        let has_faint_noise = kept < chooser.largest_rank().min(self.order.len())
            && rounding::is_rest_faint(&pairs, &self.diagonal, kept);
        let rank = values.iter().take(kept).take_while(|&&value| value > 0.0).count();
        let mut vectors = self.in_original_order(pairs.vectors.as_ref(), kept)?;
        let without_variance = (0..self.problem.diagonal.len()).filter(|&i| self.problem.diagonal[i] <= 0.0);
        for (column, axis) in (pairs.values.len()..kept).zip(without_variance) {
            vectors[(axis, column)] = 1.0;
        }
        Ok(Spectrum { values, vectors, rank, first_faint, has_faint_noise })
    }

    /// The first `count` of `vectors`, with zeros for the indices and columns that they lack.
    fn in_original_order(&self, vectors: MatRef<'_, f64>, count: usize) -> Result<Mat<f64>> {
        let mut original = zero_mat(self.problem.diagonal.len(), count)?;
        for (mut to, from) in original.col_iter_mut().zip(vectors.col_iter()) {
            for (&index, &value) in self.order.iter().zip(from.iter()) {
                to[index] = value;
            }
        }
        Ok(original)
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
