//! A job's data, cut into chunks that a kernel can bind.

use std::cell::RefCell;

use super::{
    Gpu,
    rect::{Axis, Rect},
    region::Region,
    resident::Pieces,
    upload::{Ring, stride_for},
};
use crate::{
    Result,
    backend::{Engine, cpu::Cpu},
    data::{Arithmetic, Destination, Kind, Owned, Shape, Source},
    dataset::Dataset,
    standardizer::Standardizer,
};

const KEPT_WHERE_MEMORY_PAGES: usize = 2 << 30;
/// The most chunks that stream in before their product is taken.
const LONGEST_BATCH: usize = 32;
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

pub(super) struct Chunks<'a> {
    pub gpu: Gpu,
    pub data: Dataset<'a>,
    /// For f64 values in f32 arithmetic: how the host centres the values before it rounds them.
    pub narrowing: RefCell<Option<Vec<Standardizer>>>,
    target_bytes: usize,
    pub longest_batch: usize,
    ring: RefCell<Ring>,
    /// The uploaded chunks that a later pass can reuse, and how many more bytes may join them.
    kept: RefCell<(Pieces, usize)>,
}

impl<'a> Chunks<'a> {
    pub fn new(gpu: Gpu, data: Dataset<'a>, passes: usize) -> Self {
        // Only Vulkan on a discrete GPU refuses an allocation, where the others would start paging.
        let may_fill_memory = gpu.is_discrete() && gpu.context.info.backend == wgpu::Backend::Vulkan;
        let room = match passes {
            0 | 1 => 0,
            _ if may_fill_memory => usize::MAX,
            _ => KEPT_WHERE_MEMORY_PAGES,
        };
        // Small chunks overlap the upload with the kernels. Large ones need fewer dispatches.
        let is_mostly_resident =
            matches!(data.source(), Source::Device(_)) || (passes > 4 && may_fill_memory);
        let target_bytes =
            gpu.tuning.chunk_bytes * if is_mostly_resident { RESIDENT_CHUNK_FACTOR } else { 1 };
        Self {
            ring: RefCell::new(Ring::new(&gpu)),
            kept: RefCell::new((Pieces::default(), room)),
            narrowing: RefCell::default(),
            target_bytes,
            longest_batch: LONGEST_BATCH,
            gpu,
            data,
        }
    }

    pub fn shape(&self) -> Shape {
        self.data.shape()
    }

    /// For when the kept chunks no longer hold what an upload would.
    pub fn forget_kept(&self) {
        self.kept.take();
    }

    /// Frees what was kept, and from now on holds one small chunk at a time. Returns whether that
    /// is a change.
    pub fn economize(&mut self) -> bool {
        self.forget_kept();
        self.target_bytes = self.gpu.tuning.chunk_bytes;
        std::mem::replace(&mut self.longest_batch, 1) > 1
    }

    /// Whether [`Chunks::load`] would take no memory.
    pub fn is_in_place(&self, rect: &Rect) -> bool {
        self.in_place(rect).is_some()
    }

    /// All of the data, cut across `axis`.
    pub fn rects(&self, axis: Axis) -> Vec<Rect> {
        let (kind, shape) = (self.data.source().kind(), self.shape());
        let widened = Arithmetic::of(kind).kind();
        // A row's weight must fit a binding too, however short the row is.
        let least_stride = if self.data.weights.is_some() { 16 / kind.bytes() } else { 0 };
        let Source::Device(resident) = self.data.source() else {
            let kind = if self.data.holes.is_some() { Kind::F64 } else { kind };
            return cut(&self.gpu, shape, axis, kind, least_stride, self.target_bytes);
        };
        let own = cut(
            &self.gpu,
            shape,
            axis,
            kind,
            resident.stride_along(axis).max(least_stride),
            self.target_bytes,
        );
        if own.iter().all(|rect| self.is_in_place(rect)) {
            return own;
        }
        cut(
            &self.gpu,
            shape,
            axis,
            widened,
            least_stride,
            self.target_bytes.min(4 * self.gpu.tuning.chunk_bytes),
        )
    }

    pub fn load(&self, rect: &Rect) -> Result<Region> {
        self.data.monitor.advance(rect.rows.len() * rect.columns.len())?;
        match (self.in_place(rect), self.data.source()) {
            (Some(region), _) => Ok(region),
            (None, Source::Device(resident)) => resident.gather(rect, resident.is_column_major()),
            (None, _) => self.upload(rect),
        }
    }

    pub fn weights_of(&self, rect: &Rect) -> Option<&[f64]> {
        self.data.weights.as_deref().map(|weights| &weights[rect.rows.clone()])
    }

    fn in_place(&self, rect: &Rect) -> Option<Region> {
        match self.data.source() {
            Source::Device(resident) => resident.pieces().bindable(&self.gpu, rect),
            _ => self.kept.borrow().0.bindable(&self.gpu, rect),
        }
    }

    fn upload(&self, rect: &Rect) -> Result<Region> {
        let table =
            self.data.table().expect("the data is on the host").part(rect.rows.clone(), rect.columns.clone());
        let rewritten = |kind, standardizers: &[Standardizer]| {
            let mut values = Owned::zeros(kind, rect.shape(), table.cells.is_column_major())?;
            Cpu::plain(table, Arithmetic::F64)
                .standardize(standardizers, Destination::Host(values.cells_mut()))?;
            self.ring.borrow_mut().upload(values.cells())
        };
        let region = match &*self.narrowing.borrow() {
            Some(narrowing) => rewritten(Kind::F32, &narrowing[rect.columns.clone()])?,
            None if table.has_overlay() => {
                rewritten(Kind::F64, &vec![Standardizer::IDENTITY; rect.columns.len()])?
            }
            None => self.ring.borrow_mut().upload(table.cells)?,
        };
        let (kept, room) = &mut *self.kept.borrow_mut();
        if let Some(left) = room.checked_sub(region.lease.buffer.size() as usize) {
            *room = left;
            kept.push(rect.clone(), region.clone());
        }
        Ok(region)
    }
}
