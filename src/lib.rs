//! Principal component analysis on any GPU, with a fast CPU fallback.
//!
//! [`Pca`] holds the options, and fitting gives an immutable [`Model`]. Input is any [`Input`], and
//! a [`Stream`] takes it in batches.
//!
//! ```
//! use wgpca::nalgebra;
//!
//! let x = nalgebra::dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0; -2.0, -11.0_f32];
//! let (model, scores) = wgpca::Pca::new(1).fit_transform(&x)?;
//! assert_eq!(scores.shape(), (4, 1));
//! assert!(model.explained_variance_ratio()[0] > 0.79);
//! # Ok::<(), wgpca::Error>(())
//! ```
//!
//! The features `gpu` and `plot` are on by default. Without `gpu`, the crate builds with no wgpu.

#![cfg_attr(
    not(feature = "gpu"),
    allow(unreachable_code, dead_code, unused_variables, reason = "no GPU can exist")
)]

mod analysis;
mod backend;
mod data;
mod dataset;
mod error;
mod features;
mod file;
mod fit;
mod memory;
mod missing;
mod model;
mod moments;
mod options;
mod parallel;
mod pca;
mod plan;
#[cfg(feature = "plot")]
pub mod plot;
mod progress;
#[doc(hidden)]
pub mod reference;
mod routes;
mod spectrum;
mod stages;
mod standardizer;
mod stream;

pub use analysis::{Contributions, Limits, Reconstruction, RowStatistics};
#[cfg(feature = "gpu")]
#[doc(hidden)]
pub use backend::gpu::tuning;
#[cfg(feature = "gpu")]
pub use backend::gpu::{Gpu, GpuMatrix};
pub use data::{
    AnyInput, Element, Float, Input, Layout, Output, Score, Sparse, SparseIndex, View, ViewMut, Weighted,
};
pub use error::{Error, GpuError, Result};
#[doc(hidden)]
pub use file::Replacement;
pub use half::f16;
pub use missing::Convergence;
pub use model::Model;
pub use nalgebra;
pub use options::{Backend, Keep, Missing, Precision, Route, Scaling};
pub use parallel::Threads;
pub use pca::Pca;
pub use progress::Progress;
#[doc(hidden)]
pub use spectrum::stopwatch::take_eigensolver_time;
pub use stream::Stream;
#[cfg(feature = "gpu")]
pub use wgpu;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/gpu.md")]
#[doc = include_str!("../docs/analysis.md")]
struct Manual;
