//! Drives `shaders/project.wgsl`: the affine map, for chunks that cut the lanes or the depth.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::MatRef;

use super::{
    Gpu,
    buffers::Lease,
    chunks::Chunks,
    dispatch::Bindings,
    rect::{Axis, Rect},
    reduce::{Sum, slab_depth},
    region::{Operand, Region, upload_terms},
    shader::{Kernel, Operation},
    sink::Sink,
    tiles::{self, Tile},
};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Arithmetic, Real, Shape, steps, with_float},
    standardizer::Standardizer,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub x: Operand,
    pub width: u32,
    pub first_weights: u32,
    pub bias: u32,
    pub slab_depth: u32,
    pub offset: u32,
    pub row_stride: u32,
    pub column_stride: u32,
    pub unused: u32,
}

/// Z·weights + bias if the features are the depth, and Zᵀ·weights + bias if they are the lanes.
pub(super) struct Projection<'a> {
    pub gpu: &'a Gpu,
    pub arithmetic: Arithmetic,
    pub features: FeatureAxis,
    pub standardizers: &'a [Standardizer],
    pub weights: MatRef<'a, f64>,
    pub bias: &'a [f64],
}

/// A chunk whose rows are the depth, with the terms of its features and the weights of its depth.
struct Loaded<'a> {
    chunk: Region,
    terms: &'a Lease,
    weights: &'a Lease,
    width: usize,
}

