//! From a symmetric matrix to the components worth keeping. Order, rank and the choice of k are
//! decided here, once for every route and backend.

mod basis;
mod choose;
mod dense;
mod krylov;
mod parallel_analysis;
mod rounding;
#[cfg(feature = "test-hooks")]
pub mod stopwatch;
mod subspace;

pub(crate) use basis::orthonormal_columns;
pub(crate) use choose::{Accuracy, KeepRule};
use faer::{Mat, MatMut, MatRef};
use krylov::{Krylov, Tolerance};

use crate::{
    Error, GpuError, Keep, Result,
    backend::{Multiply, SquareMatrix, gpu::Gpu},
    data::Arithmetic,
    plan::{MOST_MATRIX_FREE, Search},
    runtime::{fill_symmetric, mat_from_fn, zero_mat},
    stats::power_of_two,
};

/// Below this order, the dense solver is as quick as any.
const SMALLEST_FOR_KRYLOV: usize = 192;
/// From this order on, it pays to foresee a redo in f64, which would repeat the dense solver.
const SMALLEST_TO_FORESEE: usize = 96;
/// From this order on, the dense solver takes long enough to be worth cancelling.
const SMALLEST_TO_WATCH: usize = 512;
/// An eigenvalue under this share of the largest needs the dense solver to be told from zero.
const FAINTEST_FOR_KRYLOV: f64 = 1e-10;

/// A positive semi-definite matrix.
pub(crate) struct Symmetric<'a> {
    pub diagonal: Vec<f64>,
    /// What rounding adds to every entry alike, as a variance to count in each q.
    pub shared_q: f64,
    /// Whether its eigenvalues differ so much in size that only the dense solver keeps them all.
    pub is_graded: bool,
    form: Form<'a>,
}

enum Form<'a> {
    Entries(Box<Fill<'a>>),
    Products(Box<Multiply<'a>>, Search),
}

/// Writes the entries at some indices, times a factor.
type Fill<'a> = dyn FnOnce(MatMut<'_, f64>, &[usize], f64) + 'a;

impl<'a> Symmetric<'a> {
    /// The matrix whose lower triangle `entry` gives.
    pub fn of_entries(diagonal: Vec<f64>, entry: impl Fn(usize, usize) -> f64 + Sync + 'a) -> Self {
        let fill = move |matrix: MatMut<'_, f64>, indices: &[usize], factor: f64| {
            fill_symmetric(matrix, indices, |i, j| entry(i, j) * factor)
        };
        Self { diagonal, shared_q: 0.0, is_graded: false, form: Form::Entries(Box::new(fill)) }
    }

    /// One that is never formed. The solver gives up when the `search` no longer pays.
    pub fn of_products(diagonal: Vec<f64>, search: Search, multiply: Box<Multiply<'a>>) -> Self {
        Self { diagonal, shared_q: 0.0, is_graded: false, form: Form::Products(multiply, search) }
    }
}

/// What is wanted of a matrix, and what may be used to find it.
#[derive(Clone, Copy)]
pub(crate) struct Solver<'a> {
    pub rule: KeepRule<'a>,
    pub whole_spectrum: bool,
    /// The arithmetic that formed the matrix.
    pub arithmetic: Arithmetic,
    /// Whether a matrix that is too coarse may end in [`Error::UnresolvedNoise`], to be formed again in f64.
    pub may_give_up: bool,
    /// Where the top-k solver may multiply by a large square matrix.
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

impl Spectrum {
    /// Whether f32 products cannot resolve a kept component, or the rest in all.
    pub fn is_faint(&self) -> bool {
        self.first_faint.is_some() || self.has_faint_noise
    }
}

/// What a solver returns, by falling value.
pub(crate) struct Eigenpairs {
    values: Vec<f64>,
    vectors: Mat<f64>,
    /// ‖Av − λv‖ from an iterative solver, and 0 from a dense one.
    residuals: Vec<f64>,
}

/// The solvers see only the indices that have variance, by falling variance, since they lose small
/// eigenvalues in any other order. They see the matrix scaled to about 1, so nothing overflows.
pub(crate) struct Eigenproblem<'a> {
    solver: Solver<'a>,
    order: Vec<usize>,
    without_variance: Vec<usize>,
    unit: f64,
    diagonal: Vec<f64>,
    shared_q: f64,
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

