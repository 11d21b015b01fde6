//! Drives `shaders/covariance.wgsl`: the symmetric product, summed on the device over any chunks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::Mat;

use super::{
    Gpu,
    buffers::Lease,
    dispatch::Bindings,
    readback::Readback,
    rect::Rect,
    reduce::{Sum, slab_depth},
    region::{Operand, Region},
    shader::{Kernel, Operation},
    tiles::{self, Tile},
};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Arithmetic, Real, square_zeros, steps, with_float},
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Params {
    pub x: Operand,
    pub first_tile: u32,
    pub tiles: u32,
    pub slab_depth: u32,
    pub unused: u32,
}

/// ZᵀZ so far. The tiles are cut into bands that each fit a buffer.
pub(super) struct Triangle<'a> {
    gpu: &'a Gpu,
    arithmetic: Arithmetic,
    features: FeatureAxis,
    lanes: usize,
    tile: Tile,
    bands: Vec<(Range<usize>, Sum<'a>)>,
}

/// A finished [`Triangle`] on its way to the host.
pub(super) struct PendingTriangle {
    arithmetic: Arithmetic,
    lanes: usize,
    width: usize,
    bands: Vec<Readback>,
}

impl<'a> Triangle<'a> {
    pub fn new(gpu: &'a Gpu, arithmetic: Arithmetic, features: FeatureAxis, lanes: usize) -> Self {
        let tile = tiles::for_covariance(gpu, arithmetic, lanes);
        let (values, side) = (tile.size().0.pow(2), lanes.div_ceil(tile.size().0));
        let tiles_a_band =
            (gpu.scratch_limit() / (values * tile.layers() * arithmetic.kind().bytes())).max(1);
        let band = |tiles: Range<usize>| (tiles.clone(), Sum::new(gpu, arithmetic, tiles.len() * values));
        Self {
            gpu,
            arithmetic,
            features,
            lanes,
            tile,
            bands: steps(0..side * (side + 1) / 2, tiles_a_band).map(band).collect(),
        }
    }

    /// Adds a chunk whose rows are the depth. `terms` covers the chunk's features, and `row_factors`
    /// holds the roots of its rows' weights.
    pub fn add(&mut self, chunk: &Region, terms: &Lease, row_factors: Option<&Lease>) -> Result<()> {
        let Self { gpu, arithmetic, features, lanes, tile, .. } = *self;
        let kernel =
            Kernel { operation: Operation::Covariance { tile, features }, element: chunk.kind, arithmetic };
        for (tiles, sum) in &mut self.bands {
            let slab_depth = slab_depth(tile, chunk.shape.rows, tiles.len());
            sum.add_slabs(chunk.shape.rows, slab_depth, tile.layers(), |depth, slabs, partials| {
                let part = chunk.part(&Rect { rows: depth.clone(), columns: 0..lanes });
                let (bindings, x) = part.bind_input(gpu);
                let mut x = x.with_features_from(features, depth.start, 0);
                if row_factors.is_some() {
                    x.first_row_factor = depth.start as u32;
                }
                let row_factors = row_factors.and_then(|factors| gpu.binding(factors));
                let params = Params {
                    x,
                    first_tile: tiles.start as u32,
                    tiles: tiles.len() as u32,
                    slab_depth: slab_depth as u32,
                    unused: 0,
                };
                let bindings = Bindings {
                    row_factors,
                    terms: gpu.binding(terms),
                    output: gpu.binding(partials),
                    ..bindings
                };
                gpu.dispatch(kernel, &params, bindings, slabs * tiles.len())
            })?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<PendingTriangle> {
        let Self { gpu, arithmetic, lanes, tile, bands, .. } = self;
        let width = tile.size().0;
        let read = |(tiles, sum): (Range<usize>, Sum<'_>)| {
            gpu.read_back(&sum.finish()?, tiles.len() * width * width * arithmetic.kind().bytes())
        };
        Ok(PendingTriangle {
            arithmetic,
            lanes,
            width,
            bands: bands.into_iter().map(read).collect::<Result<_>>()?,
        })
    }
}

impl PendingTriangle {
    /// The lower triangle, with entry (i, j) multiplied by `factors[i]·factors[j]`.
    pub fn read(self, factors: &[f64]) -> Result<Mat<f64>> {
        with_float!(self.arithmetic, T => self.read_as::<T>(factors))
    }

    fn read_as<T: Real>(self, factors: &[f64]) -> Result<Mat<f64>> {
        let (blocks, mut triangle) = (steps(0..self.lanes, self.width), square_zeros(self.lanes));
        let mut positions = blocks
            .clone()
            .enumerate()
            .flat_map(|(row, rows)| blocks.clone().take(row + 1).map(move |columns| (rows.clone(), columns)));
        for band in self.bands {
            band.read(|values: &[T]| {
                for (tile, (rows, columns)) in
                    values.chunks_exact(self.width * self.width).zip(&mut positions)
                {
                    for (j, values) in columns.zip(tile.chunks_exact(self.width)) {
                        let entries = &mut triangle.col_as_slice_mut(j)[rows.clone()];
                        for ((entry, value), factor) in
                            entries.iter_mut().zip(values).zip(&factors[rows.clone()])
                        {
                            *entry = value.widen::<f64>() * (factor * factors[j]);
                        }
                    }
                }
                Ok(())
            })?;
        }
        Ok(triangle)
    }
}
