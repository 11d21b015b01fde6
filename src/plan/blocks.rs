//! How much data is held, or handed to the kernels, at once.

use crate::{
    Missing, Result,
    data::{Shape, Storage},
    error::MAX_ORDER,
};

/// Up to this many columns, d×d moments take only a few megabytes.
const NARROW: usize = 1_024;
/// The most chunks in a batch, which are all on the GPU at once.
const LONGEST_BATCH: usize = 8;

/// Whether the rows take less room than d×d moments would, by enough to matter.
pub(crate) fn is_wide(shape: Shape) -> bool {
    shape.columns > NARROW && shape.rows < shape.columns
}

/// Whether a stream that has had only these rows keeps them as they are. It keeps them dense, so it
/// takes few that are sparse: their moments cost far less, and their zeros could fill any memory.
pub(crate) fn keeps_rows(shape: Shape, is_sparse: bool) -> bool {
    let are_few = shape.rows <= shape.columns / 8 && shape.values() <= 1 << 25;
    is_wide(shape) && shape.rows <= MAX_ORDER && (are_few || !is_sparse)
}

/// The widest rows that can be reduced to moments. A column whose holes are filled has a companion.
pub(crate) fn most_columns(missing: Missing) -> usize {
    MAX_ORDER / if matches!(missing, Missing::Mean | Missing::Em) { 2 } else { 1 }
}

pub(crate) fn check_moments(columns: usize, missing: Missing) -> Result<()> {
    super::check_order(columns.saturating_mul(MAX_ORDER / most_columns(missing)))
}

/// Whether dense rows are better reduced as they are read than loaded first.
pub(crate) fn prefers_batches(shape: Shape, missing: Missing) -> bool {
    shape.columns <= most_columns(missing) && shape.rows > shape.columns && shape.values() > 1_000_000
}

/// How many rows small batches are gathered into: enough to repay a d×d merge, and few enough to
/// stay in the cache where they can.
pub(crate) fn rows_to_gather(columns: usize) -> usize {
    ((1 << 20) / columns).max(2_048)
}

/// Whether copying a batch costs less than running the kernels on so few rows.
pub(crate) fn gathers(batch: Storage<'_>) -> bool {
    matches!(batch, Storage::Host(_)) && batch.shape().rows <= rows_to_gather(batch.shape().columns) / 2
}

/// How many rows are copied at once to give their columns companions, which makes this many `columns`.
pub(crate) fn rows_to_copy(columns: usize) -> usize {
    ((1 << 21) / columns).max(4 * columns)
}

/// How many rows, or columns, go to a GPU's kernel at once: about `bytes`, in whole quads.
pub(crate) fn lines_a_chunk(bytes: usize, line_bytes: usize) -> usize {
    let lines = (bytes / line_bytes).max(1);
    if lines < 4 { lines } else { lines / 4 * 4 }
}

/// How many chunks of this shape share one d×d readback, which only many rows repay.
pub(crate) fn chunks_a_batch(chunk: Shape) -> usize {
    (32 * chunk.columns).div_ceil(chunk.rows).min(LONGEST_BATCH)
}

/// How many rows have their `k` scores held at once, on the way to a statistic of each.
pub(crate) fn rows_to_score(x: Storage<'_>, k: usize) -> usize {
    let rows = match x {
        Storage::Host(_) | Storage::Genotypes(_) => (1 << 20) / k,
        Storage::Device(_) => (1 << 23) / x.shape().columns,
        Storage::Sparse(_) => x.shape().rows,
    };
    rows.max(1)
}

/// How many variants of these `people` the CPU works on at once: about 64 MB, which stay in memory between two products.
pub(crate) fn variants_a_block(people: usize) -> usize {
    ((1 << 28) / people).clamp(1, 1 << 15).next_multiple_of(4_096)
}
