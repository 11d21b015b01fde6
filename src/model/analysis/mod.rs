//! What people work out after the fit. All of it is in the model's scaled units, unless it says
//! otherwise, and none of it depends on whitening.

mod denoise;
mod limits;
mod outliers;
mod probabilistic;
mod reading;
mod rows;

pub use denoise::Reconstruction;
pub use limits::Limits;
pub use outliers::{Contributions, RowStatistics};
