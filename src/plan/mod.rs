//! Every decision about a job: its route, its backend, its arithmetic and the size of its blocks.
//! They are pure functions of the job and of measured rates.

mod arithmetic;
mod backend;
mod blocks;
mod checks;
mod cost;
mod search;

pub(crate) use arithmetic::arithmetic_of_map;
pub use backend::{CpuRates, GpuRates};
pub(crate) use backend::{Wish, hoped_saving, repays_a_look, saving, wish};
pub(crate) use blocks::*;
pub(crate) use checks::{check_fit, check_genotypes, check_order, check_sample};
pub(crate) use cost::Cost;
pub(crate) use search::{Pace, Search, SparseWay};

use crate::{
    Error, Keep, Precision, Result, Route,
    data::{Arithmetic, Kind, Sample, Shape},
    error::MAX_ORDER,
    options::Options,
};

/// The most components that the matrix-free route looks for.
pub(crate) const MOST_MATRIX_FREE: usize = 1_024;

/// How a source's data is cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Blocks {
    One,
    OfRows,
    OfColumns,
}

/// What a plan knows of the data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub shape: Shape,
    pub sample: Sample,
    pub kind: Kind,
    /// How many values it stores, if it is sparse.
    pub stored: Option<usize>,
    pub blocks: Blocks,
    pub can_be_read_again: bool,
    /// Whether the caller has asked for a redo from the start.
    pub starts_in_f64: bool,
}

/// How one attempt at a fit will run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub outline: Outline,
    pub route: Route,
    /// Whether the Gram route takes the columns in bands of like variance.
    pub in_bands: bool,
    pub is_redo: bool,
    pub cost: Cost,
    pub search: Search,
}

impl Outline {
    /// Of dense data that can be read again.
    pub fn new(shape: Shape, sample: Sample, kind: Kind, blocks: Blocks) -> Self {
        Self { shape, sample, kind, stored: None, blocks, can_be_read_again: true, starts_in_f64: false }
    }
}

impl Plan {
    pub fn new(outline: Outline, options: &Options) -> Result<Self> {
        let Outline { shape, sample, kind, stored, blocks, .. } = outline;
        check_fit(shape.columns, sample, options)?;
        let count = cost::expected_count(shape, options.keep);
        let (square, order) = square_route(outline);
        let arithmetic = if outline.starts_in_f64 {
            Arithmetic::F64
        } else {
            arithmetic::first_arithmetic(options.precision, kind)
        };
        let search = match stored {
            Some(stored) => Search::sparse(shape, stored, count),
            None if kind == Kind::Calls => Search::genotypes(shape, order, count, arithmetic),
            None => Search::dense(
                shape,
                order,
                count,
                arithmetic,
                kind.bits() == 8 && square == Route::Covariance,
            ),
        };
        let keeps_moments = options.resumable && stored.is_none() && square == Route::Covariance;
        let is_matrix_free = match options.keep {
            _ if options.whole_spectrum || blocks == Blocks::OfRows => false,
            Keep::Count(count) if count > MOST_MATRIX_FREE => false,
            // Each product reads the data, which is cheap only if it is at hand.
            Keep::Count(_) => {
                order > MAX_ORDER
                    || (blocks == Blocks::One && !keeps_moments && search.is_promising(order, count))
            }
            Keep::Variance(_) => order > MAX_ORDER,
            _ => false,
        };
        let route = if is_matrix_free { Route::MatrixFree } else { check_order(order).map(|()| square)? };
        let cost = Cost::fit(shape, kind, route, options).in_arithmetic(arithmetic);
        Ok(Self { outline, route, in_bands: false, is_redo: false, cost, search })
    }

    /// The next attempt after f32 left something unresolved, if there can be one.
    pub fn redo(self, options: &Options) -> Option<Self> {
        let is_allowed =
            options.precision == Precision::Auto && self.outline.can_be_read_again && !self.is_redo;
        is_allowed.then_some(Self { is_redo: true, cost: self.cost.in_arithmetic(Arithmetic::F64), ..self })
    }

