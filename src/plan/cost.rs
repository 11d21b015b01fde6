//! The bytes and operations of a job.

use super::{
    arithmetic::first_arithmetic,
    search::{LOOKUP, OPERATION, dense_block, expected_vectors},
};
use crate::{
    Keep, Precision, Route,
    data::{Arithmetic, Kind, Shape, Storage},
    options::Options,
};

/// What writing a cell of sparse data out on a GPU, and reading it again, counts as in operations.
const EXPANDING: f64 = 100.0;
/// How much longer the CPU takes over a stored value than over a dense one, and at most over a cell.
const SPARSE_SLOWDOWN: f64 = 12.0;
const MOST_SPARSE_SLOWDOWN: f64 = 3.0;

/// What a job costs, whichever machine runs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(super) input_bytes: f64,
    pub(super) output_bytes: f64,
    /// Of a square matrix that a GPU would send back.
    pub(super) square_bytes: f64,
    pub(super) flops: f64,
    /// What each of those counts as on the CPU, which has shortcuts for some encodings.
    pub(super) cpu_share: f64,
    /// The calls that it is spread over.
    pub(super) calls: f64,
    /// How often it reads the data.
    pub passes: usize,
    pub arithmetic: Arithmetic,
}

impl Cost {
    /// One pass that only reads the data.
    pub fn read(shape: Shape, kind: Kind, precision: Precision) -> Self {
        let input_bytes = shape.values() as f64 * kind.bits() as f64 / 8.0;
        Self {
            input_bytes,
            output_bytes: 0.0,
            square_bytes: 0.0,
            flops: 0.0,
            cpu_share: 1.0,
            calls: 1.0,
            passes: 1,
            arithmetic: first_arithmetic(precision, kind),
        }
    }

    pub fn fit(shape: Shape, kind: Kind, route: Route, options: &Options) -> Self {
        let count = expected_count(shape, options.keep);
        let (passes, flops_a_value, order) = match route {
            Route::Covariance => (1, shape.columns, shape.columns),
            Route::Gram => (3, shape.rows + 2 * count, shape.rows),
            Route::MatrixFree => {
                let vectors = expected_vectors(dense_block(count), count);
                (2 * vectors / dense_block(count), 4 * vectors, 0)
            }
        };
        Self {
            passes,
            flops: shape.values() as f64 * flops_a_value as f64,
            square_bytes: (order as f64).powi(2) / 2.0 * Arithmetic::of(kind).kind().bytes() as f64,
            ..Self::read(shape, kind, options.precision)
        }
    }

    /// Adds a last pass that maps each row to its scores.
    pub fn then_project(self, shape: Shape, keep: Keep) -> Self {
        Self { passes: self.passes + 1, ..self }.projecting(shape, expected_count(shape, keep))
    }

    /// Maps each row to `width` values on the way.
    pub fn projecting(self, shape: Shape, width: usize) -> Self {
        let output_bytes = shape.rows as f64 * (width * self.arithmetic.kind().bytes()) as f64;
        Self { output_bytes, flops: self.flops + 2.0 * shape.values() as f64 * width as f64, ..self }
    }

    /// For data that is stored like `x`. A GPU multiplies the zeros of sparse data too.
    pub fn in_encoding(self, x: Storage<'_>) -> Self {
        match x {
            Storage::Genotypes(_) => Self { cpu_share: LOOKUP / OPERATION, ..self },
            Storage::Sparse(sparse) => {
                let (cells, stored) = (x.shape().values() as f64, sparse.stored() as f64);
                let on_cpu = self.flops * (SPARSE_SLOWDOWN * stored / cells).min(MOST_SPARSE_SLOWDOWN);
                let flops = self.flops + EXPANDING * cells * self.passes as f64;
                let input_bytes = stored * (size_of::<u32>() + x.kind().bytes()) as f64;
                Self { input_bytes, flops, cpu_share: on_cpu / flops, ..self }
            }
            Storage::Host(_) | Storage::Device(_) => self,
        }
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

pub(super) fn expected_count(shape: Shape, keep: Keep) -> usize {
    match keep {
        Keep::Count(count) => count,
        Keep::All => shape.rows.min(shape.columns),
        _ => shape.rows.min(shape.columns).div_ceil(4),
    }
}
