//! `wgpca fit`.

use std::{
    fs, io,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use anyhow::{Context, Error, Result, anyhow, ensure};
use wgpca::{Keep, Missing, Model, Pca, Precision, Scaling, Stream};

use super::{
    hardware::Hardware,
    projection::{Projection, for_all_rows},
};
use crate::{
    input::{self, Pass, Table, file_name, with_view},
    output::{
        Output, Outputs, Pictures, Points, Product, Progress, RowWriter, Summary, is_stdout, note, report,
    },
};

/// Up to this many rows or columns, finding every component takes seconds at most.
const LARGEST_CHEAP_SPECTRUM: f64 = 2_048.0;
/// The summary shows only the first few, so a fit for that alone finds them all only up to this many.
const LARGEST_SUMMARIZED_SPECTRUM: f64 = 100.0;
const KEPT_OF_A_LARGE_TABLE: Keep = Keep::Count(50);
/// As `plink2 --pca` does.
const KEPT_OF_A_COHORT: usize = 10;
/// Past this many columns, a table that is at hand may have a quicker route than a stream's d×d moments.
const WIDEST_CHEAP_STREAM: usize = 1_024;

#[derive(clap::Args)]
pub struct Arguments {
    /// The components to keep: a count, a fraction of the variance such as 0.95, all, mle, kaiser,
    /// parallel or denoise [default: all, or 50 if rows and features both number over 2048, or
    /// over 100 when only the summary is printed; 10 for genotypes]
    #[arg(short, long, value_name = "K")]
    keep: Option<Keep>,

    /// standardize, center, none or binomial [default: standardize, or binomial for genotypes]
    #[arg(long, value_name = "S")]
    scaling: Option<Scaling>,

    /// The scale divides by n − N: 0 as in scikit-learn, or 1 as in R
    #[arg(long, value_name = "N", default_value_t, value_parser = clap::value_parser!(u8).range(0..=1))]
    ddof: u8,

    /// Scale the scores to a variance of 1
    #[arg(long)]
    whiten: bool,

    /// What to do about missing values: error, drop, mean or em
    #[arg(long, value_name = "M", default_value_t)]
    missing: Missing,

    /// Find the discarded variances however long it takes, for the Q limit and the scree plot
    #[arg(long)]
    whole_spectrum: bool,

    #[command(flatten)]
    hardware: Hardware,

    /// auto, single or double
    #[arg(long, value_name = "P", default_value_t)]
    precision: Precision,

    /// Save the model, as safetensors
    #[arg(short, long, value_name = "MODEL", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Write the scores, as .csv, .tsv, .parquet or .npy. `-` is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    scores: Option<PathBuf>,

    /// Write the plots and tables as one HTML page
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    report: Option<PathBuf>,

    /// Write the plots as SVG files in this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    plots: Option<PathBuf>,

    /// Replace a file even if it does not look like an earlier output
    #[arg(long, help_heading = "Output")]
    force: bool,

    /// Print one JSON object in place of the tables
    #[arg(long, help_heading = "Output")]
    json: bool,

    #[command(flatten)]
    input: input::Options,
}

/// They are opened first, so that a bad path is found before the work is done.
struct Files {
    model: Option<Output>,
    scores: Option<RowWriter>,
    report: Option<Output>,
    plots: Vec<Output>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let is_stdout_taken = [&arguments.output, &arguments.scores, &arguments.report]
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

    let labels = usize::from(table.has_ids && table.text_names.len() > 1)..table.text_names.len();
    let mut points =
        arguments.draws().then(|| Points::new(&model, labels, arguments.input.roles.label.is_some()));
    if files.scores.is_some() || points.is_some() {
        let is_only_output = arguments.output.is_none() && points.is_none();
        let (writer, points) = (files.scores.as_mut(), points.as_mut());
        Projection { model: &model, rebuilds: false, writer, points, is_only_output }.run(&mut table)?;
    }
    let summary = Summary { model: &model, source: source(&arguments.input.files), left_out: &left_out };
    files.finish(&summary, points.map(Points::draw).transpose()?)?;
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

impl Arguments {
    fn draws(&self) -> bool {
        self.report.is_some() || self.plots.is_some()
    }

    /// Whether every component is worth finding. The `rows` may be an estimate, or infinite if there is none.
    fn wants_all(&self, rows: f64, columns: usize) -> bool {
        let is_summary_alone = !(self.output.is_some() || self.scores.is_some() || self.json || self.draws());
        // A count is refused if fewer rows than that turn up. `em` must be given one.
        let takes_a_count = rows.is_finite() && matches!(self.missing, Missing::Error | Missing::Mean);
        let largest = if is_summary_alone && takes_a_count {
            LARGEST_SUMMARIZED_SPECTRUM
        } else {
            LARGEST_CHEAP_SPECTRUM
        };
        rows.min(columns as f64) <= largest
    }

    fn pca(&self, rows: f64, columns: usize, names: Option<&[String]>, has_genotypes: bool) -> Pca {
        let wants_all = self.wants_all(rows, columns);
        let keep = match (has_genotypes, wants_all) {
            (true, _) => Keep::Count(KEPT_OF_A_COHORT.min(rows as usize).min(columns)),
            (_, true) => Keep::All,
            (_, false) => KEPT_OF_A_LARGE_TABLE,
        };
        let pca = self
            .scaling
            .into_iter()
            .fold(Pca::new(self.keep.unwrap_or(keep)), Pca::scaling)
            .ddof(self.ddof)
            .whiten(self.whiten)
            .missing(self.missing)
            .whole_spectrum(self.whole_spectrum || (wants_all && (self.output.is_some() || self.draws())))
            .backend(self.hardware.backend)
            .device(self.hardware.device.name())
            .precision(self.precision);
        match names {
            Some(names) => pca.feature_names(names),
            None => pca,
        }
    }
}

impl Files {
    fn create(arguments: &Arguments) -> Result<Self> {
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
            report: create(&arguments.report, Product::Report)?,
            plots,
        })
    }

    fn finish(mut self, summary: &Summary<'_>, pictures: Option<Pictures>) -> Result<()> {
        if let Some(file) = &mut self.model {
            file.write(&summary.model.to_bytes()?)?;
        }
        if let Some(pictures) = &pictures {
            self.report.iter_mut().try_for_each(|file| file.write(report(summary, pictures).as_bytes()))?;
            self.plots
                .iter_mut()
                .zip(pictures.in_order())
                .try_for_each(|(file, svg)| file.write(svg.as_bytes()))?;
        }
        let scores = self.scores.map(RowWriter::finish).transpose()?;
        Output::commit([self.model, scores, self.report].into_iter().flatten().chain(self.plots))
    }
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
