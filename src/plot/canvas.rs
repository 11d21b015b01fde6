//! An SVG drawing with axes.

use std::{fmt::Write, ops::Range};

pub const INK: &str = "#333333";
const GRID: &str = "#e6e6e6";
const HEIGHT: f64 = 440.0;
/// The plotting area.
pub const ACROSS: Range<f64> = 70.0..590.0;
pub const DOWN: Range<f64> = 40.0..385.0;
/// The most characters of a name that are drawn.
const LONGEST_NAME: usize = 30;
/// A little over the mean width of a character.
const CHARACTER_WIDTH: f64 = 6.8;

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

    /// Round values, with their labels.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let rough = (self.values.end - self.values.start) / 8.0;
        let exponent = rough.log10().floor() as i32;
        let step = [1.0, 2.0, 5.0, 10.0]
            .into_iter()
            .map(|digit| digit * 10f64.powi(exponent))
            .find(|&step| step >= rough)
            .unwrap_or(rough);
        let label = |value: f64| match -step.log10().floor() as i32 {
            _ if value == 0.0 => "0".to_owned(),
            decimals @ -4..=4 => format!("{value:.*}", decimals.max(0) as usize),
            _ => format!("{value:.1e}"),
        };
        let multiples = (self.values.start / step).ceil() as i64..=(self.values.end / step).floor() as i64;
        multiples.map(|multiple| multiple as f64 * step).map(|value| (value, label(value))).collect()
    }
}

pub struct Canvas {
    body: String,
    width: f64,
    title: &'static str,
    pub x: Scale,
    pub y: Scale,
}

impl Canvas {
    pub fn new(title: &'static str, x: Range<f64>, y: Range<f64>) -> Self {
        let (x, y) = (Scale { values: x, pixels: ACROSS }, Scale { values: y, pixels: DOWN.end..DOWN.start });
        let mut canvas = Self { body: String::new(), width: ACROSS.end + 20.0, title, x, y };
        canvas.text((ACROSS.start, 24.0), r#"font-size="15" font-weight="bold""#, title);
        canvas
    }

    pub fn add(&mut self, markup: std::fmt::Arguments<'_>) {
        _ = writeln!(self.body, "{markup}");
    }

    pub fn point(&self, x: f64, y: f64) -> (f64, f64) {
        (self.x.pixel(x), self.y.pixel(y))
    }

    pub fn line(&mut self, (x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) {
        self.add(format_args!(r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}"/>"#));
    }

    /// The one place where text enters a drawing.
    pub fn text(&mut self, (x, y): (f64, f64), attributes: &str, text: &str) {
        let mut escaped = String::new();
        for character in text.chars() {
            match character {
                '&' => escaped.push_str("&amp;"),
                '<' => escaped.push_str("&lt;"),
                '>' => escaped.push_str("&gt;"),
                // XML has no way to write these.
                '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(' '),
                _ => escaped.push(character),
            }
        }
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{escaped}</text>"#));
    }

    /// Draws the grid, with `x_ticks` and round values of y.
    pub fn axes(&mut self, x_ticks: Vec<(f64, String)>, x_title: &str, y_title: &str) {
        for (value, label) in x_ticks {
            let x = self.x.pixel(value);
            self.line((x, DOWN.start), (x, DOWN.end), GRID);
            self.text((x, DOWN.end + 17.0), r#"text-anchor="middle""#, &label);
        }
        for (value, label) in self.y.ticks() {
            let y = self.y.pixel(value);
            self.line((ACROSS.start, y), (ACROSS.end, y), GRID);
            self.text((ACROSS.start - 7.0, y + 4.0), r#"text-anchor="end""#, &label);
        }
        self.text((ACROSS.start.midpoint(ACROSS.end), HEIGHT - 14.0), r#"text-anchor="middle""#, x_title);
        self.text(
            (-DOWN.start.midpoint(DOWN.end), 16.0),
            r#"text-anchor="middle" transform="rotate(-90)""#,
            y_title,
        );
    }

    /// Writes line `index` of the legend, and returns where its symbol goes.
    pub fn legend(&mut self, index: usize, name: &str) -> (f64, f64) {
        let (x, y, name) = (ACROSS.end + 22.0, DOWN.start + 10.0 + 20.0 * index as f64, shortened(name));
        self.text((x + 12.0, y + 4.0), "", &name);
        self.width = self.width.max(x + 22.0 + text_width(&name));
        (x, y)
    }

    pub fn finish(self) -> String {
        let Self { body, title, width, .. } = self;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {HEIGHT}\" width=\"{width:.0}\" height=\"{HEIGHT}\" \
             role=\"img\" font-family=\"sans-serif\" font-size=\"12\" fill=\"{INK}\">\n<title>{title}</title>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}

pub fn shortened(name: &str) -> String {
    match name.chars().nth(LONGEST_NAME) {
        Some(_) => name.chars().take(LONGEST_NAME - 1).chain(['…']).collect(),
        None => name.to_owned(),
    }
}

pub fn text_width(text: &str) -> f64 {
    text.chars().map(|character| if character.is_ascii() { CHARACTER_WIDTH } else { 12.0 }).sum()
}
