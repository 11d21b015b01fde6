//! The plots, from no more of the scores than a picture can show.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use wgpca::{Model, nalgebra::DMatrix, plot};

use super::{Number, feature_names};
use crate::input::{Batch, spelled};

/// After this many rows, one is kept only if no row of its label lies in the same small square.
/// Outliers all stay, as they would not in a random sample.
const ROWS_KEPT_ANYWAY: u64 = 10_000;
const SQUARES_A_DEVIATION: f64 = 24.0;
/// With one component, the rows run up the plot, in this many bands.
const BANDS: u64 = 256;
/// Later labels share one name. The plot has far fewer colours than this.
const MOST_LABELS: usize = 200;
/// A column with more values than this does not colour the plots unasked.
const MOST_CLASSES: usize = 14;

pub struct Pictures {
    scree: String,
    scores: String,
    biplot: String,
}

impl Pictures {
    pub const FILES: [&str; 3] = ["scree.svg", "scores.svg", "biplot.svg"];

    pub fn in_order(&self) -> [&str; 3] {
        [&self.scree, &self.scores, &self.biplot]
    }
}

/// The first two scores of some rows.
pub struct Points<'a> {
    model: &'a Model,
    /// Which of a row's texts could be its label, until the first rows settle it.
    candidates: std::ops::Range<usize>,
    is_label_given: bool,
    squares_a_unit: Vec<f64>,
    taken: HashSet<([i32; 2], usize)>,
    classes: HashMap<Vec<u8>, usize>,
    scores: Vec<f64>,
    labels: Vec<usize>,
    row_numbers: Vec<u64>,
    /// Those that were offered, kept or not.
    rows: u64,
}

impl<'a> Points<'a> {
    /// If `is_label_given`, the label is the first of the `candidates`.
    pub fn new(model: &'a Model, candidates: std::ops::Range<usize>, is_label_given: bool) -> Self {
        let deviation = |variance: &f64| if model.whitens() { 1.0 } else { variance.sqrt() };
        let squares = model
            .explained_variance()
            .iter()
            .take(2)
            .map(|variance| SQUARES_A_DEVIATION / deviation(variance));
        Self {
            model,
            candidates,
            is_label_given,
            squares_a_unit: squares.collect(),
            taken: HashSet::new(),
            classes: HashMap::new(),
            scores: Vec::new(),
            labels: Vec::new(),
            row_numbers: Vec::new(),
            rows: 0,
        }
    }

    pub fn add<F: Number>(&mut self, batch: &Batch<'_>, scores: &[F]) {
        let rows = scores.chunks(self.model.n_components());
        let text = |row: usize, column: usize| batch.texts_of(row).nth(column).unwrap_or_default();
        if self.labels.is_empty() && !self.is_label_given {
            // Classes are few, and recur. In a sorted file the first rows may show just one.
            let are_classes = |&column: &usize| {
                let values: HashSet<&[u8]> = (0..rows.len()).map(|row| text(row, column)).collect();
                values.len() <= MOST_CLASSES && values.len() < rows.len()
            };
            self.candidates =
                self.candidates.clone().find(are_classes).map_or(0..0, |column| column..column + 1);
        }
        for (row, scores) in rows.enumerate() {
            let scores = scores.iter().take(2).map(|&score| score.into());
            if scores.clone().any(f64::is_nan) {
                continue;
            }
            let class = self.candidates.clone().next().map_or(0, |column| self.class(text(row, column)));
            let mut square = [0, (self.rows * BANDS / self.model.n_rows()) as i32];
            self.rows += 1;
            for ((place, score), squares) in square.iter_mut().zip(scores.clone()).zip(&self.squares_a_unit) {
                *place = (score * squares).floor() as i32;
            }
            if self.taken.insert((square, class)) || self.rows <= ROWS_KEPT_ANYWAY {
                self.scores.extend(scores);
                self.labels.push(class);
                self.row_numbers.push(self.rows);
            }
        }
    }

    fn class(&mut self, label: &[u8]) -> usize {
        match (self.classes.get(label), self.classes.len()) {
            (Some(&class), _) => class,
            (None, MOST_LABELS) => MOST_LABELS,
            (None, next) => *self.classes.entry(label.to_vec()).or_insert(next),
        }
    }

    pub fn draw(self) -> Result<Pictures> {
        let plane = self.model.truncate(self.squares_a_unit.len())?;
        let scores = DMatrix::from_row_slice(self.labels.len(), plane.n_components(), &self.scores);
        let mut names = vec!["(the rest)".into(); MOST_LABELS + 1];
        for (label, &class) in &self.classes {
            names[class] = if label.is_empty() { "(no label)".into() } else { spelled(label) };
        }
        let labels: Vec<&str> = self.labels.iter().map(|&class| &*names[class]).collect();
        let (scatter, features) =
            (plot::Scatter::new(&plane, &scores)?.row_numbers(&self.row_numbers)?, feature_names(self.model));
        let scatter = if self.classes.len() > 1 { scatter.labels(&labels)? } else { scatter };
        Ok(Pictures {
            scree: plot::scree(self.model),
            scores: scatter.to_svg(),
            biplot: scatter.arrows(&features)?.to_svg(),
        })
    }
}
