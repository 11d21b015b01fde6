//! Which tile a product gets on a device.

use super::{
    Gpu,
    shader::{Kernel, Operation},
    tiles::{COVARIANCE_TILES, PROJECTION_TILES, Tile, Tiled},
};
use crate::data::Arithmetic;

impl Tile {
    /// With a stage that fits the device's shared memory.
    fn fitted(mut self, gpu: &Gpu, arithmetic: Arithmetic, kernel: Tiled) -> Self {
        let room = gpu.context.limits.max_compute_workgroup_storage_size as usize;
        while self.shared_quads(kernel) * 4 * arithmetic.kind().bytes() > room
            && self.stage > self.layers().max(4)
        {
            self.stage /= 2;
        }
        self
    }
}

impl Kernel {
    /// The variants that `gpu` may run.
    pub(super) fn all_for(gpu: &Gpu) -> Vec<Self> {
        let mut kernels = Self::all();
        kernels.retain(|kernel| gpu.can_do(kernel.arithmetic) && kernel.is_affordable(gpu.is_discrete()));
        for Self { operation, arithmetic, .. } in &mut kernels {
            match operation {
                Operation::Covariance { tile, .. } => {
                    *tile = tile.fitted(gpu, *arithmetic, Tiled::Covariance)
                }
                Operation::Project { tile, .. } => *tile = tile.fitted(gpu, *arithmetic, Tiled::Projection),
                _ => {}
            }
        }
        kernels
    }
}

fn cheapest(tiles: impl Iterator<Item = Tile>, count: impl Fn(Tile) -> f64) -> Tile {
    let cost = |tile: &Tile| count(*tile) * tile.cost();
    tiles.min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("the 64×64 tile does any job")
}

pub(super) fn for_covariance(gpu: &Gpu, arithmetic: Arithmetic, lanes: usize) -> Tile {
    let can_do = |tile: &Tile| !tile.stands_alone() || lanes <= tile.size().0;
    let count = |tile: Tile| {
        let side = lanes.div_ceil(tile.size().0) as f64;
        // A tile of 2×2 blocks skips one of them on the diagonal.
        side * (side + 1.0) / 2.0 - if tile.blocks.0 == 2 { side / 4.0 } else { 0.0 }
    };
    let candidates = COVARIANCE_TILES
        .into_iter()
        .filter(|tile| can_do(tile) && tile.is_affordable(arithmetic, gpu.is_discrete()));
    let tile = gpu.tuning.covariance_tile.filter(can_do).unwrap_or_else(|| cheapest(candidates, count));
    tile.fitted(gpu, arithmetic, Tiled::Covariance)
}

pub(super) fn for_projection(gpu: &Gpu, arithmetic: Arithmetic, lanes: usize, width: usize) -> Tile {
    let count = |tile: Tile| (lanes.div_ceil(tile.size().0) * width.div_ceil(tile.size().1)) as f64;
    let candidates =
        PROJECTION_TILES.into_iter().filter(|tile| tile.is_affordable(arithmetic, gpu.is_discrete()));
    gpu.tuning.projection_tile.unwrap_or_else(|| cheapest(candidates, count)).fitted(
        gpu,
        arithmetic,
        Tiled::Projection,
    )
}
