//! Widening rows of the caller's values into a panel's lines.

use std::ops::Range;

use faer::MatRef;

use super::{
    panel::{Line, STRIP},
    prefetch::{CACHE_LINE, prefetch},
};
use crate::data::{Real, Stored, packed_rows, row_slice};

/// How many bytes ahead of a copy the source is prefetched.
const LOOK_AHEAD: usize = 4096;

pub struct Reader<'a, E> {
    source: MatRef<'a, E>,
    packed: Option<&'a [E]>,
    /// The bytes from a value to the one to prefetch.
    ahead: usize,
}

impl<'a, E: Stored> Reader<'a, E> {
    #[inline(always)]
    pub fn new(source: MatRef<'a, E>) -> Self {
        let rows_ahead = LOOK_AHEAD.div_ceil((source.ncols() * size_of::<E>()).max(1));
        Self {
            source,
            packed: packed_rows(source),
            ahead: (source.row_stride() as usize).wrapping_mul(rows_ahead * size_of::<E>()),
        }
    }

    /// Puts the `i`-th sixteen values of the `r`-th of `rows` in `lines[r + i·pitch]`.
    ///
    /// In packed data a ragged line reads on into the next row, which is as quick as a full one.
    #[inline(always)]
    pub fn read<T: Real>(&self, rows: Range<usize>, lines: &mut [Line<T>], pitch: usize) {
        let columns = self.source.ncols();
        let mut done = 0;
        if let Some(values) = self.packed.filter(|_| columns <= STRIP) {
            for (line, values) in lines[..rows.len()]
                .iter_mut()
                .zip(values[rows.start * columns..].windows(STRIP).step_by(columns))
            {
                self.read_lines(values, std::slice::from_mut(line), 1);
                done += 1;
            }
        }
        for (index, row) in rows.enumerate().skip(done) {
            self.read_row(row, &mut lines[index..], pitch);
        }
    }

    #[inline(always)]
    fn read_row<T: Real>(&self, row: usize, lines: &mut [Line<T>], pitch: usize) {
        let columns = self.source.ncols();
        let padded =
            self.packed.and_then(|values| values[row * columns..].get(..columns.next_multiple_of(STRIP)));
        match padded.or_else(
            #[inline(always)]
            || row_slice(self.source, row),
        ) {
            Some(values) => self.read_lines(values, lines, pitch),
            None => {
                for (column, value) in self.source.row(row).iter().enumerate() {
                    lines[column / STRIP * pitch].0[column % STRIP] = value.to_real();
                }
            }
        }
    }

    #[inline(always)]
    fn read_lines<T: Real>(&self, values: &[E], lines: &mut [Line<T>], pitch: usize) {
        let (full, ragged) = values.as_chunks::<STRIP>();
        for (index, values) in full.iter().enumerate() {
            for cache_line in (0..size_of_val(values)).step_by(CACHE_LINE) {
                prefetch((values.as_ptr().addr() + cache_line).wrapping_add(self.ahead));
            }
            // The copy tells the compiler that nothing overlaps.
            widen(&{ *values }, &mut lines[index * pitch].0);
        }
        if !ragged.is_empty() {
            widen(ragged, &mut lines[full.len() * pitch].0);
        }
    }
}

#[inline(always)]
pub fn widen<E: Stored, T: Real>(from: &[E], to: &mut [T]) {
    for (from, to) in from.iter().zip(to) {
        *to = from.to_real();
    }
}
