//! Rows on their way into a plot: as many as a picture can show, and the statistics of them all.
//!
//! Each row draws a lot, and the lowest in each small square of a plot is drawn. So outliers all stay, as they
//! would not in a random sample, and where groups overlap each shows in proportion, even in a sorted table.

mod colours;
mod labels;
mod markers;
mod plots;
mod squares;

use self::{labels::Labels, squares::Squares};
use super::{LEADING, canvas::shortened, check_component};
use crate::{Model, Result};

const ROWS_KEPT_ANYWAY: usize = 10_000;
/// So many rows of each label get the best lot, so that a small group is not lost among large ones.
const FAVOURED_ROWS: u64 = 5;
/// How many squares make up a standard deviation, in a whole plot and in a panel of pairs.
const STEPS: [usize; 2] = [16, 6];
const LONGEST_TITLE: usize = 100;

/// Where a row is: on the two chosen components, on the first four, and in T² and Q.
type Coordinates = [f64; 8];
/// Two places in [`Coordinates`].
type Plane = [usize; 2];
const CHOSEN: Plane = [0, 1];
const FIRST_LEADING: usize = 2;
const STATISTICS: Plane = [6, 7];

/// What a plot knows of one row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row<'a> {
    /// On the model's components. A row with a NaN here is not drawn.
    pub scores: &'a [f64],
    /// It stands in for an empty name, and runs up a plot of one component.
    pub number: u64,
    /// What is shown on hover, and printed for some rows.
    pub name: &'a str,
    /// What it is coloured by.
    pub label: &'a str,
    /// The label as a number, which is NaN if it is missing. `None` if it is a word.
    pub value: Option<f64>,
    /// T² and Q, for [`Cloud::outliers`].
    pub statistics: [f64; 2],
}

/// The plots of a [`Scatter`](super::Scatter), for rows that come one at a time and are too many to hold.
#[derive(Clone, Debug)]
pub struct Cloud<'a> {
    model: &'a Model,
    /// With a single component, the row number runs up the plot.
    components: (usize, Option<usize>),
    legend: &'a str,
    labels: Labels,
    points: Vec<Point>,
    rows: u64,
    lots: fastrand::Rng,
    /// For each plane that is drawn, once rows are thinned.
    grids: Vec<Squares>,
}

#[derive(Clone, Debug)]
struct Point {
    at: Coordinates,
    number: u64,
    name: Box<str>,
    class: usize,
    value: f64,
    lot: u32,
}

impl<'a> Cloud<'a> {
    /// With no rows yet, on the first two components.
    pub fn new(model: &'a Model) -> Self {
        Self {
            model,
            components: (0, (model.n_components() > 1).then_some(1)),
            legend: "",
            labels: Labels::default(),
            points: Vec::new(),
            rows: 0,
            lots: fastrand::Rng::with_seed(0),
            grids: Vec::new(),
        }
    }

    /// With no rows yet, on these two components, counted from 0.
    pub fn on_components(model: &'a Model, across: usize, up: usize) -> Result<Self> {
        check_component(model, across.max(up))
            .map(|()| Self { components: (across, Some(up)), ..Self::new(model) })
    }

    /// Says in the legend what the labels are.
    pub fn set_legend(&mut self, title: &'a str) {
        self.legend = title;
    }

    /// Adds a row.
    pub fn push(&mut self, row: Row<'_>) {
        let at = self.coordinates(&row);
        if !at[..STATISTICS[0]].iter().all(|value| value.is_finite()) {
            return;
        }
        let class = self.labels.push(row.label, row.value, &at);
        self.rows += 1;
        let is_favoured = self.labels.classes[class].scores.count <= FAVOURED_ROWS;
        let lot = if is_favoured { 0 } else { self.lots.u32(..) };
        if self
            .grids
            .iter_mut()
            .fold(self.points.len() < ROWS_KEPT_ANYWAY, |is_kept, grid| grid.is_won(&at, lot) | is_kept)
        {
            let name = shortened(row.name, LONGEST_TITLE).into();
            self.points.push(Point {
                at,
                number: row.number,
                name,
                class,
                value: row.value.unwrap_or(f64::NAN),
                lot,
            });
        }
        if self.rows == ROWS_KEPT_ANYWAY as u64 {
            self.grids = self.grids();
        }
    }

    fn coordinates(&self, row: &Row<'_>) -> Coordinates {
        let score = |component: usize| row.scores.get(component).copied().unwrap_or(f64::NAN);
        let [first, second, third, fourth] =
            std::array::from_fn(|component| if component < self.leading() { score(component) } else { 0.0 });
        let (across, up) = (score(self.components.0), self.components.1.map_or(row.number as f64, score));
        [across, up, first, second, third, fourth, row.statistics[0], row.statistics[1]]
    }

    /// How many components the pairs show.
    fn leading(&self) -> usize {
        LEADING.min(self.model.n_components())
    }

    /// Each pair of those, as the components across and up.
    fn pairs_of_leading(&self) -> impl Iterator<Item = [usize; 2]> + use<> {
        (1..self.leading()).flat_map(|up| (0..up).map(move |across| [across, up]))
    }

    /// What turns each coordinate into standard deviations. They are the model's where it knows them, since the first
    /// rows of a sorted table have too little spread.
    fn gains(&self) -> Coordinates {
        let deviations = Vec::from_iter(
            self.model
                .explained_variance()
                .iter()
                .map(|variance| if self.model.whitens() { 1.0 } else { variance.sqrt() }),
        );
        let number = self.model.n_rows() / 8;
        let known = self.coordinates(&Row { scores: &deviations, number, ..Row::default() });
        std::array::from_fn(|axis| {
            let sizes = self.points.iter().map(|point| point.at[axis].abs()).filter(|size| size.is_finite());
            let mean_size = || sizes.sum::<f64>() / self.points.len() as f64;
            crate::stats::reciprocal(if known[axis] > 0.0 { known[axis] } else { mean_size() })
        })
    }

    fn grids(&self) -> Vec<Squares> {
        let ([fine, coarse], gains) = (STEPS, &self.gains());
        let pairs = self
            .pairs_of_leading()
            .map(|pair| Squares::new(pair.map(|at| FIRST_LEADING + at), gains, coarse));
        [CHOSEN, STATISTICS].map(|plane| Squares::new(plane, gains, fine)).into_iter().chain(pairs).collect()
    }
}
