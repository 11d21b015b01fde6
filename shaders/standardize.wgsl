// result = Z, the standardized operand, as values of type `Score`. With no terms it is a plain
// copy, which moves a matrix between layouts and types.
//
// A thread owns four lanes at one depth, and checks its own bounds.

struct Params {
    x: Operand,
    offset: u32,
    depth_stride: u32,
    lane_stride: u32,
    features: u32,
    // Whether a NaN or an infinity is reported, and not just copied.
    reports: u32,
}

const NO_FEATURES = 0u;
const FEATURES_ALONG_LANES = 1u;

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(6) var<storage, read_write> result: array<Score>;

fn run(group: u32, thread: u32) {
    let x = params.x;
    let index = group * THREADS + thread;
    let depth = index / div_ceil(x.lanes, 4u);
    let lane = index % div_ceil(x.lanes, 4u) * 4u;
    if depth >= x.depth {
        return;
    }
    var values = checked(load_quad(x, depth, lane));
    if params.features != NO_FEATURES {
        let features = select(vec4(depth), quad_of_lanes(x, lane), params.features == FEATURES_ALONG_LANES);
        values = standardized(values, terms_of(x, features));
    }
    let scores = vec4<Score>(values);
    check_result(vec4<Real>(scores));
    if params.reports != 0u {
        report_non_finite();
    }

    // Lanes past the edge repeat the last one, so they store the same value again.
    let at = params.offset + depth * params.depth_stride + quad_of_lanes(x, lane) * params.lane_stride;
    result[at.x] = scores.x;
    result[at.y] = scores.y;
    result[at.z] = scores.z;
    result[at.w] = scores.w;
}
