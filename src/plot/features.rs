//! The features on the components: as a circle of correlations, or as curves.

use std::fmt::Write;

use nalgebra::DMatrix;

use super::{
    LEADING, PALETTE, Supplementary,
    arrows::{self, Arrow, MOST_ARROWS},
    canvas::{ACROSS, Canvas, DOWN, INK},
    check_component,
    panel::{Panel, axis_title, extent},
};
use crate::{Error, Model, Result, Scaling, error::check_len, runtime::check_room};

/// Of more features than this, the circle has only the longest `MOST_ARROWS`.
const MOST_FOR_ALL_ARROWS: usize = 30;
const CIRCLE_SIDE: f64 = 520.0;
const CURVE_HEIGHT: f64 = 130.0;
const FEWEST_ORDERED: usize = 16;
/// Of neighbours' weights, in features that are ordered. In any other order it is near 0.
const LEAST_AUTOCORRELATION: f64 = 0.93;

/// Plots of a model's features.
#[derive(Clone, Debug)]
#[must_use]
pub struct Features<'a> {
    model: &'a Model,
    names: Vec<&'a str>,
    components: (usize, Option<usize>),
    positions: Option<Vec<f64>>,
    supplementary: Vec<&'a Supplementary>,
}

impl<'a> Features<'a> {
    /// With these `names`. If they are numbers that rise or fall, such as `900nm` and `902nm`, they are the
    /// features' positions too.
    pub fn new(model: &'a Model, names: &'a [impl AsRef<str>]) -> Result<Self> {
        model.check_unedited()?;
        check_len("feature names", model.n_features(), names.len())?;
        check_room((2 * model.n_components() + 4) * names.len())?;
        let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
        let positions = numbers_in(&names).filter(|numbers| is_monotonic(numbers));
        let components = (0, (model.n_components() > 1).then_some(1));
        Ok(Self { model, names, components, positions, supplementary: Vec::new() })
    }

    /// Uses these two components, counted from 0, for the circle. The curves show them beside the first four.
    pub fn components(self, across: usize, up: usize) -> Result<Self> {
        check_component(self.model, across.max(up)).map(|()| Self { components: (across, Some(up)), ..self })
    }

    /// Where each feature lies along the curves, such as its wavelength.
    pub fn positions(self, positions: &[f64]) -> Result<Self> {
        check_len("positions", self.names.len(), positions.len())?;
        is_monotonic(positions)
            .ok_or(Error::Unsupported("positions that neither rise nor fall throughout"))?;
        Ok(Self { positions: Some(positions.to_vec()), ..self })
    }

    /// Adds a variable to the circle.
    pub fn supplementary(mut self, variable: &'a Supplementary) -> Result<Self> {
        check_len("scores a row", self.model.n_components(), variable.correlations().len())?;
        self.supplementary.push(variable);
        Ok(self)
    }

    /// Whether they look like the points of a spectrum or a series, for which [`Features::curves`] says
    /// more than arrows do. They are if they are many, and either named by evenly spaced numbers that do not just
    /// count them, or much like their neighbours.
    pub fn are_ordered(&self) -> bool {
        let (mut steps, mut spread) = (0.0, 0.0);
        let leading = self.model.components().row_iter().zip(self.model.explained_variance()).take(LEADING);
        for (weights, variance) in leading {
            let neighbours = weights.iter().zip(weights.iter().skip(1));
            steps += variance * neighbours.map(|(a, b)| (a - b).powi(2)).sum::<f64>();
            spread += variance * weights.variance() * weights.len() as f64;
        }
        let is_named_so =
            self.positions.as_deref().is_some_and(is_an_axis) && self.names[0].trim().parse::<f64>().is_ok();
        self.names.len() >= FEWEST_ORDERED
            && (is_named_so || steps < 2.0 * (1.0 - LEAST_AUTOCORRELATION) * spread)
    }

    /// Each feature's correlations with two components, as an arrow in the unit circle. Of over 30 features,
    /// it shows the longest 15.
    pub fn circle(&self) -> String {
        let mut canvas = Canvas::new("Correlation circle");
        let (across, down) = (ACROSS.start..ACROSS.start + CIRCLE_SIDE, DOWN.start..DOWN.start + CIRCLE_SIDE);
        canvas.legend_at.0 = across.end + 26.0;
        let (panel, (first, second)) = (Panel::new(-1.3..1.3, -1.3..1.3, across, down), self.components);
        let title = |component| format!("Correlation with {}", axis_title(self.model, component));
        panel.draw_axes(&mut canvas, Some(&title(first)), second.map(title).as_deref());
        let ((x, y), radius) = (panel.pixel((0.0, 0.0)), panel.x.pixel(1.0) - panel.x.pixel(0.0));
        canvas.add(format_args!(
            r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}" fill="none" stroke="{INK}"/>"#
        ));

