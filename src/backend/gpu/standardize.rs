//! Drives `shaders/standardize.wgsl`, which also copies between layouts and types.

use bytemuck::{Pod, Zeroable};

use super::{
    Gpu,
    buffers::Lease,
    dispatch::Bindings,
    readback::NonFiniteFlag,
    rect::{Axis, Rect},
    region::{Operand, Region},
    shader::{Kernel, Operation},
    tiles::THREADS,
};
use crate::{Result, backend::FeatureAxis, data::Arithmetic};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub x: Operand,
    pub offset: u32,
    pub depth_stride: u32,
    pub lane_stride: u32,
    pub features: u32,
}

/// `to = from`, for regions of one shape and any span. `to` holds floats.
pub(super) fn copy(gpu: &Gpu, from: &Region, to: &Region, flag: Option<&NonFiniteFlag>) -> Result<()> {
    let unbindable = [from, to].into_iter().find(|region| !region.is_bindable(gpu));
    let Some(unbindable) = unbindable else {
        let arithmetic = if Arithmetic::of(from.kind) == Arithmetic::F64 {
            Arithmetic::F64
        } else {
            Arithmetic::of(to.kind)
        };
        return standardize(gpu, arithmetic, from, None, to, flag);
    };
    let shape = from.shape;
    let spans_rows =
        (shape.rows - 1) * unbindable.row_stride > (shape.columns - 1) * unbindable.column_stride;
    let axis = if spans_rows { Axis::Rows } else { Axis::Columns };
    Rect::whole(shape)
        .split(axis, shape.along(axis).div_ceil(2))
        .try_for_each(|half| copy(gpu, &from.part(&half), &to.part(&half), flag))
}

/// `to = from`, with each column standardized by its `terms`. Both must be bindable.
pub(super) fn standardize(
    gpu: &Gpu,
    arithmetic: Arithmetic,
    from: &Region,
    terms: Option<&Lease>,
    to: &Region,
    flag: Option<&NonFiniteFlag>,
) -> Result<()> {
    // Adjacent threads write adjacent memory.
    let (from, to, axis) = match to.is_column_major() {
        true => (from.clone().transposed(), to.clone().transposed(), FeatureAxis::Depth),
        false => (from.clone(), to.clone(), FeatureAxis::Lanes),
    };
    let features = match (terms, axis) {
        (None, _) => 0,
        (Some(_), FeatureAxis::Lanes) => 1,
        (Some(_), FeatureAxis::Depth) => 2,
    };
    let ((bindings, x), (output, target)) = (from.bind_input(gpu), to.bind(gpu));
    let params = Params {
        x,
        offset: target.offset,
        depth_stride: target.depth_stride,
        lane_stride: target.lane_stride,
        features,
    };
    let kernel = Kernel {
        operation: Operation::Standardize { score: Arithmetic::of(to.kind) },
        element: from.kind,
        arithmetic,
    };
    let (terms, non_finite) =
        (terms.and_then(|terms| gpu.binding(terms)), flag.and_then(|flag| gpu.binding(&flag.0)));
    let groups = (from.shape.rows * from.shape.columns.div_ceil(4)).div_ceil(THREADS);
    gpu.dispatch(kernel, &params, Bindings { terms, output, non_finite, ..bindings }, groups)
}
