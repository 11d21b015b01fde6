//! PCA.

#![cfg_attr(not(feature = "gpu"), allow(unreachable_code, dead_code, reason = "no GPU can exist"))]

mod backend;
mod data;
mod error;
mod features;
mod model;
mod moments;
mod options;
mod parallel;
mod pca;
mod plan;
#[cfg(feature = "plot")]
pub mod plot;
pub mod reference;
mod routes;
mod spectrum;
mod standardizer;

#[cfg(feature = "gpu")]
#[doc(hidden)]
pub use backend::gpu::tuning;
#[cfg(feature = "gpu")]
pub use backend::gpu::{Gpu, GpuMatrix};
pub use data::{Element, Float, Input, Layout, Output, Score, View, ViewMut};
pub use error::{Error, GpuError, Result};
pub use half::f16;
pub use model::Model;
pub use nalgebra;
pub use options::{Backend, Keep, Precision, Route, Scaling};
pub use pca::Pca;
#[doc(hidden)]
pub use spectrum::stopwatch::take_eigensolver_time;
#[cfg(feature = "gpu")]
pub use wgpu;
