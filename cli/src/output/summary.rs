//! What a model found, as text, as tables and as JSON.

use std::{
    fmt,
    io::{self, BufWriter, Write},
};

use serde_json::{Value, json};
use wgpca::{Model, Scaling};

use super::{feature_tables::FeatureTables, grid::Grid, printable, significant};
use crate::input::{Note, numbered};

pub struct Summary<'a> {
    pub model: &'a Model,
    /// The files that it came from.
    pub source: String,
    pub left_out: &'a [Note],
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn feature_names(model: &Model) -> Vec<String> {
    model.feature_names().map_or_else(|| (0..model.n_features()).map(numbered).collect(), <[String]>::to_vec)
}

impl Summary<'_> {
    /// What was read, and what was done with it.
    pub fn facts(&self) -> [String; 2] {
        let model = self.model;
        if model.is_edited() {
            let (features, components) = (model.n_features() as u64, model.n_components() as u64);
            return [
                counted(features, "feature"),
                format!("{}, edited or built from arrays", counted(components, "component")),
            ];
        }
        let scaling = match model.scaling() {
            Scaling::Standardize if model.ddof() == 1 => "standardized with ddof 1",
            Scaling::Standardize => "standardized",
            Scaling::Center => "centred",
            Scaling::Binomial => "with binomial scaling",
            _ => "not centred",
        };
        let (rows, features) =
            (counted(model.n_rows(), "row"), counted(model.n_features() as u64, "feature"));
        let kept = 100.0 * model.explained_variance_ratio().iter().sum::<f64>();
        [
            format!("{rows} and {features}, {scaling}"),
            format!(
                "{}{} with {kept:.1}% of the variance ({}, {} precision)",
                counted(model.n_components() as u64, "component"),
                if model.whitens() { ", whitened," } else { "" },
                model.device(),
                model.precision()
            ),
        ]
    }

    /// What the variances divide by, which differs among programs.
    pub fn convention(&self) -> &'static str {
        match (self.model.scaling(), self.model.ddof()) {
            (Scaling::Standardize, 0) => {
                "Variances divide by n − 1 and the scales by n, as in scikit-learn; --ddof 1 gives R's."
            }
            (Scaling::Standardize, _) => "Variances and the scales divide by n − 1, as in R.",
            _ => "Variances divide by n − 1.",
        }
    }

    pub fn variances(&self, most: usize) -> Grid {
        let model = self.model;
        let (ratios, cumulative) = (model.explained_variance_ratio(), model.cumulative_variance_ratio());
        let mut rows = vec![["Component", "Variance", "Share", "Cumulative"].map(String::from).to_vec()];
        let percent = |ratio: f64| format!("{:.2}%", 100.0 * ratio);
        for (at, &variance) in model.explained_variance().iter().enumerate().take(most) {
            rows.push(vec![
                component_name(at),
                significant(variance),
                percent(ratios[at]),
                percent(cumulative[at]),
            ]);
        }
        let omitted = (ratios.len() > most).then(|| format!("and {} more", ratios.len() - most));
        Grid { rows, omitted }
    }

    pub fn print(&self, as_json: bool, to: impl Write) -> io::Result<()> {
        let mut to = BufWriter::new(to);
        if as_json { writeln!(to, "{}", self.to_json()) } else { write!(to, "{self}") }?;
        to.flush()
    }

    fn to_json(&self) -> Value {
        let model = self.model;
        let components = model.components().row_iter().map(|row| row.iter().copied().collect());
        json!({
            "n_rows": model.n_rows(),
            "feature_names": feature_names(model),
            "mean": model.mean(),
            "scale": model.scale(),
            "explained_variance": model.explained_variance(),
            "explained_variance_ratio": model.explained_variance_ratio(),
            "components": components.collect::<Vec<Vec<f64>>>(),
            "noise_variance": model.noise_variance(),
            "scaling": model.scaling(),
            "ddof": model.ddof(),
            "whiten": model.whitens(),
            "missing": model.missing(),
            "backend": model.backend(),
            "device": model.device(),
            "cpu_reason": model.cpu_reason(),
            "precision": model.precision(),
            "route": model.route(),
            "left_out": Vec::from_iter(self.left_out.iter().map(|note| json!({"what": note.what, "reason": note.reason}))),
        })
    }
}

pub fn component_name(index: usize) -> String {
    format!("PC{}", index + 1)
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [read, found] = self.facts();
        writeln!(formatter, "{}: {read}", printable(&self.source))?;
        for Note { what, reason } in Note::abridged(self.left_out) {
            writeln!(formatter, "Left out {}: {reason}", printable(&what))?;
        }
        let features = FeatureTables::new(self.model, (0..self.model.n_components().min(5)).collect(), 15);
        write!(
            formatter,
            "{found}\n\n{}{}\n\n{}",
            self.variances(20),
            self.convention(),
            features.coordinates()
        )
    }
}
