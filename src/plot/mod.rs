//! Plots as self-contained SVG: of the variances ([`scree()`]), the rows ([`Scatter`]) and the [`Features`].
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

mod arrows;
mod canvas;
mod cloud;
mod features;
mod names;
mod panel;
mod running;
mod scatter;
mod scree;
mod supplementary;

pub use cloud::{Cloud, Row};
pub use features::Features;
pub use scatter::Scatter;
pub use scree::scree;
pub use supplementary::Supplementary;

use crate::{Error, Model};

/// Writes a plot atomically: after a failure, an earlier file is still whole.
pub fn save(path: impl AsRef<std::path::Path>, svg: &str) -> crate::Result<()> {
    crate::file::write(path.as_ref(), svg.as_bytes())
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
const PALETTE: [&str; 7] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

/// How many components are shown in pairs, and as curves.
const LEADING: usize = 4;
const NOT_ON_HOST: &str = "plots of scores that are not a dense matrix on the host";

fn check_component(model: &Model, component: usize) -> crate::Result<()> {
    let most = model.n_components();
    (component < most).ok_or(Error::BadComponentCount { asked: component.saturating_add(1), most })
}

/// Of `count` things, the indices of the `most` that have the largest weights, the largest first.
pub fn largest(most: usize, count: usize, weight: impl Fn(usize) -> f64) -> Vec<usize> {
    let by_weight = |a: &usize, b: &usize| weight(*b).total_cmp(&weight(*a)).then(a.cmp(b));
    let mut indices: Vec<usize> = (0..count).collect();
    if indices.len() > most {
        indices.select_nth_unstable_by(most, by_weight);
        indices.truncate(most);
    }
    indices.sort_by(by_weight);
    indices
}

#[cfg(test)]
mod tests;
