//! Which route a job takes and where it runs. Everything here is a pure function.

mod gpu;
mod search;

pub use gpu::{CpuRates, GpuRates};
pub(crate) use gpu::{repays_a_look, saving};
use search::dense_vectors;
pub(crate) use search::{Search, SparseSquare};

use crate::{
    Backend, Error, Keep, Precision, Result, Route,
    data::{Arithmetic, Kind, Shape},
    dataset::Sample,
    options::Options,
};

/// The largest square matrix that is ever formed. One copy takes 2 GiB.
pub(crate) const MAX_ORDER: usize = 16_384;

/// The most components that the matrix-free route looks for.
pub(crate) const MOST_MATRIX_FREE: usize = 1_024;

/// Variances divide by the total less 1, which for weights that were scaled to add up to 1 is rounding error.
const LEAST_WEIGHT: f64 = 1.001;

pub(crate) fn check_sample(sample: Sample) -> Result<()> {
    match sample {
        Sample { rows: rows @ 0..2, .. } => Err(Error::TooFewRows { rows: rows as usize }),
        Sample { weight: total @ ..=LEAST_WEIGHT, .. } => Err(Error::TooLittleWeight { total }),
        _ => Ok(()),
    }
}

pub(crate) fn check_order(order: usize) -> Result<()> {
    if order > MAX_ORDER { Err(Error::TooLarge { order }) } else { Ok(()) }
}

pub(crate) fn check_fit(columns: usize, sample: Sample, options: &Options) -> Result<()> {
    options.check(columns)?;
    check_sample(sample)?;
    if options.keep == Keep::Mle && sample.size(columns) < columns {
        return Err(Error::Unsupported("the rule `mle` with fewer rows than columns"));
    }
    options.keep.check(sample.size(columns))
}

/// How a fit will run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub route: Route,
    pub work: Work,
    pub search: Search,
}

/// Plans the fit of a dense matrix, or of a sparse one with this many `stored` values.
pub(crate) fn fit(
    shape: Shape,
    kind: Kind,
    stored: Option<usize>,
    sample: Sample,
    options: &Options,
    with_scores: bool,
) -> Result<Plan> {
    check_fit(shape.columns, sample, options)?;
    let order = shape.rows.min(shape.columns);
    let count = expected_count(shape, options.keep);
    let search = stored.map_or(Search::dense(shape, count), |stored| Search::sparse(shape, stored, count));
    let is_matrix_free = match options.keep {
        _ if options.whole_spectrum => false,
        Keep::Count(count) => count <= MOST_MATRIX_FREE && (order > MAX_ORDER || search.is_promising),
        Keep::Variance(_) => order > MAX_ORDER,
        _ => false,
    };
    let route = if is_matrix_free { Route::MatrixFree } else { square_route(shape)? };
    let mut work = Work::fit(shape, kind, route, options);
    if expects_redo(shape, options) {
        work.arithmetic = Arithmetic::F64;
    }
    let work = if with_scores { work.then_project(shape, count) } else { work };
    Ok(Plan { route, work, search })
}

/// f32 seldom resolves the last eigenvalues of nearly square data whose columns are correlated.
/// A redo would repeat the eigensolver, which is most of such a job, while f64 adds little to it.
fn expects_redo(shape: Shape, options: &Options) -> bool {
    let (order, longer) = (shape.rows.min(shape.columns), shape.rows.max(shape.columns));
    let may_choose = options.precision == Precision::Auto && options.backend != Backend::Gpu;
    may_choose && options.keep == Keep::All && order >= 128 && longer <= 2 * order
}

/// The route through the smaller square matrix.
pub(crate) fn square_route(shape: Shape) -> Result<Route> {
    check_order(shape.rows.min(shape.columns))?;
    Ok(if shape.rows < shape.columns { Route::Gram } else { Route::Covariance })
}

/// The arithmetic of the first attempt.
fn arithmetic(precision: Precision, kind: Kind) -> Arithmetic {
    match (precision, kind) {
        (Precision::Double, _) | (Precision::Auto, Kind::F64) => Arithmetic::F64,
        _ => Arithmetic::F32,
    }
}

/// What a job costs, whichever machine runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    input_bytes: f64,
    output_bytes: f64,
    /// Of a square matrix that a GPU would send back.
    square_bytes: f64,
    flops: f64,
    /// The calls that it is spread over.
    calls: f64,
    /// How often it reads the data.
    pub passes: usize,
    pub arithmetic: Arithmetic,
}

