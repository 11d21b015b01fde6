//! Scree plots, score plots and biplots, as self-contained SVG.
//!
//! ```
//! use wgpca::{Pca, plot};
//!
//! let x = nalgebra::dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0; -2.0, -11.0_f32];
//! let (model, scores) = Pca::new(2).fit_transform(&x)?;
//! let scree = plot::scree(&model);
//! let biplot = plot::Scatter::new(&model, &scores)?
//!     .labels(&["ripe", "ripe", "green", "green"])?
//!     .arrows(&["sugar", "weight"])?
//!     .to_svg();
//! assert!(scree.starts_with("<svg") && biplot.contains("sugar"));
//! # Ok::<(), wgpca::Error>(())
//! ```

mod canvas;
mod scatter;
mod scree;

pub use scatter::Scatter;
pub use scree::scree;

/// Writes a plot atomically: after a failure, an earlier file is still whole.
pub fn save(path: impl AsRef<std::path::Path>, svg: &str) -> crate::Result<()> {
    crate::file::write(path.as_ref(), svg.as_bytes())
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

#[cfg(test)]
mod tests;