        let tip = |of: &dyn Fn(usize) -> f64| (of(first), second.map_or(0.0, of));
        let mut all = Vec::from_iter(self.supplementary.iter().map(|variable| Arrow {
            tip: tip(&|component| variable.correlations()[component]),
            name: variable.name(),
            is_supplementary: true,
        }));
        let table = self.model.correlations();
        let most = if self.names.len() > MOST_FOR_ALL_ARROWS { MOST_ARROWS } else { self.names.len() };
        all.extend(arrows::longest(most, &self.names, |j| tip(&|component| table[(j, component)])));
        arrows::draw(&mut canvas, &panel, &all);
        canvas.finish()
    }

    /// Each of the first four components as a curve along the features, of [`Model::feature_coordinates`].
    pub fn curves(&self) -> String {
        let is_standardized = self.model.scaling() == Scaling::Standardize;
        let mut canvas = Canvas::new(if is_standardized {
            "Correlations along the features"
        } else {
            "Loadings along the features"
        });
        let mut shown = Vec::from_iter(
            (0..LEADING.min(self.model.n_components())).chain([self.components.0]).chain(self.components.1),
        );
        shown.sort_unstable();
        shown.dedup();
        let counted = || (1..=self.names.len()).map(|position| position as f64).collect();
        let (positions, table) =
            (self.positions.clone().unwrap_or_else(counted), self.model.feature_coordinates());
        let (first, last) = (positions[0], positions[positions.len() - 1]);
        let along = if first == last { first - 1.0..last + 1.0 } else { first.min(last)..first.max(last) };
        let title = if self.positions.is_some() { "Feature" } else { "Feature, by its position" };

        for (index, &component) in shown.iter().enumerate() {
            let top = DOWN.start + index as f64 * (CURVE_HEIGHT + 18.0);
            // Spectra whose wavenumbers fall are drawn that way round.
            let across = if first <= last {
                ACROSS.start..ACROSS.end + 120.0
            } else {
                ACROSS.end + 120.0..ACROSS.start
            };
            let panel = Panel::new(
                along.clone(),
                extent(table.column(component).iter().copied()),
                across,
                top..top + CURVE_HEIGHT,
            );
            let x_title = (index + 1 == shown.len()).then_some(title);
            panel.draw_axes(&mut canvas, x_title, Some(&axis_title(self.model, component)));
            let (line, colour) = (polyline(&panel, &positions, &table, component), PALETTE[index]);
            canvas.add(format_args!(r#"<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="1.5" stroke-linejoin="round"/>"#));
        }
        canvas.finish()
    }
}

/// Of the features that share a pixel across, it goes through only the lowest and the highest.
fn polyline(panel: &Panel, positions: &[f64], table: &DMatrix<f64>, component: usize) -> String {
    let pixels = positions.iter().zip(table.column(component)).map(|(&x, &y)| panel.pixel((x, y)));
    let (pixels, mut line) = (Vec::from_iter(pixels), String::new());
    for run in pixels.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        let lowest = (0..run.len()).max_by(|&a, &b| run[a].1.total_cmp(&run[b].1)).unwrap_or(0);
        let highest = (0..run.len()).min_by(|&a, &b| run[a].1.total_cmp(&run[b].1)).unwrap_or(0);
        for (x, y) in [lowest.min(highest), lowest.max(highest)].map(|at| run[at]).iter().take(run.len()) {
            _ = write!(line, "{x:.1},{y:.1} ");
        }
    }
    line
}

/// If the names are all numbers between the same two texts, as `X900` and `X902` are.
fn numbers_in(names: &[&str]) -> Option<Vec<f64>> {
    let is_affix = |character: char| !character.is_ascii_digit();
    let first = names[0].trim();
    let prefix = if first.starts_with('-') { "" } else { &first[..first.find(|c| !is_affix(c))?] };
    // A unit such as `cm-1` may hold digits of its own.
    let suffix = first[prefix.len()..].trim_start_matches(|c| !is_affix(c) || matches!(c, '.' | ',' | '-'));
    let number = |name: &&str| {
        let number = name.trim().strip_prefix(prefix)?.strip_suffix(suffix)?;
        number.replace(',', ".").parse().ok()
    };
    names.iter().map(number).collect()
}

fn is_monotonic(numbers: &[f64]) -> bool {
    (numbers[0] - numbers[numbers.len() - 1]).is_finite()
        && (numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b))
}

/// Ids come at any distances, and a count in steps of 1 from 0 or 1.
fn is_an_axis(numbers: &[f64]) -> bool {
    let steps = numbers.array_windows().map(|[a, b]| (b - a).abs());
    let (least, greatest) = (steps.clone().fold(f64::INFINITY, f64::min), steps.fold(0.0, f64::max));
    greatest <= 2.0 * least && !(numbers[0] <= 1.0 && least == 1.0)
}
