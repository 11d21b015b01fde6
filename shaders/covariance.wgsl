// The symmetric product ZᵀZ, where Z is the standardized operand, depth×lanes.
//
// Only the square tiles on and below the diagonal are computed, numbered row by row. A workgroup
// owns one tile over one slab of the depth, and each of its layers writes the tile, column by
// column, as a partial sum for reduce.wgsl. Entries past the last lane are arbitrary.
// `sums_of` comes from covariance_reals.wgsl or covariance_bytes.wgsl.

struct Params {
    x: Operand,
    first_tile: u32,
    tiles: u32,
    slab_depth: u32,
    unused: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(6) var<storage, read_write> partials: array<vec4<Real>>;

const WIDTH = 4u * A_QUADS;
const_assert LOADERS <= THREADS / 2u;

// A workgroup's part of the depth, and the first lanes of its tile's two sides.
struct Slab {
    start: u32,
    end: u32,
    first_lanes: vec2<u32>,
    is_diagonal: bool,
}

// The (row, column) of a tile.
fn position_of(tile: u32) -> vec2<u32> {
    var row = u32(sqrt(f32(2u * tile)) + 0.5);
    if row * (row + 1u) / 2u > tile {
        row--;
    }
    return vec2(row, tile - row * (row + 1u) / 2u);
}

fn store(block: Block, start: u32, a_quad: u32, b_quad: u32) {
    let at = start + 4u * b_quad * A_QUADS + a_quad;
    partials[at] = block[0];
    partials[at + A_QUADS] = block[1];
    partials[at + 2u * A_QUADS] = block[2];
    partials[at + 3u * A_QUADS] = block[3];
}

fn run(group: u32, thread: u32) {
    let x = params.x;
    let tile = group % params.tiles;
    let slab = group / params.tiles;
    let start = slab * params.slab_depth;
    let end = min(start + params.slab_depth, x.depth);
    let position = position_of(params.first_tile + tile);
    let is_diagonal = STANDS_ALONE || position.x == position.y;
    let seat = seat_of(thread);
    // The second half of the threads stages `b`.
    let loads_b = !is_diagonal && thread >= THREADS / 2u;
    let first_lane = select(position.x, position.y, loads_b) * WIDTH;
    let loader = loader_of(x, thread - select(0u, THREADS / 2u, loads_b), first_lane, select(0u, B_START, loads_b));

    let sums = sums_of(x, loader, seat, Slab(start, end, position * WIDTH, is_diagonal));
    let partial = ((slab * LAYERS + seat.layer) * params.tiles + tile) * WIDTH * A_QUADS;
    store(sums.a0_b0, partial, seat.a, seat.b);
    if A_BLOCKS == 2u {
        store(sums.a1_b0, partial, seat.a + A_THREADS, seat.b);
        store(sums.a0_b1, partial, seat.a, seat.b + B_THREADS);
        store(sums.a1_b1, partial, seat.a + A_THREADS, seat.b + B_THREADS);
    }
}
