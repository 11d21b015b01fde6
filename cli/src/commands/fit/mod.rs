//! `wgpca fit`.

mod arguments;
mod files;

use std::{io, ops::ControlFlow, path::PathBuf};

use anyhow::{Error, Result, anyhow, ensure};
pub use arguments::Arguments;
use files::Files;
use wgpca::{Missing, Model, Pca, Stream};

use super::projection::{Projection, for_all_rows};
use crate::{
    input::{self, Pass, Table, file_name, with_view},
    output::{Progress, Subjects, Summary, Survey, is_stdout, note},
};

/// Past this many columns, a table that is at hand may have a quicker route than a stream's d×d moments.
const WIDEST_CHEAP_STREAM: usize = 1_024;

pub fn run(arguments: &Arguments) -> Result<()> {
    let is_stdout_taken = [&arguments.output, &arguments.scores, &arguments.loadings, &arguments.report]
        .into_iter()
        .flatten()
        .any(|path| is_stdout(path));
    ensure!(!(is_stdout_taken && arguments.json), "--json needs standard output to itself");
    let mut files = Files::create(arguments)?;
    let is_read_again = files.scores.is_some() || arguments.draws() || arguments.missing == Missing::Em;
    let mut table = Table::open(&arguments.input, None, is_read_again)?;
    let model = fit(arguments, &mut table).map_err(|error| explain(error, &table))?;
    let model = for_all_rows(model, &table);
    let left_out = table.left_out();

    let subjects = arguments.draws().then(|| Subjects::of(&model, arguments.axes)).transpose()?;
    let text_names = table.text_names.clone();
    let mut survey =
        subjects.as_ref().map(|subjects| Survey::new(subjects, &table, &text_names)).transpose()?;
    if files.scores.is_some() || survey.is_some() {
        let is_only_output = arguments.output.is_none() && arguments.loadings.is_none() && survey.is_none();
        // The plots alone need only the first few scores.
        let shown = subjects.as_ref().filter(|_| files.scores.is_none());
        let model = &shown.map_or_else(|| model.clone(), |shown| for_all_rows(shown.leading.clone(), &table));
        let (writer, survey) = (files.scores.as_mut(), survey.as_mut());
        Projection { model, rebuilds: false, writer, survey, is_only_output }.run(&mut table)?;
    }
    let summary = Summary { model: &model, source: source(&arguments.input.files), left_out: &left_out };
    files.finish(&summary, survey.as_ref(), arguments.ordered)?;
    note_doubts(&model, arguments);
    Ok(if is_stdout_taken {
        summary.print(false, io::stderr())
    } else {
        summary.print(arguments.json, io::stdout())
    }?)
}

/// A tall table streams. Any other goes to the library whole, which then picks the best route.
fn fit(arguments: &Arguments, table: &mut Table) -> Result<Model> {
    let (rows, columns, missing) = (table.expected_rows(), table.columns(), arguments.missing);
    let has_genotypes = table.has_genotypes;
    let can_stream = !table.is_sparse() && !has_genotypes && Stream::suits(rows as usize, columns, missing);
    let names = table.feature_names.clone();
    let fit_matrix = |features: &input::Matrix| {
        fit_whole(arguments.pca(features.rows() as f64, columns, names.as_deref(), has_genotypes), features)
    };

    // The holes of a whole table are listed in memory, so it had better stream if they could be many.
    let may_have_holes = can_stream && missing != Missing::Error;
    if (!may_have_holes || columns > WIDEST_CHEAP_STREAM)
        && let Some(batch) = table.in_place(Pass::Fit(missing))?
        && !(may_have_holes && batch.features.estimate_holes() > 2 * columns * columns)
    {
        return fit_matrix(&batch.features).map_err(|error| batch.explain(error));
    }
    if !can_stream {
        let progress = Progress::new("Reading", rows);
        let features = table.load(missing, move |rows| progress.advance(rows))?;
        return Ok(fit_matrix(&features)?);
    }
    arguments.pca(rows, columns, names.as_deref(), false).fit_batches(columns, |stream| {
        let progress = Progress::new("Fitting", rows);
        if rows.is_finite() {
            stream.expect_rows(rows as u64);
        }
        table.for_each_batch(Pass::Fit(missing), |batch| {
            progress.advance(batch.rows());
            with_view!(&batch.features, x => stream.push(&x)).map_err(|error| batch.explain(error))
        })
    })
}

fn fit_whole(mut pca: Pca, features: &input::Matrix) -> wgpca::Result<Model> {
    let progress = Progress::new("Fitting", 1_000.0);
    if progress.is_shown() {
        let progress = progress.clone();
        pca = pca.progress(move |passes| {
            progress.set_share(passes.done / passes.expected);
            ControlFlow::Continue(())
        });
    }
    let model = with_view!(features, x => pca.fit(&x));
    progress.clear();
    model
}

fn source(files: &[PathBuf]) -> String {
    match files.len() {
        1 => file_name(&files[0]),
        count => format!("{} and {} more", file_name(&files[0]), count - 1),
    }
}

/// Puts the library's error in terms of the user's columns and flags.
fn explain(error: Error, table: &Table) -> Error {
    match error.downcast_ref() {
        Some(&wgpca::Error::NothingObserved { column }) => {
            anyhow!("`{}` has no value at all; leave it out with --drop", table.feature_name(column))
        }
        Some(&wgpca::Error::NoDosage { column, value }) => {
            anyhow!(
                "--scaling binomial needs values from 0 to 2, but `{}` has {value}",
                table.feature_name(column)
            )
        }
        Some(wgpca::Error::TooFewRows { rows }) => {
            anyhow!("a variance needs at least 2 rows, and the table has {rows} to fit")
        }
        Some(wgpca::Error::TooLarge { .. }) => anyhow!("{error}: give one with -k"),
        Some(wgpca::Error::EmWithAllComponents) => {
            anyhow!("--missing em needs fewer components than all; give their number with -k")
        }
        _ => error,
    }
}

fn note_doubts(model: &Model, arguments: &Arguments) {
    // Each failure of a GPU starts with these words, unlike the ordinary reasons.
    let is_notable = |reason: &&str| reason.starts_with("the GPU") || arguments.hardware.device.is_named();
    if let Some(reason) = model.cpu_reason().filter(is_notable) {
        note(&format!("the fit ran on the CPU: {reason}"));
    }
    if let Some(convergence) = model.convergence().filter(|convergence| !convergence.converged) {
        note(&format!("the missing values had not settled after {} refits", convergence.iterations));
    }
    if model.unresolved() > 0 {
        note(&format!("single precision cannot resolve the last {} variances", model.unresolved()));
    }
    if arguments.output.is_some() && model.spectrum().is_none() {
        note("`check` will have no Q limit for so large a model, unless it is fitted with --whole-spectrum");
    }
}
