//! The share of the variance along each component.

use super::{
    PALETTE,
    canvas::{ACROSS, Canvas, DOWN},
    panel::Panel,
};
use crate::{Model, stats::reciprocal};

/// Discarded components are drawn until there are this many bars.
const BARS_WITH_DISCARDED: usize = 50;
const DISCARDED: &str = "#b5c7d3";

/// Bars for each component's share of the variance, and a line for the cumulative share.
/// Discarded components are drawn in grey, if the model knows them.
pub fn scree(model: &Model) -> String {
    let (kept, percent) = (model.n_components(), 100.0 * reciprocal(model.total_variance()));
    let variances = model.spectrum().unwrap_or(model.explained_variance());
    let shares: Vec<f64> = variances
        .iter()
        .take(kept.max(BARS_WITH_DISCARDED))
        .map(|variance| variance * percent)
        .take_while(|share| share.is_finite())
        .collect();

    let (mut canvas, panel) = (
        Canvas::new("Explained variance"),
        Panel::new(0.4..shares.len() as f64 + 0.6, 0.0..103.0, ACROSS, DOWN.start..340.0),
    );
    let ticks = match shares.len() {
        ..=20 => (1..=shares.len()).map(|component| (component as f64, component.to_string())).collect(),
        _ => panel.x.ticks(),
    };
    panel.draw_x_axis(&mut canvas, ticks, Some("Component"));
    panel.draw_y_axis(&mut canvas, Some("Share of the variance (%)"));

    let (mut cumulative, mut line) = (0.0, String::new());
    for (index, share) in shares.iter().enumerate() {
        let component = (index + 1) as f64;
        let ((left, top), (right, bottom)) =
            (panel.pixel((component - 0.4, *share)), panel.pixel((component + 0.4, 0.0)));
        let colour = if index < kept { PALETTE[0] } else { DISCARDED };
        canvas.add(format_args!(
            r#"<path d="M{left:.2} {bottom:.1}V{top:.1}H{right:.2}V{bottom:.1}" fill="{colour}"/>"#
        ));
        cumulative += share;
        let (x, y) = panel.pixel((component, cumulative));
        line += &format!("{x:.1},{y:.1} ");
        if shares.len() <= BARS_WITH_DISCARDED {
            canvas.add(format_args!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{}"/>"#, PALETTE[1]));
        }
    }
    canvas.add(format_args!(
        r#"<polyline points="{line}" fill="none" stroke="{}" stroke-width="2"/>"#,
        PALETTE[1]
    ));

    let kept_name = format!("kept: {:.1}%", shares.iter().take(kept).sum::<f64>());
    let discarded = (shares.len() > kept).then_some(("discarded", DISCARDED, 10));
    for (name, colour, thickness) in
        [("cumulative", PALETTE[1], 2), (&kept_name, PALETTE[0], 10)].into_iter().chain(discarded)
    {
        canvas.legend_of_line(name, colour, &format!(r#"stroke-width="{thickness}""#));
    }
    canvas.finish()
}
