//! The passes that find missing values, and give them their first fills.

use std::{ops::Range, sync::Arc};

use faer::MatRef;

use super::{Cpu, IncompleteRows};
use crate::{
    Error, Missing, Result,
    backend::{Basis, Passes},
    data::{
        Arithmetic, Block, Cells, CellsMut, Holes, Kind, Owned, Shape, Storage, Stored, Table,
        is_column_major, packed_rows, row_slice, steps, weight_of, with_matrix,
    },
    runtime::{check_room, map_in_parallel},
};

const VALUES_A_TASK: usize = 1 << 18;

impl Block<'_> {
    /// Gives incomplete rows no weight, or fills their holes with the means of what was observed.
    /// A column in which nothing was gets 0, and so is constant. If it costs every row its weight, it is
    /// returned, as the error that a fit of these rows alone would end in.
    pub fn settle_holes(&mut self, missing: Missing) -> Result<Result<()>> {
        let Some(mut holes) = self.find_holes(missing)? else {
            return self.check_weightless_rows().map(Ok);
        };
        let Storage::Host(cells) = self.storage() else { unreachable!("holes are found on the host") };
        let (mut fills, unobserved) = observed_values(cells, self.weights.as_deref());
        holes.fill_columns(&fills);
        if missing == Missing::Drop {
            let rows = self.shape().rows;
            let weights = self.weights.get_or_insert_with(|| vec![1.0; rows].into()).to_mut();
            holes.rows().for_each(|row| weights[row] = 0.0);
        } else {
            move_to_observed_means(&mut fills, cells, self.weights.as_deref(), &holes)?;
            holes.fill_columns(&fills);
        }
        self.holes = Some(Arc::new(holes));
        let unobserved = unobserved.filter(|_| missing == Missing::Drop);
        Ok(unobserved.map_or(Ok(()), |column| Err(Error::NothingObserved { column })))
    }

    /// Some routes never read a row of weight 0, and all must refuse the same data.
    fn check_weightless_rows(&self) -> Result<()> {
        match self.storage() {
            _ if !self.weights.as_ref().is_some_and(|weights| weights.contains(&0.0)) => Ok(()),
            Storage::Host(cells) if find(cells)?.is_none() => Ok(()),
            storage => storage.first_non_finite().map_or(Ok(()), Err),
        }
    }

    /// The missing cells, unless there are none or `missing` allows none.
    pub fn find_holes(&mut self, missing: Missing) -> Result<Option<Holes>> {
        if missing == Missing::Error {
            return Ok(None);
        }
        self.bring_to_host()?;
        match self.storage() {
            Storage::Host(cells) => find(cells),
            sparse if matches!(sparse.first_non_finite(), Some(Error::NotFinite { value, .. }) if value.is_nan()) => {
                Err(Error::Unsupported("missing values in sparse data"))
            }
            _ => Ok(None),
        }
    }

    /// Names the cell, if it was a NaN or an infinity that put a result out of range.
    pub fn explain(&mut self, error: Error) -> Error {
        if error != Error::OutOfRange || self.holes.is_some() {
            return error;
        }
        self.bring_to_host().ok().and_then(|()| self.storage().first_non_finite()).unwrap_or(error)
    }

    /// Fills the holes with what `model` expects of them, given the rest of their rows.
    pub(crate) fn fill_holes(&mut self, model: &Basis<'_>) -> Result<()> {
        let Some(mut holes) = self.holes.take() else { return Ok(()) };
        if let Storage::Host(cells) = self.storage() {
            Arc::make_mut(&mut holes).fills =
                IncompleteRows::expecting(model).fills(cells, &holes, &self.reporter)?;
        }
        self.holes = Some(holes);
        Ok(())
    }

    /// A copy of some `rows` with their holes filled, and then a companion for each of the rising `columns`
    /// with holes, which is 1 at them and 0 elsewhere.
    pub fn with_companions(&self, rows: Range<usize>, columns: &[usize]) -> Result<Owned> {
        let width = self.shape().columns;
        let part = self.host_table().part(rows.clone(), 0..width);
        let mut copy =
            Owned::zeros(Kind::F64, Shape { rows: rows.len(), columns: width + columns.len() }, false)?;
        let (values, mut companions) = copy.values_mut().split_at_col_mut(width);
        Cpu::copy(part, None, CellsMut::F64(values))?;
        part.for_each_overlaid(|row, column, _| {
            companions[(row, columns.partition_point(|&other| other < column))] = 1.0
        });
        Ok(copy)
    }
}

