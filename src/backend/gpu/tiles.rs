//! The shapes of the tiled kernels, and the choice among them. `shaders/tile.wgsl` has the terms.

use super::Gpu;
use crate::data::Arithmetic;

pub const THREADS: usize = 256;

/// The shape of a workgroup's tile. Each pair is along `a`, then along `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// The threads in a layer.
    pub threads: (usize, usize),
    /// The 4×4 blocks that a thread owns.
    pub blocks: (usize, usize),
    /// The depth that is in shared memory at once.
    pub stage: usize,
}

const fn square(threads: usize, blocks: usize, stage: usize) -> Tile {
    Tile { threads: (threads, threads), blocks: (blocks, blocks), stage }
}

/// By width. Those up to 32 wide serve only data that fits one tile.
pub const COVARIANCE_TILES: [Tile; 8] = [
    square(1, 1, 512),
    square(2, 1, 256),
    square(4, 1, 128),
    square(4, 2, 64),
    square(8, 1, 64),
    square(16, 1, 16),
    square(8, 2, 32),
    square(16, 2, 16),
];

/// Rows of data along `a`, and components along `b`.
pub const PROJECTION_TILES: [Tile; 5] = [
    Tile { threads: (64, 4), blocks: (1, 1), stage: 16 },
    Tile { threads: (32, 8), blocks: (2, 1), stage: 16 },
    Tile { threads: (16, 16), blocks: (1, 1), stage: 16 },
    Tile { threads: (16, 16), blocks: (2, 1), stage: 16 },
    Tile { threads: (16, 16), blocks: (2, 2), stage: 16 },
];

impl Tile {
    /// The lanes of `a` and of `b` that it covers.
    pub fn size(self) -> (usize, usize) {
        (4 * self.threads.0 * self.blocks.0, 4 * self.threads.1 * self.blocks.1)
    }

    pub(super) fn layers(self) -> usize {
        THREADS / (self.threads.0 * self.threads.1)
    }

    /// Whether a covariance with this tile has only the one, and so needs no room for `b`.
    pub fn stands_alone(self) -> bool {
        self.size().0 <= 32
    }

    /// The time for a tile: its multiply-adds, its loads from shared memory, and its staging.
    fn cost(self) -> f64 {
        let (a, b) = (self.blocks.0 as f64, self.blocks.1 as f64);
        let (height, width) = (self.size().0 as f64, self.size().1 as f64);
        height * width * (1.0 + 0.4 * (a + b) / (a * b)) + 12.0 * (height + width)
    }

    /// With a stage that fits the device's shared memory.
    fn fitted(mut self, gpu: &Gpu, arithmetic: Arithmetic, stages_b: bool) -> Self {
        let quads = ((self.size().0 / 4) | 1) + if stages_b { (self.size().1 / 4) | 1 } else { 0 };
        let room = gpu.context.limits.max_compute_workgroup_storage_size as usize;
        while self.stage * quads * 4 * arithmetic.kind().bytes() > room && self.stage > self.layers() {
            self.stage /= 2;
        }
        self
    }
}

/// Four blocks a thread take about 200 registers, which only discrete GPUs have, and only for f32.
fn affordable(gpu: &Gpu, arithmetic: Arithmetic, tile: &Tile) -> bool {
    let most_blocks = match arithmetic {
        Arithmetic::F32 if gpu.is_discrete() => 4,
        Arithmetic::F32 => 2,
        Arithmetic::F64 => 1,
    };
    tile.blocks.0 * tile.blocks.1 <= most_blocks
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
    let candidates =
        COVARIANCE_TILES.into_iter().filter(|tile| can_do(tile) && affordable(gpu, arithmetic, tile));
    let tile = gpu.tuning.covariance_tile.filter(can_do).unwrap_or_else(|| cheapest(candidates, count));
    tile.fitted(gpu, arithmetic, !tile.stands_alone())
}

pub(super) fn for_projection(gpu: &Gpu, arithmetic: Arithmetic, lanes: usize, width: usize) -> Tile {
    let count = |tile: Tile| (lanes.div_ceil(tile.size().0) * width.div_ceil(tile.size().1)) as f64;
    let candidates = PROJECTION_TILES.into_iter().filter(|tile| affordable(gpu, arithmetic, tile));
    gpu.tuning.projection_tile.unwrap_or_else(|| cheapest(candidates, count)).fitted(gpu, arithmetic, true)
}
