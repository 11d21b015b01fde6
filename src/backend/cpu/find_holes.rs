//! The pass that lists the cells that are NaN.

use std::ops::Range;

use faer::MatRef;

use super::simd::vectorized;
use crate::{
    Error, Result,
    data::{Cells, Holes, Kind, Stored, is_column_major, packed_rows, row_slice, steps, with_matrix},
    runtime::{map_in_parallel, zeroed},
};

const VALUES_A_TASK: usize = 1 << 18;
/// The values that one mask covers.
const BLOCK: usize = u32::BITS as usize;

/// The holes of some rows: how many each has, and their columns row by row.
struct Found {
    counts: Vec<usize>,
    columns: Vec<usize>,
}

/// An infinity is an error.
pub fn find(cells: Cells<'_>) -> Result<Option<Holes>> {
    let shape = cells.shape();
    if !cells.kind().is_float() {
        return Ok(None);
    }
    let in_rows = |rows: Range<usize>| {
        with_matrix!(cells.part(rows.clone(), 0..shape.columns), matrix => holes_in(matrix))
            .map_err(|error| error.shifted(rows.start, 0))
    };
    let tasks: Vec<_> = steps(0..shape.rows, (VALUES_A_TASK / shape.columns.max(1)).max(64)).collect();
    let found: Vec<Found> =
        map_in_parallel::<_, _, Vec<_>>(tasks.clone(), 1, in_rows).into_iter().collect::<Result<_>>()?;
    let mut columns = zeroed(found.iter().map(|found| found.columns.len()).sum())?;
    if columns.is_empty() {
        return Ok(None);
    }
    columns.clear();
    found.iter().for_each(|found| columns.extend(&found.columns));
    let counts = found
        .iter()
        .zip(tasks)
        .flat_map(|(found, rows)| found.counts.iter().copied().chain(std::iter::repeat(0)).take(rows.len()));
    Holes::new(shape, counts, columns).map(Some)
}

fn holes_in<E: Stored>(matrix: MatRef<'_, E>) -> Result<Found> {
    let by_columns = is_column_major(matrix);
    let runs = if by_columns { matrix.transpose() } else { matrix };
    let (mut places, mut has_infinity) = (Vec::new(), false);
    let mut scan =
        |start: usize, values: &[E]| vectorized!(_ => scan(start, values, &mut places, &mut has_infinity));
    match packed_rows(runs) {
        Some(values) => scan(0, values)?,
        None => (0..runs.nrows()).try_for_each(|run| match row_slice(runs, run) {
            Some(values) => scan(run * runs.ncols(), values),
            None => scan(run * runs.ncols(), &runs.row(run).iter().copied().collect::<Vec<E>>()),
        })?,
    }
    if has_infinity {
        let cells = (0..matrix.nrows()).flat_map(|row| (0..matrix.ncols()).map(move |column| (row, column)));
        let mut values = cells.map(|(row, column)| (row, column, matrix[(row, column)].to_real::<f64>()));
        let (row, column, value) = values.find(|cell| cell.2.is_infinite()).expect("the scan met one");
        return Err(Error::NotFinite { row, column, value });
    }
    if by_columns {
        places.iter_mut().for_each(|at| *at = *at % matrix.nrows() * matrix.ncols() + *at / matrix.nrows());
        places.sort_unstable();
    }
    let mut counts = zeroed(if places.is_empty() { 0 } else { matrix.nrows() })?;
    for at in &mut places {
        counts[*at / matrix.ncols()] += 1;
        *at %= matrix.ncols();
    }
    Ok(Found { counts, columns: places })
}

/// Adds the places of the `values` that are not finite, counted from `start`.
#[inline(always)]
fn scan<E: Stored>(
    start: usize,
    values: &[E],
    places: &mut Vec<usize>,
    has_infinity: &mut bool,
) -> Result<()> {
    let is_bad = |value: &E| match E::KIND {
        Kind::F64 => !value.to_real::<f64>().is_finite(),
        _ => !value.to_real::<f32>().is_finite(),
    };
    let (blocks, rest) = values.as_chunks::<BLOCK>();
    let mut last = [E::zeroed(); BLOCK];
    last[..rest.len()].copy_from_slice(rest);
    for (block, values) in blocks.iter().chain([&last]).enumerate() {
        let mut mask = 0_u32;
        for (bit, value) in values.iter().enumerate() {
            mask |= u32::from(is_bad(value)) << bit;
        }
        if mask != 0 {
            places
                .try_reserve(BLOCK)
                .map_err(|_| Error::OutOfMemory { bytes: 2 * size_of_val(&places[..]) })?;
        }
        while mask != 0 {
            let bit = mask.trailing_zeros() as usize;
            *has_infinity |= values[bit].to_real::<f64>().is_infinite();
            places.push(start + block * BLOCK + bit);
            mask &= mask - 1;
        }
    }
    Ok(())
}
