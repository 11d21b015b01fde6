//! What a block does about its missing values, and their first fills.

use std::{ops::Range, sync::Arc};

use super::{Cpu, IncompleteRows, find_holes::find};
use crate::{
    Error, Missing, Result,
    backend::{Basis, Passes},
    data::{Arithmetic, Block, Cells, CellsMut, Fills, Holes, Kind, Owned, Shape, Storage, Table, weight_of},
    stats::{ColumnStats, fill_needs_f64, fills_need_f64},
};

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
        holes.fill(Fills::OfColumns(fills.clone()), false);
        if missing == Missing::Drop {
            let rows = self.shape().rows;
            let weights = self.weights.get_or_insert_with(|| vec![1.0; rows].into()).to_mut();
            holes.rows().for_each(|row| weights[row] = 0.0);
        } else {
            let need_f64 = move_to_observed_means(&mut fills, cells, self.weights.as_deref(), &holes)?;
            holes.fill(Fills::OfColumns(fills), need_f64);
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
            let fills =
                IncompleteRows { model, cells, holes: &holes, reporter: &self.reporter }.expected_fills()?;
            Arc::make_mut(&mut holes).fill(Fills::OfHoles(fills), fills_need_f64(model.features));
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
        for (index, row) in rows.enumerate() {
            for column in self.holes.as_ref().map_or(&[][..], |holes| holes.in_row(row)) {
                companions[(index, columns.partition_point(|other| other < column))] = 1.0;
            }
        }
        Ok(copy)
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
/// Tells whether the means need f64.
fn move_to_observed_means(
    fills: &mut [f64],
    cells: Cells<'_>,
    weights: Option<&[f64]>,
    holes: &Holes,
) -> Result<bool> {
    let ColumnStats { summary, squares } =
        Cpu { weights, ..Cpu::plain(Table::new(cells, Some(holes)), Arithmetic::F32) }.column_stats()?;
    let (mut observed, mut need_f64) = (vec![summary.weight; fills.len()], false);
    for row in holes.rows() {
        holes.in_row(row).iter().for_each(|&column| observed[column] -= weight_of(weights, row));
    }
    for (((fill, column), observed), squares) in
        fills.iter_mut().zip(&summary.columns).zip(observed).zip(squares)
    {
        if column.min < column.max && observed < summary.weight {
            let pulled = (column.mean.anchor - *fill) + column.mean.offset;
            let step = pulled * summary.weight / observed;
            *fill = (*fill + step).max(column.min).min(column.max);
            let variance = (squares - pulled * step * (summary.weight - observed)) / summary.weight;
            need_f64 |= fill_needs_f64(*fill, variance.sqrt());
        }
    }
    Ok(need_f64)
}
