//! Whether a sample labelled `Max`, `SD` or the like holds that statistic of the others.

use super::Label;

/// In standard deviations. It allows for rounding, and for a variance over n.
const TOLERANCE: f64 = 0.125;

/// `column` gives the others' values of a feature. Unless they are `all` there, the answer is yes
/// where they do not rule it out.
pub fn is_held(label: Label, values: &[f64], column: impl Fn(usize) -> Vec<f64>, all: bool) -> bool {
    let agrees = |at: usize| {
        let mut others = column(at);
        others.retain(|value| !value.is_nan());
        others.sort_by(f64::total_cmp);
        let (&min, &max, len) = (others.first()?, others.last()?, others.len());
        let (value, mean) = (values[at], others.iter().sum::<f64>() / len as f64);
        let squares: f64 = others.iter().map(|other| (other - mean).powi(2)).sum();
        let deviation = (squares / (len - 1).max(1) as f64).sqrt();
        let expected = match label {
            Label::Min if !all => min.min(value),
            Label::Max if !all => max.max(value),
            _ if !all => value,
            Label::Min => min,
            Label::Max => max,
            Label::Mean | Label::Overall => mean,
            Label::Median => others[(len - 1) / 2].midpoint(others[len / 2]),
            Label::Deviation => deviation,
            Label::Count => len as f64,
            Label::Total | Label::Subtotal => return None,
        };
        Some((value - expected).abs() <= TOLERANCE * deviation)
    };
    let votes: Vec<bool> = (0..values.len()).filter(|&at| !values[at].is_nan()).filter_map(agrees).collect();
    2 * votes.iter().filter(|&&agrees| agrees).count() > votes.len()
}
