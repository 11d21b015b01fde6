//! A strided matrix inside a buffer: what a kernel reads or writes.

use std::{ops::Range, sync::Arc};

use bytemuck::{Pod, Zeroable};
use wgpu::BufferBinding;

use super::{
    Gpu,
    buffers::{Lease, Purpose},
    dispatch::Bindings,
    rect::Rect,
};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Arithmetic, Kind, Real, Shape, with_float},
    standardizer::Standardizer,
};

#[derive(Clone)]
pub(super) struct Region {
    pub lease: Arc<Lease>,
    pub kind: Kind,
    pub shape: Shape,
    /// The offset and the strides count values.
    pub offset: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

const NO_ROW_FACTORS: u32 = u32::MAX;

/// The struct of the same name in `shaders/operand.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Operand {
    pub offset: u32,
    pub depth_stride: u32,
    pub lane_stride: u32,
    pub depth: u32,
    pub lanes: u32,
    pub is_aligned: u32,
    pub first_feature: u32,
    pub first_row_factor: u32,
}

impl Operand {
    /// For a part of a chunk that starts at this depth and lane, when the terms cover the chunk.
    pub fn with_features_from(self, features: FeatureAxis, depth: usize, lane: usize) -> Self {
        Self { first_feature: if features == FeatureAxis::Depth { depth } else { lane } as u32, ..self }
    }
}

impl Region {
    /// Sees a buffer as rows, or columns, that start `stride` values apart.
    pub fn new(lease: Lease, kind: Kind, shape: Shape, is_column_major: bool, stride: usize) -> Self {
        let (row_stride, column_stride) = if is_column_major { (1, stride) } else { (stride, 1) };
        Self { lease: Arc::new(lease), kind, shape, offset: 0, row_stride, column_stride }
    }

    /// Sees a buffer as a matrix without gaps.
    pub fn packed(lease: Lease, kind: Kind, shape: Shape, is_column_major: bool) -> Self {
        Self::new(
            lease,
            kind,
            shape,
            is_column_major,
            if is_column_major { shape.rows } else { shape.columns },
        )
    }

    pub fn scratch(gpu: &Gpu, kind: Kind, shape: Shape, is_column_major: bool) -> Result<Self> {
        let lease = gpu.lease(Purpose::Storage, shape.rows * shape.columns * kind.bytes())?;
        Ok(Self::packed(lease, kind, shape, is_column_major))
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
    fn span(&self, gpu: &Gpu) -> Range<usize> {
        let alignment = (gpu.context.limits.min_storage_buffer_offset_alignment as usize).max(32);
        let last = self.offset
            + (self.shape.rows - 1) * self.row_stride
            + (self.shape.columns - 1) * self.column_stride;
        self.offset * self.kind.bytes() / alignment * alignment
            ..((last + 1) * self.kind.bytes()).next_multiple_of(4)
    }

    pub fn is_bindable(&self, gpu: &Gpu) -> bool {
        self.span(gpu).len() <= gpu.binding_limit()
    }

    /// The binding, and the region within it, with the rows as the depth.
    pub fn bind(&self, gpu: &Gpu) -> (Option<BufferBinding<'_>>, Operand) {
        let (span, Shape { rows, columns }) = (self.span(gpu), self.shape);
        let offset = self.offset - span.start / self.kind.bytes();
        let is_aligned =
            self.column_stride == 1 && [offset, self.row_stride, columns].iter().all(|count| count % 4 == 0);
        let operand = Operand {
            offset: offset as u32,
            depth_stride: self.row_stride as u32,
            lane_stride: self.column_stride as u32,
            depth: rows as u32,
            lanes: columns as u32,
            is_aligned: is_aligned.into(),
            first_feature: 0,
            first_row_factor: NO_ROW_FACTORS,
        };
        let size = wgpu::BufferSize::new(span.len() as u64);
        (Some(BufferBinding { buffer: &self.lease.buffer, offset: span.start as u64, size }), operand)
    }

    /// Binds it as a kernel's input.
    pub fn bind_input(&self, gpu: &Gpu) -> (Bindings<'_>, Operand) {
        let (input, operand) = self.bind(gpu);
        let quads = input.clone().filter(|_| operand.is_aligned != 0);
        (Bindings { input, quads, ..Bindings::default() }, operand)
    }
}

pub(super) fn upload_reals(
    gpu: &Gpu,
    arithmetic: Arithmetic,
    values: impl Iterator<Item = f64>,
) -> Result<Lease> {
    with_float!(arithmetic, T => gpu.storage_with(bytemuck::cast_slice(&values.map(T::from_f64).collect::<Vec<T>>())))
}

/// The `feature_terms` of `shaders/operand.wgsl`.
pub(super) fn upload_terms(
    gpu: &Gpu,
    standardizers: &[Standardizer],
    arithmetic: Arithmetic,
) -> Result<Lease> {
    with_float!(arithmetic, T => {
        let terms = standardizers.iter().map(|standardizer| standardizer.terms::<T>());
        let terms: Vec<[T; 4]> = terms.map(|terms| [terms.prescale, terms.high, terms.low, terms.gain]).collect();
        gpu.storage_with(bytemuck::cast_slice(&terms))
    })
}
