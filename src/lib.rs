//! Principal component analysis on any GPU, with a fast CPU fallback.
//!
//! [`Pca`] holds the options, and fitting gives an immutable [`Model`]. Input is any [`Input`].
//! Data that is too large to hold comes in batches of rows, through a [`Stream`] or
//! [`Pca::fit_batches`], or in blocks of columns, through [`Pca::fit_columns`].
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
//! The features `gpu`, `plink` and `plot` are on by default. Without `gpu`, the crate builds with no wgpu.
//! The features `ndarray`, `faer`, `linfa` and `serde` make it work with those crates.

#![cfg_attr(
    not(feature = "gpu"),
    allow(unreachable_code, dead_code, unused_variables, reason = "no GPU can exist")
)]
#![cfg_attr(
    all(feature = "gpu", not(feature = "plink")),
    allow(dead_code, reason = "only file sets join and select variants")
)]

mod backend;
mod data;
mod error;
mod file;
mod fit;
#[cfg(feature = "linfa")]
mod linfa;
mod model;
mod options;
mod pca;
mod plan;
mod runtime;
mod spectrum;
mod stats;

#[cfg(feature = "plink")]
pub mod plink;
#[cfg(feature = "plot")]
pub mod plot;

#[cfg(all(feature = "gpu", feature = "test-hooks"))]
pub use backend::gpu::hooks as tuning;
#[cfg(feature = "gpu")]
pub use backend::gpu::{Gpu, GpuMatrix};
pub use data::{
    AnyInput, Element, Float, Genotypes, Input, Layout, Output, Score, Sparse, SparseIndex, View, ViewMut,
    Weighted,
};
pub use error::{Error, GpuError, Result};
pub use file::Replacement;
pub use fit::{ColumnPass, Stream};
pub use half::{bf16, f16};
pub use model::{Contributions, Convergence, Limits, Model, Parts, Reconstruction, RowStatistics};
pub use nalgebra;
pub use options::{Backend, Keep, Missing, Precision, Route, Scaling};
pub use pca::Pca;
pub use runtime::{Progress, Threads};
#[cfg(feature = "test-hooks")]
pub use spectrum::stopwatch::take_eigensolver_time;
#[cfg(feature = "gpu")]
pub use wgpu;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/gpu.md")]
#[doc = include_str!("../docs/analysis.md")]
struct Manual;
