//! Everything that can go wrong, in words that name the cause.

/// The largest square matrix that is ever formed. One copy takes 2 GiB.
pub(crate) const MAX_ORDER: usize = 16_384;

/// The result of any fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A slice or a buffer does not hold a matrix of the given shape and [`Layout`](crate::Layout).
    #[error("{rows}×{columns} values with a stride of {stride} do not match storage for {len}")]
    BadLayout {
        /// The rows that it was said to have.
        rows: usize,
        /// The columns that it was said to have.
        columns: usize,
        /// The values from the start of one row, or column, to the next.
        stride: usize,
        /// The values that the storage holds.
        len: usize,
    },

    /// The data has no columns.
    #[error("the data has no columns")]
    NoColumns,

    /// Fewer than two rows count.
    #[error("a variance needs at least 2 rows, but the data has {rows} that are not dropped or of weight 0")]
    TooFewRows {
        /// Those that are neither dropped nor of weight 0.
        rows: usize,
    },

    /// The data, or the model, does not have that many components.
    #[error("cannot keep {asked} components of this data: ask for 1 to {most}")]
    BadComponentCount {
        /// The count that was asked for.
        asked: usize,
        /// The largest that is possible.
        most: usize,
    },

    /// A [`Keep::Variance`](crate::Keep::Variance) is not strictly between 0 and 1.
    #[error("a variance fraction lies strictly between 0 and 1, unlike {0}; `all` keeps everything")]
    BadFraction(f64),

    /// The [`ddof`](crate::Pca::ddof) is neither 0 nor 1.
    #[error("ddof is 0 or 1, not {0}")]
    BadDdof(u8),

    /// A word names no value of an option.
    #[error("`{given}` is no {option}: choose from {choices}")]
    UnknownChoice {
        /// The option.
        option: &'static str,
        /// The word.
        given: String,
        /// The words that it takes.
        choices: String,
    },

    /// The data has another number of columns than the model, the stream or the fit.
    #[error("expected {expected} columns, but the data has {found}")]
    WrongWidth {
        /// The number that it should have.
        expected: usize,
        /// The number that it has.
        found: usize,
    },

    /// A list, such as the weights or the feature names, is too long or too short.
    #[error("expected {expected} {what}, but got {found}")]
    WrongLength {
        /// What it lists.
        what: &'static str,
        /// The length that it should have.
        expected: usize,
        /// The length that it has.
        found: usize,
    },

    /// An output matrix does not have the shape of the result.
    #[error("the result is {}×{}, but the output is {}×{}", expected.0, expected.1, found.0, found.1)]
    WrongOutputShape {
        /// The result's rows and columns.
        expected: (usize, usize),
        /// The output's.
        found: (usize, usize),
    },

    /// A cell is infinite, or is NaN where missing values are not allowed.
    #[error("the value at row {row}, column {column} (counting from 0) is {value}{}", advice_on(*value))]
    NotFinite {
        /// Its row, within the call's input.
        row: usize,
        /// Its column.
        column: usize,
        /// What it holds.
        value: f64,
    },

    /// The values are finite, but their squares or the results would overflow or vanish.
    #[error(
        "the values are too large or too small to compute with: spreads must lie between 1e-140 \
         and 1e140, and results must fit their type; rescale the data"
    )]
    OutOfRange,

    /// The job needs a square matrix that is larger than 16,384×16,384.
    #[error(
        "this needs a {order}×{order} matrix, and the limit is {MAX_ORDER}×{MAX_ORDER}; \
         a small count of components, fitted on data that is all at hand, needs no such matrix"
    )]
    TooLarge {
        /// The length of its side.
        order: usize,
    },

    /// The columns' spreads differ too much for the matrix-free route, and no other route can take the job.
    #[error(
        "some columns have so much more spread than others that products with data of this size cannot \
         resolve all the wanted components; standardize the columns, or keep fewer components"
    )]
    MixedUnits,

    /// The system refused a large allocation.
    #[error("not enough memory: the next step needs {} MB more", bytes.div_ceil(1_000_000))]
    OutOfMemory {
        /// Its size.
        bytes: usize,
    },

    /// Under [`Missing::Drop`](crate::Missing::Drop), a column has no value at all.
    #[error("column {column} (counting from 0) has no observed value, so every row is dropped")]
    NothingObserved {
        /// The first such column.
        column: usize,
    },

    /// A row's weight is negative, NaN or above 1e18.
    #[error("the weight of row {row} (counting from 0) is {weight}, but must lie between 0 and 1e18")]
    BadWeight {
        /// The first such row.
        row: usize,
        /// Its weight.
        weight: f64,
    },

    /// The weights add up to 1 or less, which leaves nothing to divide a variance by.
    #[error(
        "weights are frequencies, so their total must be clearly above 1, but it is {total:.3}; scale them up"
    )]
    TooLittleWeight {
        /// Their sum.
        total: f64,
    },

    /// The three arrays of a [`Sparse`](crate::Sparse) matrix disagree, for this reason.
    #[error("the sparse matrix is not valid: {0}")]
    BadSparse(String),

    /// Packed genotypes, or the files that they come in, are not what they should be, as the text says.
    #[error("{0}")]
    BadGenotypes(String),

    /// A variant is on a chromosome that the species does not have.
    #[error(
        "a variant is on chromosome {number}, which a species with {autosomes} pairs of autosomes does not have; \
         say how many it has"
    )]
    UnknownChromosome {
        /// The chromosome's number.
        number: u32,
        /// What the species was said to have.
        autosomes: u32,
    },

    /// A cohort lacks over a tenth of a model's variants.
    #[error(
        "{unmatched} of the model's {variants} variants have no calls here under the same id and alleles, and the limit is 10%; \
         give both cohorts the same ids and strand, or fit on the variants that they share"
    )]
    UnmatchedVariants {
        /// How many it lacks.
        unmatched: usize,
        /// How many the model has.
        variants: usize,
    },

    /// Under [`Scaling::Binomial`](crate::Scaling::Binomial), a value is no number of copies.
    #[error(
        "the scaling `binomial` needs values from 0 to 2, but column {column} (counting from 0) has {value}"
    )]
    NoDosage {
        /// The first such column.
        column: usize,
        /// Its least or its greatest value.
        value: f64,
    },

    /// [`Pca::fit_covariance`](crate::Pca::fit_covariance) was given a matrix that no data could have, for this
    /// reason.
    #[error("this is no covariance matrix: {0}")]
    BadCovariance(String),

    /// Data with holes was fitted under [`Missing::Em`](crate::Missing::Em) and
    /// [`Keep::All`](crate::Keep::All).
    #[error("`em` needs fewer components than all, which leave nothing to tell a hole's value by")]
    EmWithAllComponents,

    /// The options and the input do not go together. The text says which, and often what to do instead.
    #[error("not supported: {0}")]
    Unsupported(&'static str),

    /// The call needs [`Model::spectrum`](crate::Model::spectrum). The text gives any other way out.
    #[error("this needs the discarded variances, which the model lacks: fit with `whole_spectrum`{0}")]
    NoSpectrum(&'static str),

    /// The model has no variance where the call needs some, as the text says.
    #[error("the model is singular: {0}")]
    Singular(&'static str),

    /// The [`Parts`](crate::Parts) of a model disagree, or hold a value that no model can, as the text says.
    #[error("the model's parts are not valid: {0}")]
    BadParts(String),

    /// The call needs something that a model made of [`Parts`](crate::Parts) lacks.
    #[error("this needs {0}, which the model lacks since it was edited or built from arrays")]
    Edited(&'static str),

    /// The call rests on the discarded variance, which the fit's f32 products left as rounding error.
    #[error(
        "the discarded variance is too small for f32 products to resolve: fit with the precision `double`"
    )]
    UnresolvedNoise,

    /// A second reading in [`Pca::fit_batches`](crate::Pca::fit_batches) gave other rows than the first.
    #[error("the batches had {first} rows when first read, but {later} when read again")]
    BatchesChanged {
        /// The rows that counted in the first.
        first: u64,
        /// Those in the second.
        later: u64,
    },

    /// The confidence of a limit is not strictly between 0 and 1.
    #[error("a confidence lies strictly between 0 and 1, unlike {0}")]
    BadConfidence(f64),

    /// [`Model::calibrated_limits`](crate::Model::calibrated_limits) has too few rows to reach the confidence.
    #[error("a limit at a confidence of {confidence} needs at least {needed} complete rows, but got {rows}")]
    TooFewToCalibrate {
        /// The confidence that was asked for.
        confidence: f64,
        /// The fewest rows that reach it.
        needed: usize,
        /// The complete rows that were given.
        rows: usize,
    },

    /// A file could not be read or written.
    #[error("{}: {message}", path.display())]
    Io {
        /// The file.
        path: std::path::PathBuf,
        /// The kind of the system's error.
        kind: std::io::ErrorKind,
        /// Its text.
        message: String,
    },

    /// Saved bytes are damaged, inconsistent or of another kind, as the text says.
    #[error("the file is damaged, or of another kind: {0}")]
    BadFile(String),

    /// A later release wrote the file, in a format that this one does not know.
    #[error("the file has format version {found}, and this release reads up to {known}; upgrade wgpca")]
    NewerFile {
        /// The file's format version.
        found: u64,
        /// The newest that this release reads.
        known: u64,
    },

    /// The [`progress`](crate::Pca::progress) callback returned `Break`.
    #[error("the progress callback cancelled the call")]
    Cancelled,

    /// The eigensolver ran out of iterations, and no other route can take the job.
    #[error("the eigensolver did not converge; try another number of components")]
    NoConvergence,

    /// An error of linfa's, from a pipeline that also holds a [`Pca`](crate::Pca).
    #[cfg(feature = "linfa")]
    #[error("{0}")]
    Linfa(String),

    /// The input is fine, but the device cannot do the job.
    #[error(transparent)]
    Gpu(#[from] GpuError),
}

impl Error {
    /// For data that starts this far into the whole.
    pub(crate) fn shifted(self, rows: usize, columns: usize) -> Self {
        match self {
            Self::NotFinite { row, column, value } => {
                Self::NotFinite { row: rows + row, column: columns + column, value }
            }
            Self::NothingObserved { column } => Self::NothingObserved { column: columns + column },
            error => error,
        }
    }
}

pub(crate) fn check_width(expected: usize, found: usize) -> Result<()> {
    (expected == found).ok_or(Error::WrongWidth { expected, found })
}

fn advice_on(value: f64) -> &'static str {
    if value.is_nan() { "; to allow missing values, set `missing` to drop, mean or em" } else { "" }
}

pub(crate) fn check_len(what: &'static str, expected: usize, found: usize) -> Result<()> {
    (expected == found).ok_or(Error::WrongLength { what, expected, found })
}

/// Why a GPU could not do a job. [`Backend::Auto`](crate::Backend::Auto) finishes on the CPU instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// No device could be opened, for this reason.
    #[error("no GPU is available: {0}")]
    Unavailable(String),

    /// A device's name or number fits no adapter.
    /// Even [`Backend::Auto`](crate::Backend::Auto) returns this one, unless the name is from `WGPCA_DEVICE`.
    #[error("no GPU has the number or name `{name}`: choose from {choices}")]
    NoSuchDevice {
        /// The name or number that was given.
        name: String,
        /// The adapters that there are.
        choices: String,
    },

    /// Before its first use, a kernel disagreed with the CPU. The process does not use the device again.
    #[error("the GPU or its driver computes wrong results: in a check of the kernel {kernel}, {fault}")]
    FailedCheck {
        /// Which kernel.
        kernel: String,
        /// What it did wrong.
        fault: String,
    },

    /// The driver reported success, but some workgroups never ran.
    #[error("the GPU did not finish its work, as happens when the system stops a job")]
    Unfinished,

    /// The job needs f64, which a GPU has only under Vulkan.
    #[error("the GPU has no f64 arithmetic; use the precision `single` or the backend `auto`")]
    NoDoublePrecision,

    /// The driver refused a buffer, even after the job gave up the data that it had kept there.
    #[error("the GPU is out of memory")]
    OutOfMemory,

    /// The device was reset or removed, for this reason. The next call opens a new one.
    #[error("the GPU device was lost: {0}")]
    Lost(String),

    /// wgpu or the driver rejected a call, for this reason.
    #[error("the GPU refused the job: {0}")]
    Refused(String),
}
