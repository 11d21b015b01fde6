//! The colour and shape of each row, and the legend that explains them.

use std::{
    cmp::{Ordering, Reverse},
    ops::Range,
};

use super::{
    Cloud, Plane, Point,
    labels::{Class, MOST_GROUPS},
};
use crate::plot::{PALETTE, canvas::Canvas, panel::Scale};

/// Outlines around a point: a circle, a square, a triangle and a diamond.
const MARKERS: [&str; 4] =
    ["m-3.3 0a3.3 3.3 0 1 0 0-.01z", "m-3-3h6v6h-6z", "m0-4l4 7h-8z", "m0-4l4 4l-4 4l-4-4z"];
const GREY: &str = "#aaaaaa";
/// Stops on the viridis scale, short of its palest end.
const STOPS: [[u8; 3]; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [229, 212, 25]];
const SHADES: usize = 32;
const BAR_HEIGHT: f64 = 224.0;

pub struct Style {
    pub colour: String,
    pub marker: &'static str,
    /// Its line in the legend.
    name: Option<String>,
    /// The one class that has it.
    class: Option<usize>,
}

pub struct Colours<'a> {
    cloud: &'a Cloud<'a>,
    pub styles: Vec<Style>,
    kind: Kind,
}

enum Kind {
    /// The style of each class.
    Groups(Vec<usize>),
    /// The values that the shades span. The last style is for rows that have none.
    Scale(Range<f64>),
}

impl<'a> Colours<'a> {
    pub fn of(cloud: &'a Cloud<'a>) -> Self {
        let (styles, kind) =
            if cloud.labels.are_a_scale() { scale(&cloud.points) } else { groups(&cloud.labels.classes) };
        Self { cloud, styles, kind }
    }

    pub fn style_of(&self, point: &Point) -> usize {
        match &self.kind {
            Kind::Groups(styles) => styles[point.class],
            Kind::Scale(_) if point.value.is_nan() => SHADES,
            Kind::Scale(values) => (Scale { values: values.clone(), pixels: 0.0..SHADES as f64 }
                .pixel(point.value) as usize)
                .min(SHADES - 1),
        }
    }

    /// What a row's title says of its label.
    pub fn label_of(&self, point: &Point) -> String {
        match (&self.cloud.labels.classes[point.class].label, &self.kind) {
            (Some(label), _) => label.to_string(),
            (None, Kind::Scale(_)) => format!("{:?}", point.value),
            (None, Kind::Groups(_)) => String::new(),
        }
    }

    /// With their colours. A single group has none.
    pub fn ellipses(&self, plane: Plane) -> Vec<(&str, Vec<(f64, f64)>)> {
        let of_style = |style: &'_ Style| self.cloud.labels.classes[style.class?].ellipse(plane);
        let styles = self.styles.iter().filter(|_| self.styles.len() > 1);
        styles.filter_map(|style| Some((&*style.colour, of_style(style)?))).collect()
    }

    pub fn draw_legend(&self, canvas: &mut Canvas) {
        if !self.cloud.legend.is_empty() {
            canvas.legend_title(self.cloud.legend);
        }
        if let Kind::Scale(values) = &self.kind {
            let ((x, top), step) = (canvas.legend_at, BAR_HEIGHT / SHADES as f64);
            for (shade, Style { colour, .. }) in self.styles[..SHADES].iter().rev().enumerate() {
                let (left, y) = (x - 6.0, top + step * shade as f64);
                canvas.add(format_args!(r#"<path d="M{left} {y}h12v{}h-12z" fill="{colour}"/>"#, step + 0.5));
            }
            let bar = Scale { values: values.clone(), pixels: top + BAR_HEIGHT..top };
            for (value, label) in bar.ticks() {
                canvas.legend_text((x + 14.0, bar.pixel(value)), "", &label);
            }
            canvas.legend_at.1 += BAR_HEIGHT + 22.0;
        }
        for Style { colour, marker, name, .. } in &self.styles {
            if let Some(name) = name {
                let (x, y) = canvas.legend(name);
                canvas.add(format_args!(r#"<path d="M{x} {y}{marker}" fill="{colour}"/>"#));
            }
        }
    }
}

fn scale(points: &[Point]) -> (Vec<Style>, Kind) {
    let values = points.iter().map(|point| point.value);
    let (least, greatest) =
        (values.clone().fold(f64::NAN, f64::min), values.clone().fold(f64::NAN, f64::max));
    let style = |colour, name| Style { colour, marker: MARKERS[0], name, class: None };
    let shade = |shade: usize| {
        let place = (shade as f64 + 0.5) / SHADES as f64 * (STOPS.len() - 1) as f64;
        let (from, to) = (STOPS[place as usize].map(f64::from), STOPS[place as usize + 1].map(f64::from));
        let [red, green, blue] = [0, 1, 2].map(|at| (from[at] + (to[at] - from[at]) * place.fract()) as u8);
        style(format!("#{red:02x}{green:02x}{blue:02x}"), None)
    };
    let missing = style(GREY.into(), values.clone().any(f64::is_nan).then(|| "(no value)".into()));
    let values = if least < greatest { least..greatest } else { 0.0..1.0 };
    ((0..SHADES).map(shade).chain([missing]).collect(), Kind::Scale(values))
}

/// The commonest labels, by number or name, and then all the others as one.
fn groups(classes: &[Class]) -> (Vec<Style>, Kind) {
    let mut named = Vec::from_iter(
        classes.iter().enumerate().filter_map(|(index, class)| Some((class.label.as_deref()?, index))),
    );
    named.sort_by_key(|&(_, index)| Reverse(classes[index].scores.count));
    let is_count_known = named.len() == classes.len();
    named.truncate(if classes.len() > MOST_GROUPS { MOST_GROUPS - 1 } else { MOST_GROUPS });
    named.sort_by(|a, b| in_natural_order(a.0, b.0));

    let (mut styles, mut of_classes) = (Vec::new(), vec![named.len(); classes.len()]);
    for (at, &(label, class)) in named.iter().enumerate() {
        let name = match label {
            "" => (classes.len() > 1).then(|| "(no label)".into()),
            label => Some(label.into()),
        };
        let (colour, marker) = (PALETTE[at % PALETTE.len()].into(), MARKERS[at % MARKERS.len()]);
        styles.push(Style { colour, marker, name, class: Some(class) });
        of_classes[class] = at;
    }
    if named.len() < classes.len() {
        let name = if is_count_known {
            format!("{} others", classes.len() - named.len())
        } else {
            "all others".into()
        };
        styles.push(Style { colour: GREY.into(), marker: MARKERS[0], name: Some(name), class: None });
    }
    (styles, Kind::Groups(of_classes))
}

/// Numbers by their values, and `type 2` before `type 10`.
fn in_natural_order(a: &str, b: &str) -> Ordering {
    let number = |label: &str| label.parse().unwrap_or(f64::INFINITY);
    let [stem_a, stem_b] = [a, b].map(|label| label.trim_end_matches(|c: char| c.is_ascii_digit()));
    number(a).total_cmp(&number(b)).then((stem_a, a.len(), a).cmp(&(stem_b, b.len(), b)))
}
