// A trial of ZᵀZ on matrix units, for values within ±1 and whole tiles. Each value is split into a
// high and a low f16, and three products stand for one. A workgroup owns a tile of 128×128 over one
// slab of rows, and each 32 of its threads own 64×32 of that. The benchmark prepends COLUMNS,
// TILES, SLAB, and the PITCH of staged rows in quads.

@group(0) @binding(0) var<storage> values: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> partials: array<f32>;

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sums = coop_mat16x16<f32, C>;

const STAGE = 32u;
// The units round toward zero, so their chains are short, and are added outside them.
const RUN = 128u;
const SIDE = STAGE * PITCH;
const LOW = 2u * SIDE;
// Keeps the low halves clear of f16's subnormals.
const SCALE = 16384.0;

var<workgroup> staged: array<vec4<f16>, 4u * SIDE>;

fn fetch(row: u32, quad: u32) -> mat4x4<f32> {
    let at = (row + vec4(0u, 8u, 16u, 24u)) * (COLUMNS / 4u) + quad;
    return mat4x4(values[at.x], values[at.y], values[at.z], values[at.w]);
}

fn stage_quad(at: u32, quad: vec4<f32>) {
    let high = bitcast<vec4<f32>>(bitcast<vec4<u32>>(quad * SCALE) & vec4(0xffffe000u));
    staged[at] = vec4<f16>(high);
    staged[at + LOW] = vec4<f16>(quad * SCALE - high);
}

fn stage(at: u32, block: mat4x4<f32>) {
    stage_quad(at, block[0]);
    stage_quad(at + 8u * PITCH, block[1]);
    stage_quad(at + 16u * PITCH, block[2]);
    stage_quad(at + 24u * PITCH, block[3]);
}

fn plus_product(sums: Sums, a: u32, b: u32) -> Sums {
    let a_high = coopLoad<Left>(&staged[a], PITCH);
    let b_high = coopLoadT<Right>(&staged[b], PITCH);
    let with_low_a = coopMultiplyAdd(coopLoad<Left>(&staged[a + LOW], PITCH), b_high, sums);
    return coopMultiplyAdd(a_high, b_high, coopMultiplyAdd(a_high, coopLoadT<Right>(&staged[b + LOW], PITCH), with_low_a));
}

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var down = u32(sqrt(f32(2u * group.x)) + 0.5);
    down -= u32(down * (down + 1u) / 2u > group.x);
    let quads = 32u * vec2(down, group.x - down * (down + 1u) / 2u) + thread % 32u;
    let team = thread / 32u;
    let place = team * PITCH + thread % 32u;
    let start = group.y * SLAB + team;

    var next_a = fetch(start, quads.x);
    var next_b = fetch(start, quads.y);
    var totals = array<Sums, 8>();
    for (var first = 0u; first < SLAB; first += RUN) {
        var sums = array<Sums, 8>();
        for (var depth = first; depth < first + RUN; depth += STAGE) {
            stage(place, next_a);
            stage(place + SIDE, next_b);
            next_a = fetch(start + (depth + STAGE) % SLAB, quads.x);
            next_b = fetch(start + (depth + STAGE) % SLAB, quads.y);
            workgroupBarrier();
            for (var step = 0u; step < SIDE; step += 16u * PITCH) {
                for (var i = 0u; i < 8u; i++) {
                    sums[i] = plus_product(sums[i], step + team % 2u * 16u + i / 2u * 4u, step + SIDE + team / 2u * 8u + i % 2u * 4u);
                }
            }
            workgroupBarrier();
        }
        for (var i = 0u; i < 8u; i++) {
            totals[i] = totals[i] + sums[i];
        }
    }
    for (var i = 0u; i < 8u; i++) {
        let corner = vec2(team % 2u * 64u + i / 2u * 16u, team / 2u * 32u + i % 2u * 16u);
        coopStoreT(totals[i], &partials[((group.y * TILES + group.x) * 128u + corner.x) * 128u + corner.y], 128u);
    }
}
