//! Drives `shaders/squares.wgsl`: each row's sum of squares, in parts that the host adds in f64.

use bytemuck::{Pod, Zeroable};
use faer::RowRef;

use super::WORK_A_VALUE;
use crate::{
    Result,
    backend::{
        SLAB,
        gpu::{
            commands::{Commands, Extent},
            region::{Operand, Region},
            shader::Operation,
            submission::{Bindings, Span},
            tiles::THREADS,
        },
    },
    data::Shape,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub x: Operand,
    pub slab_depth: u32,
    pub subtracts: u32,
}

/// How many values [`squares`] gives for a row that has these `columns`.
pub fn parts(columns: usize) -> usize {
    2 * columns.div_ceil(SLAB)
}

/// The sum that these parts stand for.
pub fn total(parts: RowRef<'_, f64>) -> f64 {
    (0..parts.ncols()).step_by(2).map(|at| parts[at + 1] / parts[at] / parts[at]).sum()
}

/// The parts of Σ(z − e)² for each row of `chunk`. E is a column-major product of the same shape.
pub fn squares(
    commands: &Commands<'_>,
    chunk: &Region,
    terms: &Span,
    explained: Option<&Region>,
) -> Result<Region> {
    let shape = Shape { rows: chunk.shape.rows, columns: parts(chunk.shape.columns) };
    let result = commands.scratch(shape.transposed().padded_len())?;
    let (bindings, x) = chunk.clone().transposed().bind_input(commands.gpu);
    let params = Params { x, slab_depth: SLAB as u32, subtracts: explained.is_some().into() };
    let bindings = Bindings {
        terms: Some(terms.clone()),
        weights: explained.map(Region::padded_span),
        output: Some(result.clone()),
        ..bindings
    };
    let groups = (shape.rows.div_ceil(4) * shape.columns / 2).div_ceil(THREADS);
    let extent = Extent { groups, work: chunk.shape.padded_len() * WORK_A_VALUE };
    commands.dispatch(commands.kernel(Operation::Squares, chunk.kind), &params, bindings, extent)?;
    Ok(Region::padded(result, commands.arithmetic.kind(), shape, true))
}
