//! The plots of a fit.

use anyhow::{Result, ensure};
use wgpca::{Limits, Model, plot};

use super::{Survey, feature_names};

/// The report's tables have this many components, and those of `--axes`.
const TABULATED: usize = 6;

/// What is drawn of a model.
pub struct Subjects {
    /// Its components up to the last that is shown.
    pub leading: Model,
    /// Those for T² and Q.
    pub monitored: Model,
    /// Counted from 0.
    pub axes: Option<(usize, usize)>,
}

impl Subjects {
    pub fn of(model: &Model, axes: Option<(usize, usize)>) -> Result<Self> {
        let (kept, needed) = (model.n_components(), axes.map_or(0, |(across, up)| across.max(up) + 1));
        ensure!(needed <= kept, "--axes asks for component {needed}, but the fit keeps {kept}");
        Ok(Self {
            leading: model.truncate(kept.min(TABULATED).max(needed))?,
            monitored: model.for_monitoring()?,
            axes,
        })
    }

    pub fn tabulated(&self) -> Vec<usize> {
        let is_an_axis =
            |component| self.axes.is_some_and(|(across, up)| component == across || component == up);
        (0..self.leading.n_components())
            .filter(|&component| component < TABULATED || is_an_axis(component))
            .collect()
    }
}

pub struct Pictures {
    pub scree: String,
    pub scores: String,
    pub biplot: String,
    pub pairs: String,
    pub outliers: String,
    pub circle: String,
    pub curves: String,
    /// Whether the features look like the points of a spectrum.
    pub are_ordered: bool,
}

impl Pictures {
    pub const FILES: [&str; 7] =
        ["scree.svg", "scores.svg", "biplot.svg", "pairs.svg", "outliers.svg", "circle.svg", "curves.svg"];

    pub fn draw(model: &Model, survey @ Survey { subjects, cloud, .. }: &Survey<'_>) -> Result<Self> {
        let names = feature_names(model);
        let mut features = plot::Features::new(&subjects.leading, &names)?;
        if let Some((across, up)) = subjects.axes {
            features = features.components(across, up)?;
        }
        let features = survey.supplementary().try_fold(features, plot::Features::supplementary)?;
        let no_limits = Limits::new(f64::INFINITY, f64::INFINITY);
        Ok(Self {
            scree: plot::scree(model),
            scores: cloud.scores(),
            biplot: cloud.biplot(&names)?,
            pairs: cloud.pairs(),
            outliers: cloud
                .outliers(survey.outliers.as_ref().map_or(no_limits, |outliers| outliers.monitor.limits)),
            circle: features.circle(),
            curves: features.curves(),
            are_ordered: features.are_ordered(),
        })
    }

    /// In the order of [`Pictures::FILES`].
    pub fn in_order(&self) -> [&str; 7] {
        [&self.scree, &self.scores, &self.biplot, &self.pairs, &self.outliers, &self.circle, &self.curves]
    }
}
