//! The rows in the plane of two components, and the features as arrows among them.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use nalgebra::DMatrix;

use super::{
    PALETTE,
    canvas::{ACROSS, Canvas, DOWN, INK, shortened, text_width},
};
use crate::{
    Error, Float, Model, Result,
    data::{Cells, Storage, as_faer},
    error::check_len,
    runtime::check_room,
};

/// Outlines around a point: a circle, a square, a triangle and a diamond.
const MARKERS: [&str; 4] =
    ["m-3.3 0a3.3 3.3 0 1 0 0-.01z", "m-3-3h6v6h-6z", "m0-4l4 7h-8z", "m0-4l4 4l-4 4l-4-4z"];
/// Rarer labels share the legend's last line.
const MOST_CLASSES: usize = 14;
const MOST_ARROWS: usize = 15;
/// Past this many rows, a class draws one marker for all its rows in a small square.
const MOST_MARKERS: usize = 5_000;
const LINE_HEIGHT: f64 = 13.0;

/// A plot of scores. With [`Scatter::arrows`] it is a biplot.
#[derive(Clone, Debug)]
#[must_use]
pub struct Scatter<'a> {
    model: &'a Model,
    scores: Cells<'a>,
    /// With a single component, the row number runs up the plot.
    components: (usize, Option<usize>),
    row_numbers: &'a [u64],
    labels: Vec<&'a str>,
    features: Vec<&'a str>,
}

impl<'a> Scatter<'a> {
    /// Plots `scores`, from `model`, on the first two components.
    pub fn new<F: Float>(model: &'a Model, scores: &'a DMatrix<F>) -> Result<Self> {
        let (expected, scores) = (model.n_components(), F::erase(as_faer(scores)));
        if scores.shape().columns != expected {
            return Err(Error::WrongWidth { expected, found: scores.shape().columns });
        }
        // Drawing cannot fail, and lists each row with its label.
        check_room(5 * scores.shape().rows)?;
        let scatter = Self {
            model,
            scores,
            components: (0, (expected > 1).then_some(1)),
            row_numbers: &[],
            labels: Vec::new(),
            features: Vec::new(),
        };
        Storage::Host(scores).first_non_finite().map_or(Ok(scatter), Err)
    }

    /// Uses these two components, counted from 0.
    pub fn components(self, across: usize, up: usize) -> Result<Self> {
        let most = self.model.n_components();
        match across.max(up) {
            last if last < most => Ok(Self { components: (across, Some(up)), ..self }),
            last => Err(Error::BadComponentCount { asked: last.saturating_add(1), most }),
        }
    }

    /// Where the rows lie up a plot of one component, if they are a selection.
    pub fn row_numbers(self, row_numbers: &'a [u64]) -> Result<Self> {
        check_len("row numbers", self.scores.shape().rows, row_numbers.len())?;
        Ok(Self { row_numbers, ..self })
    }

    /// Colours each row by its label.
    pub fn labels(self, labels: &'a [impl AsRef<str>]) -> Result<Self> {
        check_len("labels", self.scores.shape().rows, labels.len())?;
        Ok(Self { labels: labels.iter().map(AsRef::as_ref).collect(), ..self })
    }

    /// Adds arrows, with these names, for the features with the largest loadings.
    pub fn arrows(self, features: &'a [impl AsRef<str>]) -> Result<Self> {
        check_len("feature names", self.model.n_features(), features.len())?;
        check_room((self.model.n_components() + 12) * features.len())?;
        Ok(Self { features: features.iter().map(AsRef::as_ref).collect(), ..self })
    }

    /// The drawing. It stays small however many rows there are.
    pub fn to_svg(&self) -> String {
        let points = || (0..self.scores.shape().rows).map(|row| self.position(row));
        let title = if self.features.is_empty() { "Scores" } else { "Scores and loadings" };
        let mut canvas =
            Canvas::new(title, extent(points().map(|point| point.0)), extent(points().map(|point| point.1)));
        let ratios = self.model.explained_variance_ratio();
        let axis = |component: usize| {
            format!("PC{} ({:.1}% of the variance)", component + 1, 100.0 * ratios[component])
        };
        canvas.axes(
            canvas.x.ticks(),
            &axis(self.components.0),
            &self.components.1.map_or("Row".into(), axis),
        );
        self.draw_rows(&mut canvas);
        self.draw_arrows(&mut canvas);
        canvas.finish()
    }

    fn position(&self, row: usize) -> (f64, f64) {
        let number = self.row_numbers.get(row).map_or(row as f64, |&number| number as f64);
        (
            self.scores.get(row, self.components.0),
            self.components.1.map_or(number, |up| self.scores.get(row, up)),
        )
    }

    /// The rows of each label, by number or name; then, if there are too many labels, those of the rarest.
    fn classes(&self) -> Vec<(String, Vec<usize>)> {
        let mut by_label: HashMap<&str, Vec<usize>> = HashMap::new();
        for row in 0..self.scores.shape().rows {
            by_label.entry(self.labels.get(row).unwrap_or(&"")).or_default().push(row);
        }
        let mut classes: Vec<_> =
            by_label.into_iter().map(|(label, rows)| (label.to_owned(), rows)).collect();
        classes.sort_by_key(|(_, rows)| (std::cmp::Reverse(rows.len()), rows[0]));
        let rare =
            classes.split_off(if classes.len() > MOST_CLASSES { MOST_CLASSES - 1 } else { classes.len() });
        let number = |label: &str| label.parse().unwrap_or(f64::INFINITY);
        classes.sort_by(|a, b| number(&a.0).total_cmp(&number(&b.0)).then(a.0.cmp(&b.0)));
        if !rare.is_empty() {
            classes.push((
                format!("{} others", rare.len()),
                rare.into_iter().flat_map(|(_, rows)| rows).collect(),
            ));
        }
        classes
    }

