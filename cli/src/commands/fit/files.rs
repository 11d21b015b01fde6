//! The files that `wgpca fit` writes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::Arguments;
use crate::output::{
    Output, Outputs, Pictures, Product, RowWriter, Summary, Survey, report, write_feature_table,
};

/// They are opened first, so that a bad path is found before the work is done.
pub struct Files {
    model: Option<Output>,
    pub scores: Option<RowWriter>,
    loadings: Option<RowWriter>,
    report: Option<Output>,
    plots: Vec<Output>,
}

impl Files {
    pub fn create(arguments: &Arguments) -> Result<Self> {
        let mut outputs = Outputs::new(&arguments.input.files, arguments.force);
        let mut plots = Vec::new();
        if let Some(folder) = &arguments.plots {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {}", folder.display()))?;
            plots = Pictures::FILES
                .iter()
                .map(|file| outputs.create(&folder.join(file), Product::Plot))
                .collect::<Result<_>>()?;
        }
        let is_table = |path: &Path| {
            ["csv", "tsv", "parquet", "npy"]
                .iter()
                .any(|table| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(table)))
        };
        ensure!(
            !arguments.output.as_deref().is_some_and(is_table),
            "-o saves the model; to write the scores, use --scores"
        );
        let mut create = |path: &Option<PathBuf>, product| {
            path.as_ref().map(|path| outputs.create(path, product)).transpose()
        };
        Ok(Self {
            model: create(&arguments.output, Product::Model)?,
            scores: create(&arguments.scores, Product::Scores)?.map(RowWriter::new).transpose()?,
            loadings: create(&arguments.loadings, Product::Scores)?.map(RowWriter::new).transpose()?,
            report: create(&arguments.report, Product::Report)?,
            plots,
        })
    }

    /// `ordered` is the user's word on whether the features are.
    pub fn finish(
        mut self,
        summary: &Summary<'_>,
        survey: Option<&Survey<'_>>,
        ordered: Option<bool>,
    ) -> Result<()> {
        if let Some(file) = &mut self.model {
            file.write(&summary.model.to_bytes()?)?;
        }
        if let Some(writer) = &mut self.loadings {
            write_feature_table(summary.model, writer)?;
        }
        if let Some(survey) = survey {
            let pictures = Pictures::draw(summary.model, survey)?;
            if let Some(file) = &mut self.report {
                file.write(
                    report(summary, survey, &pictures, ordered.unwrap_or(pictures.are_ordered)).as_bytes(),
                )?;
            }
            self.plots
                .iter_mut()
                .zip(pictures.in_order())
                .try_for_each(|(file, svg)| file.write(svg.as_bytes()))?;
        }
        let tables: Vec<_> = [self.scores, self.loadings]
            .into_iter()
            .flatten()
            .map(RowWriter::finish)
            .collect::<Result<_>>()?;
        Output::commit([self.model, self.report].into_iter().flatten().chain(tables).chain(self.plots))
    }
}
