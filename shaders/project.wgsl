// The affine map Zᵀ·W + bias, where Z is the standardized operand, depth×lanes, and W is
// depth×width. The result has a row for each lane.
//
// A workgroup owns one tile of the result over one slab of the depth. With a single slab it writes
// the result itself, and otherwise a partial sum for reduce.wgsl. Stores check their own bounds.

struct Params {
    x: Operand,
    width: u32,
    // The rows of `weights` that belong to depth 0, and that hold what the first slab adds.
    first_weights: u32,
    bias: u32,
    slab_depth: u32,
    offset: u32,
    row_stride: u32,
    column_stride: u32,
    unused: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// Rows of W, each padded to whole quads.
@group(0) @binding(4) var<storage> weights: array<vec4<Real>>;
@group(0) @binding(6) var<storage, read_write> result: array<Real>;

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

fn store_column(values: vec4<Real>, start: u32, row: u32, column: u32) {
    if column >= params.width || row >= params.x.lanes {
        return;
    }
    note_if_not_finite(values);
    let at = start + row * params.row_stride + column * params.column_stride;
    result[at] = values.x;
    if row + 1u < params.x.lanes { result[at + params.row_stride] = values.y; }
    if row + 2u < params.x.lanes { result[at + 2u * params.row_stride] = values.z; }
    if row + 3u < params.x.lanes { result[at + 3u * params.row_stride] = values.w; }
}

fn store(block: Block, slab: u32, a_quad: u32, b_quad: u32) {
    let start = params.offset + slab * params.x.lanes * params.width;
    let bias = select(vec4<Real>(), weights_at(params.bias, b_quad), slab == 0u);
    store_column(block[0] + bias.x, start, 4u * a_quad, 4u * b_quad);
    store_column(block[1] + bias.y, start, 4u * a_quad, 4u * b_quad + 1u);
    store_column(block[2] + bias.z, start, 4u * a_quad, 4u * b_quad + 2u);
    store_column(block[3] + bias.w, start, 4u * a_quad, 4u * b_quad + 3u);
}

@compute @workgroup_size(THREADS)
fn main(invocation: Invocation, @builtin(local_invocation_index) thread: u32) {
    let x = params.x;
    let across = div_ceil(params.width, 4u * B_QUADS);
    let down = div_ceil(x.lanes, 4u * A_QUADS);
    let group = group_index(invocation);
    let first_b = group % across * B_QUADS;
    let first_a = group / across % down * A_QUADS;
    let slab = group / (across * down);
    let start = slab * params.slab_depth;
    if start >= x.depth {
        return;
    }
    let end = min(start + params.slab_depth, x.depth);
    // Adjacent threads store adjacent memory, whichever way the result lies.
    var seat = seat_of(thread);
    if params.column_stride == 1u {
        seat = Seat(thread / B_THREADS, thread % B_THREADS, 0u);
    }
    let loader = loader_of(x, thread, 4u * first_a);

    var next = fetch(x, loader, start);
    var next_weights = fetch_weights(thread, start, first_b);
    var more_weights = fetch_weights(thread + THREADS, start, first_b);
    var sums = Blocks();
    for (var run = start; run < end; run += RUN_DEPTH) {
        var run_sums = Blocks();
        for (var depth = run; depth < min(run + RUN_DEPTH, end); depth += STAGE) {
            stage(x, loader, depth, next, 0u);
            stage_weights(thread, next_weights);
            if STAGE * B_QUADS > THREADS {
                stage_weights(thread + THREADS, more_weights);
            }
            if depth + STAGE < end {
                next = fetch(x, loader, depth + STAGE);
                next_weights = fetch_weights(thread, depth + STAGE, first_b);
                more_weights = fetch_weights(thread + THREADS, depth + STAGE, first_b);
            }
            workgroupBarrier();
            run_sums = plus_stage(run_sums, seat, B_START, false);
            workgroupBarrier();
        }
        sums = plus(sums, run_sums);
    }

    let a = first_a + seat.a;
    let b = first_b + seat.b;
    store(sums.a0_b0, slab, a, b);
    if A_BLOCKS == 2u {
        store(sums.a1_b0, slab, a + A_THREADS, b);
    }
    if B_BLOCKS == 2u {
        store(sums.a0_b1, slab, a, b + B_THREADS);
        store(sums.a1_b1, slab, a + A_THREADS, b + B_THREADS);
    }
    report_non_finite();
}
