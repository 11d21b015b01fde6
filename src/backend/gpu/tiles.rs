//! The shapes of the tiled kernels. `shaders/tile.wgsl` has the terms.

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

/// By width. Those up to 16 wide serve only data that fits one tile.
pub const COVARIANCE_TILES: [Tile; 8] = [
    square(1, 1, 512),
    square(2, 1, 256),
    square(4, 1, 128),
    square(4, 2, 64),
    square(8, 1, 64),
    square(16, 1, 32),
    square(8, 2, 32),
    square(16, 2, 16),
];

/// Rows of data along `a`, and components along `b`.
pub const PROJECTION_TILES: [Tile; 7] = [
    Tile { threads: (64, 1), blocks: (1, 1), stage: 16 },
    Tile { threads: (64, 2), blocks: (1, 1), stage: 16 },
    Tile { threads: (64, 4), blocks: (1, 1), stage: 16 },
    Tile { threads: (32, 8), blocks: (2, 1), stage: 16 },
    Tile { threads: (16, 16), blocks: (1, 1), stage: 32 },
    Tile { threads: (16, 16), blocks: (2, 1), stage: 16 },
    Tile { threads: (16, 16), blocks: (2, 2), stage: 16 },
];

/// The two kernels that have tiles.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tiled {
    Covariance,
    Projection,
}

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
        self.size().0 <= 16
    }

    /// The time for a tile: its multiply-adds, its loads from shared memory, and its staging.
    pub(super) fn cost(self) -> f64 {
        let (a, b) = (self.blocks.0 as f64, self.blocks.1 as f64);
        let (height, width) = (self.size().0 as f64, self.size().1 as f64);
        height * width * (1.0 + 0.4 * (a + b) / (a * b)) + 12.0 * (height + width)
    }

    /// The vectors in its shared memory.
    pub(super) fn shared_quads(self, kernel: Tiled) -> usize {
        let [a, b] = [self.size().0, self.size().1].map(|lanes| self.stage * ((lanes / 4) | 1));
        match kernel {
            Tiled::Covariance if self.stands_alone() => a,
            // The layers hand in their blocks through it.
            Tiled::Projection if self.layers() > 1 => (a + b).max(4 * self.threads.0 * self.threads.1),
            _ => a + b,
        }
    }

    /// Four blocks a thread take about 200 registers, which only discrete GPUs have, and only for f32.
    pub(super) fn is_affordable(self, arithmetic: Arithmetic, is_discrete: bool) -> bool {
        let most_blocks = match arithmetic {
            Arithmetic::F32 if is_discrete => 4,
            Arithmetic::F32 => 2,
            Arithmetic::F64 => 1,
        };
        self.blocks.0 * self.blocks.1 <= most_blocks
    }
}
