// The register-tiled product that the covariance and the projection share:
//
//     sums[i][j] = Σₚ a[p][i]·b[p][j]
//
// A workgroup stages STAGE steps of depth in shared memory at a time. Its threads form LAYERS
// layers of A_THREADS×B_THREADS. The layers take turns along the depth, which keeps every thread
// busy on a narrow tile. A thread owns A_BLOCKS×B_BLOCKS blocks of 4×4 sums, each a named matrix so
// that it stays in registers. It adds runs of 64 products, and up to 16 such runs.

const LAYERS = THREADS / (A_THREADS * B_THREADS);
const A_QUADS = A_THREADS * A_BLOCKS;
const B_QUADS = B_THREADS * B_BLOCKS;
// An odd pitch spreads stores down the depth over the memory banks.
const A_PITCH = A_QUADS | 1u;
const B_PITCH = B_QUADS | 1u;
const B_START = STAGE * A_PITCH;
const RUN_DEPTH = 64u * LAYERS;
// The threads that stage one side of the product. Each takes a quad of lanes at four depths.
const LOADERS = STAGE / 4u * A_QUADS;

var<workgroup> staged: array<vec4<Real>, SHARED_QUADS>;

// Column j of a block holds the sums of four lanes of `a` with lane j of `b`.
struct Blocks {
    a0_b0: Block,
    a1_b0: Block,
    a0_b1: Block,
    a1_b1: Block,
}

// A thread's place in the tile. Its second blocks lie A_THREADS and B_THREADS quads further on.
struct Seat {
    a: u32,
    b: u32,
    layer: u32,
}

// A thread's part in staging: four lanes from `lane` on, at four depths of the stage.
struct Loader {
    is_active: bool,
    lane: u32,
    depth: u32,
    step: u32,
    // Where those lanes lie in `staged`, at depth 0.
    place: u32,
    // Those of the lanes, if the features run along them.
    terms: Terms,
}

fn seat_of(thread: u32) -> Seat {
    return Seat(thread % A_THREADS, thread / A_THREADS % B_THREADS, thread / (A_THREADS * B_THREADS));
}

// Adjacent threads load adjacent memory, whichever way the data lies.
fn loader_of(x: Operand, index: u32, first_lane: u32, start: u32) -> Loader {
    const ON_A_QUAD = STAGE / 4u;
    let is_across = x.lane_stride == 1u;
    let quad = select(index / ON_A_QUAD, index % A_QUADS, is_across);
    let depth = select(index % ON_A_QUAD, index / A_QUADS, is_across);
    var loader = Loader(index < LOADERS, first_lane + 4u * quad, depth, ON_A_QUAD, start + quad, Terms());
    if x.vectors == ALONG_DEPTH {
        loader.depth *= 4u;
        loader.step = 1u;
    }
    if !FEATURES_ALONG_DEPTH {
        loader.terms = terms_of(x, quad_of_lanes(x, loader.lane));
    }
    return loader;
}

// Starts a stage's loads, which are in flight while the stage before is multiplied.
fn fetch_stage(x: Operand, loader: Loader, depth: u32) -> Fetched {
    if loader.is_active {
        return fetch(x, depth + loader.depth, loader.step, loader.lane);
    }
    return Fetched();
}

fn stage_quad(x: Operand, loader: Loader, depth: u32, i: u32, values: vec4<Real>) {
    let slot = loader.depth + i * loader.step;
    var terms = loader.terms;
    var counts = depth + slot < x.depth;
    if FEATURES_ALONG_DEPTH {
        terms = terms_of(x, vec4(min(depth + slot, x.depth - 1u)));
    } else if has_weights(x) {
        let factor = row_factor(x, depth + slot);
        terms.gain *= factor;
        counts = counts && factor > 0.0;
    }
    var z = vec4<Real>();
    if counts {
        z = standardized(values, terms);
    }
    staged[loader.place + slot * A_PITCH] = z;
}

// Standardizes what `fetch_stage` loaded into shared memory.
fn stage(x: Operand, loader: Loader, depth: u32, fetched: Fetched) {
    if loader.is_active {
        let values = by_depth(x, fetched);
        stage_quad(x, loader, depth, 0u, values[0]);
        stage_quad(x, loader, depth, 1u, values[1]);
        stage_quad(x, loader, depth, 2u, values[2]);
        stage_quad(x, loader, depth, 3u, values[3]);
    }
}

fn plus_outer(sums: Block, a: vec4<Real>, b: vec4<Real>) -> Block {
    return Block(fma(a, b.xxxx, sums[0]), fma(a, b.yyyy, sums[1]), fma(a, b.zzzz, sums[2]), fma(a, b.wwww, sums[3]));
}

// Adds the staged products, which are 0 past a depth of `len`. On a diagonal, `b` is `a`, and a0_b1
// is not needed.
fn plus_stage(so_far: Blocks, seat: Seat, len: u32, is_diagonal: bool) -> Blocks {
    var sums = so_far;
    for (var turn = 0u; turn < STAGE / LAYERS && turn * LAYERS < len; turn++) {
        let depth = turn * LAYERS + seat.layer;
        let a_at = depth * A_PITCH + seat.a;
        let b_at = select(B_START, 0u, is_diagonal) + depth * B_PITCH + seat.b;
        let a0 = staged[a_at];
        let b0 = staged[b_at];
        sums.a0_b0 = plus_outer(sums.a0_b0, a0, b0);
        if A_BLOCKS == 2u {
            let a1 = staged[a_at + A_THREADS];
            sums.a1_b0 = plus_outer(sums.a1_b0, a1, b0);
            if B_BLOCKS == 2u {
                let b1 = staged[b_at + B_THREADS];
                sums.a1_b1 = plus_outer(sums.a1_b1, a1, b1);
                if !is_diagonal {
                    sums.a0_b1 = plus_outer(sums.a0_b1, a0, b1);
                }
            }
        }
    }
    return sums;
}

fn plus(x: Blocks, y: Blocks) -> Blocks {
    return Blocks(x.a0_b0 + y.a0_b0, x.a1_b0 + y.a1_b0, x.a0_b1 + y.a0_b1, x.a1_b1 + y.a1_b1);
}
