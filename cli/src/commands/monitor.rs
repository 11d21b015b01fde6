//! Holds rows against a model's limits, and names the features behind each alarm.

use anyhow::Result;
use wgpca::{Error, Model, View, nalgebra::DMatrix};

use crate::{
    input::{Batch, with_view},
    output::{feature_names, largest, note},
};

/// How many features are named for an alarm.
const CAUSES: usize = 3;

pub struct Monitor<'a> {
    model: &'a Model,
    names: Vec<String>,
    /// For T² and for Q.
    pub limits: [f64; 2],
}

pub struct Alarm<'a> {
    /// In its batch.
    pub row: usize,
    pub kind: &'static str,
    /// Those that add the most to the statistic that is furthest past its limit.
    pub features: Vec<&'a str>,
}

impl<'a> Monitor<'a> {
    pub fn new(model: &'a Model, confidence: f64) -> Result<Self> {
        let t2_limit = model.t2_limit(confidence)?;
        let q_limit = match model.q_limit(confidence) {
            Ok(f64::INFINITY) => {
                note("Q has no limit, as the model keeps all the variance; fit with a smaller -k");
                f64::INFINITY
            }
            Err(Error::NoSpectrum(_)) => {
                note("Q has no limit, as the model lacks the discarded variances; fit with --whole-spectrum");
                f64::INFINITY
            }
            limit => limit?,
        };
        Ok(Self { model, names: feature_names(model), limits: [t2_limit, q_limit] })
    }

    /// T² and Q for each row, and the rows where either is past its limit.
    pub fn check(&self, batch: &Batch<'_>) -> Result<(Vec<[f64; 2]>, Vec<Alarm<'_>>)> {
        let found = with_view!(&batch.features, x => self.model.row_statistics(&x))
            .map_err(|error| batch.explain(error))?;
        let statistics: Vec<[f64; 2]> =
            found.hotelling_t2.into_iter().zip(found.q_residuals).map(Into::into).collect();
        let ([t2_limit, q_limit], width) = (self.limits, self.names.len());
        let mut rows: Vec<usize> = (0..batch.rows()).collect();
        rows.retain(|&row| statistics[row][0] > t2_limit || statistics[row][1] > q_limit);

        let mut values = vec![0.0; rows.len() * width];
        rows.iter()
            .zip(values.chunks_mut(width))
            .for_each(|(&row, values)| batch.features.copy_row(row, values));
        let contributions = self.model.alarm_contributions(&View::row_major(&values, rows.len(), width)?)?;
        let alarm = |(at, row): (usize, usize)| {
            let [t2, q] = statistics[row];
            let kind = match (t2 > t2_limit, q > q_limit) {
                (true, true) => "both",
                (true, false) => "t2",
                _ => "q",
            };
            let shares: &DMatrix<f64> = if t2 / t2_limit > q / q_limit {
                &contributions.hotelling_t2
            } else {
                &contributions.q_residuals
            };
            let causes = largest(CAUSES, width, |feature| shares[(at, feature)]).into_iter();
            let features =
                causes.filter(|&feature| shares[(at, feature)] > 0.0).map(|feature| &*self.names[feature]);
            Alarm { row, kind, features: features.collect() }
        };
        let alarms = rows.into_iter().enumerate().map(alarm).collect();
        Ok((statistics, alarms))
    }
}
