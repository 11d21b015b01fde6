//! Drives `shaders/covariance.wgsl`: the symmetric product, summed on the device over any chunks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::{Mat, MatMut};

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
    data::{Arithmetic, Real, steps, with_float},
    memory::zero_mat,
    parallel::for_each,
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
        let Self { lanes, width, bands, .. } = self;
        let mut triangle = zero_mat(lanes, lanes)?;
        let mut blocks = lower_blocks(triangle.as_mut(), width).into_iter();
        for band in bands {
            band.read(|values: &[T]| {
                let mut tiles: Vec<_> = values.chunks_exact(width * width).zip(&mut blocks).collect();
                for_each(&mut tiles, lanes > 256, |(tile, (first_row, first_column, block))| {
                    let columns = block.as_mut().col_iter_mut().zip(&factors[*first_column..]);
                    for ((column, of_column), values) in columns.zip(tile.chunks_exact(width)) {
                        for ((entry, value), of_row) in
                            column.iter_mut().zip(values).zip(&factors[*first_row..])
                        {
                            *entry = value.to_real::<f64>() * (of_row * of_column);
                        }
                    }
                });
                Ok(())
            })?;
        }
        Ok(triangle)
    }
}

/// The blocks on and below the diagonal, row by row, each after its first row and column.
fn lower_blocks(mut matrix: MatMut<'_, f64>, width: usize) -> Vec<(usize, usize, MatMut<'_, f64>)> {
    let mut blocks = Vec::new();
    for rows in steps(0..matrix.nrows(), width) {
        let mut band;
        (band, matrix) = matrix.split_at_row_mut(rows.len());
        for columns in steps(0..rows.end, width) {
            let block;
            (block, band) = band.split_at_col_mut(columns.len());
            blocks.push((rows.start, columns.start, block));
        }
    }
    blocks
}
