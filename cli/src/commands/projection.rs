//! One pass that takes a table to its scores, and perhaps back.

use std::io;

use anyhow::Result;
use wgpca::{Element, Input, Model, Pca, Score, View, ViewMut};

use crate::{
    input::{Batch, Pass, Table, with_view},
    output::{Number, Progress, RowWriter, Survey, component_name, feature_names},
};

/// Has `auto` choose a backend once for the whole table, and not for each batch, if its length is known.
pub fn for_all_rows(model: Model, table: &Table) -> Model {
    if table.expected_rows().is_finite() {
        model.with_expected_rows(table.expected_rows() as u64)
    } else {
        model
    }
}

pub struct Projection<'a, 'm> {
    pub model: &'a Model,
    pub rebuilds: bool,
    pub writer: Option<&'a mut RowWriter>,
    pub survey: Option<&'a mut Survey<'m>>,
    /// Whether the command can end as soon as the writer's pipe is closed.
    pub is_only_output: bool,
}

impl Projection<'_, '_> {
    pub fn run(mut self, table: &mut Table) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            let scores = || (0..self.model.n_components()).map(component_name).collect();
            writer
                .start(&table.text_names, if self.rebuilds { feature_names(self.model) } else { scores() })?;
        }
        let with_texts =
            self.survey.is_some() || self.writer.as_ref().is_some_and(|writer| writer.keeps_texts());
        let progress = Progress::new("Transforming", table.expected_rows());
        // Genotypes are stored by columns, as wide data may be, and each batch of rows would read all of them.
        let is_wide =
            table.has_genotypes || Pca::prefers_columns(table.expected_rows() as usize, table.columns());
        let rebuilds = self.rebuilds;
        let mut visit = |batch: &Batch<'_>| {
            let outcome = with_view!(&batch.features, x => Ok(self.project(batch, &x, &progress)));
            progress.advance(batch.rows());
            outcome?
        };
        if is_wide
            && !rebuilds
            && let Some(whole) = table.in_place(Pass::Apply { with_texts })?
        {
            return visit(&whole);
        }
        table.for_each_batch(Pass::Apply { with_texts }, visit)
    }

    fn project<X: Input<Element: Element<Score: Number>>>(
        &mut self,
        batch: &Batch<'_>,
        x: &X,
        progress: &Progress,
    ) -> Result<()> {
        let (model, rows) = (self.model, batch.rows());
        let mut values = bytemuck::zeroed_vec::<Score<X>>(rows * model.n_components());
        let mut scores = ViewMut::row_major(&mut values, rows, model.n_components())?;
        model.transform_into(x, &mut scores).map_err(|error| batch.explain(error))?;
        if let Some(survey) = &mut self.survey {
            survey.add(batch, &values)?;
        }
        if self.rebuilds {
            values = rebuilt(model, &values, rows)?;
        }
        let Some(writer) = &mut self.writer else { return Ok(()) };
        progress.suspend(|| writer.write(&batch.texts, &values))?;
        match writer.is_closed() && self.is_only_output {
            true => Err(io::Error::from(io::ErrorKind::BrokenPipe).into()),
            false => Ok(()),
        }
    }
}

fn rebuilt<F: Number>(model: &Model, scores: &[F], rows: usize) -> wgpca::Result<Vec<F>> {
    let mut values = bytemuck::zeroed_vec(rows * model.n_features());
    let scores = View::row_major(scores, rows, model.n_components())?;
    model.inverse_transform_into(&scores, &mut ViewMut::row_major(&mut values, rows, model.n_features())?)?;
    Ok(values)
}
