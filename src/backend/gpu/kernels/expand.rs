//! Drives `shaders/expand.wgsl`: sparse data crosses the bus compressed, and becomes a dense chunk on the device.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::WORK_A_VALUE;
use crate::{
    Result,
    backend::gpu::{
        commands::{Commands, Extent},
        rect::Rect,
        region::Region,
        shader::{Kernel, Operation},
        submission::{Bindings, Span},
        tiles::THREADS,
    },
    data::{Arithmetic, Compressed, Real, steps, with_float},
    runtime::map_in_parallel,
    stats::{Standardizer, Terms},
};

/// The constant of the same name in the shader.
const SPAN: usize = 16 * THREADS;
const CELLS_A_TASK: usize = 1 << 19;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub cells: u32,
    pub feature_stride: u32,
    pub features: u32,
    pub unused: u32,
}

/// `rect` of the data, as floats of the given `precision`. The host first applies any `standardizers`, which cover
/// the columns of `rect`.
pub fn expand(
    commands: &Commands<'_>,
    stored: &Compressed<'_>,
    rect: &Rect,
    precision: Arithmetic,
    standardizers: Option<&[Standardizer]>,
) -> Result<Region> {
    let (shape, kind) = (rect.shape(), precision.kind());
    let terms = |column: usize| standardizers.map_or(Standardizer::IDENTITY, |all| all[column]).terms();
    let terms: Vec<Terms<f64>> = (0..shape.columns).map(terms).collect();
    let result = Region::scratch(commands, kind, shape, stored.lines_are_columns)?;
    commands.start_upload()?;
    let bindings = with_float!(precision, T => upload::<T>(commands, stored, rect, &terms))?;

    let cells = shape.rows * shape.columns;
    let feature_stride = if stored.lines_are_columns { shape.rows } else { 1 };
    let params = Params {
        cells: cells as u32,
        feature_stride: feature_stride as u32,
        features: shape.columns as u32,
        unused: 0,
    };
    commands.dispatch(
        Kernel { operation: Operation::Expand, element: kind, arithmetic: precision },
        &params,
        Bindings { output: Some(Span::new(&result.lease, 0, cells * kind.bytes())), ..bindings },
        Extent { groups: cells.div_ceil(SPAN), work: cells * WORK_A_VALUE },
    )?;
    Ok(result)
}

fn upload<T: Real>(
    commands: &Commands<'_>,
    stored: &Compressed<'_>,
    rect: &Rect,
    terms: &[Terms<f64>],
) -> Result<Bindings> {
    let orient = |rect: Rect| if stored.lines_are_columns { rect.transposed() } else { rect };
    let (lines, shape) = (orient(rect.clone()), rect.shape());
    let of_lines = |some: Range<usize>| {
        let (Rect { rows, columns }, mut places, mut values) =
            (orient(Rect { rows: some, ..lines.clone() }), Vec::new(), Vec::new());
        stored.for_each_in(rows, columns, |row, column, value| {
            let (i, j) = (row - rect.rows.start, column - rect.columns.start);
            places.push(
                if stored.lines_are_columns { j * shape.rows + i } else { i * shape.columns + j } as u32
            );
            values.push(T::from_f64(terms[j].apply(value)));
        });
        (places, values)
    };
    let tasks = steps(lines.rows.clone(), CELLS_A_TASK.div_ceil(lines.columns.len())).collect();
    let (places, values): (Vec<Vec<u32>>, Vec<Vec<T>>) = map_in_parallel(tasks, 1, of_lines);
    let (places, values) = (places.concat(), values.concat());
    let start_of = |span: usize| places.partition_point(|&place| (place as usize) < span * SPAN) as u32;
    let starts = Vec::from_iter((0..=(shape.rows * shape.columns).div_ceil(SPAN)).map(start_of));
    let background = Vec::from_iter(terms.iter().map(|terms| T::from_f64(terms.apply(0.0))));
    commands.gpu.counts().uploaded_bytes += size_of_val(&places[..]) + size_of_val(&values[..]);
    let has_values = !values.is_empty();
    Ok(Bindings {
        input: has_values.then(|| commands.storage_with(&places)).transpose()?,
        quads: Some(commands.storage_with(&starts)?),
        terms: Some(commands.storage_with(&background)?),
        weights: has_values.then(|| commands.storage_with(&values)).transpose()?,
        ..Bindings::default()
    })
}
