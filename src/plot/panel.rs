//! A pair of axes.

use std::ops::Range;

use super::canvas::{ACROSS, CENTRED, Canvas, DOWN, Pixel, text_width};
use crate::Model;

const GRID: &str = "#e6e6e6";
const ZERO: &str = "#b0b0b0";
const PIXELS_A_TICK: f64 = 55.0;

/// A value, with its label.
pub type Tick = (f64, String);

/// Maps values to pixels.
pub struct Scale {
    pub values: Range<f64>,
    pub pixels: Range<f64>,
}

impl Scale {
    pub fn pixel(&self, value: f64) -> f64 {
        let share = (value - self.values.start) / (self.values.end - self.values.start);
        self.pixels.start + share * (self.pixels.end - self.pixels.start)
    }

    /// Round values.
    pub fn ticks(&self) -> Vec<Tick> {
        let Range { start, end } = self.values;
        let rough = (end - start) / ((self.pixels.end - self.pixels.start).abs() / PIXELS_A_TICK).max(5.0);
        let exponent = rough.log10().floor() as i32;
        let steps = [1.0, 2.0, 5.0, 10.0].map(|digit| digit * 10f64.powi(exponent));
        let step = steps.into_iter().find(|&step| step >= rough).unwrap_or(rough);
        let digits = (start.abs().max(end.abs()).log10().floor() - step.log10().floor()).max(0.0) as usize;
        let label = |value: f64| match -step.log10().floor() as i32 {
            _ if value == 0.0 => "0".to_owned(),
            decimals @ -4..=4 => format!("{value:.*}", decimals.max(0) as usize),
            _ => format!("{value:.digits$e}"),
        };
        let multiples = (start / step).ceil() as i64..=(end / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).map(|value| (value, label(value))).collect()
    }
}

pub struct Panel {
    pub x: Scale,
    pub y: Scale,
}

impl Panel {
    /// The only one of its drawing.
    pub fn whole(x: Range<f64>, y: Range<f64>) -> Self {
        Self::new(x, y, ACROSS, DOWN)
    }

    pub fn new(x: Range<f64>, y: Range<f64>, across: Range<f64>, down: Range<f64>) -> Self {
        Self { x: Scale { values: x, pixels: across }, y: Scale { values: y, pixels: down.end..down.start } }
    }

    pub fn pixel(&self, (x, y): (f64, f64)) -> Pixel {
        (self.x.pixel(x), self.y.pixel(y))
    }

    /// Draws the grid, and labels each axis that has a title.
    pub fn draw_axes(&self, canvas: &mut Canvas, x_title: Option<&str>, y_title: Option<&str>) {
        self.draw_x_axis(canvas, self.x.ticks(), x_title);
        self.draw_y_axis(canvas, y_title);
    }

    pub fn draw_x_axis(&self, canvas: &mut Canvas, mut ticks: Vec<Tick>, title: Option<&str>) {
        let (Range { start: bottom, end: top }, Range { start, end }) =
            (self.y.pixels.clone(), self.x.pixels.clone());
        let (left, right) = (start.min(end), start.max(end));
        if start > end {
            ticks.reverse();
        }
        // A label may reach a little past the panel, but not as far as its neighbour's.
        let mut free_from = left - 8.0;
        for (value, label) in ticks {
            let (x, half) = (self.x.pixel(value), text_width(&label) / 2.0);
            canvas.line((x, top), (x, bottom), if value == 0.0 { ZERO } else { GRID }, "");
            if title.is_some() && x - half >= free_from && x + half <= right + 8.0 {
                canvas.text((x, bottom + 17.0), CENTRED, &label);
                free_from = x + half + 4.0;
            }
        }
        title.inspect(|title| canvas.text((left.midpoint(right), bottom + 40.0), CENTRED, title));
        canvas.make_room_for((right, bottom + if title.is_some() { 40.0 } else { 0.0 }));
    }

    pub fn draw_y_axis(&self, canvas: &mut Canvas, title: Option<&str>) {
        let Range { start, end } = self.x.pixels;
        let (left, right) = (start.min(end), start.max(end));
        for (value, label) in self.y.ticks() {
            let y = self.y.pixel(value);
            canvas.line((left, y), (right, y), if value == 0.0 { ZERO } else { GRID }, "");
            title.inspect(|_| canvas.text((left - 7.0, y + 4.0), r#"text-anchor="end""#, &label));
        }
        let middle = self.y.pixels.start.midpoint(self.y.pixels.end);
        title.inspect(|title| {
            canvas.text((-middle, 16.0), r#"text-anchor="middle" transform="rotate(-90)""#, title)
        });
    }
}

/// A range that holds the values and 0, with a margin.
pub fn extent(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, greatest) =
        values.fold((0.0, 0.0), |(least, greatest), value| (value.min(least), value.max(greatest)));
    let margin = if greatest > least { 0.05 * (greatest - least) } else { 1.0 };
    least - margin..greatest + margin
}

/// Such as `PC1 (36.2%)`. The share of an edited component is not known.
pub fn axis_title(model: &Model, component: usize) -> String {
    let (number, share) = (component + 1, 100.0 * model.explained_variance_ratio()[component]);
    if model.is_edited() { format!("PC{number}") } else { format!("PC{number} ({share:.1}%)") }
}
