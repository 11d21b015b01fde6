//! Everything that can go wrong, in words that name the cause.

use crate::plan::MAX_ORDER;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{rows}×{columns} values with a stride of {stride} do not match storage for {len}")]
    BadLayout { rows: usize, columns: usize, stride: usize, len: usize },

    #[error("the data has no columns")]
    NoColumns,

    #[error("a variance needs at least 2 rows, but the data has {rows} that are not dropped or of weight 0")]
    TooFewRows { rows: usize },

    #[error("cannot keep {asked} components of this data: ask for 1 to {most}")]
    BadComponentCount { asked: usize, most: usize },

    #[error("a variance fraction lies strictly between 0 and 1, unlike {0}; `all` keeps everything")]
    BadFraction(f64),

    #[error("ddof is 0 or 1, not {0}")]
    BadDdof(u8),

    #[error("`{given}` is no {option}: choose from {choices}")]
    UnknownChoice { option: &'static str, given: String, choices: String },

    #[error("expected {expected} columns, but the data has {found}")]
    WrongWidth { expected: usize, found: usize },

    #[error("expected {expected} {what}, but got {found}")]
    WrongLength { what: &'static str, expected: usize, found: usize },

    #[error("the result is {}×{}, but the output is {}×{}", expected.0, expected.1, found.0, found.1)]
    WrongOutputShape { expected: (usize, usize), found: (usize, usize) },

    #[error("the value at row {row}, column {column} (counting from 0) is {value}{}", advice_on(*value))]
    NotFinite { row: usize, column: usize, value: f64 },

    #[error(
        "the values are too large or too small to compute with: spreads must lie between 1e-140 \
         and 1e140, and results must fit their type; rescale the data"
    )]
    OutOfRange,

    #[error(
        "this needs a {order}×{order} matrix, and the limit is {MAX_ORDER}×{MAX_ORDER}; \
         a small count of components, fitted on data that is all at hand, needs no such matrix"
    )]
    TooLarge { order: usize },

    #[error(
        "some columns have so much more spread than others that products with data of this size cannot \
         resolve all the wanted components; standardize the columns, or keep fewer components"
    )]
    MixedUnits,

    #[error("not enough memory: the next step needs {} MB more", bytes.div_ceil(1_000_000))]
    OutOfMemory { bytes: usize },

    #[error("column {column} (counting from 0) has no observed value, so every row is dropped")]
    NothingObserved { column: usize },

    #[error("the weight of row {row} (counting from 0) is {weight}, but must lie between 0 and 1e18")]
    BadWeight { row: usize, weight: f64 },

    #[error(
        "weights are frequencies, so their total must be clearly above 1, but it is {total:.3}; scale them up"
    )]
    TooLittleWeight { total: f64 },

    #[error("the sparse matrix is not valid: {0}")]
    BadSparse(String),

    #[error("this is no covariance matrix: {0}")]
    BadCovariance(String),

    #[error("`em` needs fewer components than all, which leave nothing to tell a hole's value by")]
    EmWithAllComponents,

    #[error("not supported: {0}")]
    Unsupported(&'static str),

    #[error("this needs the discarded variances, which the model lacks: fit with `whole_spectrum`{0}")]
    NoSpectrum(&'static str),

    #[error("the model is singular: {0}")]
    Singular(&'static str),

    #[error(
        "the discarded variance is too small for f32 products to resolve: fit with the precision `double`"
    )]
    UnresolvedNoise,

    #[error("the batches had {first} rows when first read, but {later} when read again")]
    BatchesChanged { first: u64, later: u64 },

    #[error("a confidence lies strictly between 0 and 1, unlike {0}")]
    BadConfidence(f64),

    #[error("a limit at a confidence of {confidence} needs at least {needed} complete rows, but got {rows}")]
    TooFewToCalibrate { confidence: f64, needed: usize, rows: usize },

    #[error("{}: {message}", path.display())]
    Io { path: std::path::PathBuf, kind: std::io::ErrorKind, message: String },

    #[error("the file is damaged, or of another kind: {0}")]
    BadFile(String),

    #[error("the file has format version {found}, and this release reads up to {known}; upgrade wgpca")]
    NewerFile { found: u64, known: u64 },

    #[error("the progress callback cancelled the call")]
    Cancelled,

    #[error("the eigensolver did not converge; try another number of components")]
    NoConvergence,

    /// The input is fine, but the device cannot do the job.
    #[error(transparent)]
    Gpu(#[from] GpuError),
}

fn advice_on(value: f64) -> &'static str {
    if value.is_nan() { "; to allow missing values, set `missing` to drop, mean or em" } else { "" }
}

pub(crate) fn check_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    if expected == found { Ok(()) } else { Err(Error::WrongLength { what, expected, found }) }
}

/// Why a GPU could not do a job. [`Backend::Auto`](crate::Backend::Auto) finishes on the CPU instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum GpuError {
    #[error("no GPU is available: {0}")]
    Unavailable(String),

    /// Even [`Backend::Auto`](crate::Backend::Auto) returns this one, unless the name is from `WGPCA_DEVICE`.
    #[error("no GPU has the number or name `{name}`: choose from {choices}")]
    NoSuchDevice { name: String, choices: String },

    #[error("the GPU or its driver computes wrong results: in a check of the kernel {kernel}, {fault}")]
    FailedCheck { kernel: String, fault: String },

    #[error("the GPU did not finish its work, as happens when the system stops a job")]
    Unfinished,

    #[error("the GPU has no f64 arithmetic; use the precision `single` or the backend `auto`")]
    NoDoublePrecision,

    #[error("the GPU is out of memory")]
    OutOfMemory,

    #[error("the GPU device was lost: {0}")]
    Lost(String),

    #[error("the GPU refused the job: {0}")]
    Refused(String),
}