impl<'a> Eigenproblem<'a> {
    pub fn new(matrix: &Symmetric<'_>, mut solver: Solver<'a>) -> Self {
        let of = |i: usize| matrix.diagonal[i];
        let (mut order, without_variance): (Vec<_>, _) =
            (0..matrix.diagonal.len()).partition(|&i| of(i) > 0.0);
        // Sorting by the leading bits leaves standardized columns, tied but for rounding, in place.
        order.sort_by_key(|&i| std::cmp::Reverse((of(i) * 1.3).to_bits() >> 50));
        let unit = order.first().map_or(1.0, |&i| power_of_two(of(i)));
        let diagonal = order.iter().map(|&i| of(i) / unit).collect();
        solver.whole_spectrum |= matrix.is_graded;
        Self { solver, order, without_variance, unit, diagonal, shared_q: matrix.shared_q / unit }
    }

    /// All the eigenpairs, or only the wanted ones if that is quicker.
    pub fn decompose(&self, matrix: Symmetric<'_>) -> Result<Eigenpairs> {
        let fill = match matrix.form {
            Form::Entries(fill) => fill,
            Form::Products(multiply, search) => return self.by_products(&multiply, search),
        };
        #[cfg(feature = "test-hooks")]
        let _timer = stopwatch::Timer::start();
        let mut matrix = zero_mat(self.order.len(), self.order.len())?;
        fill(matrix.as_mut(), &self.order, self.unit.recip());
        let matrix = SquareMatrix::new(matrix);
        if let Some(pairs) = self.top_of_matrix(&matrix)? {
            return Ok(pairs);
        }
        let (matrix, order) = (matrix.into_entries(), self.order.len());
        if self.pays_to_foresee() && rounding::foresees_faint(matrix.as_ref(), self.surely_kept())? {
            return Err(Error::UnresolvedNoise);
        }
        if order < SMALLEST_TO_WATCH {
            dense::eigenpairs(matrix)
        } else {
            self.solver.rule.reporter.watch(|| dense::eigenpairs(matrix))
        }
    }

    /// Whether the dense solver is much of the job. In any other, a false alarm would cost more than a repeat of it.
    fn pays_to_foresee(&self) -> bool {
        let (order, rule) = (self.order.len(), self.solver.rule);
        let longer_side = rule.sample.rows.max(rule.features.len() as u64);
        self.solver.may_give_up && order >= SMALLEST_TO_FORESEE && longer_side <= 8 * order as u64
    }

    /// How many eigenvalues above 0 will be kept, as far as that is known before they are found.
    fn surely_kept(&self) -> usize {
        let most = self.order.len().min(self.solver.rule.largest_rank());
        match self.solver.rule.keep {
            Keep::Count(count) => count.min(most),
            Keep::All => most,
            _ => 0,
        }
    }