/// The cells that are NaN. An infinity is an error.
fn find(cells: Cells<'_>) -> Result<Option<Holes>> {
    let shape = cells.shape();
    let in_rows =
        |rows: Range<usize>| with_matrix!(cells, matrix => nans(matrix.get(rows.clone(), ..), rows.start));
    let tasks = steps(0..shape.rows, (VALUES_A_TASK / shape.columns.max(1)).max(64)).collect();
    let found: Vec<Vec<_>> =
        map_in_parallel::<_, _, Vec<_>>(tasks, 1, in_rows).into_iter().collect::<Result<_>>()?;
    let count: usize = found.iter().map(Vec::len).sum();
    if count == 0 {
        return Ok(None);
    }
    // A column and two fills for each hole. A start, a weight and an index for each row.
    check_room(3 * (count + shape.rows))?;
    Ok(Some(Holes::new(shape, found.into_iter().flatten(), count)))
}

/// Row by row.
fn nans<E: Stored>(matrix: MatRef<'_, E>, first_row: usize) -> Result<Vec<(usize, usize)>> {
    const BLOCK: usize = 32;
    let is_bad = |value: &E| match E::KIND {
        Kind::F64 => !value.to_real::<f64>().is_finite(),
        _ => !value.to_real::<f32>().is_finite(),
    };
    let by_columns = is_column_major(matrix);
    let runs = if by_columns { matrix.transpose() } else { matrix };
    let cell = |at: usize| {
        let (run, index) = (at / runs.ncols(), at % runs.ncols());
        if by_columns { (first_row + index, run) } else { (first_row + run, index) }
    };
    let mut found = Vec::new();
    let mut scan = |start: usize, values: &[E]| {
        for (block, values) in values.chunks(BLOCK).enumerate() {
            // Without an early exit, this first look is vectorized.
            if values.iter().fold(false, |any, value| any | is_bad(value)) {
                found
                    .try_reserve(BLOCK)
                    .map_err(|_| Error::OutOfMemory { bytes: 2 * size_of_val(&found[..]) })?;
                let bad = (0..values.len()).filter(|&index| is_bad(&values[index]));
                found.extend(bad.map(|index| cell(start + block * BLOCK + index)));
            }
        }
        Ok::<_, Error>(())
    };
    match packed_rows(runs) {
        Some(values) => scan(0, values)?,
        None => (0..runs.nrows()).try_for_each(|run| match row_slice(runs, run) {
            Some(values) => scan(run * runs.ncols(), values),
            None => scan(run * runs.ncols(), &runs.row(run).iter().copied().collect::<Vec<E>>()),
        })?,
    }
    found.sort_unstable();
    let mut values =
        found.iter().map(|&(row, column)| (row, column, matrix[(row - first_row, column)].to_real::<f64>()));
    match values.find(|cell| cell.2.is_infinite()) {
        Some((row, column, value)) => Err(Error::NotFinite { row, column, value }),
        None => Ok(found),
    }
}

/// Each column's first observed value, and the first column that has none.
fn observed_values(cells: Cells<'_>, weights: Option<&[f64]>) -> (Vec<f64>, Option<usize>) {
    let counted = (0..cells.shape().rows).filter(|&row| weight_of(weights, row) > 0.0);
    let first = |column| counted.clone().map(|row| cells.get(row, column)).find(|value| !value.is_nan());
    let firsts: Vec<Option<f64>> = (0..cells.shape().columns).map(first).collect();
    (firsts.iter().map(|first| first.unwrap_or(0.0)).collect(), firsts.iter().position(Option::is_none))
}

/// The holes, filled with `fills`, pull each mean toward its fill by their share of the weight.
fn move_to_observed_means(
    fills: &mut [f64],
    cells: Cells<'_>,
    weights: Option<&[f64]>,
    holes: &Holes,
) -> Result<()> {
    let x = Table::new(cells, Some(holes.compressed()));
    let summary = Cpu { weights, ..Cpu::plain(x, Arithmetic::F64) }.column_stats()?.summary;
    let mut observed = vec![summary.weight; fills.len()];
    holes.compressed().for_each(|row, column, _| observed[column] -= weight_of(weights, row));
    for ((fill, column), observed) in fills.iter_mut().zip(&summary.columns).zip(observed) {
        if column.min < column.max {
            let mean =
                *fill + ((column.mean.anchor - *fill) + column.mean.offset) * summary.weight / observed;
            *fill = mean.max(column.min).min(column.max);
        }
    }
    Ok(())
}
