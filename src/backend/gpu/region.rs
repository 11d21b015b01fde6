//! A strided matrix inside a buffer: what a kernel reads or writes.

use std::{collections::VecDeque, ops::Range};

use bytemuck::{Pod, Zeroable};

use super::{
    Gpu,
    pool::Lease,
    rect::Rect,
    submission::{Bindings, Span},
};
use crate::{
    backend::FeatureAxis,
    data::{Kind, Shape},
};

#[derive(Clone)]
pub(super) struct Region {
    pub lease: Lease,
    pub kind: Kind,
    pub shape: Shape,
    /// The offset and the strides count values.
    pub offset: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

// The constants of the same names in `shaders/operand.wgsl`.
pub(super) const NONE: u32 = u32::MAX;
pub(super) const ALONG_LANES: u32 = 1;
pub(super) const ALONG_DEPTH: u32 = 2;

/// The struct of the same name in `shaders/operand.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Operand {
    pub offset: u32,
    pub depth_stride: u32,
    pub lane_stride: u32,
    pub depth: u32,
    pub lanes: u32,
    pub vectors: u32,
    pub first_feature: u32,
    pub first_row_factor: u32,
}

impl Operand {
    /// For a part of a chunk that starts at this depth and lane, when the terms and any row factors
    /// cover the chunk.
    pub fn starting_at(
        self,
        features: FeatureAxis,
        depth: usize,
        lane: usize,
        has_row_factors: bool,
    ) -> Self {
        let first_feature = if features == FeatureAxis::Depth { depth } else { lane } as u32;
        Self { first_feature, first_row_factor: if has_row_factors { depth as u32 } else { NONE }, ..self }
    }
}

impl Region {
    /// Sees a buffer as rows, or columns, that start `stride` values apart.
    pub fn new(lease: Lease, kind: Kind, shape: Shape, is_column_major: bool, stride: usize) -> Self {
        let (row_stride, column_stride) = if is_column_major { (1, stride) } else { (stride, 1) };
        Self { lease, kind, shape, offset: 0, row_stride, column_stride }
    }

    /// Sees a kernel's result, whose rows or columns are padded to whole quads.
    pub fn padded(result: Span, kind: Kind, shape: Shape, is_column_major: bool) -> Self {
        let stride = shape.in_lines(is_column_major).columns.next_multiple_of(4);
        Self::new(result.lease, kind, shape, is_column_major, stride)
    }

    /// All of a [`Region::padded`].
    pub fn padded_span(&self) -> Span {
        Span::new(
            &self.lease,
            0,
            self.shape.in_lines(self.is_column_major()).padded_len() * self.kind.bytes(),
        )
    }

    pub fn is_column_major(&self) -> bool {
        self.row_stride == 1 && (self.column_stride != 1 || self.shape.columns == 1)
    }

    pub fn part(&self, rect: &Rect) -> Self {
        let offset =
            self.offset + rect.rows.start * self.row_stride + rect.columns.start * self.column_stride;
        Self { shape: rect.shape(), offset, ..self.clone() }
    }

    pub fn transposed(self) -> Self {
        Self {
            shape: self.shape.transposed(),
            row_stride: self.column_stride,
            column_stride: self.row_stride,
            ..self
        }
    }

    /// The bytes that a binding must cover.
    fn bytes(&self, gpu: &Gpu) -> Range<usize> {
        let alignment = (gpu.context.limits.min_storage_buffer_offset_alignment as usize).max(32);
        let last = self.offset
            + (self.shape.rows - 1) * self.row_stride
            + (self.shape.columns - 1) * self.column_stride;
        self.offset * self.kind.bits() / 8 / alignment * alignment
            ..((last + 1) * self.kind.bits()).div_ceil(32) * 4
    }

    pub fn is_bindable(&self, gpu: &Gpu) -> bool {
        self.bytes(gpu).len() <= gpu.binding_limit()
    }

    /// The binding, and the region within it, with the rows as the depth.
    pub fn bind(&self, gpu: &Gpu) -> (Span, Operand) {
        let (span, Shape { rows, columns }) = (self.bytes(gpu), self.shape);
        let offset = self.offset - span.start * 8 / self.kind.bits();
        let are_quads = |counts: [usize; 3]| counts.iter().all(|count| count % 4 == 0);
        let vectors = match (self.row_stride, self.column_stride) {
            (stride, 1) if are_quads([offset, stride, columns]) => ALONG_LANES,
            (1, stride) if are_quads([offset, stride, rows]) => ALONG_DEPTH,
            _ => 0,
        };
        let operand = Operand {
            offset: offset as u32,
            depth_stride: self.row_stride as u32,
            lane_stride: self.column_stride as u32,
            depth: rows as u32,
            lanes: columns as u32,
            vectors,
            first_feature: 0,
            first_row_factor: NONE,
        };
        (Span::new(&self.lease, span.start, span.len()), operand)
    }

    /// Binds it as a kernel's input.
    pub fn bind_input(&self, gpu: &Gpu) -> (Bindings, Operand) {
        let (input, operand) = self.bind(gpu);
        let quads = (operand.vectors != 0).then(|| input.clone());
        (Bindings { input: Some(input), quads, ..Bindings::default() }, operand)
    }
}

/// Rectangles of a matrix, and where each lies on the device.
#[derive(Default)]
pub(super) struct Pieces(VecDeque<(Rect, Region)>);

impl Pieces {
    pub fn push(&mut self, rect: Rect, region: Region) {
        self.0.push_back((rect, region));
    }

    pub fn first(&self) -> Option<&Region> {
        self.0.front().map(|(_, region)| region)
    }

    /// Returns whether there was one.
    pub fn remove_first(&mut self) -> bool {
        self.0.pop_front().is_some()
    }

    /// Each part of `rect` that a piece holds, counted from the corner of `rect`, with its region.
    pub fn overlapping<'a>(&'a self, rect: &'a Rect) -> impl Iterator<Item = (Rect, Region)> + 'a {
        self.0.iter().filter_map(move |(piece, region)| {
            let shared = piece.intersection(rect)?;
            Some((shared.within(rect), region.part(&shared.within(piece))))
        })
    }

    /// All of `rect`, if one binding can cover it.
    pub fn bindable(&self, gpu: &Gpu, rect: &Rect) -> Option<Region> {
        let (_, region) = self.overlapping(rect).next()?;
        (region.shape == rect.shape() && region.is_bindable(gpu)).then_some(region)
    }
}
