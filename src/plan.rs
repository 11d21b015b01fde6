//! Which route a job takes and where it runs. Everything here is a pure function.

use crate::{
    Error, Keep, Precision, Result, Route,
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
    /// The vectors that the matrix-free route multiplies at once.
    pub block: usize,
    /// The most that it may multiply: as many as cost what the square matrix would, where that is
    /// there to fall back on.
    pub budget: usize,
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
    // What a vector costs, beside one row of the square matrix. Sparse work is scattered and slow.
    let (block, vector_cost) = match stored {
        None => (32, 6.0),
        Some(stored) => (16, 20.0 * (stored + 4 * (shape.rows + shape.columns)) as f64 / values(shape)),
    };
    let budget = if order > MAX_ORDER { 1 << 15 } else { (order as f64 / vector_cost) as usize };
    let is_cheaper = |count| order > MAX_ORDER || 2 * vectors_to_converge(count) < budget;
    let is_matrix_free = match options.keep {
        _ if options.whole_spectrum => false,
        Keep::Count(count) => count <= MOST_MATRIX_FREE && is_cheaper(count),
        Keep::Variance(_) => order > MAX_ORDER,
        _ => false,
    };
    let route = if is_matrix_free { Route::MatrixFree } else { square_route(shape)? };
    let work = Work::fit(shape, kind, route, options);
    let work = if with_scores { work.then_project(shape, expected_count(shape, options.keep)) } else { work };
    Ok(Plan { route, work, block, budget })
}

/// The route through the smaller square matrix.
pub(crate) fn square_route(shape: Shape) -> Result<Route> {
    check_order(shape.rows.min(shape.columns))?;
    Ok(if shape.rows < shape.columns { Route::Gram } else { Route::Covariance })
}

/// About how many vectors the matrix-free route multiplies, if the spectrum is not flat.
fn vectors_to_converge(count: usize) -> usize {
    256 + 4 * count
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
    flops: f64,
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
            flops: 0.0,
            passes: 1,
            arithmetic: arithmetic(precision, kind),
        }
    }

    pub fn fit(shape: Shape, kind: Kind, route: Route, options: &Options) -> Self {
        let count = expected_count(shape, options.keep);
        let (passes, flops_a_value) = match route {
            Route::Covariance => (1, shape.columns),
            Route::Gram => (3, shape.rows + 2 * count),
            Route::MatrixFree => (vectors_to_converge(count) / 16, 4 * vectors_to_converge(count)),
        };
        Self {
            passes,
            flops: values(shape) * flops_a_value as f64,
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

/// A GPU, as the cost model sees it. Rates are a second, and `flops` is for f32.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GpuSpeed {
    /// Seconds to make the device and compile the kernels.
    pub start_up: f64,
    /// Seconds for the smallest job.
    pub latency: f64,
    /// Bytes from the host to the device.
    pub upload: f64,
    /// Bytes from the device to the host.
    pub readback: f64,
    /// Floating-point operations of the covariance kernel.
    pub flops: f64,
    /// The bytes of data that stay on the device from one pass to the next.
    pub memory: f64,
    /// How many times slower f64 is, if the GPU has it.
    pub f64_slowdown: Option<f64>,
}

impl GpuSpeed {
    /// Cautious assumptions, not measurements. The `sweep` benchmark prints a machine's own.
    pub(crate) const DISCRETE: Self = Self {
        start_up: 0.5,
        latency: 2e-3,
        upload: 8e9,
        readback: 6e9,
        flops: 6e12,
        memory: 4e9,
        f64_slowdown: Some(32.0),
    };
    pub(crate) const INTEGRATED: Self = Self { start_up: 0.3, flops: 8e11, memory: 2e9, ..Self::DISCRETE };
}

/// One core with AVX2, and the memory that all cores share.
const CORE_FLOPS: f64 = 4e10;
const CORE_BANDWIDTH: f64 = 1e10;
const MEMORY_BANDWIDTH: f64 = 6e10;

/// Whether `gpu` is expected to finish host data before `cores` cores would.
pub(crate) fn gpu_wins(work: Work, gpu: GpuSpeed, is_started: bool, cores: usize) -> bool {
    let (cpu_slowdown, gpu_slowdown) = match work.arithmetic {
        Arithmetic::F32 => (1.0, 1.0),
        Arithmetic::F64 => (2.0, gpu.f64_slowdown.unwrap_or(f64::INFINITY)),
    };
    let cores = cores as f64;
    let traffic = work.input_bytes * work.passes as f64 + work.output_bytes;
    let on_cpu = work.flops * cpu_slowdown / (cores * CORE_FLOPS)
        + traffic / (cores * CORE_BANDWIDTH).min(MEMORY_BANDWIDTH);
    let uploaded = work.input_bytes + (work.input_bytes - gpu.memory).max(0.0) * (work.passes - 1) as f64;
    let on_gpu = if is_started { 0.0 } else { gpu.start_up }
        + gpu.latency
        + uploaded / gpu.upload
        + work.output_bytes / gpu.readback
        + work.flops * gpu_slowdown / gpu.flops;
    on_gpu < on_cpu
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route_of(rows: usize, columns: usize, keep: Keep) -> Result<Route> {
        Ok(fit(
            Shape { rows, columns },
            Kind::F32,
            None,
            Sample::unweighted(rows as u64),
            &Options::new(keep),
            false,
        )?
        .route)
    }

    fn wins(rows: usize, columns: usize, kind: Kind, gpu: GpuSpeed, is_started: bool) -> bool {
        let (shape, options) = (Shape { rows, columns }, Options::new(Keep::Count(2)));
        gpu_wins(Work::fit(shape, kind, Route::Covariance, &options), gpu, is_started, 8)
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

    #[test]
    fn small_and_memory_bound_jobs_stay_on_the_cpu() {
        assert!(!wins(178, 13, Kind::F32, GpuSpeed::DISCRETE, true));
        assert!(!wins(40_000_000, 16, Kind::F32, GpuSpeed::DISCRETE, true));
    }

    #[test]
    fn start_up_counts_until_it_is_paid() {
        assert!(!wins(20_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, false));
        assert!(wins(20_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, true));
        assert!(wins(200_000, 2_048, Kind::F32, GpuSpeed::DISCRETE, false));
    }

    #[test]
    fn f64_never_goes_to_a_gpu_without_it() {
        let gpu = GpuSpeed { f64_slowdown: Some(2.0), ..GpuSpeed::DISCRETE };
        assert!(wins(200_000, 2_048, Kind::F64, gpu, true));
        assert!(!wins(200_000, 2_048, Kind::F64, GpuSpeed { f64_slowdown: None, ..gpu }, true));
    }
}
