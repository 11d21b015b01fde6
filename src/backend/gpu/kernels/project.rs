//! Drives `shaders/project.wgsl`: the product of one standardized chunk with some weights.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::MatRef;

use super::reduce::{Slabs, Sum};
use crate::{
    Result,
    backend::{
        FeatureAxis,
        gpu::{
            commands::Commands,
            rect::Rect,
            region::{ALONG_DEPTH, ALONG_LANES, NONE, Operand, Region},
            shader::Operation,
            submission::{Bindings, Span},
            tiles::Tile,
            tiling,
        },
    },
    data::{Real, Shape, with_float},
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub x: Operand,
    pub width: u32,
    pub first_weights: u32,
    pub bias: u32,
    pub slab_depth: u32,
    pub offset: u32,
    pub pitch: u32,
    pub is_row_major: u32,
    pub unused: u32,
}

/// A matrix on the device whose rows are padded to whole quads with zeros.
pub struct Weights {
    span: Span,
    width: usize,
    /// A row that is added to the product.
    bias: u32,
}

impl Weights {
    pub fn upload(commands: &Commands<'_>, weights: MatRef<'_, f64>, bias: Option<&[f64]>) -> Result<Self> {
        let (rows, width) = weights.shape();
        let pitch = width.next_multiple_of(4);
        let span = with_float!(commands.arithmetic, T => {
            let mut values = vec![T::default(); (rows + usize::from(bias.is_some())) * pitch];
            let (of_weights, of_bias) = values.split_at_mut(rows * pitch);
            for (values, row) in of_weights.chunks_exact_mut(pitch).zip(weights.row_iter()) {
                values.iter_mut().zip(row.iter()).for_each(|(value, &weight)| *value = T::from_f64(weight));
            }
            of_bias.iter_mut().zip(bias.unwrap_or_default()).for_each(|(value, &bias)| *value = T::from_f64(bias));
            commands.storage_with(&values)?
        });
        Ok(Self { span, width, bias: bias.map_or(NONE, |_| rows as u32) })
    }

    /// From the row-major result of a product without a bias.
    pub fn of(result: &Region) -> Self {
        Self { span: result.padded_span(), width: result.shape.columns, bias: NONE }
    }
}

/// Z·weights + bias if the features are the depth, and Zᵀ·weights + bias if they are the lanes.
#[derive(Clone)]
pub struct Product<'a> {
    commands: &'a Commands<'a>,
    features: FeatureAxis,
    /// With the depth as its rows.
    chunk: Region,
    lanes: Range<usize>,
    terms: &'a Span,
    weights: &'a Weights,
    row_factors: Option<Span>,
}

/// A sum of products that have the same lanes and width.
pub struct Total<'a> {
    sum: Sum<'a>,
    shape: Shape,
    is_column_major: bool,
}

impl<'a> Total<'a> {
    pub fn new(commands: &'a Commands<'a>, shape: Shape, is_column_major: bool) -> Self {
        Self { sum: Sum::new(commands, shape.in_lines(is_column_major).padded_len()), shape, is_column_major }
    }

    pub fn add(&mut self, product: &Product<'_>) -> Result<()> {
        let pitch = self.shape.in_lines(self.is_column_major).columns.div_ceil(4);
        self.sum.add_slabs(product.chunk.shape.rows, product.tiling().1, |depth, output| {
            product
                .dispatch(depth, Target { output, offset: 0, pitch, is_column_major: self.is_column_major })
        })
    }

    pub fn finish(self) -> Result<Region> {
        let kind = self.sum.commands.arithmetic.kind();
        Ok(Region::padded(self.sum.finish()?, kind, self.shape, self.is_column_major))
    }
}

/// Where a dispatch writes. The offset and the pitch count quads.
struct Target {
    output: Span,
    offset: usize,
    pitch: usize,
    is_column_major: bool,
}

impl<'a> Product<'a> {
    /// For a `chunk` with a column for each feature, whose `terms` these are.
    pub fn new(
        commands: &'a Commands<'a>,
        features: FeatureAxis,
        chunk: &Region,
        terms: &'a Span,
        weights: &'a Weights,
    ) -> Self {
        let chunk = if features == FeatureAxis::Depth { chunk.clone().transposed() } else { chunk.clone() };
        Self { commands, features, lanes: 0..chunk.shape.columns, chunk, terms, weights, row_factors: None }
    }

    /// With each row of the data multiplied by a factor. The features must be the lanes.
    pub fn with_row_factors(self, row_factors: Option<Span>) -> Self {
        Self { row_factors, ..self }
    }

    /// Only these rows of the result.
    pub fn part(&self, lanes: Range<usize>) -> Self {
        Self { lanes, ..self.clone() }
    }

    pub fn shape(&self) -> Shape {
        Shape { rows: self.lanes.len(), columns: self.weights.width }
    }

    pub fn result(&self, is_column_major: bool) -> Result<Region> {
        let mut total = Total::new(self.commands, self.shape(), is_column_major);
        total.add(self).and_then(|()| total.finish())
    }

    /// Writes the result straight to `region`, and returns whether the kernel can do that.
    pub fn try_write(&self, region: &Region) -> Result<bool> {
        let (depth, (output, layout)) = (self.chunk.shape.rows, region.bind(self.commands.gpu));
        let (is_column_major, stride) = match layout.vectors {
            _ if depth > self.tiling().1.depth => return Ok(false),
            ALONG_LANES => (false, layout.depth_stride),
            ALONG_DEPTH => (true, layout.lane_stride),
            _ => return Ok(false),
        };
        let (offset, pitch) = (layout.offset as usize / 4, stride as usize / 4);
        self.dispatch(0..depth, Target { output, offset, pitch, is_column_major }).map(|()| true)
    }

    fn tiling(&self) -> (Tile, Slabs) {
        let Shape { rows, columns } = self.shape();
        let tile = tiling::for_projection(self.commands.gpu, self.commands.arithmetic, rows, columns);
        let (height, width) = tile.size();
        let tiles = rows.div_ceil(height) * columns.div_ceil(width);
        let step = if tile.layers() > 1 { tile.layers() } else { tile.stage };
        (tile, Slabs::new(self.chunk.shape.rows, tiles, height * width, 1, step))
    }

    fn dispatch(&self, depth: Range<usize>, target: Target) -> Result<()> {
        let (Self { commands, features, .. }, (tile, slabs)) = (self, self.tiling());
        let region = self.chunk.part(&Rect { rows: depth.clone(), columns: self.lanes.clone() });
        let (bindings, x) = region.bind_input(commands.gpu);
        let params = Params {
            x: x.starting_at(*features, depth.start, self.lanes.start, self.row_factors.is_some()),
            width: self.weights.width as u32,
            first_weights: depth.start as u32,
            bias: if depth.start == 0 { self.weights.bias } else { NONE },
            slab_depth: slabs.depth as u32,
            offset: target.offset as u32,
            pitch: target.pitch as u32,
            is_row_major: (!target.is_column_major).into(),
            unused: 0,
        };
        let bindings = Bindings {
            terms: Some(self.terms.clone()),
            weights: Some(self.weights.span.clone()),
            row_factors: self.row_factors.clone(),
            output: Some(target.output),
            ..bindings
        };
        let kernel = commands.kernel(Operation::Project { tile, features: *features }, region.kind);
        commands.dispatch(kernel, &params, bindings, slabs.extent(depth.len()))
    }
}
