// The affine map Zᵀ·W + bias, where Z is the standardized operand, depth×lanes, and W is
// depth×width. The result has a row for each lane.
//
// A workgroup owns one tile of the result over one slab of the depth. With a single slab it writes
// the result itself, and otherwise a partial sum for reduce.wgsl. The result's lines, which are its
// rows or its columns, are padded to whole quads. Stores check their own bounds.

struct Params {
    x: Operand,
    width: u32,
    // The rows of `weights` that belong to depth 0, and that hold what the first slab adds, if any.
    first_weights: u32,
    bias: u32,
    slab_depth: u32,
    // In quads: where the result starts, and how far apart its lines are.
    offset: u32,
    pitch: u32,
    is_row_major: u32,
    unused: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// Rows of W, each padded to whole quads with zeros.
@group(0) @binding(4) var<storage> weights: array<vec4<Real>>;
@group(0) @binding(6) var<storage, read_write> result: array<vec4<Real>>;

const_assert LOADERS <= THREADS && STAGE * B_QUADS <= 2u * THREADS;
const_assert LAYERS == 1u || A_BLOCKS == 1u;

fn weights_at(row: u32, quad: u32) -> vec4<Real> {
    let quads = div_ceil(params.width, 4u);
    return weights[row * quads + min(quad, quads - 1u)];
}

fn fetch_weights(slot: u32, depth: u32, first_quad: u32) -> vec4<Real> {
    let row = min(depth + slot / B_QUADS, params.x.depth - 1u);
    return weights_at(params.first_weights + row, first_quad + slot % B_QUADS);
}

fn stage_weights(slot: u32, values: vec4<Real>) {
    if slot < STAGE * B_QUADS {
        staged[B_START + slot / B_QUADS * B_PITCH + slot % B_QUADS] = values;
    }
}

// Gives the first layer the sum of all the layers' blocks.
fn across_layers(block: Block, seat: Seat) -> Block {
    const SEATS = A_THREADS * B_THREADS;
    let at = seat.b * A_THREADS + seat.a + SEATS * vec4(0u, 1u, 2u, 3u);
    var sum = block;
    for (var layer = 1u; layer < LAYERS; layer++) {
        if seat.layer == layer {
            staged[at.x] = block[0];
            staged[at.y] = block[1];
            staged[at.z] = block[2];
            staged[at.w] = block[3];
        }
        workgroupBarrier();
        sum += Block(staged[at.x], staged[at.y], staged[at.z], staged[at.w]);
        workgroupBarrier();
    }
    return sum;
}

// `size` is the number of the result's lines, and their length.
fn store_quad(values: vec4<Real>, slab: u32, size: vec2<u32>, line: u32, quad: u32) {
    if line < size.x && 4u * quad < size.y {
        check_result(values);
        result[params.offset + (slab * size.x + line) * params.pitch + quad] = values;
    }
}

fn store(sums: Block, slab: u32, a_quad: u32, b_quad: u32) {
    var block = sums;
    if slab == 0u && params.bias != NONE {
        let bias = weights_at(params.bias, b_quad);
        block += Block(bias.xxxx, bias.yyyy, bias.zzzz, bias.wwww);
    }
    var size = vec2(params.width, params.x.lanes);
    var quads = vec2(b_quad, a_quad);
    if params.is_row_major != 0u {
        block = transpose(block);
        size = size.yx;
        quads = quads.yx;
    }
    store_quad(block[0], slab, size, 4u * quads.x, quads.y);
    store_quad(block[1], slab, size, 4u * quads.x + 1u, quads.y);
    store_quad(block[2], slab, size, 4u * quads.x + 2u, quads.y);
    store_quad(block[3], slab, size, 4u * quads.x + 3u, quads.y);
}

fn run(group: u32, thread: u32) {
    let x = params.x;
    let across = div_ceil(params.width, 4u * B_QUADS);
    let down = div_ceil(x.lanes, 4u * A_QUADS);
    let first_b = group % across * B_QUADS;
    let first_a = group / across % down * A_QUADS;
    let slab = group / (across * down);
    let start = slab * params.slab_depth;
    let end = min(start + params.slab_depth, x.depth);
    // Adjacent threads store adjacent memory, whichever way the result lies.
    var seat = seat_of(thread);
    if params.is_row_major != 0u {
        seat = Seat(thread / B_THREADS % A_THREADS, thread % B_THREADS, seat.layer);
    }
    let loader = loader_of(x, thread, 4u * first_a, 0u);

    var next = fetch_stage(x, loader, start);
    var next_weights = fetch_weights(thread, start, first_b);
    var more_weights = fetch_weights(thread + THREADS, start, first_b);
    var sums = Blocks();
    for (var first = start; first < end; first += RUN_DEPTH) {
        var run_sums = Blocks();
        for (var depth = first; depth < min(first + RUN_DEPTH, end); depth += STAGE) {
            stage(x, loader, depth, next);
            stage_weights(thread, next_weights);
            if STAGE * B_QUADS > THREADS {
                stage_weights(thread + THREADS, more_weights);
            }
            if depth + STAGE < end {
                next = fetch_stage(x, loader, depth + STAGE);
                next_weights = fetch_weights(thread, depth + STAGE, first_b);
                more_weights = fetch_weights(thread + THREADS, depth + STAGE, first_b);
            }
            workgroupBarrier();
            // The narrow tiles serve short rows too, where a whole stage would be mostly padding.
            run_sums = plus_stage(run_sums, seat, select(STAGE, end - depth, LAYERS > 1u), false);
            workgroupBarrier();
        }
        sums = plus(sums, run_sums);
    }

    let a = first_a + seat.a;
    let b = first_b + seat.b;
    let a0_b0 = across_layers(sums.a0_b0, seat);
    if seat.layer == 0u {
        store(a0_b0, slab, a, b);
    }
    if A_BLOCKS == 2u {
        store(sums.a1_b0, slab, a + A_THREADS, b);
    }
    if B_BLOCKS == 2u {
        store(sums.a0_b1, slab, a, b + B_THREADS);
        store(sums.a1_b1, slab, a + A_THREADS, b + B_THREADS);
    }
    report_non_finite();
}