    fn by_products(&self, multiply: &Multiply<'_>, search: Search) -> Result<Eigenpairs> {
        let multiply = |vectors: MatRef<'_, f64>| {
            let images = multiply(self.in_original_order(vectors, vectors.ncols())?.as_ref())?;
            mat_from_fn(self.order.len(), images.ncols(), |i, j| images[(self.order[i], j)] / self.unit)
        };
        let tolerance = match (self.solver.arithmetic, self.solver.rule.accuracy) {
            (Arithmetic::F32, _) => Tolerance::SINGLE,
            (_, Accuracy::Single) => {
                Tolerance { attainable: Tolerance::DOUBLE.attainable, ..Tolerance::SINGLE }
            }
            _ => Tolerance::DOUBLE,
        };
        let (order, goal) = (self.order.len(), self.goal());
        let krylov = Krylov { order, multiply: &multiply, goal, tolerance, search, most: MOST_MATRIX_FREE };
        krylov.solve()?.ok_or(Error::NoConvergence)
    }

    fn goal(&self) -> Goal {
        match self.solver.rule.keep {
            Keep::Count(count) => Goal::Count(count),
            Keep::Variance(fraction) => Goal::Sum(self.solver.rule.variance_to_pass(fraction) / self.unit),
            _ => Goal::Count(self.order.len()),
        }
    }

    /// The wanted eigenpairs alone, if that is quicker than finding them all.
    fn top_of_matrix(&self, matrix: &SquareMatrix) -> Result<Option<Eigenpairs>> {
        if self.solver.whole_spectrum || self.order.len() < SMALLEST_FOR_KRYLOV {
            return Ok(None);
        }
        let Solver { rule: KeepRule { accuracy, .. }, gpu, .. } = self.solver;
        let on_gpu = |arithmetic| gpu.and_then(|gpu| gpu.multiplier(matrix.entries(), arithmetic));
        let search_in = |arithmetic, tolerance, on_gpu: Option<Box<Multiply<'_>>>| match on_gpu
            .map(|multiply| self.search(&multiply, arithmetic, tolerance))
        {
            None | Some(Err(Error::Gpu(GpuError::OutOfMemory))) => {
                self.search(&|vectors| matrix.times(vectors, arithmetic), arithmetic, tolerance)
            }
            Some(outcome) => outcome,
        };
        if accuracy == Accuracy::Double {
            return search_in(Arithmetic::F64, Tolerance::DOUBLE, on_gpu(Arithmetic::F64));
        }
        // These products are cheap, so a few more are spent on sharper components.
        let single = Tolerance { aim: 0.05, ..Tolerance::SINGLE };
        match search_in(Arithmetic::F32, single, on_gpu(Arithmetic::F32))? {
            // Products in f64 can resolve eigenvalues that are too small for these.
            Some(pairs) if !single.resolves(&pairs) => search_in(
                Arithmetic::F64,
                Tolerance { attainable: Tolerance::DOUBLE.attainable, ..single },
                None,
            ),
            outcome => Ok(outcome),
        }
    }

    fn search(
        &self,
        multiply: &Multiply<'_>,
        arithmetic: Arithmetic,
        tolerance: Tolerance,
    ) -> Result<Option<Eigenpairs>> {
        let (order, rule) = (self.order.len(), self.solver.rule);
        let krylov = Krylov {
            order,
            multiply: &|vectors| rule.reporter.check().and_then(|()| multiply(vectors)),
            goal: self.goal(),
            tolerance,
            search: Search::of_square(order, rule.keep, arithmetic),
            // Past a sixth, a flat spectrum costs more than it does the dense solver. One that reaches a fraction seldom is.
            most: order / if matches!(rule.keep, Keep::Variance(_)) { 4 } else { 6 },
        };
        Ok(krylov
            .solve()?
            .filter(|pairs| pairs.values.iter().all(|&value| value > FAINTEST_FOR_KRYLOV * pairs.values[0])))
    }

    /// By falling variance, with what rounding alone could explain last, and as 0.
    pub fn sort(&self, pairs: Eigenpairs) -> Result<Eigenpairs> {
        let Solver { rule, arithmetic, .. } = self.solver;
        rounding::with_noise_as_zero(pairs, &self.diagonal, self.shared_q, rule.largest_rank(), arithmetic)
    }

    /// As many of the sorted `pairs` as the rule says.
    pub fn keep(&self, pairs: Eigenpairs) -> Result<Spectrum> {
        let rule = self.solver.rule;
        let mut values: Vec<f64> = pairs.values.iter().map(|value| value * self.unit).collect();
        if values.len() == self.order.len() {
            values.resize(rule.size(), 0.0);
        }
        let kept = rule.count(&values)?;
        // These rules are swayed by the small variances too.
        let needed = if matches!(rule.keep, Keep::Mle | Keep::Denoise) { values.len() } else { kept };
        let first_faint = rounding::first_faint(&pairs, &self.diagonal, needed.min(rule.largest_rank()));
        let has_faint_noise = kept < rule.largest_rank().min(self.order.len())
            && rounding::is_rest_faint(&pairs, &self.diagonal, kept);
        let rank = values.iter().take(kept).take_while(|&&value| value > 0.0).count();
        let mut vectors = self.in_original_order(pairs.vectors.as_ref(), kept)?;
        for (column, &axis) in (pairs.values.len()..kept).zip(&self.without_variance) {
            vectors[(axis, column)] = 1.0;
        }
        Ok(Spectrum { values, vectors, rank, first_faint, has_faint_noise })
    }

    /// The first `count` of `vectors`, with zeros for the indices and columns that they lack.
    fn in_original_order(&self, vectors: MatRef<'_, f64>, count: usize) -> Result<Mat<f64>> {
        let mut original = zero_mat(self.order.len() + self.without_variance.len(), count)?;
        for (mut to, from) in original.col_iter_mut().zip(vectors.col_iter()) {
            for (&index, &value) in self.order.iter().zip(from.iter()) {
                to[index] = value;
            }
        }
        Ok(original)
    }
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
