//! One file for each kernel, which alone knows its parameters, bindings and workgroups.

pub mod column_stats;
pub mod covariance;
pub mod expand;
pub mod project;
pub mod reduce;
pub mod squares;
pub mod standardize;

/// What a value counts as, in operations, in a kernel that is bound by memory.
const WORK_A_VALUE: usize = 16;
