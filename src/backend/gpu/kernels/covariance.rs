//! Drives `shaders/covariance.wgsl`: the symmetric product, summed on the device over any chunks.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use faer::MatMut;

use super::reduce::{Slabs, Sum};
use crate::{
    Result,
    backend::{
        FeatureAxis,
        gpu::{
            commands::Commands,
            readback::Readback,
            rect::Rect,
            region::{Operand, Region},
            shader::Operation,
            submission::{Bindings, Span},
            tiles::Tile,
            tiling,
        },
    },
    data::{Arithmetic, Real, steps, with_float},
    runtime::for_each,
};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    pub x: Operand,
    pub first_tile: u32,
    pub tiles: u32,
    pub slab_depth: u32,
    pub unused: u32,
}

/// ZᵀZ so far. The tiles are cut into bands that each fit a dispatch.
pub struct Triangle<'a> {
    commands: &'a Commands<'a>,
    features: FeatureAxis,
    lanes: usize,
    tile: Tile,
    bands: Vec<(Range<usize>, Sum<'a>)>,
}

/// A finished [`Triangle`] on its way to the host.
pub struct PendingTriangle {
    arithmetic: Arithmetic,
    width: usize,
    bands: Vec<Readback>,
}

impl<'a> Triangle<'a> {
    pub fn new(commands: &'a Commands<'a>, features: FeatureAxis, lanes: usize) -> Self {
        let tile = tiling::for_covariance(commands.gpu, commands.arithmetic, lanes);
        let (values, side) = (tile.size().0.pow(2), lanes.div_ceil(tile.size().0));
        let tiles_a_band = (commands.gpu.most_sums(commands.arithmetic) / (values * tile.layers())).max(1);
        let band = |tiles: Range<usize>| (tiles.clone(), Sum::new(commands, tiles.len() * values));
        let bands = steps(0..side * (side + 1) / 2, tiles_a_band).map(band).collect();
        Self { commands, features, lanes, tile, bands }
    }

    /// Adds a chunk whose rows are the depth. `terms` covers the chunk's features, and `row_factors`
    /// holds the roots of its rows' weights.
    pub fn add(&mut self, chunk: &Region, terms: &Span, row_factors: Option<&Span>) -> Result<()> {
        let Self { commands, features, lanes, tile, .. } = *self;
        let general = commands.kernel(Operation::Covariance { tile, features, as_bytes: false }, chunk.kind);
        let must_be_general = row_factors.is_some() || commands.gpu.on_trial == Some(general);
        let kernel = general.as_bytes().filter(|_| !must_be_general).unwrap_or(general);
        for (tiles, sum) in &mut self.bands {
            let slabs =
                Slabs::new(chunk.shape.rows, tiles.len(), tile.size().0.pow(2), tile.layers(), tile.stage);
            sum.add_slabs(chunk.shape.rows, slabs, |depth, partials| {
                let part = chunk.part(&Rect { rows: depth.clone(), columns: 0..lanes });
                let (bindings, x) = part.bind_input(commands.gpu);
                let params = Params {
                    x: x.starting_at(features, depth.start, 0, row_factors.is_some()),
                    first_tile: tiles.start as u32,
                    tiles: tiles.len() as u32,
                    slab_depth: slabs.depth as u32,
                    unused: 0,
                };
                let (terms, row_factors) = (Some(terms.clone()), row_factors.cloned());
                let bindings = Bindings { row_factors, terms, output: Some(partials), ..bindings };
                commands.dispatch(kernel, &params, bindings, slabs.extent(depth.len()))
            })?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<PendingTriangle> {
        let Self { commands, tile, bands, .. } = self;
        let bands = bands.into_iter().map(|(_, sum)| commands.read_back(&sum.finish()?));
        Ok(PendingTriangle {
            arithmetic: commands.arithmetic,
            width: tile.size().0,
            bands: bands.collect::<Result<_>>()?,
        })
    }
}

impl PendingTriangle {
    /// The readback that arrives last.
    pub fn end(&self) -> &Readback {
        self.bands.last().expect("the data has columns")
    }

    /// Once it has arrived, sets each entry (i, j) of the lower triangle of `matrix` to
    /// `update(entry, product, i, j)`.
    pub fn read(
        self,
        matrix: MatMut<'_, f64>,
        update: impl Fn(f64, f64, usize, usize) -> f64 + Sync,
    ) -> Result<()> {
        let Self { arithmetic, width, bands } = self;
        let (is_large, mut blocks) = (matrix.nrows() > 256, lower_blocks(matrix, width).into_iter());
        bands.into_iter().try_for_each(|band| {
            with_float!(arithmetic, T => band.read(|values: &[T]| {
                let mut tiles: Vec<_> = values.chunks_exact(width * width).zip(&mut blocks).collect();
                for_each(&mut tiles, is_large, |(tile, block)| block.update(tile.chunks_exact(width), &update));
                Ok(())
            }))
        })
    }
}

/// The entries of a matrix that one tile covers.
struct Block<'a> {
    first_row: usize,
    first_column: usize,
    entries: MatMut<'a, f64>,
}

impl Block<'_> {
    fn update<'t, T: Real>(
        &mut self,
        tile: impl Iterator<Item = &'t [T]>,
        update: impl Fn(f64, f64, usize, usize) -> f64,
    ) {
        for ((column, products), j) in self.entries.as_mut().col_iter_mut().zip(tile).zip(self.first_column..)
        {
            let below =
                column.iter_mut().zip(products).zip(self.first_row..).skip(j.saturating_sub(self.first_row));
            below.for_each(|((entry, product), i)| *entry = update(*entry, product.to_real(), i, j));
        }
    }
}

/// The blocks on and below the diagonal, row by row.
fn lower_blocks(mut matrix: MatMut<'_, f64>, width: usize) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    for rows in steps(0..matrix.nrows(), width) {
        let mut band;
        (band, matrix) = matrix.split_at_row_mut(rows.len());
        for columns in steps(0..rows.end, width) {
            let block;
            (block, band) = band.split_at_col_mut(columns.len());
            blocks.push(Block { first_row: rows.start, first_column: columns.start, entries: block });
        }
    }
    blocks
}
