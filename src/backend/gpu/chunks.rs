//! A job's data, cut into chunks that a kernel can bind.

use std::cell::{Cell, RefCell};

use super::{
    Gpu,
    commands::Commands,
    rect::{Axis, Rect},
    region::{Pieces, Region},
    upload::stride_for,
};
use crate::{
    Result,
    backend::{Engine, cpu::Cpu},
    data::{Arithmetic, Destination, Kind, Owned, Shape, Source},
    dataset::Dataset,
    standardizer::Standardizer,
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
    let line_bytes = stride_for(shape.along(axis.other())).max(stride) * kind.bytes();
    let line_bytes = if axis == Axis::Columns { line_bytes.max(LEAST_BYTES_A_COLUMN) } else { line_bytes };
    // A binding starts at an alignment of up to 256 bytes.
    let lines = (bytes.min(gpu.binding_limit() - 256) / line_bytes).max(1);
    Rect::whole(shape).split(axis, if lines < 4 { lines } else { lines / 4 * 4 }).collect()
}

/// Uploaded chunks that a later pass can reuse. Whether one is kept changes no result.
#[derive(Default)]
pub(super) struct Kept {
    pieces: RefCell<Pieces>,
    /// How many more bytes may join them.
    room: Cell<usize>,
}

impl Kept {
    fn offer(&self, rect: &Rect, region: &Region) {
        if let Some(left) = self.room.get().checked_sub(region.lease.size() as usize) {
            self.room.set(left);
            self.pieces.borrow_mut().push(rect.clone(), region.clone());
        }
    }

    /// Returns whether there was one. No more are kept from now on.
    pub fn give_up_one(&self) -> bool {
        self.room.set(0);
        self.pieces.borrow_mut().remove_first()
    }

    pub fn give_up_all(&self) {
        while self.give_up_one() {}
    }
}

pub(super) struct Chunks<'a> {
    pub gpu: Gpu,
    pub data: Dataset<'a>,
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
    pub fn new(gpu: Gpu, data: Dataset<'a>, room: usize) -> Self {
        Self { gpu, data, narrowing: RefCell::default(), kept: Kept { room: room.into(), ..Kept::default() } }
    }

    pub fn shape(&self) -> Shape {
        self.data.shape()
    }

    /// All of the data, cut across `axis`.
    pub fn rects(&self, axis: Axis) -> Vec<Rect> {
        let (kind, shape) = (self.data.source().kind(), self.shape());
        let widened = Arithmetic::of(kind).kind();
        // A row's weight must fit a binding too, however short the row is.
        let least_stride = if self.data.weights.is_some() { 16 / kind.bytes() } else { 0 };
        let cut = |kind, stride: usize, chunks: usize| {
            cut(&self.gpu, shape, axis, kind, stride.max(least_stride), chunks * self.gpu.chunk_bytes())
        };
        let Source::Device(resident) = self.data.source() else {
            return cut(if self.data.holes.is_some() { Kind::F64 } else { kind }, 0, 1);
        };
        let own = cut(kind, resident.stride_along(axis), RESIDENT_CHUNK_FACTOR);
        if own.iter().all(|rect| self.in_place(rect).is_some()) { own } else { cut(widened, 0, 1) }
    }

    /// Whether the chunks at `rects` are those of a matrix on the device, and take no memory.
    pub fn are_resident(&self, rects: &[Rect]) -> bool {
        matches!(self.data.source(), Source::Device(_))
            && rects.iter().all(|rect| self.in_place(rect).is_some())
    }

    pub fn load(&self, commands: &Commands<'_>, rect: &Rect) -> Result<Region> {
        self.data.monitor.advance(rect.rows.len() * rect.columns.len())?;
        self.gpu.counts().chunks += 1;
        match (self.in_place(rect), self.data.source()) {
            (Some(region), _) => Ok(region),
            (None, Source::Device(resident)) => resident.gather(commands, rect, resident.is_column_major()),
            (None, _) => self.upload(commands, rect).inspect(|region| self.kept.offer(rect, region)),
        }
    }

    pub fn weights_of(&self, rect: &Rect) -> Option<&[f64]> {
        self.data.weights.as_deref().map(|weights| &weights[rect.rows.clone()])
    }

    fn in_place(&self, rect: &Rect) -> Option<Region> {
        match self.data.source() {
            Source::Device(resident) => resident.pieces().bindable(&self.gpu, rect),
            _ => self.kept.pieces.borrow().bindable(&self.gpu, rect),
        }
    }

    fn upload(&self, commands: &Commands<'_>, rect: &Rect) -> Result<Region> {
        let table =
            self.data.table().expect("the data is on the host").part(rect.rows.clone(), rect.columns.clone());
        let rewritten = |kind, standardizers: &[Standardizer]| {
            let mut values = Owned::zeros(kind, rect.shape(), table.cells.is_column_major())?;
            Cpu::plain(table, Arithmetic::F64)
                .standardize(standardizers, Destination::Host(values.cells_mut()))?;
            commands.upload(values.cells())
        };
        match &*self.narrowing.borrow() {
            Some(narrowing) => rewritten(Kind::F32, &narrowing[rect.columns.clone()]),
            None if table.has_overlay() => {
                rewritten(Kind::F64, &vec![Standardizer::IDENTITY; rect.columns.len()])
            }
            None => commands.upload(table.cells),
        }
    }
}
