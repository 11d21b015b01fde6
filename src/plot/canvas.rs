//! An SVG drawing, and the text in it.

use std::{borrow::Cow, fmt::Write, ops::Range};

pub const INK: &str = "#333333";
/// The plotting area of a drawing that has one panel.
pub const ACROSS: Range<f64> = 85.0..645.0;
pub const DOWN: Range<f64> = 40.0..460.0;
pub const CENTRED: &str = r#"text-anchor="middle""#;
/// The most characters of a name that are drawn.
const LONGEST_NAME: usize = 30;
const MARGIN: f64 = 12.0;
const LEGEND_LINE: f64 = 20.0;

/// Across and down, in pixels.
pub type Pixel = (f64, f64);

/// It grows to hold all that is drawn.
pub struct Canvas {
    body: String,
    title: &'static str,
    size: Pixel,
    /// Where the next line of the legend has its symbol.
    pub legend_at: Pixel,
}

impl Canvas {
    pub fn new(title: &'static str) -> Self {
        let legend_at = (ACROSS.end + 26.0, DOWN.start + 10.0);
        let mut canvas = Self { body: String::new(), title, size: (0.0, 0.0), legend_at };
        canvas.text((ACROSS.start, 24.0), r#"font-size="15" font-weight="bold""#, title);
        canvas
    }

    pub fn add(&mut self, markup: std::fmt::Arguments<'_>) {
        _ = writeln!(self.body, "{markup}");
    }

    pub fn make_room_for(&mut self, (x, y): Pixel) {
        self.size = (self.size.0.max(x + MARGIN), self.size.1.max(y + MARGIN));
    }

    pub fn line(&mut self, (x1, y1): Pixel, (x2, y2): Pixel, colour: &str, attributes: &str) {
        self.add(format_args!(
            r#"<path d="M{x1:.1} {y1:.1}L{x2:.1} {y2:.1}" stroke="{colour}" {attributes}/>"#
        ));
    }

    pub fn text(&mut self, (x, y): Pixel, attributes: &str, text: &str) {
        self.add(format_args!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, escaped(text)));
    }

    /// Writes the next line of the legend, and returns where its symbol goes.
    pub fn legend(&mut self, name: &str) -> Pixel {
        let (x, y) = self.legend_at;
        self.legend_at.1 += LEGEND_LINE;
        self.legend_text((x + 14.0, y), "", name);
        (x, y)
    }

    /// Adds a line to the legend for what is drawn with such a stroke.
    pub fn legend_of_line(&mut self, name: &str, colour: &str, attributes: &str) {
        let (x, y) = self.legend(name);
        self.line((x - 8.0, y), (x + 8.0, y), colour, attributes);
    }

    pub fn legend_title(&mut self, title: &str) {
        let (x, y) = self.legend_at;
        self.legend_at.1 += LEGEND_LINE;
        self.legend_text((x - 6.0, y), r#"font-style="italic""#, title);
    }

    pub fn legend_text(&mut self, (x, middle): Pixel, attributes: &str, text: &str) {
        let text = shortened(text, LONGEST_NAME);
        self.text((x, middle + 4.0), attributes, &text);
        self.make_room_for((x + text_width(&text), middle));
    }

    pub fn finish(self) -> String {
        let Self { body, title, size: (width, height), .. } = self;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" width=\"{width:.0}\" \
             height=\"{height:.0}\" role=\"img\" aria-label=\"{title}\" font-family=\"sans-serif\" font-size=\"12\" \
             fill=\"{INK}\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>\n"
        )
    }
}

/// The one way in which text enters a drawing.
pub fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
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
    escaped
}

pub fn as_drawn(name: &str) -> Cow<'_, str> {
    shortened(name, LONGEST_NAME)
}

/// The middle goes, since names that start alike often differ at their end.
pub fn shortened(name: &str, most: usize) -> Cow<'_, str> {
    let (count, head) = (name.chars().count(), most * 2 / 5);
    if count <= most {
        return name.into();
    }
    name.chars().take(head).chain(['…']).chain(name.chars().skip(count - (most - 1 - head))).collect()
}

/// In the widest of the usual sans-serif fonts, since the reader's is not known.
pub fn text_width(text: &str) -> f64 {
    let width = |character| match character {
        'i' | 'j' | 'l' | 'I' | '.' | ',' | '\'' | ' ' => 4.0,
        'f' | 'r' | 't' | '(' | ')' | '-' | '/' | ':' | ';' => 5.2,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 12.0,
        'a'..='z' | '0'..='9' | '_' | 'à'..='å' | 'ç'..='ÿ' => 7.7,
        'A'..='Z' => 9.5,
        '\0'..='\u{7f}' => 10.1,
        '\u{1f000}'.. => 16.0,
        _ => 12.5,
    };
    text.chars().map(width).sum()
}
