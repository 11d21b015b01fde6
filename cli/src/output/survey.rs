//! What the plots and the report learn of the rows, as they go by.

use std::collections::HashSet;

use anyhow::Result;
use wgpca::plot::{Cloud, Row, Supplementary};

use super::{Number, Subjects, outliers::Outliers};
use crate::input::{Batch, Table, as_text};

/// A column with more values than this does not colour the plots unasked.
const MOST_CLASSES: usize = 14;

pub struct Survey<'a> {
    pub subjects: &'a Subjects,
    pub cloud: Cloud<'a>,
    /// Or why the model has no limits.
    pub outliers: Result<Outliers<'a>>,
    /// The given labels that have had no word so far, each with its place among a row's texts.
    variables: Vec<(usize, Supplementary)>,
    text_names: &'a [String],
    /// The texts that name and colour a row. The first rows settle those that the user has not given.
    name: Option<usize>,
    label: Option<usize>,
    rows: u64,
}

impl<'a> Survey<'a> {
    pub fn new(subjects: &'a Subjects, table: &Table, text_names: &'a [String]) -> Result<Self> {
        let model = &subjects.leading;
        let variable = |&text: &usize| (text, Supplementary::new(&text_names[text], model.n_components()));
        Ok(Self {
            subjects,
            cloud: match subjects.axes {
                Some((across, up)) => Cloud::on_components(model, across, up)?,
                None => Cloud::new(model),
            },
            outliers: Outliers::new(&subjects.monitored),
            variables: table.given_labels.iter().map(variable).collect(),
            text_names,
            name: table.has_ids.then_some(0),
            label: table.given_labels.first().copied(),
            rows: 0,
        })
    }

    /// The `scores` come row after row, and may be of more components than the plots show.
    pub fn add<F: Number>(&mut self, batch: &Batch<'_>, scores: &[F]) -> Result<()> {
        if batch.rows() == 0 {
            return Ok(());
        }
        if self.rows == 0 {
            self.choose_columns(batch);
        }
        let text = |row: usize, column: Option<usize>| {
            column.and_then(|at| batch.texts_of(row).nth(at)).unwrap_or_default()
        };
        let (name, first) = (self.name, self.rows + 1);
        let name_of = |row: usize| match text(row, name) {
            [] => (first + row as u64).to_string(),
            name => as_text(name).into(),
        };
        let statistics =
            self.outliers.as_mut().ok().map(|outliers| outliers.add(batch, name_of)).transpose()?;

        let mut leading = vec![0.0; self.subjects.leading.n_components()];
        for (row, scores) in scores.chunks(scores.len() / batch.rows()).enumerate() {
            leading.iter_mut().zip(scores).for_each(|(to, &score)| *to = score.into());
            self.variables.retain_mut(|(column, variable)| {
                batch.value_of(text(row, Some(*column))).map(|value| variable.push(value, &leading)).is_some()
            });
            let label = text(row, self.label);
            self.cloud.push(Row {
                scores: &leading,
                number: first + row as u64,
                name: &as_text(text(row, name)),
                label: &as_text(label),
                value: batch.value_of(label),
                statistics: statistics.as_ref().map_or([0.0; 2], |statistics| statistics[row]),
            });
        }
        self.rows += batch.rows() as u64;
        Ok(())
    }

    /// Classes are few, and recur. In a sorted file the first rows may show just one. Names are words that never recur.
    fn choose_columns(&mut self, batch: &Batch<'_>) {
        let texts = |column: usize| (0..batch.rows()).flat_map(move |row| batch.texts_of(row).nth(column));
        let distinct = |column: usize| texts(column).collect::<HashSet<_>>().len();
        let columns = 0..self.text_names.len();
        let mut not_ids = columns.clone().skip(usize::from(self.name.is_some() && columns.len() > 1));
        self.label = self
            .label
            .or_else(|| not_ids.find(|&column| distinct(column) < batch.rows().min(MOST_CLASSES + 1)));
        let are_names = |&column: &usize| {
            texts(column).all(|text| batch.value_of(text).is_none()) && distinct(column) == batch.rows()
        };
        self.name = self.name.or_else(|| columns.into_iter().find(are_names));
        if let Some(label) = self.label {
            self.cloud.set_legend(&self.text_names[label]);
        }
    }

    /// The given labels that are numbers which vary.
    pub fn supplementary(&self) -> impl Iterator<Item = &Supplementary> {
        let variables = self.variables.iter().map(|(_, variable)| variable);
        variables.filter(|variable| variable.correlations().iter().any(|&correlation| correlation != 0.0))
    }
}
