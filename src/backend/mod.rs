//! The few operations that touch all the data, and the two machines that run them.

mod cpu;
#[cfg_attr(not(feature = "gpu"), path = "no_gpu.rs")]
pub mod gpu;
mod hardware;
mod passes;
mod placed;

pub(crate) use cpu::{IncompleteRows, Residuals, SquareMatrix, Statistic, gram_of};
pub(crate) use hardware::Hardware;
pub(crate) use passes::{AffineMap, Basis, FeatureAxis, Multiply, Operator, Passes, RUN, SLAB, Side};
pub(crate) use placed::{Place, PlacedBlock};
