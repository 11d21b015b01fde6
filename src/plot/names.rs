//! Names beside the points that they belong to, where none covers another.

use std::f64::consts::TAU;

use super::{
    canvas::{Canvas, Pixel, as_drawn, text_width},
    panel::Panel,
};

const HEIGHT: f64 = 15.0;
const DIRECTIONS: usize = 16;
/// From a point to the nearest edge of its name. Past the first, a line joins the two.
const DISTANCES: [f64; 8] = [5.0, 14.0, 24.0, 36.0, 50.0, 68.0, 90.0, 120.0];
/// How many pixels further a name goes, rather than cover a point.
const COST_OF_COVERING: f64 = 22.0;
const LEADER: &str = "#999999";

pub struct Name<'a> {
    pub text: &'a str,
    pub point: Pixel,
    /// The angle at which it would best lie from its point.
    pub direction: f64,
    pub colour: &'a str,
}

#[derive(Clone, Copy)]
struct Place {
    middle: Pixel,
    half_width: f64,
}

impl Place {
    fn beside(point: Pixel, angle: f64, distance: f64, half_width: f64) -> Self {
        let side = |part: f64| (3.0 * part).clamp(-1.0, 1.0);
        let x = point.0 + distance * angle.cos() + half_width * side(angle.cos());
        let y = point.1 + distance * angle.sin() + HEIGHT / 2.0 * side(angle.sin());
        Self { middle: (x, y), half_width }
    }

    fn overlaps(self, other: Self) -> bool {
        (self.middle.0 - other.middle.0).abs() < self.half_width + other.half_width + 2.0
            && (self.middle.1 - other.middle.1).abs() < HEIGHT
    }

    fn is_within(self, panel: &Panel) -> bool {
        let (across, up) = (&panel.x.pixels, &panel.y.pixels);
        (across.start + self.half_width..across.end - self.half_width).contains(&self.middle.0)
            && (up.end + HEIGHT / 2.0..up.start - HEIGHT / 2.0).contains(&self.middle.1)
    }

    fn nearest_to(self, (x, y): Pixel) -> Pixel {
        let (across, down) = self.middle;
        (x.clamp(across - self.half_width, across + self.half_width), y.clamp(down - 6.0, down + 6.0))
    }

    fn covers(self, point: Pixel) -> bool {
        let nearest = self.nearest_to(point);
        (nearest.0 - point.0).hypot(nearest.1 - point.1) < 3.0
    }
}

/// Earlier names get the better places. One for which there is no room is left out.
pub fn draw(canvas: &mut Canvas, panel: &Panel, names: &[Name<'_>]) {
    let mut placed: Vec<(Place, &Name<'_>)> = Vec::new();
    for name in names {
        let half_width = text_width(&as_drawn(name.text)) / 2.0;
        let turns = (0..DIRECTIONS).map(|turn| (turn as f64 / DIRECTIONS as f64 - 0.5) * TAU);
        let best = turns
            .flat_map(|turn| DISTANCES.map(|distance| (turn, distance)))
            .map(|(turn, distance)| {
                (
                    Place::beside(name.point, name.direction + turn, distance, half_width),
                    distance + 4.0 * turn.abs(),
                )
            })
            .filter(|(place, _)| {
                place.is_within(panel) && !placed.iter().any(|other| place.overlaps(other.0))
            })
            .map(|(place, cost)| {
                let covered = names.iter().filter(|other| place.covers(other.point)).count();
                (place, cost + COST_OF_COVERING * covered as f64)
            })
            .min_by(|a, b| a.1.total_cmp(&b.1));
        placed.extend(best.map(|(place, _)| (place, name)));
    }

    // The pointer passes through, to the markers and their titles.
    canvas.add(format_args!(r#"<g pointer-events="none" paint-order="stroke" stroke-linejoin="round">"#));
    for &(place, &Name { point, .. }) in &placed {
        let end = place.nearest_to(point);
        if (end.0 - point.0).hypot(end.1 - point.1) > 10.0 {
            canvas.line(point, end, LEADER, r#"stroke-width="0.7""#);
        }
    }
    for (Place { middle: (x, y), half_width }, name) in placed {
        // In a narrower font, the end that is nearer to the point stays where it is.
        let (x, anchor) = match name.point.0 {
            left if left <= x - half_width => (x - half_width, "start"),
            right if right >= x + half_width => (x + half_width, "end"),
            _ => (x, "middle"),
        };
        let attributes =
            format!(r#"text-anchor="{anchor}" fill="{}" stroke="white" stroke-width="2.5""#, name.colour);
        canvas.text((x, y + 4.0), &attributes, &as_drawn(name.text));
    }
    canvas.add(format_args!("</g>"));
}
