//! The moments of some rows, in a form that merges even while holes wait for their column's mean.
//!
//! A column with holes has them filled with some value for now, and gets a companion column that is
//! 1 at the holes and 0 elsewhere. Changing the fill then adds a multiple of the companion to the
//! column, which can be done on the moments alone.

use std::borrow::Cow;

use faer::Mat;

use crate::{
    Result,
    data::Arithmetic,
    runtime::check_room,
    stats::{Column, Mean, Moments, Summary},
};

/// Beyond this, a later merge could overflow.
pub(crate) const LARGEST_VALUE: f64 = 1e140;

#[derive(Clone, Debug)]
pub(crate) struct Partial {
    /// Of the data's columns, and then of the companions.
    pub moments: Moments,
    /// For each companion, by rising column: the column, and what fills its holes.
    pub fills: Vec<(usize, f64)>,
    pub rows: u64,
    /// The coarsest that any part was computed in.
    pub arithmetic: Arithmetic,
}

impl Partial {
    /// Of rows that have no holes.
    pub fn new(moments: Moments, rows: u64, arithmetic: Arithmetic) -> Self {
        Self { moments, fills: Vec::new(), rows, arithmetic }
    }

    pub fn width(&self) -> usize {
        self.moments.summary.columns.len() - self.fills.len()
    }

    pub fn is_in_range(&self) -> bool {
        let columns = &self.moments.summary.columns;
        columns
            .iter()
            .all(|column| column.mean.anchor.is_finite() && column.max.max(-column.min) <= LARGEST_VALUE)
    }

    /// A merge cannot fail halfway, so this first asks for the room that new companions take.
    pub fn check_room_to_merge(&self, total: Option<&Self>) -> Result<()> {
        let Some(total) = total else { return Ok(()) };
        let companions = self.columns_with_holes(total).len();
        let growing = [self, total].iter().filter(|side| side.fills.len() < companions).count();
        check_room(growing * (self.width() + companions).pow(2))
    }

    pub fn merge_into(self, total: &mut Option<Self>) {
        match total {
            None => *total = Some(self),
            Some(total) => total.merge(self),
        }
    }

    fn columns_with_holes(&self, other: &Self) -> Vec<usize> {
        let mut columns: Vec<usize> = self.fills.iter().chain(&other.fills).map(|fill| fill.0).collect();
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    fn merge(&mut self, mut other: Self) {
        let columns = self.columns_with_holes(&other);
        self.give_companions(&columns);
        other.give_companions(&columns);
        for slot in 0..columns.len() {
            // The fill of the side that has seen more is nearer the final mean.
            if self.observed_weight(slot) >= other.observed_weight(slot) {
                other.refill(slot, self.fills[slot].1);
            } else {
                self.refill(slot, other.fills[slot].1);
            }
        }
        self.moments.merge(&other.moments);
        self.rows = self.rows.saturating_add(other.rows);
        self.arithmetic = self.arithmetic.min(other.arithmetic);
    }

    /// The moments of the data's own columns, with each hole at the mean of what was observed.
    pub fn settled(&self) -> Result<Cow<'_, Moments>> {
        if self.fills.is_empty() {
            return Ok(Cow::Borrowed(&self.moments));
        }
        check_room(self.moments.comoments.nrows().pow(2))?;
        let (mut settled, width) = (self.clone(), self.width());
        for (slot, &(column, fill)) in self.fills.iter().enumerate() {
            let Summary { weight, columns } = &self.moments.summary;
            let observed = self.observed_weight(slot);
            // A column of holes alone stays constant.
            if observed > 0.0 {
                settled.refill(
                    slot,
                    fill + columns[column].mean.minus(Mean::new(fill, 0.0)) * weight / observed,
                );
            }
        }
        settled.moments.summary.columns.truncate(width);
        settled.moments.comoments.truncate(width, width);
        Ok(Cow::Owned(settled.moments))
    }

    fn observed_weight(&self, slot: usize) -> f64 {
        let Summary { weight, columns } = &self.moments.summary;
        weight * Mean::new(1.0, 0.0).minus(columns[self.width() + slot].mean).max(0.0)
    }

    /// Adds companions of zeros, so that there is one for each of `columns`.
    fn give_companions(&mut self, columns: &[usize]) {
        if columns.len() == self.fills.len() {
            return;
        }
        let (width, Moments { summary, comoments }) = (self.width(), &mut self.moments);
        let slots: Vec<Option<usize>> = columns
            .iter()
            .map(|column| self.fills.binary_search_by_key(column, |fill| fill.0).ok())
            .collect();
        let before: Vec<Option<usize>> =
            (0..width).map(Some).chain(slots.iter().map(|slot| slot.map(|slot| width + slot))).collect();
        self.fills = columns
            .iter()
            .zip(slots)
            .map(|(&column, slot)| {
                slot.map_or((column, summary.columns[column].mean.anchor), |slot| self.fills[slot])
            })
            .collect();
        *comoments = Mat::from_fn(before.len(), before.len(), |i, j| {
            before[i].zip(before[j]).map_or(0.0, |at| comoments[at])
        });
        summary.columns = before
            .iter()
            .map(|index| index.map_or(Column::default(), |index| summary.columns[index]))
            .collect();
    }

    fn refill(&mut self, slot: usize, fill: f64) {
        let (companion, is_unobserved) = (self.width() + slot, self.observed_weight(slot) == 0.0);
        let (column, step) = (self.fills[slot].0, fill - self.fills[slot].1);
        self.fills[slot].1 = fill;
        let Moments { summary, comoments } = &mut self.moments;
        let lower = |i: usize, j: usize| (i.max(j), i.min(j));
        comoments[(column, column)] +=
            step * (2.0 * comoments[(companion, column)] + step * comoments[(companion, companion)]);
        for other in (0..summary.columns.len()).filter(|&other| other != column) {
            comoments[lower(other, column)] += step * comoments[lower(other, companion)];
        }
        let share_of_holes = summary.columns[companion].mean.anchor;
        let column = &mut summary.columns[column];
        column.mean = Mean::new(column.mean.anchor, column.mean.offset + step * share_of_holes);
        if is_unobserved {
            *column = Column { mean: Mean::new(fill, 0.0), min: fill, max: fill };
        }
    }
}
