//! Statistics of columns that merge exactly, and the scaling that follows from them.

mod features;
mod moments;
mod partial;
mod standardizer;

pub(crate) use features::{Feature, covariance, features, fill_needs_f64, fills_need_f64, fit_f32};
pub use moments::{Column, ColumnStats, Mean, Moments, Summary};
pub(crate) use partial::{LARGEST_VALUE, Partial};
pub use standardizer::{Standardizer, Terms, power_of_two, reciprocal};