impl Work {
    /// One pass that only reads the data.
    pub fn read(shape: Shape, kind: Kind, precision: Precision) -> Self {
        let input_bytes = values(shape) * kind.bytes() as f64;
        Self {
            input_bytes,
            output_bytes: 0.0,
            square_bytes: 0.0,
            flops: 0.0,
            calls: 1.0,
            passes: 1,
            arithmetic: arithmetic(precision, kind),
        }
    }

    pub fn fit(shape: Shape, kind: Kind, route: Route, options: &Options) -> Self {
        let count = expected_count(shape, options.keep);
        let (passes, flops_a_value, order) = match route {
            Route::Covariance => (1, shape.columns, shape.columns),
            Route::Gram => (3, shape.rows + 2 * count, shape.rows),
            Route::MatrixFree => (dense_vectors(count) / 16, 4 * dense_vectors(count), 0),
        };
        Self {
            passes,
            flops: values(shape) * flops_a_value as f64,
            square_bytes: (order as f64).powi(2) / 2.0 * Arithmetic::of(kind).kind().bytes() as f64,
            ..Self::read(shape, kind, options.precision)
        }
    }

    /// Adds a last pass that maps each row to `width` values.
    pub fn then_project(self, shape: Shape, width: usize) -> Self {
        Self { passes: self.passes + 1, ..self }.projecting(shape, width)
    }

    /// Maps each row to `width` values on the way.
    pub fn projecting(self, shape: Shape, width: usize) -> Self {
        let output_bytes = shape.rows as f64 * (width * self.arithmetic.kind().bytes()) as f64;
        Self { output_bytes, flops: self.flops + 2.0 * values(shape) * width as f64, ..self }
    }

    /// This many calls like it, one after the other.
    pub fn times(self, calls: f64) -> Self {
        let [input_bytes, output_bytes, square_bytes, flops, calls] =
            [self.input_bytes, self.output_bytes, self.square_bytes, self.flops, self.calls]
                .map(|each| each * calls);
        Self { input_bytes, output_bytes, square_bytes, flops, calls, ..self }
    }

    pub fn in_arithmetic(self, arithmetic: Arithmetic) -> Self {
        Self { arithmetic, ..self }
    }

    /// Adds a last pass that writes the data out again.
    pub fn then_copy(self) -> Self {
        Self { passes: self.passes + 1, output_bytes: self.input_bytes, ..self }
    }
}

fn values(shape: Shape) -> f64 {
    shape.rows as f64 * shape.columns as f64
}

fn expected_count(shape: Shape, keep: Keep) -> usize {
    match keep {
        Keep::Count(count) => count,
        Keep::All => shape.rows.min(shape.columns),
        _ => shape.rows.min(shape.columns).div_ceil(4),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(rows: usize, columns: usize, options: &Options) -> Result<Plan> {
        fit(Shape { rows, columns }, Kind::F32, None, Sample::unweighted(rows as u64), options, false)
    }

    fn route_of(rows: usize, columns: usize, keep: Keep) -> Result<Route> {
        Ok(plan(rows, columns, &Options::new(keep))?.route)
    }

    #[test]
    fn all_components_of_nearly_square_data_start_in_f64_unless_the_caller_chose() {
        let all = || Options::new(Keep::All);
        let arithmetic = |rows, options| plan(rows, 1_000, &options).unwrap().work.arithmetic;
        assert_eq!(arithmetic(1_500, all()), Arithmetic::F64);
        assert_eq!(arithmetic(9_000, all()), Arithmetic::F32);
        assert_eq!(arithmetic(1_500, Options::new(Keep::Count(5))), Arithmetic::F32);
        assert_eq!(arithmetic(1_500, Options { precision: Precision::Single, ..all() }), Arithmetic::F32);
        assert_eq!(arithmetic(1_500, Options { backend: Backend::Gpu, ..all() }), Arithmetic::F32);
    }

    #[test]
    fn the_route_follows_the_shape() {
        assert_eq!(route_of(1_000_000, 128, Keep::Count(16)), Ok(Route::Covariance));
        assert_eq!(route_of(20_000, 2_048, Keep::Count(32)), Ok(Route::Covariance));
        assert_eq!(route_of(1_000, 500_000, Keep::Count(10)), Ok(Route::Gram));
        assert_eq!(route_of(50_000, 20_000, Keep::Count(50)), Ok(Route::MatrixFree));
        assert_eq!(route_of(50_000, 20_000, Keep::Variance(0.5)), Ok(Route::MatrixFree));
    }

    #[test]
    fn a_job_past_the_limit_is_refused() {
        assert_eq!(route_of(50_000, 20_000, Keep::All), Err(Error::TooLarge { order: 20_000 }));
        assert_eq!(route_of(50_000, 20_000, Keep::Count(5_000)), Err(Error::TooLarge { order: 20_000 }));
    }
}
