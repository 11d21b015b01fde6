//! Plots of rows whose scores are all at hand.

use super::{Cloud, NOT_ON_HOST, Row, check_component};
use crate::{
    Error, Input, Limits, Model, Result, RowStatistics,
    data::{Cells, Storage},
    error::{check_len, check_width},
    runtime::check_room,
};

/// Plots of scores. Each point has its row's name on hover, and each drawing stays small however many
/// rows there are.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scatter<'a> {
    model: &'a Model,
    scores: Cells<'a>,
    components: Option<(usize, usize)>,
    row_numbers: &'a [u64],
    names: Vec<&'a str>,
    labels: Vec<&'a str>,
    are_groups: bool,
    legend: &'a str,
    features: Vec<&'a str>,
}

impl<'a> Scatter<'a> {
    /// Plots `scores`, from `model`, on the first two components. A row with a NaN is not drawn.
    pub fn new(model: &'a Model, scores: &'a impl Input) -> Result<Self> {
        let Storage::Host(scores) = scores.storage() else { return Err(Error::Unsupported(NOT_ON_HOST)) };
        check_width(model.n_components(), scores.shape().columns)?;
        let [names, labels, features] = Default::default();
        Ok(Self {
            model,
            scores,
            components: None,
            row_numbers: &[],
            names,
            labels,
            are_groups: false,
            legend: "",
            features,
        })
    }

    /// Uses these two components, counted from 0.
    pub fn components(self, across: usize, up: usize) -> Result<Self> {
        check_component(self.model, across.max(up)).map(|()| Self { components: Some((across, up)), ..self })
    }

    /// The rows' numbers, if they are a selection. A number names a row that has no name, and runs up a plot of
    /// one component.
    pub fn row_numbers(self, row_numbers: &'a [u64]) -> Result<Self> {
        check_len("row numbers", self.scores.shape().rows, row_numbers.len())?;
        Ok(Self { row_numbers, ..self })
    }

    /// Names the rows. With up to 70 rows all the names are printed, and otherwise those of the most extreme.
    pub fn names(self, names: &'a [impl AsRef<str>]) -> Result<Self> {
        Ok(Self { names: texts("names", self.scores.shape().rows, names)?, ..self })
    }

    /// Colours each row by its label. Numbers get a colour scale, unless they are a few whole ones that recur.
    /// Other labels make groups, each with a 95% ellipse.
    pub fn labels(self, labels: &'a [impl AsRef<str>]) -> Result<Self> {
        Ok(Self { labels: texts("labels", self.scores.shape().rows, labels)?, ..self })
    }

    /// Like [`Scatter::labels`], but they make groups even if they are numbers, as those of clusters are.
    pub fn groups(self, labels: &'a [impl AsRef<str>]) -> Result<Self> {
        Self { are_groups: true, ..self }.labels(labels)
    }

    /// Says in the legend what the labels are.
    pub fn legend(self, title: &'a str) -> Self {
        Self { legend: title, ..self }
    }

    /// Makes [`Scatter::to_svg`] a biplot, with arrows of these names for the features with the largest loadings.
    pub fn arrows(self, features: &'a [impl AsRef<str>]) -> Result<Self> {
        Ok(Self { features: texts("feature names", self.model.n_features(), features)?, ..self })
    }

    /// The rows on the two components.
    pub fn to_svg(&self) -> String {
        let cloud = self.cloud(None);
        if self.features.is_empty() { cloud.scores() } else { cloud.with_arrows(&self.features) }
    }

    /// The first four components against each other.
    pub fn pairs(&self) -> String {
        self.cloud(None).pairs()
    }

    /// The rows' Q against their T², with the `limits`.
    pub fn outliers(&self, statistics: &RowStatistics, limits: Limits) -> Result<String> {
        check_len("rows of statistics", self.scores.shape().rows, statistics.hotelling_t2.len())?;
        check_len("rows of statistics", self.scores.shape().rows, statistics.q_residuals.len())?;
        Ok(self.cloud(Some(statistics)).outliers(limits))
    }

    fn cloud(&self, statistics: Option<&RowStatistics>) -> Cloud<'a> {
        let chosen =
            self.components.and_then(|(across, up)| Cloud::on_components(self.model, across, up).ok());
        let mut cloud = chosen.unwrap_or_else(|| Cloud::new(self.model));
        cloud.set_legend(self.legend);
        let mut scores = vec![0.0; self.model.n_components()];
        let shown = self.components.into_iter().flat_map(<[usize; 2]>::from);
        let shown = Vec::from_iter(shown.chain(0..super::LEADING.min(scores.len())));
        for row in 0..self.scores.shape().rows {
            shown.iter().for_each(|&component| scores[component] = self.scores.get(row, component));
            let label = self.labels.get(row).copied().unwrap_or_default();
            cloud.push(Row {
                scores: &scores,
                number: self.row_numbers.get(row).copied().unwrap_or(row as u64),
                name: self.names.get(row).copied().unwrap_or_default(),
                label,
                value: label.trim().parse().ok().filter(|_| !self.are_groups),
                statistics: statistics.map_or([0.0; 2], |all| [all.hotelling_t2[row], all.q_residuals[row]]),
            });
        }
        cloud
    }
}

fn texts<'a>(what: &'static str, expected: usize, texts: &'a [impl AsRef<str>]) -> Result<Vec<&'a str>> {
    check_len(what, expected, texts.len())?;
    // Drawing cannot fail, and lists them once more.
    check_room(4 * texts.len())?;
    Ok(texts.iter().map(AsRef::as_ref).collect())
}
