// The data as the kernels see it, and the one function that standardizes it.
//
// A product sums along the depth, and has a result for each lane. Loads clamp their indices, so
// none is out of bounds and none branches. Callers ignore what they load past an edge.

struct Operand {
    offset: u32,
    depth_stride: u32,
    lane_stride: u32,
    depth: u32,
    lanes: u32,
    // Whether each four lanes can be loaded as one vector.
    is_aligned: u32,
    // The entry of `feature_terms` that belongs to the operand's first feature.
    first_feature: u32,
    // The entry of `row_factors` that belongs to depth 0, if rows have weights.
    first_row_factor: u32,
}

// For each feature: prescale, high, low and gain.
@group(0) @binding(3) var<storage> feature_terms: array<vec4<Real>>;
@group(0) @binding(5) var<storage> row_factors: array<Real>;
@group(0) @binding(7) var<storage, read_write> saw_non_finite: atomic<u32>;

var<private> all_finite = true;

// The terms of four values.
struct Terms {
    prescale: vec4<Real>,
    high: vec4<Real>,
    low: vec4<Real>,
    gain: vec4<Real>,
}

fn load_quad(x: Operand, depth: u32, lane: u32) -> vec4<Real> {
    let start = x.offset + min(depth, x.depth - 1u) * x.depth_stride;
    if x.is_aligned != 0u {
        return load_aligned(start + quad_of_lanes(x, lane).x);
    }
    let at = start + quad_of_lanes(x, lane) * x.lane_stride;
    return vec4(load(at.x), load(at.y), load(at.z), load(at.w));
}

fn has_weights(x: Operand) -> bool {
    return x.first_row_factor != 0xffffffffu;
}

fn row_factor(x: Operand, depth: u32) -> Real {
    if has_weights(x) {
        return row_factors[x.first_row_factor + min(depth, x.depth - 1u)];
    }
    return 1.0;
}

// The lanes that `load_quad` reads, so that even padding gets its own terms and stays finite.
fn quad_of_lanes(x: Operand, lane: u32) -> vec4<u32> {
    let first = select(lane, min(lane, x.lanes - 4u), x.is_aligned != 0u);
    return min(first + vec4(0u, 1u, 2u, 3u), vec4(x.lanes - 1u));
}

fn terms_of(x: Operand, features: vec4<u32>) -> Terms {
    let at = x.first_feature + features;
    let terms = transpose(mat4x4(feature_terms[at.x], feature_terms[at.y], feature_terms[at.z], feature_terms[at.w]));
    return Terms(terms[0], terms[1], terms[2], terms[3]);
}

fn standardized(values: vec4<Real>, terms: Terms) -> vec4<Real> {
    let shifted = values * terms.prescale - terms.high;
    note_if_not_finite(shifted);
    // Compilers reassociate, and would round `low` away into `high`. They cannot see through max.
    return (max(shifted, vec4(LOWEST)) - terms.low) * terms.gain;
}

fn note_if_not_finite(values: vec4<Real>) {
    all_finite = all_finite & is_finite(values);
}

fn report_non_finite() {
    if !all_finite {
        atomicStore(&saw_non_finite, 1u);
    }
}
