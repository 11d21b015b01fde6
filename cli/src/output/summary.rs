//! What a model found, as text, as tables and as JSON.

use std::{
    fmt,
    io::{self, BufWriter, Write},
};

use serde_json::{Value, json};
use wgpca::{Model, Scaling};

use super::{grid::Grid, printable, significant};
use crate::input::{Note, numbered};

pub struct Summary<'a> {
    pub model: &'a Model,
    /// The files that it came from.
    pub source: String,
    pub left_out: &'a [Note],
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn feature_names(model: &Model) -> Vec<String> {
    model.feature_names().map_or_else(|| (0..model.n_features()).map(numbered).collect(), <[String]>::to_vec)
}

impl Summary<'_> {
    /// What was read, and what was done with it.
    pub fn facts(&self) -> [String; 2] {
        let model = self.model;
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
        Grid { title: "Variance", rows, omitted }
    }

    /// The first `components`, for the `most` features that weigh the most in any of them.
    pub fn loadings(&self, components: usize, most: usize) -> Grid {
        let (model, names) = (self.model, feature_names(self.model));
        let count = components.min(model.n_components());
        let loadings = model.loadings();
        let loading = |feature: usize, at: usize| loadings[(feature, at)];
        // Each component in turn names its strongest feature that is not yet shown.
        let rankings: Vec<Vec<usize>> =
            (0..count).map(|at| largest(most, names.len(), |feature| loading(feature, at).abs())).collect();
        let mut shown: Vec<usize> = Vec::new();
        for feature in (0..most).flat_map(|rank| rankings.iter().filter_map(move |ranking| ranking.get(rank)))
        {
            if shown.len() < most && !shown.contains(feature) {
                shown.push(*feature);
            }
        }
        shown.sort_by(|&a, &b| loading(b, 0).abs().total_cmp(&loading(a, 0).abs()));

        let strongest = loading(rankings[0][0], 0).abs();
        let cell = |value: f64| {
            if (0.1..1e4).contains(&strongest) { format!("{value:.3}") } else { significant(value) }
        };
        let header = ["Loadings".into()].into_iter().chain((0..count).map(component_name)).collect();
        let row = |&feature: &usize| {
            [names[feature].clone()]
                .into_iter()
                .chain((0..count).map(|at| cell(loading(feature, at))))
                .collect()
        };
        let omitted = (names.len() > most).then(|| format!("and {} weaker", names.len() - most));
        Grid { title: "Loadings", rows: [header].into_iter().chain(shown.iter().map(row)).collect(), omitted }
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

/// Of `count` features, the `most` that have the largest weights, the largest first.
pub fn largest(most: usize, count: usize, weight: impl Fn(usize) -> f64) -> Vec<usize> {
    let by_weight = |a: &usize, b: &usize| weight(*b).total_cmp(&weight(*a)).then(a.cmp(b));
    let mut features: Vec<usize> = (0..count).collect();
    if features.len() > most {
        features.select_nth_unstable_by(most, by_weight);
        features.truncate(most);
    }
    features.sort_by(by_weight);
    features
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [read, found] = self.facts();
        writeln!(formatter, "{}: {read}", printable(&self.source))?;
        for Note { what, reason } in Note::abridged(self.left_out) {
            writeln!(formatter, "Left out {}: {reason}", printable(&what))?;
        }
        write!(formatter, "{found}\n\n{}\n{}", self.variances(20), self.loadings(5, 15))
    }
}
