//! A sparse matrix, by rows.

use std::{ops::Range, sync::Arc};

use anyhow::{Result, ensure};
use rayon::prelude::*;

/// A row, a column and a value.
pub type Entry = (u32, u32, f64);

/// Clones and parts share the values.
#[derive(Clone, Debug)]
pub struct Sparse {
    pub columns: usize,
    /// Where each row begins, and the last one ends, counted from `first`.
    starts: Arc<[u32]>,
    first: usize,
    indices: Arc<Vec<u32>>,
    values: Arc<Vec<f64>>,
}

impl Sparse {
    /// Entries at the same place are added up.
    pub fn new(rows: usize, columns: usize, mut entries: Vec<Entry>) -> Result<Self> {
        ensure!(u32::try_from(entries.len()).is_ok(), "a sparse matrix may hold at most {} values", u32::MAX);
        // Files come sorted by row or by column, and either way each row's entries are in order.
        if let Some(sparse) = Self::from_rising(rows, columns, &entries) {
            return Ok(sparse);
        }
        entries.par_sort_by_key(|&(row, column, _)| (row, column));
        entries.dedup_by(|next, kept| {
            let is_repeat = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if is_repeat { next.2 } else { 0.0 };
            is_repeat
        });
        Ok(Self::from_rising(rows, columns, &entries).expect("they are sorted"))
    }

    /// `None` unless the columns of each row come in rising order.
    fn from_rising(rows: usize, columns: usize, entries: &[Entry]) -> Option<Self> {
        let mut starts = vec![0; rows + 1];
        entries.iter().for_each(|entry| starts[entry.0 as usize + 1] += 1);
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        let (indices, values) = rayon::join(
            || by_rows(entries, &starts, |entry| entry.1),
            || by_rows(entries, &starts, |entry| entry.2),
        );
        let rises = |row: &[u32]| indices[row[0] as usize..row[1] as usize].is_sorted_by(|a, b| a < b);
        let is_valid = starts.par_windows(2).all(rises);
        is_valid.then(|| Self {
            columns,
            starts: starts.into(),
            first: 0,
            indices: indices.into(),
            values: values.into(),
        })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn part(&self, rows: Range<usize>) -> Self {
        let skipped = self.starts[rows.start];
        let starts = self.starts[rows.start..=rows.end].iter().map(|start| start - skipped).collect();
        Self { starts, first: self.first + skipped as usize, ..self.clone() }
    }

    pub fn view(&self) -> wgpca::Result<wgpca::Sparse<'_, f64>> {
        let stored = self.stored(0..self.rows());
        let (indices, values) = (&self.indices[stored.clone()], &self.values[stored]);
        wgpca::Sparse::csr(self.rows(), self.columns, &self.starts, indices, values)
    }

    /// The columns and values that a row stores.
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.stored(row..row + 1).map(|at| (self.indices[at] as usize, self.values[at]))
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (0..self.rows())
            .flat_map(|row| self.row(row).map(move |(column, value)| (row as u32, column as u32, value)))
    }

    pub fn select(&self, columns: &[usize]) -> Result<Self> {
        let mut places = vec![None; self.columns];
        (0..).zip(columns).for_each(|(place, &column)| places[column] = Some(place));
        let entries =
            self.entries().filter_map(|(row, column, value)| Some((row, places[column as usize]?, value)));
        Self::new(self.rows(), columns.len(), entries.collect())
    }

    fn stored(&self, rows: Range<usize>) -> Range<usize> {
        self.first + self.starts[rows.start] as usize..self.first + self.starts[rows.end] as usize
    }
}

/// A part of each entry, in the order of their rows.
fn by_rows<T: Copy + Default>(entries: &[Entry], starts: &[u32], part: impl Fn(&Entry) -> T) -> Vec<T> {
    let (mut parts, mut next) = (vec![T::default(); entries.len()], starts.to_vec());
    for entry in entries {
        let next = &mut next[entry.0 as usize];
        parts[*next as usize] = part(entry);
        *next += 1;
    }
    parts
}
