//! The rows that are furthest past the limits of T² and Q.

use anyhow::Result;
use wgpca::{Model, plot::largest};

use super::{Grid, Monitor, significant, summary::counted};
use crate::input::Batch;

/// That of `wgpca check`, by default.
const CONFIDENCE: f64 = 0.99;
const MOST_LISTED: usize = 50;

pub struct Outliers<'a> {
    model: &'a Model,
    pub monitor: Monitor<'a>,
    /// The furthest first, each with how many times its limit it is and its line in the table.
    worst: Vec<(f64, Vec<String>)>,
    count: u64,
}

impl<'a> Outliers<'a> {
    pub fn new(model: &'a Model) -> Result<Self> {
        Ok(Self {
            model,
            monitor: Monitor::new(model, CONFIDENCE, model.training_t2_limit(CONFIDENCE)?)?,
            worst: Vec::new(),
            count: 0,
        })
    }

    /// Returns each row's T² and Q.
    pub fn add(&mut self, batch: &Batch<'_>, name_of: impl Fn(usize) -> String) -> Result<Vec<[f64; 2]>> {
        let statistics = self.monitor.statistics(batch)?;
        let excess = |row: usize| self.monitor.limits.excess(statistics[row]);
        let past = self.monitor.rows_past_a_limit(&statistics);
        self.count += past.len() as u64;
        let to_beat = self.worst.get(MOST_LISTED - 1).map_or(0.0, |last| last.0);
        let worst = largest(MOST_LISTED, past.len(), |at| excess(past[at])).into_iter().map(|at| past[at]);
        let worst = Vec::from_iter(worst.filter(|&row| excess(row) > to_beat));
        for alarm in self.monitor.alarms(batch, &statistics, &worst)? {
            let [t2, q] = statistics[alarm.row].map(significant);
            let past = match alarm.kind {
                "t2" => "T²",
                "q" => "Q",
                both => both,
            };
            self.worst.push((
                excess(alarm.row),
                vec![name_of(alarm.row), t2, q, past.into(), alarm.features.join(", ")],
            ));
        }
        self.worst.sort_by(|a, b| b.0.total_cmp(&a.0));
        self.worst.truncate(MOST_LISTED);
        Ok(statistics)
    }

    /// What was measured, and what came of it.
    pub fn findings(&self) -> String {
        let (limits, rows) = (self.monitor.limits, self.model.n_rows());
        let q_limit = match self.monitor.lack {
            Some(reason) => format!("Q has no limit, as {reason}"),
            None => format!("That of Q is {}", significant(limits.q_residuals)),
        };
        format!(
            "T² and Q are measured on {}. At a confidence of {}%, the limit of T² for the rows of the fit is {}. {q_limit}. \
             Past a limit: {} of {rows} rows ({:.1}%). In normal data, about 1% would pass each by chance.",
            counted(self.model.n_components() as u64, "component"),
            100.0 * CONFIDENCE,
            significant(limits.hotelling_t2),
            self.count,
            100.0 * self.count as f64 / rows as f64,
        )
    }

    pub fn table(&self) -> Option<Grid> {
        let header = ["Row", "T²", "Q", "Past", "Features to blame"].map(String::from).to_vec();
        let rows = [header].into_iter().chain(self.worst.iter().map(|worst| worst.1.clone())).collect();
        let unlisted = self.count - self.worst.len() as u64;
        let omitted = (unlisted > 0).then(|| format!("and {unlisted} nearer to the limits"));
        (self.count > 0).then_some(Grid { rows, omitted })
    }
}
