//! What the rows' labels turn out to be: groups, or numbers on a scale.

use std::f64::consts::TAU;

use foldhash::HashMap;

use super::{Coordinates, Plane, STATISTICS};
use crate::plot::running::Running;

/// Rarer labels share the legend's last line.
pub const MOST_GROUPS: usize = 14;
/// Later labels share one class.
const MOST_CLASSES: usize = 200;
const FEWEST_FOR_AN_ELLIPSE: u64 = 4;
/// The share of a group that its ellipse is to hold.
const CONFIDENCE: f64 = 0.95;

#[derive(Clone, Debug, Default)]
pub struct Labels {
    indices: HashMap<Box<str>, usize>,
    /// In the order of their first rows.
    pub classes: Vec<Class>,
    has_words: bool,
    has_fractions: bool,
    numbered_rows: u64,
}

/// The rows that have one label.
#[derive(Clone, Debug)]
pub struct Class {
    /// `None` for all the labels that came too late to have a class.
    pub label: Option<Box<str>>,
    pub is_missing: bool,
    pub scores: Running<{ STATISTICS[0] }>,
}

impl Labels {
    /// Returns the row's class.
    pub fn push(&mut self, label: &str, value: Option<f64>, at: &Coordinates) -> usize {
        let is_missing = label.is_empty() || value.is_some_and(f64::is_nan);
        match value {
            _ if is_missing => {}
            Some(value) if value.is_finite() => {
                self.has_fractions |= value as i64 as f64 != value;
                self.numbered_rows += 1;
            }
            _ => self.has_words = true,
        }
        let index = self.indices.get(label).copied().unwrap_or(self.indices.len());
        if index == self.classes.len() {
            let label: Option<Box<str>> = (index < MOST_CLASSES).then(|| label.into());
            self.indices.extend(label.clone().map(|label| (label, index)));
            self.classes.push(Class {
                is_missing: is_missing && label.is_some(),
                label,
                scores: Running::default(),
            });
        }
        self.classes[index].scores.push(std::array::from_fn(|axis| at[axis]));
        index
    }

    /// Whether they are numbers, and not a few whole ones that recur, as the codes of classes are.
    pub fn are_a_scale(&self) -> bool {
        let distinct = self.classes.iter().filter(|class| !class.is_missing).count();
        let are_codes =
            distinct <= MOST_GROUPS && 2 * distinct as u64 <= self.numbered_rows && !self.has_fractions;
        !self.has_words && distinct > 2 && !are_codes
    }
}

impl Class {
    /// The outline within which 95% of its rows would lie if they were normal, as ggplot2's `stat_ellipse` has it.
    pub fn ellipse(&self, [across, up]: Plane) -> Option<Vec<(f64, f64)>> {
        let scores = &self.scores;
        if scores.count < FEWEST_FOR_AN_ELLIPSE || self.is_missing || self.label.is_none() {
            return None;
        }
        // Twice a quantile of F(2, n − 1), which has a closed form.
        let freedom = scores.count as f64 - 1.0;
        let radius = (freedom * (-2.0 / freedom * (1.0 - CONFIDENCE).ln()).exp_m1()).sqrt();
        let lag = scores.correlation(across, up).acos();
        let reach =
            |axis: usize, angle: f64| scores.mean[axis] + radius * scores.deviation(axis) * angle.cos();
        let angles = (0..64).map(|step| f64::from(step) / 64.0 * TAU);
        Some(angles.map(|angle| (reach(across, angle), reach(up, angle + lag))).collect())
    }
}