    /// Whether this is a matrix-free attempt with the covariance to fall back on.
    pub fn can_take_covariance(&self) -> bool {
        self.route == Route::MatrixFree
            && matches!(square_route(self.outline), (Route::Covariance, ..=MAX_ORDER))
    }

    /// The next attempt after this one ended in `error`, or else that error.
    pub fn after(self, error: Error, options: &Options) -> Result<Self> {
        match (self.route, &error, square_route(self.outline)) {
            // A flat spectrum converges slowly, and by now the square matrix costs less.
            // Only that matrix resolves small columns beside far larger ones.
            (Route::MatrixFree, Error::NoConvergence | Error::MixedUnits, (route, ..=MAX_ORDER)) => {
                Ok(Self { route, ..self })
            }
            // Only the covariance leaves a row of weight 0 out before its values can overflow.
            (_, Error::OutOfRange, _) if self.can_take_covariance() => {
                Ok(Self { route: Route::Covariance, ..self })
            }
            (Route::Gram, Error::MixedUnits, _) if !self.in_bands => Ok(Self { in_bands: true, ..self }),
            (_, Error::UnresolvedNoise, _) => self.redo(options).ok_or(error),
            _ => Err(error),
        }
    }
}

/// The route through the square matrix that the blocks add up to, or else the smaller one, and its order.
fn square_route(Outline { shape, blocks, .. }: Outline) -> (Route, usize) {
    let is_gram = blocks == Blocks::OfColumns || (blocks == Blocks::One && shape.rows < shape.columns);
    if is_gram { (Route::Gram, shape.rows) } else { (Route::Covariance, shape.columns) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(rows: usize, columns: usize, blocks: Blocks) -> Outline {
        Outline::new(Shape { rows, columns }, Sample::unweighted(rows as u64), Kind::F32, blocks)
    }

    fn plan(rows: usize, columns: usize, options: &Options) -> Result<Plan> {
        Plan::new(outline(rows, columns, Blocks::One), options)
    }

    fn route_of(rows: usize, columns: usize, keep: Keep) -> Result<Route> {
        Ok(plan(rows, columns, &Options::new(keep))?.route)
    }

    #[test]
    fn the_route_follows_the_shape() {
        assert_eq!(route_of(1_000_000, 128, Keep::Count(16)), Ok(Route::Covariance));
        assert_eq!(route_of(20_000, 1_024, Keep::Count(32)), Ok(Route::Covariance));
        assert_eq!(route_of(1_000, 500_000, Keep::Count(10)), Ok(Route::Gram));
        assert_eq!(route_of(50_000, 20_000, Keep::Count(50)), Ok(Route::MatrixFree));
        assert_eq!(route_of(50_000, 20_000, Keep::Variance(0.5)), Ok(Route::MatrixFree));
    }

    #[test]
    fn blocks_take_the_route_that_reads_them_least() {
        let route = |rows, columns, blocks| {
            Plan::new(outline(rows, columns, blocks), &Options::new(Keep::Count(5))).unwrap().route
        };
        assert_eq!(route(15_000, 16_000, Blocks::One), Route::MatrixFree);
        assert_eq!(route(15_000, 16_000, Blocks::OfRows), Route::Covariance);
        assert_eq!(route(16_000, 15_000, Blocks::OfColumns), Route::Gram);
        assert_eq!(route(50_000, 1_000_000, Blocks::OfColumns), Route::MatrixFree);
    }

    #[test]
    fn a_job_past_the_limit_is_refused() {
        assert_eq!(route_of(50_000, 20_000, Keep::All), Err(Error::TooLarge { order: 20_000 }));
        assert_eq!(route_of(50_000, 20_000, Keep::Count(5_000)), Err(Error::TooLarge { order: 20_000 }));
    }
}
