//! Holds rows against a model's limits, and names the features behind each alarm.

use anyhow::Result;
use wgpca::{Error, Limits, Model, View, plot::largest};

use super::feature_names;
use crate::input::{Batch, with_view};

/// How many features are named for an alarm.
const CAUSES: usize = 3;
/// How many values are copied at once to find them.
const VALUES_AT_ONCE: usize = 1 << 20;

pub struct Monitor<'a> {
    model: &'a Model,
    names: Vec<String>,
    pub limits: Limits,
    /// Why Q has no limit, if it has none.
    pub lack: Option<&'static str>,
}

pub struct Alarm<'a> {
    /// In its batch.
    pub row: usize,
    pub kind: &'static str,
    /// Those that add the most to the statistic that is furthest past its limit.
    pub features: Vec<&'a str>,
}

impl<'a> Monitor<'a> {
    /// The limit of T² depends on whether the rows are new to the model.
    pub fn new(model: &'a Model, confidence: f64, t2_limit: f64) -> Result<Self> {
        let (q_limit, lack) = match model.q_limit(confidence) {
            Ok(f64::INFINITY) => {
                (f64::INFINITY, Some("the model keeps all the variance; fit with a smaller -k"))
            }
            Err(Error::NoSpectrum(_)) => {
                (f64::INFINITY, Some("the model lacks the discarded variances; fit with --whole-spectrum"))
            }
            Err(Error::Edited(_)) => (f64::INFINITY, Some("the model's components were edited")),
            limit => (limit?, None),
        };
        Ok(Self { model, names: feature_names(model), limits: Limits::new(t2_limit, q_limit), lack })
    }

    /// T² and Q for each row.
    pub fn statistics(&self, batch: &Batch<'_>) -> Result<Vec<[f64; 2]>> {
        let found = with_view!(&batch.features, x => self.model.row_statistics(&x))
            .map_err(|error| batch.explain(error))?;
        Ok(found.hotelling_t2.into_iter().zip(found.q_residuals).map(Into::into).collect())
    }

    /// The rows where either of the `statistics` is past its limit.
    pub fn rows_past_a_limit(&self, statistics: &[[f64; 2]]) -> Vec<usize> {
        (0..statistics.len()).filter(|&row| self.limits.excess(statistics[row]) > 1.0).collect()
    }

    /// For some of those `rows`.
    pub fn alarms(
        &self,
        batch: &Batch<'_>,
        statistics: &[[f64; 2]],
        rows: &[usize],
    ) -> Result<Vec<Alarm<'_>>> {
        let (width, mut alarms) = (self.names.len(), Vec::new());
        for rows in rows.chunks(VALUES_AT_ONCE.div_ceil(width)) {
            let mut values = vec![0.0; rows.len() * width];
            rows.iter()
                .zip(values.chunks_mut(width))
                .for_each(|(&row, values)| batch.features.copy_row(row, values));
            let contributions =
                self.model.alarm_contributions(&View::row_major(&values, rows.len(), width)?)?;
            alarms.extend(rows.iter().enumerate().map(|(at, &row)| {
                let [t2, q] = self.limits.multiples(statistics[row]);
                let kind = match (t2 > 1.0, q > 1.0) {
                    (true, true) => "both",
                    (true, false) => "t2",
                    _ => "q",
                };
                let shares = if t2 > q { &contributions.hotelling_t2 } else { &contributions.q_residuals };
                let causes = largest(CAUSES, width, |feature| shares[(at, feature)]).into_iter();
                let features = causes
                    .filter(|&feature| shares[(at, feature)] > 0.0)
                    .map(|feature| &*self.names[feature]);
                Alarm { row, kind, features: features.collect() }
            }));
        }
        Ok(alarms)
    }
}
