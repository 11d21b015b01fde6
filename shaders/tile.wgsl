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
// The quads of data that a thread stages: at most 4.
const LOADS = (STAGE * A_QUADS + THREADS - 1u) / THREADS;

var<workgroup> staged: array<vec4<Real>, B_START + select(0u, STAGE * B_PITCH, STAGES_B)>;

alias Block = mat4x4<Real>;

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

// A thread's i-th load goes to `first + i·step`, as (depth, quad) in the stage.
struct Loader {
    first: vec2<u32>,
    step: vec2<u32>,
    first_lane: u32,
    // If the features run along the lanes, a thread keeps to one quad, and these are its terms.
    terms: Terms,
}

fn seat_of(thread: u32) -> Seat {
    return Seat(thread % A_THREADS, thread / A_THREADS % B_THREADS, thread / (A_THREADS * B_THREADS));
}

// Adjacent threads load adjacent memory, whichever way the data lies.
fn loader_of(x: Operand, thread: u32, first_lane: u32) -> Loader {
    const ON_A_QUAD = THREADS / A_QUADS;
    var loader = Loader(vec2(thread / A_QUADS, thread % A_QUADS), vec2(ON_A_QUAD, 0u), first_lane, Terms());
    if x.lane_stride != 1u {
        if FEATURES_ALONG_DEPTH && STAGE <= THREADS {
            loader.first = vec2(thread % STAGE, thread / STAGE);
            loader.step = vec2(0u, THREADS / STAGE);
        } else {
            loader.first = vec2(thread % ON_A_QUAD, thread / ON_A_QUAD);
        }
    }
    if !FEATURES_ALONG_DEPTH {
        loader.terms = terms_of(x, quad_of_lanes(x, first_lane + 4u * loader.first.y));
    }
    return loader;
}

fn fetch_quad(x: Operand, loader: Loader, depth: u32, i: u32) -> vec4<Real> {
    if i >= LOADS {
        return vec4<Real>();
    }
    let slot = loader.first + i * loader.step;
    return load_quad(x, depth + slot.x, loader.first_lane + 4u * slot.y);
}

// Starts a stage's loads, which are in flight while the stage before is multiplied.
fn fetch(x: Operand, loader: Loader, depth: u32) -> Block {
    return Block(fetch_quad(x, loader, depth, 0u), fetch_quad(x, loader, depth, 1u), fetch_quad(x, loader, depth, 2u), fetch_quad(x, loader, depth, 3u));
}

fn stage_quad(x: Operand, loader: Loader, depth: u32, i: u32, values: vec4<Real>, start: u32) {
    let slot = loader.first + i * loader.step;
    if i >= LOADS || slot.x >= STAGE || slot.y >= A_QUADS {
        return;
    }
    var terms = loader.terms;
    var counts = depth + slot.x < x.depth;
    if FEATURES_ALONG_DEPTH {
        terms = terms_of(x, vec4(min(depth + slot.x, x.depth - 1u)));
    } else if has_weights(x) {
        let root_weight = row_factor(x, depth + slot.x);
        terms.gain *= root_weight;
        counts = counts && root_weight > 0.0;
    }
    let z = select(vec4<Real>(), standardized(values, terms), counts);
    staged[start + slot.x * A_PITCH + slot.y] = z;
}

// Standardizes what `fetch` loaded into shared memory, from `start` on.
fn stage(x: Operand, loader: Loader, depth: u32, fetched: Block, start: u32) {
    stage_quad(x, loader, depth, 0u, fetched[0], start);
    stage_quad(x, loader, depth, 1u, fetched[1], start);
    stage_quad(x, loader, depth, 2u, fetched[2], start);
    stage_quad(x, loader, depth, 3u, fetched[3], start);
}

fn plus_outer(sums: Block, a: vec4<Real>, b: vec4<Real>) -> Block {
    return Block(fma(a, b.xxxx, sums[0]), fma(a, b.yyyy, sums[1]), fma(a, b.zzzz, sums[2]), fma(a, b.wwww, sums[3]));
}

// Adds the staged products, taking `b` from `b_start` on. On a diagonal, a0_b1 is not needed.
fn plus_stage(so_far: Blocks, seat: Seat, b_start: u32, is_diagonal: bool) -> Blocks {
    var sums = so_far;
    for (var turn = 0u; turn < STAGE / LAYERS; turn++) {
        let depth = turn * LAYERS + seat.layer;
        let a_at = depth * A_PITCH + seat.a;
        let b_at = b_start + depth * B_PITCH + seat.b;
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
