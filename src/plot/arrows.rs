//! Features as arrows from the origin.

use super::{
    canvas::{Canvas, INK, escaped},
    names::{self, Name},
    panel::Panel,
};

/// More than this many of a large set would hide their names.
pub const MOST_ARROWS: usize = 15;
const SUPPLEMENTARY: &str = super::PALETTE[0];
const DASHED: &str = r#"stroke-dasharray="5 3""#;

pub struct Arrow<'a> {
    pub tip: (f64, f64),
    pub name: &'a str,
    pub is_supplementary: bool,
}

/// The `most` longest arrows of these features, the longest first.
pub fn longest<'a>(most: usize, names: &[&'a str], tip: impl Fn(usize) -> (f64, f64)) -> Vec<Arrow<'a>> {
    let length = |feature: usize| tip(feature).0.hypot(tip(feature).1);
    let features =
        super::largest(most, names.len(), length).into_iter().filter(|&feature| length(feature) > 0.0);
    features
        .map(|feature| Arrow { tip: tip(feature), name: names[feature], is_supplementary: false })
        .collect()
}

pub fn draw(canvas: &mut Canvas, panel: &Panel, arrows: &[Arrow<'_>]) {
    let (origin, mut labels) = (panel.pixel((0.0, 0.0)), Vec::new());
    for arrow in arrows {
        let (tip, (colour, dashes)) = (
            panel.pixel(arrow.tip),
            if arrow.is_supplementary { (SUPPLEMENTARY, DASHED) } else { (INK, "") },
        );
        let angle = (tip.1 - origin.1).atan2(tip.0 - origin.0);
        canvas.add(format_args!("<g><title>{}</title>", escaped(arrow.name)));
        canvas.line(origin, tip, colour, dashes);
        for barb in [angle - 0.4, angle + 0.4] {
            canvas.line(tip, (tip.0 - 7.0 * barb.cos(), tip.1 - 7.0 * barb.sin()), colour, "");
        }
        canvas.add(format_args!("</g>"));
        labels.push(Name { text: arrow.name, point: tip, direction: angle, colour });
    }
    names::draw(canvas, panel, &labels);
    if arrows.iter().any(|arrow| arrow.is_supplementary) {
        canvas.legend_of_line("feature", INK, "");
        canvas.legend_of_line("supplementary", SUPPLEMENTARY, DASHED);
    }
}