    fn draw_rows(&self, canvas: &mut Canvas) {
        let classes = self.classes();
        let square =
            if self.scores.shape().rows > MOST_MARKERS { 3.0 * (classes.len() as f64).sqrt() } else { 0.1 };
        // Paler under arrows and their names, and where classes would hide one another.
        let opacity =
            if self.features.is_empty() && self.scores.shape().rows <= MOST_MARKERS { 0.75 } else { 0.5 };
        for (index, (label, rows)) in classes.iter().enumerate() {
            let (mut taken, mut points) = (HashSet::new(), Vec::new());
            for (x, y) in rows.iter().map(|&row| self.position(row)).map(|(x, y)| canvas.point(x, y)) {
                if taken.insert(((x / square) as i32, (y / square) as i32)) {
                    points.push((x, y));
                }
            }
            if !self.labels.is_empty() {
                points.push(canvas.legend(index, label));
            }
            let outline: String = points
                .iter()
                .map(|(x, y)| format!("M{x:.1} {y:.1}{}", MARKERS[index % MARKERS.len()]))
                .collect();
            canvas.add(format_args!(
                r#"<path d="{outline}" fill="{}" fill-opacity="{opacity}"/>"#,
                PALETTE[index % PALETTE.len()]
            ));
        }
    }

    fn draw_arrows(&self, canvas: &mut Canvas) {
        let loadings = self.model.loadings();
        let loading = |feature: usize| {
            (
                loadings[(feature, self.components.0)],
                self.components.1.map_or(0.0, |up| loadings[(feature, up)]),
            )
        };
        let mut arrows: Vec<_> = self
            .features
            .iter()
            .enumerate()
            .map(|(feature, name)| (loading(feature), shortened(name)))
            .collect();
        let length = |(x, y): (f64, f64)| x.hypot(y);
        arrows.retain(|arrow| length(arrow.0) > 0.0);
        arrows.sort_by(|a, b| length(b.0).total_cmp(&length(a.0)));
        arrows.truncate(MOST_ARROWS);

        // One stretch for all, so that the longest goes most of the way to the edge.
        let reach = |value: f64, range: &Range<f64>| {
            (if value < 0.0 { range.start } else { range.end } / value).abs()
        };
        let stretch = 0.75
            * arrows
                .iter()
                .map(|&((x, y), _)| reach(x, &canvas.x.values).min(reach(y, &canvas.y.values)))
                .fold(f64::INFINITY, f64::min);
        let (origin, mut names) = (canvas.point(0.0, 0.0), Vec::new());
        for ((x, y), name) in arrows {
            let tip = canvas.point(x * stretch, y * stretch);
            let angle = (tip.1 - origin.1).atan2(tip.0 - origin.0);
            canvas.line(origin, tip, INK);
            for barb in [angle - 0.4, angle + 0.4] {
                canvas.line(tip, (tip.0 - 7.0 * barb.cos(), tip.1 - 7.0 * barb.sin()), INK);
            }
            let place = free_place(tip, angle, text_width(&name), &names);
            names.push((place, name));
        }
        for ((across, y), name) in names {
            // A white outline keeps the name readable over the markers.
            for attributes in
                [r#"text-anchor="middle" stroke="white" stroke-width="3""#, r#"text-anchor="middle""#]
            {
                canvas.text((across.start.midpoint(across.end), y), attributes, &name);
            }
        }
    }
}

/// Where a name lies across the plot, and its baseline.
type Place = (Range<f64>, f64);

/// The nearest place to an arrow's tip that no other name has.
fn free_place(tip: (f64, f64), angle: f64, width: f64, names: &[(Place, String)]) -> Place {
    let beyond = tip.0 + (4.0 + width / 2.0) * (3.0 * angle.cos()).clamp(-1.0, 1.0) - width / 2.0;
    let left = beyond.min(ACROSS.end - width).max(ACROSS.start);
    // A name that the edge pushes back over its arrow goes above or below it.
    let baseline = tip.1
        + 4.0
        + if (left - beyond).abs() > 4.0 { 10_f64.copysign(angle.sin()) } else { 8.0 * angle.sin() };
    let is_free = |y: &f64| {
        let overlaps = |((across, other), _): &(Place, String)| {
            across.start < left + width && left < across.end && (y - other).abs() < LINE_HEIGHT
        };
        DOWN.contains(y) && !names.iter().any(overlaps)
    };
    let mut nearby = (0..200).flat_map(|shift| [baseline + f64::from(shift), baseline - f64::from(shift)]);
    (left..left + width, nearby.find(is_free).unwrap_or(baseline))
}

/// A range that holds the values and 0, with a margin.
fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, greatest) =
        values.fold((0.0, 0.0), |(least, greatest), value| (value.min(least), value.max(greatest)));
    let margin = if greatest > least { 0.05 * (greatest - least) } else { 1.0 };
    least - margin..greatest + margin
}