impl Projection<'_> {
    pub fn run(&self, chunks: &Chunks<'_>, sink: &mut Sink<'_>) -> Result<()> {
        let axis = chunks.shape().long_axis();
        let rects = chunks.rects(axis);
        let cuts_depth = (axis == Axis::Columns) == (self.features == FeatureAxis::Depth);
        // Both the weights of a chunk and a result must fit a buffer.
        let first = self.oriented(&rects[0]).shape();
        let rows = if cuts_depth { (first.rows + 2).max(first.columns) } else { first.rows + 2 };
        let band = (self.gpu.scratch_limit() / (rows * self.arithmetic.kind().bytes()) / 4).max(1) * 4;
        steps(0..self.weights.ncols(), band).try_for_each(|band| match cuts_depth {
            true => self.sum_chunks(chunks, &rects, band, sink),
            false => self.map_chunks(chunks, &rects, band, sink),
        })
    }

    /// Each chunk adds to the whole result.
    fn sum_chunks(
        &self,
        chunks: &Chunks<'_>,
        rects: &[Rect],
        band: Range<usize>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let result = Rect { rows: self.oriented(&rects[0]).columns, columns: band.clone() };
        let mut sum = Sum::new(self.gpu, self.arithmetic, result.rows.len() * band.len());
        let mut terms = Terms::default();
        for rect in rects {
            let weights = self.upload_weights(self.oriented(rect).rows, band.clone())?;
            let loaded = Loaded {
                chunk: self.load(chunks, rect)?,
                terms: terms.of(self, rect)?,
                weights: &weights,
                width: band.len(),
            };
            self.add_to(&mut sum, &loaded, 0..result.rows.len(), sink)?;
        }
        self.deliver(sum, &result, sink)
    }

    /// Each chunk gives some rows of the result.
    fn map_chunks(
        &self,
        chunks: &Chunks<'_>,
        rects: &[Rect],
        band: Range<usize>,
        sink: &mut Sink<'_>,
    ) -> Result<()> {
        let weights = self.upload_weights(0..self.weights.nrows(), band.clone())?;
        let lanes_at_once = (self.gpu.scratch_limit() / (band.len() * self.arithmetic.kind().bytes())).max(1);
        let mut terms = Terms::default();
        for rect in rects {
            let loaded = Loaded {
                chunk: self.load(chunks, rect)?,
                terms: terms.of(self, rect)?,
                weights: &weights,
                width: band.len(),
            };
            let (first_lane, depth) = (self.oriented(rect).columns.start, loaded.chunk.shape.rows);
            for lanes in steps(0..loaded.chunk.shape.columns, lanes_at_once) {
                let result =
                    Rect { rows: first_lane + lanes.start..first_lane + lanes.end, columns: band.clone() };
                let is_one_slab = depth <= self.tiling(&loaded, lanes.len()).1;
                if let Some(target) = sink.direct(&result, self.arithmetic.kind()).filter(|_| is_one_slab) {
                    self.dispatch(
                        &loaded,
                        Rect { rows: 0..depth, columns: lanes },
                        target.bind(self.gpu),
                        sink,
                    )?;
                } else {
                    let mut sum = Sum::new(self.gpu, self.arithmetic, lanes.len() * band.len());
                    self.add_to(&mut sum, &loaded, lanes, sink)?;
                    self.deliver(sum, &result, sink)?;
                }
            }
        }
        Ok(())
    }

    fn add_to(
        &self,
        sum: &mut Sum<'_>,
        loaded: &Loaded<'_>,
        lanes: Range<usize>,
        sink: &Sink<'_>,
    ) -> Result<()> {
        let (depth_stride, lane_stride) =
            if sink.is_column_major() { (1, lanes.len()) } else { (loaded.width, 1) };
        let layout = Operand {
            depth_stride: depth_stride as u32,
            lane_stride: lane_stride as u32,
            ..Operand::zeroed()
        };
        sum.add_slabs(loaded.chunk.shape.rows, self.tiling(loaded, lanes.len()).1, 1, |depth, _, partials| {
            self.dispatch(
                loaded,
                Rect { rows: depth, columns: lanes.clone() },
                (self.gpu.binding(partials), layout),
                sink,
            )
        })
    }

    fn deliver(&self, sum: Sum<'_>, result: &Rect, sink: &mut Sink<'_>) -> Result<()> {
        sink.put(
            Region::packed(sum.finish()?, self.arithmetic.kind(), result.shape(), sink.is_column_major()),
            result,
        )
    }

    fn tiling(&self, loaded: &Loaded<'_>, lanes: usize) -> (Tile, usize, usize) {
        let tile = tiles::for_projection(self.gpu, self.arithmetic, lanes, loaded.width);
        let tiles = lanes.div_ceil(tile.size().0) * loaded.width.div_ceil(tile.size().1);
        (tile, slab_depth(tile, loaded.chunk.shape.rows, tiles), tiles)
    }

    fn dispatch(
        &self,
        loaded: &Loaded<'_>,
        part: Rect,
        (output, target): (Option<wgpu::BufferBinding<'_>>, Operand),
        sink: &Sink<'_>,
    ) -> Result<()> {
        let Self { gpu, arithmetic, features, .. } = *self;
        let (tile, slab_depth, tiles) = self.tiling(loaded, part.columns.len());
        let region = loaded.chunk.part(&part);
        let (bindings, x) = region.bind_input(gpu);
        let params = Params {
            x: x.with_features_from(features, part.rows.start, part.columns.start),
            width: loaded.width as u32,
            first_weights: part.rows.start as u32,
            bias: (loaded.chunk.shape.rows + usize::from(part.rows.start > 0)) as u32,
            slab_depth: slab_depth as u32,
            offset: target.offset,
            row_stride: target.depth_stride,
            column_stride: target.lane_stride,
            unused: 0,
        };
        let bindings = Bindings {
            terms: gpu.binding(loaded.terms),
            weights: gpu.binding(loaded.weights),
            output,
            non_finite: gpu.binding(&sink.flag.0),
            ..bindings
        };
        let kernel =
            Kernel { operation: Operation::Project { tile, features }, element: region.kind, arithmetic };
        gpu.dispatch(kernel, &params, bindings, tiles * part.rows.len().div_ceil(slab_depth))
    }

    /// A rectangle of the data, with the depth as its rows.
    fn oriented(&self, rect: &Rect) -> Rect {
        if self.features == FeatureAxis::Depth { rect.clone().transposed() } else { rect.clone() }
    }

    fn load(&self, chunks: &Chunks<'_>, rect: &Rect) -> Result<Region> {
        let chunk = chunks.load(rect)?;
        Ok(if self.features == FeatureAxis::Depth { chunk.transposed() } else { chunk })
    }

    /// The weights of `depth`, then the bias if the depth starts here, then a row of zeros.
    fn upload_weights(&self, depth: Range<usize>, band: Range<usize>) -> Result<Lease> {
        let Shape { rows, columns } =
            Shape { rows: depth.len() + 2, columns: band.len().next_multiple_of(4) };
        with_float!(self.arithmetic, T => {
            let mut values = vec![T::default(); rows * columns];
            for (row, values) in depth.clone().zip(values.chunks_exact_mut(columns)) {
                for (column, value) in band.clone().zip(values) {
                    *value = T::from_f64(self.weights[(row, column)]);
                }
            }
            if depth.start == 0 {
                for (value, &bias) in values[depth.len() * columns..].iter_mut().zip(&self.bias[band]) {
                    *value = T::from_f64(bias);
                }
            }
            self.gpu.storage_with(bytemuck::cast_slice(&values))
        })
    }
}

/// The terms of the latest chunk's features, which the next chunk often shares.
#[derive(Default)]
struct Terms(Option<(Range<usize>, Lease)>);

impl Terms {
    fn of(&mut self, projection: &Projection<'_>, rect: &Rect) -> Result<&Lease> {
        let terms = match self.0.take() {
            Some((features, terms)) if features == rect.columns => terms,
            _ => upload_terms(
                projection.gpu,
                &projection.standardizers[rect.columns.clone()],
                projection.arithmetic,
            )?,
        };
        Ok(&self.0.insert((rect.columns.clone(), terms)).1)
    }
}
