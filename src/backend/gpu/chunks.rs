//! A job's data, cut into chunks that a kernel can bind.

use std::cell::RefCell;

use super::{
    Gpu,
    commands::Commands,
    kept::Kept,
    kernels::expand::expand,
    rect::{Axis, Rect},
    region::Region,
    resident::Resident,
    upload::stride_for,
};
use crate::{
    Result,
    backend::cpu::Cpu,
    data::{Arithmetic, Block, CALLS_A_WORD, Kind, OnDevice, Owned, Shape, Storage},
    plan,
    stats::Standardizer,
};

/// A column's terms and statistics take this much, however short the column is.
const LEAST_BYTES_A_COLUMN: usize = 64;

/// How much larger than a streamed chunk one may be that is on the device already.
pub(super) const RESIDENT_CHUNK_FACTOR: usize = 16;

/// Cuts across `axis` into bindable rectangles of about `bytes`, for lines at least `stride` apart.
pub(super) fn cut(gpu: &Gpu, shape: Shape, axis: Axis, kind: Kind, stride: usize, bytes: usize) -> Vec<Rect> {
    if shape.rows == 0 || shape.columns == 0 {
        return Vec::new();
    }
    let line_bytes = (stride_for(shape.along(axis.other())).max(stride) * kind.bits()).div_ceil(8);
    let line_bytes = if axis == Axis::Columns { line_bytes.max(LEAST_BYTES_A_COLUMN) } else { line_bytes };
    // A binding starts at an alignment of up to 256 bytes.
    Rect::whole(shape)
        .split(axis, plan::lines_a_chunk(bytes.min(gpu.binding_limit() - 256), line_bytes))
        .collect()
}

pub(super) struct Chunks<'a> {
    pub gpu: Gpu,
    pub data: Block<'a>,
    /// For f64 values in f32 arithmetic: how the host centres the values before it rounds them.
    pub narrowing: RefCell<Option<Vec<Standardizer>>>,
    pub kept: Kept,
}

impl Drop for Chunks<'_> {
    fn drop(&mut self) {
        self.kept.give_up_all();
        self.gpu.trim_to_budget();
    }
}

impl<'a> Chunks<'a> {
    /// Keeps up to `room` bytes on the device from one pass to the next.
    pub fn new(gpu: Gpu, data: Block<'a>, room: usize) -> Self {
        Self {
            gpu,
            data,
            narrowing: RefCell::default(),
            kept: Kept { room: room.into(), pieces: RefCell::default() },
        }
    }

    pub fn shape(&self) -> Shape {
        self.data.shape()
    }

    /// All of the data, cut across `axis`.
    pub fn rects(&self, axis: Axis) -> Vec<Rect> {
        let (kind, shape) = (self.data.storage().kind(), self.shape());
        let widened = Arithmetic::of(kind).kind();
        // A row's weight must fit a binding too, however short the row is.
        let least_stride = if self.data.weights.is_some() { 128 / kind.bits() } else { 0 };
        let cut = |kind, stride: usize, chunks: usize| {
            cut(&self.gpu, shape, axis, kind, stride.max(least_stride), chunks * self.gpu.chunk_bytes())
        };
        let Some(resident) = self.resident() else {
            return match self.data.storage() {
                // Each variant is padded to a word, which may double a chunk of few people.
                Storage::Genotypes(_) if axis == Axis::Rows => cut(kind, 2 * shape.columns, 1),
                Storage::Genotypes(_) => {
                    cut(kind, shape.along(axis.other()).next_multiple_of(CALLS_A_WORD), 1)
                }
                Storage::Sparse(_) => cut(widened, 0, 1),
                _ => cut(if self.data.holes.is_some() { Kind::F64 } else { kind }, 0, 1),
            };
        };
        let own = cut(kind, resident.stride_along(axis), RESIDENT_CHUNK_FACTOR);
        if own.iter().all(|rect| self.in_place(rect).is_some()) { own } else { cut(widened, 0, 1) }
    }

    /// Whether the chunks at `rects` are those of a matrix on the device, and take no memory.
    pub fn are_resident(&self, rects: &[Rect]) -> bool {
        self.resident().is_some() && rects.iter().all(|rect| self.in_place(rect).is_some())
    }

    pub fn load(&self, commands: &Commands<'_>, rect: &Rect) -> Result<Region> {
        self.data.reporter.advance(rect.rows.len() * rect.columns.len())?;
        self.gpu.counts().chunks += 1;
        match (self.in_place(rect), self.resident()) {
            (Some(region), _) => Ok(region),
            (None, Some(resident)) => resident.gather(commands, rect, resident.is_column_major()),
            (None, _) => self.upload(commands, rect).inspect(|region| self.kept.offer(rect, region)),
        }
    }

    pub fn weights_of(&self, rect: &Rect) -> Option<&[f64]> {
        self.data.weights.as_deref().map(|weights| &weights[rect.rows.clone()])
    }

    fn resident(&self) -> Option<&Resident> {
        Resident::of(self.data.storage())
    }

    fn in_place(&self, rect: &Rect) -> Option<Region> {
        match self.resident() {
            Some(resident) => resident.pieces.bindable(&self.gpu, rect),
            _ => self.kept.pieces.borrow().bindable(&self.gpu, rect),
        }
    }

    fn upload(&self, commands: &Commands<'_>, rect: &Rect) -> Result<Region> {
        let narrowing = self.narrowing.borrow();
        let standardizers = narrowing.as_ref().map(|narrowing| &narrowing[rect.columns.clone()]);
        let table = match self.data.storage() {
            Storage::Genotypes(calls) => {
                return commands.upload_calls(calls.part(rect.rows.clone(), rect.columns.clone()));
            }
            Storage::Sparse(stored) => {
                let precision =
                    if narrowing.is_some() { Arithmetic::F32 } else { Arithmetic::of(stored.values.kind()) };
                return expand(commands, stored, rect, precision, standardizers);
            }
            _ => self.data.host_table().part(rect.rows.clone(), rect.columns.clone()),
        };
        let kind = match standardizers {
            Some(_) => Kind::F32,
            None if table.has_overlay() => Kind::F64,
            None => return commands.upload(table.cells),
        };
        let mut values = Owned::zeros(kind, rect.shape(), table.cells.is_column_major())?;
        Cpu::copy(table, standardizers, values.cells_mut())?;
        commands.upload(values.cells())
    }
}
