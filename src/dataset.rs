//! One call's input, with all that goes with it on the way to a backend.

use std::{borrow::Cow, sync::Arc};

use crate::{
    Error, Input, Missing, Result,
    data::{Owned, Shape, Source, Table, total_weight},
    missing::Holes,
    progress::Monitor,
};

#[derive(Clone)]
pub(crate) struct Dataset<'a> {
    original: Source<'a>,
    /// Stands in for data on a GPU, once the host has had to read it.
    downloaded: Option<Arc<Owned>>,
    pub weights: Option<Cow<'a, [f64]>>,
    /// The missing cells, with the values that the kernels see there.
    pub holes: Option<Arc<Holes>>,
    pub monitor: Monitor,
}

/// How much data there is: the rows that have any weight, and their total weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Sample {
    pub rows: u64,
    pub weight: f64,
}

impl Sample {
    pub fn unweighted(rows: u64) -> Self {
        Self { rows, weight: rows as f64 }
    }

    /// min(n, d): how many components there are.
    pub fn size(self, columns: usize) -> usize {
        self.rows.min(columns as u64) as usize
    }
}

impl<'a> Dataset<'a> {
    pub fn new(source: Source<'a>, weights: Option<&'a [f64]>) -> Self {
        Self {
            original: source,
            downloaded: None,
            weights: weights.map(Cow::Borrowed),
            holes: None,
            monitor: Monitor::default(),
        }
    }

    pub fn of(x: &'a impl Input) -> Self {
        Self::new(x.source(), x.weights())
    }

    pub fn source(&self) -> Source<'_> {
        self.downloaded.as_ref().map_or(self.original, |owned| Source::Host(owned.cells()))
    }

    pub fn shape(&self) -> Shape {
        self.original.shape()
    }

    pub fn sample(&self) -> Sample {
        match self.weights.as_deref() {
            None => Sample::unweighted(self.shape().rows as u64),
            Some(weights) => Sample {
                rows: weights.iter().filter(|&&weight| weight > 0.0).count() as u64,
                weight: total_weight(weights),
            },
        }
    }

    pub fn bring_to_host(&mut self) -> Result<()> {
        if let Source::Device(resident) = self.source() {
            self.downloaded = Some(Arc::new(resident.download(0..resident.shape().rows)?));
        }
        Ok(())
    }

    /// `None` for data on a GPU.
    pub fn table(&self) -> Option<Table<'_>> {
        match self.source() {
            Source::Host(cells) => Some(Table::new(cells, self.holes.as_deref().map(Holes::compressed))),
            Source::Sparse(stored) => Some(Table::sparse(*stored)),
            Source::Device(_) => None,
        }
    }

    /// The missing cells, unless there are none or `missing` allows none.
    pub fn find_holes(&mut self, missing: Missing) -> Result<Option<Holes>> {
        if missing == Missing::Error {
            return Ok(None);
        }
        self.bring_to_host()?;
        match self.source() {
            Source::Host(cells) => Holes::find(cells),
            Source::Sparse(stored) if matches!(stored.first_non_finite(), Some(Error::NotFinite { value, .. }) if value.is_nan()) => {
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
        let cell = match self.bring_to_host().map(|()| self.source()) {
            Ok(Source::Host(cells)) => cells.first_non_finite(),
            Ok(Source::Sparse(stored)) => stored.first_non_finite(),
            _ => None,
        };
        cell.unwrap_or(error)
    }
}
