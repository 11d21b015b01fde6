//! The flags of `wgpca fit`, and the library's options that they stand for.

use std::path::PathBuf;

use clap::{ArgGroup, builder::BoolishValueParser};
use wgpca::{Keep, Missing, Pca, Precision, Scaling};

use crate::{commands::hardware::Hardware, input};

/// Up to this many rows or columns, finding every component takes seconds at most.
const LARGEST_CHEAP_SPECTRUM: f64 = 2_048.0;
/// The summary shows only the first few, so a fit for that alone finds them all only up to this many.
const LARGEST_SUMMARIZED_SPECTRUM: f64 = 100.0;
const KEPT_OF_A_LARGE_TABLE: Keep = Keep::Count(50);
/// As `plink2 --pca` does.
const KEPT_OF_A_COHORT: usize = 10;
const EXAMPLES: &str = "\
Examples:
  wgpca fit wine.csv --report wine.html
  wgpca fit wine.csv -k 0.9 --scores scores.csv -o wine.safetensors
  wgpca fit results.xlsx --sheet 2024 --label Points --report r.html --axes 2,3
  wgpca fit spectra.csv --header yes --scaling center --missing mean --loadings loadings.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("drawings").args(["report", "plots"]).multiple(true)))]
pub struct Arguments {
    /// How many components to keep: a count, a fraction of the variance, or a rule
    ///
    ///   3         exactly that many
    ///   0.95      the fewest that have over 95% of the variance
    ///   all       as many as there are rows or features, whichever is fewer
    ///   kaiser    those with more variance than the average feature
    ///   parallel  those that beat simulated noise (Horn's parallel analysis)
    ///   mle       the most likely number (Minka); it needs at least as many rows as features
    ///   denoise   those above the best threshold for white noise (Gavish and Donoho)
    ///
    /// By default all are kept, but 10 of genotypes, and 50 of a large table. A table is large
    /// if its rows and its features both number over 2048, or over 100 when only the summary
    /// is printed.
    #[arg(short, long, value_name = "K", verbatim_doc_comment)]
    pub keep: Option<Keep>,

    /// What is done to each feature first: standardize, center, none or binomial [default: standardize, or binomial for genotypes]
    #[arg(long, value_name = "S")]
    pub scaling: Option<Scaling>,

    /// The scale divides by n − N: 0 as in scikit-learn, or 1 as in R
    #[arg(long, value_name = "N", default_value_t, value_parser = clap::value_parser!(u8).range(0..=1))]
    pub ddof: u8,

    /// Scale the scores to a variance of 1
    #[arg(long)]
    pub whiten: bool,

    /// What to do about missing values: error, drop, mean or em
    ///
    ///   error  stop, and name the first such cell
    ///   drop   leave out each row that has one; its scores are empty
    ///   mean   fit with the column's mean in its place
    ///   em     fill it from the components, and refit until they settle; it needs -k
    ///
    /// Under mean and em, a row's scores come from the cells that it has. In text, a missing
    /// value is an empty cell, NA, N/A, #N/A, <NA>, NaN, null, None, `?` or `.`.
    #[arg(long, value_name = "M", default_value_t, verbatim_doc_comment)]
    pub missing: Missing,

    /// Find the discarded variances however long it takes, for the Q limit and the scree plot
    #[arg(long)]
    pub whole_spectrum: bool,

    #[command(flatten)]
    pub hardware: Hardware,

    /// The arithmetic: auto, single or double
    #[arg(long, value_name = "P", default_value_t)]
    pub precision: Precision,

    /// Save the model, as safetensors
    #[arg(short, long, value_name = "MODEL", help_heading = "Output")]
    pub output: Option<PathBuf>,

    /// Write the scores, as .csv, .tsv, .parquet or .npy. `-` is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub scores: Option<PathBuf>,

    /// Write a row for each feature, in the same formats: its correlations with the components if the data is
    /// standardized, and otherwise its loadings
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub loadings: Option<PathBuf>,

    /// Write the plots and tables as one HTML page
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub report: Option<PathBuf>,

    /// Write the plots as SVG files in this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    pub plots: Option<PathBuf>,

    /// The two components that the plots show [default: 1,2]
    #[arg(long, value_name = "I,J", value_parser = axes, requires = "drawings", help_heading = "Output")]
    pub axes: Option<(usize, usize)>,

    /// Whether the features lie along an axis, as in a spectrum, so that the report draws curves and not arrows
    /// [default: judged from their names and loadings]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true, requires = "report", help_heading = "Output")]
    pub ordered: Option<bool>,

    /// Replace a file even if it does not look like an earlier output
    #[arg(long, help_heading = "Output")]
    pub force: bool,

    /// Print one JSON object in place of the tables
    #[arg(long, help_heading = "Output")]
    pub json: bool,

    #[command(flatten)]
    pub input: input::Options,
}

impl Arguments {
    pub fn draws(&self) -> bool {
        self.report.is_some() || self.plots.is_some()
    }

    /// Whether every component is worth finding. The `rows` may be an estimate, or infinite if there is none.
    fn wants_all(&self, rows: f64, columns: usize) -> bool {
        let is_summary_alone = !(self.output.is_some()
            || self.scores.is_some()
            || self.loadings.is_some()
            || self.json
            || self.draws());
        // A count is refused if fewer rows than that turn up. `em` must be given one.
        let takes_a_count = rows.is_finite() && matches!(self.missing, Missing::Error | Missing::Mean);
        let largest = if is_summary_alone && takes_a_count {
            LARGEST_SUMMARIZED_SPECTRUM
        } else {
            LARGEST_CHEAP_SPECTRUM
        };
        rows.min(columns as f64) <= largest
    }

    pub fn pca(&self, rows: f64, columns: usize, names: Option<&[String]>, has_genotypes: bool) -> Pca {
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

/// From `2,3` to components that count from 0.
fn axes(given: &str) -> Result<(usize, usize), &'static str> {
    let component = |number: &str| number.trim().parse::<usize>().ok()?.checked_sub(1);
    let pair = given.split_once(',').and_then(|(across, up)| component(across).zip(component(up)));
    pair.filter(|(across, up)| across != up).ok_or("give two different components, counted from 1, as in 2,3")
}
