//! A matrix that is all at hand, with what goes with it on the way to a backend.

use std::{borrow::Cow, sync::Arc};

use super::{Holes, Input, Owned, Shape, Storage, Table, total_weight};
use crate::{
    Result,
    runtime::{Callback, Reporter},
};

const FEWEST_VALUES_TO_PACK: u64 = 1 << 16;

/// All of a call's input, or one block of a source that has several.
#[derive(Clone)]
pub struct Block<'a> {
    original: Storage<'a>,
    /// Stands in for scattered values, or for data on a GPU once the host has had to read it.
    copy: Option<Arc<Owned>>,
    pub weights: Option<Cow<'a, [f64]>>,
    /// The missing cells, with the values that the kernels see there.
    pub holes: Option<Arc<Holes>>,
    pub reporter: Reporter,
}

/// How much data there is: the rows that have any weight, and their total weight.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sample {
    pub rows: u64,
    pub weight: f64,
}

impl Sample {
    pub fn of(rows: usize, weights: Option<&[f64]>) -> Self {
        weights.map_or(Self::unweighted(rows as u64), |weights| Self {
            rows: weights.iter().filter(|&&weight| weight > 0.0).count() as u64,
            weight: total_weight(weights),
        })
    }

    pub fn unweighted(rows: u64) -> Self {
        Self { rows, weight: rows as f64 }
    }

    /// min(n, d): how many components there are.
    pub fn size(self, columns: usize) -> usize {
        self.rows.min(columns as u64) as usize
    }
}

impl<'a> Block<'a> {
    pub fn new(storage: Storage<'a>, weights: Option<&'a [f64]>) -> Self {
        Self {
            original: storage,
            copy: None,
            weights: weights.map(Cow::Borrowed),
            holes: None,
            reporter: Reporter::default(),
        }
    }

    pub fn of(x: &'a impl Input) -> Self {
        Self::new(x.storage(), x.weights())
    }

    /// With the progress of this many `passes` over it going to `callback`.
    pub fn reported(self, callback: Option<&Callback>, passes: usize) -> Self {
        Self { reporter: Reporter::new(callback, self.shape().values(), passes), ..self }
    }

    pub fn storage(&self) -> Storage<'_> {
        self.copy.as_ref().map_or(self.original, |owned| Storage::Host(owned.cells()))
    }

    pub fn shape(&self) -> Shape {
        self.original.shape()
    }

    pub fn sample(&self) -> Sample {
        Sample::of(self.shape().rows, self.weights.as_deref())
    }

    /// Copies the values if neither rows nor columns are contiguous, since each pass would be slow to gather them.
    pub fn pack(&mut self) -> Result<()> {
        if let Storage::Host(cells) = self.storage()
            && cells.is_scattered()
            && cells.shape().values() >= FEWEST_VALUES_TO_PACK
        {
            self.copy = Some(Arc::new(Owned::packed(cells)?));
        }
        Ok(())
    }

    pub fn bring_to_host(&mut self) -> Result<()> {
        if let Storage::Device(resident) = self.storage() {
            self.copy = Some(Arc::new(resident.download(0..resident.shape().rows)?));
        }
        Ok(())
    }

    /// For data that is known to have a [`Block::table`].
    pub fn host_table(&self) -> Table<'_> {
        self.table().expect("the data is on the host")
    }

    /// `None` for data on a GPU, and for genotypes.
    pub fn table(&self) -> Option<Table<'_>> {
        match self.storage() {
            Storage::Host(cells) => Some(Table::new(cells, self.holes.as_deref())),
            Storage::Sparse(stored) => Some(Table::sparse(*stored)),
            Storage::Genotypes(_) | Storage::Device(_) => None,
        }
    }
}
