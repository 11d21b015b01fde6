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
    // The axis, if any, along which each four values can be loaded as one vector.
    vectors: u32,
    // The entry of `feature_terms` that belongs to the operand's first feature.
    first_feature: u32,
    // The entry of `row_factors` that belongs to depth 0, if rows have weights.
    first_row_factor: u32,
}

const ALONG_LANES = 1u;
const ALONG_DEPTH = 2u;
const NONE = 0xffffffffu;
// The code of a genotype that stands for its variant's mean, if the data `IS_CALLS`.
const MISSING_CALL = 3.0;

// For each feature: prescale, high, low and gain.
@group(0) @binding(3) var<storage> feature_terms: array<vec4<Real>>;
@group(0) @binding(5) var<storage> row_factors: array<Real>;

var<private> all_finite = true;

// The terms of four values.
struct Terms {
    prescale: vec4<Real>,
    high: vec4<Real>,
    low: vec4<Real>,
    gain: vec4<Real>,
}

alias Block = mat4x4<Real>;

// Sixteen values that nothing has looked at yet, so that their loads can stay in flight.
struct Fetched {
    first: vec4<Raw>,
    second: vec4<Raw>,
    third: vec4<Raw>,
    fourth: vec4<Raw>,
}

fn load_quad(x: Operand, depth: u32, lane: u32) -> vec4<Raw> {
    let start = x.offset + min(depth, x.depth - 1u) * x.depth_stride;
    if x.vectors == ALONG_LANES {
        return load_aligned(start + quad_of_lanes(x, lane).x);
    }
    let at = start + quad_of_lanes(x, lane) * x.lane_stride;
    return vec4(load(at.x), load(at.y), load(at.z), load(at.w));
}

// Loads four lanes at four depths that lie `step` apart. For vectors along the depth, that is 1.
fn fetch(x: Operand, depth: u32, step: u32, lane: u32) -> Fetched {
    if x.vectors == ALONG_DEPTH {
        let at = x.offset + min(depth, x.depth - 4u) + quad_of_lanes(x, lane) * x.lane_stride;
        return Fetched(load_aligned(at.x), load_aligned(at.y), load_aligned(at.z), load_aligned(at.w));
    }
    let at = depth + step * vec4(0u, 1u, 2u, 3u);
    return Fetched(load_quad(x, at.x, lane), load_quad(x, at.y, lane), load_quad(x, at.z, lane), load_quad(x, at.w, lane));
}

// What `fetch` loaded, with a column for each depth.
fn by_depth(x: Operand, fetched: Fetched) -> Block {
    let block = Block(checked(fetched.first), checked(fetched.second), checked(fetched.third), checked(fetched.fourth));
    if x.vectors == ALONG_DEPTH {
        return transpose(block);
    }
    return block;
}

fn has_weights(x: Operand) -> bool {
    return x.first_row_factor != NONE;
}

fn row_factor(x: Operand, depth: u32) -> Real {
    if has_weights(x) {
        return row_factors[x.first_row_factor + min(depth, x.depth - 1u)];
    }
    return 1.0;
}

// The lanes that are loaded, so that even padding gets its own terms and stays finite.
fn quad_of_lanes(x: Operand, lane: u32) -> vec4<u32> {
    let first = select(lane, min(lane, x.lanes - 4u), x.vectors == ALONG_LANES);
    return min(first + vec4(0u, 1u, 2u, 3u), vec4(x.lanes - 1u));
}

fn terms_of(x: Operand, features: vec4<u32>) -> Terms {
    let at = x.first_feature + features;
    let terms = transpose(mat4x4(feature_terms[at.x], feature_terms[at.y], feature_terms[at.z], feature_terms[at.w]));
    return Terms(terms[0], terms[1], terms[2], terms[3]);
}

fn standardized(values: vec4<Real>, terms: Terms) -> vec4<Real> {
    let shifted = values * terms.prescale - terms.high;
    all_finite = all_finite & is_in_range(shifted);
    // Compilers reassociate, and would round `low` away into `high`. They cannot see through max.
    let z = (max(shifted, vec4(-LARGEST)) - terms.low) * terms.gain;
    if IS_CALLS {
        return select(z, vec4<Real>(), values == vec4(MISSING_CALL));
    }
    return z;
}

// Every loaded value passes through here, before any arithmetic can hide a NaN.
fn checked(loaded: vec4<Raw>) -> vec4<Real> {
    all_finite = all_finite & is_raw_finite(loaded);
    return to_real(loaded);
}

// A compiler may drop a test for infinity, but not a comparison with a finite bound.
fn is_in_range(values: vec4<Real>) -> bool {
    return all(abs(values) <= vec4(LARGEST));
}

fn check_result(values: vec4<Real>) {
    all_finite = all_finite & is_in_range(values) & is_finite(values);
}

fn report_non_finite() {
    if !all_finite {
        atomicStore(&status.saw_non_finite, 1u);
    }
}
