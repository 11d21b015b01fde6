//! The rows in one panel, each with its name on hover.

use foldhash::HashMap;

use super::{Plane, Point, colours::Colours};
use crate::plot::{
    canvas::{Canvas, INK, escaped, shortened},
    names::{self, Name},
    panel::Panel,
};

/// The most that a marker takes, apart from its name and label.
const BYTES_A_MARKER: usize = 72;
const LONGEST_LABEL: usize = 40;

pub struct Markers<'a> {
    pub panel: &'a Panel,
    pub plane: Plane,
    pub colours: &'a Colours<'a>,
}

impl Markers<'_> {
    /// Draws all the `named` points. Of the others it draws one in each square, and the squares grow until the
    /// markers take no more than this many `bytes`.
    pub fn draw(&self, canvas: &mut Canvas, points: &[Point], named: &[&Point], bytes: usize, opacity: f64) {
        let is_other = |point: &&Point| {
            self.plane.iter().all(|&axis| point.at[axis].is_finite())
                && !named.iter().any(|named| std::ptr::eq(*named, *point))
        };
        let (mut drawn, mut square) = (Vec::from_iter(points.iter().filter(is_other)), 3.0);
        while self.are_over(&drawn, bytes) {
            let mut winners = HashMap::default();
            for point in drawn {
                let (x, y) = self.pixel(point);
                let winner: &mut &Point =
                    winners.entry([(x / square) as i32, (y / square) as i32]).or_insert(point);
                if (point.lot, std::ptr::from_ref(point)) < (winner.lot, std::ptr::from_ref(*winner)) {
                    *winner = point;
                }
            }
            (drawn, square) = (winners.into_values().collect(), 1.2 * square);
        }
        drawn.extend(named);
        drawn.sort_by_key(|point| (self.colours.style_of(point), std::ptr::from_ref(*point)));
        for of_style in drawn.chunk_by(|a, b| self.colours.style_of(a) == self.colours.style_of(b)) {
            let style = &self.colours.styles[self.colours.style_of(of_style[0])];
            canvas.add(format_args!(r#"<g fill="{}" fill-opacity="{opacity}">"#, style.colour));
            for point in of_style {
                let ((x, y), title) = (self.pixel(point), self.title(point));
                canvas.add(format_args!(
                    r#"<path d="M{x:.1} {y:.1}{}"><title>{title}</title></path>"#,
                    style.marker
                ));
            }
            canvas.add(format_args!("</g>"));
        }
    }

    /// Prints the names of these points, each on the side that is away from `centre` if there is room.
    pub fn print_names(&self, canvas: &mut Canvas, named: &[&Point], centre: (f64, f64)) {
        let text = |point: &&Point| {
            if point.name.is_empty() { point.number.to_string() } else { point.name.to_string() }
        };
        let (texts, centre) = (Vec::from_iter(named.iter().map(text)), self.panel.pixel(centre));
        let names = named.iter().zip(&texts).map(|(point, text)| {
            let point = self.pixel(point);
            Name { text, point, direction: (point.1 - centre.1).atan2(point.0 - centre.0), colour: INK }
        });
        names::draw(canvas, self.panel, &Vec::from_iter(names));
    }

    pub fn draw_ellipses(&self, canvas: &mut Canvas) {
        for (colour, outline) in self.colours.ellipses(self.plane) {
            let pixels = outline.into_iter().map(|point| self.panel.pixel(point));
            let points: String = pixels.map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
            canvas.add(format_args!(
                r#"<polygon points="{points}" fill="none" stroke="{colour}" stroke-opacity="0.8" pointer-events="none"/>"#
            ));
        }
    }

    fn pixel(&self, point: &Point) -> (f64, f64) {
        self.panel.pixel((point.at[self.plane[0]], point.at[self.plane[1]]))
    }

    fn are_over(&self, points: &[&Point], bytes: usize) -> bool {
        points.len() * BYTES_A_MARKER > bytes
            || points.iter().map(|point| BYTES_A_MARKER + self.title(point).len()).sum::<usize>() > bytes
    }

    fn title(&self, point: &Point) -> String {
        let name =
            if point.name.is_empty() { format!("row {}", point.number) } else { point.name.to_string() };
        match self.colours.label_of(point) {
            label if label.is_empty() || label == name => escaped(&name),
            label => escaped(&format!("{name} ({})", shortened(&label, LONGEST_LABEL))),
        }
    }
}
