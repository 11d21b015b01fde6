//! The four plots of rows.

use std::ops::Range;

use super::{CHOSEN, Cloud, FIRST_LEADING, Plane, Point, STATISTICS, colours::Colours, markers::Markers};
use crate::{
    Limits, Result,
    error::check_len,
    plot::{
        PALETTE, arrows,
        canvas::{ACROSS, Canvas, DOWN},
        largest,
        panel::{Panel, axis_title, extent},
    },
    runtime::check_room,
};

/// What the markers of a plot may take, and those of all the pairs together.
const BYTES: usize = 330_000;
const BYTES_OF_PAIRS: usize = 600_000;
/// A table of up to this many rows has all their names printed.
const MOST_NAMED: usize = 70;
/// A larger one has this many of its most extreme rows named.
const EXTREMES: usize = 12;
const PAIRS_SIDE: f64 = 680.0;
const GAP: f64 = 22.0;

impl Cloud<'_> {
    /// The rows on the two components, with an ellipse around each group.
    pub fn scores(&self) -> String {
        let (mut canvas, colours) = (Canvas::new("Scores"), &Colours::of(self));
        let panel = &self.chosen_plane(&mut canvas, colours, true);
        let (markers, gains) = (Markers { panel, plane: CHOSEN, colours }, self.gains());
        let up = if self.components.1.is_some() { gains[1] } else { 0.0 };
        let count = if self.points.len() <= MOST_NAMED { MOST_NAMED } else { EXTREMES };
        let named = self.furthest(count, |point| (point.at[0] * gains[0]).hypot(point.at[1] * up));
        markers.draw(&mut canvas, &self.points, &named, BYTES, self.opacity());
        if self.components.1.is_some() {
            markers.draw_ellipses(&mut canvas);
        }
        markers.print_names(&mut canvas, &named, (0.0, 0.0));
        colours.draw_legend(&mut canvas);
        canvas.finish()
    }

    /// The rows on the two components, with arrows for the 15 `features` that have the largest loadings.
    pub fn biplot(&self, features: &[impl AsRef<str>]) -> Result<String> {
        check_len("feature names", self.model.n_features(), features.len())?;
        check_room(4 * features.len())?;
        Ok(self.with_arrows(&Vec::from_iter(features.iter().map(AsRef::as_ref))))
    }

    pub(in crate::plot) fn with_arrows(&self, features: &[&str]) -> String {
        let (mut canvas, colours) = (Canvas::new("Scores and loadings"), &Colours::of(self));
        let panel = &self.chosen_plane(&mut canvas, colours, false);
        Markers { panel, plane: CHOSEN, colours }.draw(&mut canvas, &self.points, &[], BYTES, 0.45);
        let (weights, variances) = (self.model.components(), self.model.explained_variance());
        let mut arrows = arrows::longest(arrows::MOST_ARROWS, features, |feature| {
            let loading = |component: usize| weights[(component, feature)] * variances[component].sqrt();
            (loading(self.components.0), self.components.1.map_or(0.0, loading))
        });
        // One stretch for all, so that the longest goes most of the way to the edge.
        let reach = |value: f64, range: &Range<f64>| {
            (if value < 0.0 { range.start } else { range.end } / value).abs()
        };
        let reaches = arrows
            .iter()
            .map(|arrow| reach(arrow.tip.0, &panel.x.values).min(reach(arrow.tip.1, &panel.y.values)));
        let stretch = 0.75 * reaches.fold(f64::INFINITY, f64::min);
        arrows.iter_mut().for_each(|arrow| arrow.tip = (arrow.tip.0 * stretch, arrow.tip.1 * stretch));
        arrows::draw(&mut canvas, panel, &arrows);
        colours.draw_legend(&mut canvas);
        canvas.finish()
    }

    /// The first four components against each other. With fewer than three, it is [`Cloud::scores`].
    pub fn pairs(&self) -> String {
        let count = self.leading() - 1;
        if count < 2 {
            return self.scores();
        }
        let (mut canvas, colours) = (Canvas::new("The leading components in pairs"), &Colours::of(self));
        let pitch = (PAIRS_SIDE + GAP) / count as f64;
        let span =
            |start: f64, index: usize| start + pitch * index as f64..start + pitch * (index + 1) as f64 - GAP;
        for [across, up] in self.pairs_of_leading() {
            let plane = [FIRST_LEADING + across, FIRST_LEADING + up];
            let [x, y] = plane.map(|axis| self.extent(axis, &[]));
            let panel = &Panel::new(x, y, span(ACROSS.start, across), span(DOWN.start, up - 1));
            let title = |component, is_outer: bool| is_outer.then(|| axis_title(self.model, component));
            panel.draw_axes(
                &mut canvas,
                title(across, up == count).as_deref(),
                title(up, across == 0).as_deref(),
            );
            let bytes = BYTES_OF_PAIRS / self.pairs_of_leading().count();
            Markers { panel, plane, colours }.draw(&mut canvas, &self.points, &[], bytes, self.opacity());
        }
        canvas.legend_at.0 = span(ACROSS.start, count - 1).start + 20.0;
        colours.draw_legend(&mut canvas);
        canvas.finish()
    }

    /// Q against T², with each finite limit as a line, and the names of the rows that are furthest past them.
    pub fn outliers(&self, limits: Limits) -> String {
        let (mut canvas, colours) = (Canvas::new("Outliers"), &Colours::of(self));
        let excess = move |point: &Point| limits.excess(STATISTICS.map(|axis| point.at[axis]));
        let limits = [limits.hotelling_t2, limits.q_residuals];
        let [x, y] = [0, 1].map(|at| self.extent(STATISTICS[at], &[limits[at]]));
        let panel = &Panel::whole(x, y);
        let titles = ["T²: the distance within the components", "Q: the squared distance from them"];
        panel.draw_axes(&mut canvas, Some(titles[0]), Some(titles[1]));

        let mut named = self.furthest(EXTREMES, excess);
        named.retain(|point| excess(point) > 1.0);
        let markers = Markers { panel, plane: STATISTICS, colours };
        markers.draw(&mut canvas, &self.points, &named, BYTES, self.opacity());
        colours.draw_legend(&mut canvas);
        let (x, y) = panel.pixel(limits.into());
        let lines = [
            ("limit of T²", (x, DOWN.start), (x, DOWN.end), r#"stroke-dasharray="6 4""#),
            ("limit of Q", (ACROSS.start, y), (ACROSS.end, y), r#"stroke-dasharray="2 2""#),
        ];
        for ((name, from, to, dashes), _) in
            lines.into_iter().zip(limits).filter(|(_, limit)| limit.is_finite())
        {
            canvas.line(from, to, PALETTE[6], dashes);
            canvas.legend_of_line(name, PALETTE[6], dashes);
        }
        markers.print_names(&mut canvas, &named, (0.0, 0.0));
        canvas.finish()
    }

    /// Draws the axes of the two components, with room for the groups' ellipses if they are wanted.
    fn chosen_plane(&self, canvas: &mut Canvas, colours: &Colours<'_>, has_ellipses: bool) -> Panel {
        let (across, up) = self.components;
        let ellipses = if has_ellipses && up.is_some() { colours.ellipses(CHOSEN) } else { Vec::new() };
        let (xs, ys): (Vec<f64>, Vec<f64>) = ellipses.into_iter().flat_map(|(_, outline)| outline).unzip();
        let [x, y]: Plane = CHOSEN;
        let panel = Panel::whole(self.extent(x, &xs), self.extent(y, &ys));
        let y_title = up.map_or("Row".into(), |up| axis_title(self.model, up));
        panel.draw_axes(canvas, Some(&axis_title(self.model, across)), Some(&y_title));
        panel
    }

    fn extent(&self, axis: usize, also: &[f64]) -> Range<f64> {
        let values = self.points.iter().map(|point| point.at[axis]).chain(also.iter().copied());
        extent(values.filter(|value| value.is_finite()))
    }

    fn furthest(&self, count: usize, distance: impl Fn(&Point) -> f64) -> Vec<&Point> {
        let distances = Vec::from_iter(self.points.iter().map(distance));
        largest(count, distances.len(), |at| distances[at]).into_iter().map(|at| &self.points[at]).collect()
    }

    /// Paler where groups would hide one another.
    fn opacity(&self) -> f64 {
        if self.rows <= 2_000 { 0.8 } else { 0.5 }
    }
}
