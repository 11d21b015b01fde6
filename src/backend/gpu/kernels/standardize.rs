//! Drives `shaders/standardize.wgsl`, which also copies between layouts and types.

use bytemuck::{Pod, Zeroable};

use super::WORK_A_VALUE;
use crate::{
    Result,
    backend::{
        FeatureAxis,
        gpu::{
            commands::{Commands, Extent},
            rect::{Axis, Rect},
            region::{Operand, Region},
            shader::{Kernel, Operation},
            submission::{Bindings, Span},
            tiles::THREADS,
        },
    },
    data::Arithmetic,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub x: Operand,
    pub offset: u32,
    pub depth_stride: u32,
    pub lane_stride: u32,
    pub features: u32,
    pub reports: u32,
}

/// `to = from`, for regions of one shape and any span. `to` holds floats. If it `reports`, a value
/// that is not finite is an error.
pub fn copy(commands: &Commands<'_>, from: &Region, to: &Region, reports: bool) -> Result<()> {
    let unbindable = [from, to].into_iter().find(|region| !region.is_bindable(commands.gpu));
    let Some(unbindable) = unbindable else {
        let arithmetic = Arithmetic::of(from.kind).max(Arithmetic::of(to.kind));
        return dispatch(commands, arithmetic, from, None, to, reports);
    };
    let shape = from.shape;
    let spans_rows =
        (shape.rows - 1) * unbindable.row_stride > (shape.columns - 1) * unbindable.column_stride;
    let axis = if spans_rows { Axis::Rows } else { Axis::Columns };
    Rect::whole(shape)
        .split(axis, shape.along(axis).div_ceil(2))
        .try_for_each(|half| copy(commands, &from.part(&half), &to.part(&half), reports))
}

/// `to = from`, with each column standardized by its `terms`. Both must be bindable.
pub fn standardize(commands: &Commands<'_>, from: &Region, terms: &Span, to: &Region) -> Result<()> {
    dispatch(commands, commands.arithmetic, from, Some(terms), to, true)
}

fn dispatch(
    commands: &Commands<'_>,
    arithmetic: Arithmetic,
    from: &Region,
    terms: Option<&Span>,
    to: &Region,
    reports: bool,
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
    let ((bindings, x), (output, target)) = (from.bind_input(commands.gpu), to.bind(commands.gpu));
    let params = Params {
        x,
        offset: target.offset,
        depth_stride: target.depth_stride,
        lane_stride: target.lane_stride,
        features,
        reports: reports.into(),
    };
    let kernel =
        Kernel { operation: Operation::Standardize { output: to.kind }, element: from.kind, arithmetic };
    let quads = from.shape.rows * from.shape.columns.div_ceil(4);
    let extent = Extent { groups: quads.div_ceil(THREADS), work: 4 * quads * WORK_A_VALUE };
    commands.dispatch(
        kernel,
        &params,
        Bindings { terms: terms.cloned(), output: Some(output), ..bindings },
        extent,
    )
}
