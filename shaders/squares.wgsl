// Σ(z − e)² along the depth, where Z is the standardized operand with its features along the depth,
// and E has its shape or is 0. That is T² for whitened scores, and Q for rows and what explains them.
//
// A thread owns four lanes over one slab of the depth, and checks its own bounds. It writes two
// lines of the result for its slab: a unit, and the sum of the squares in that unit.

struct Params {
    x: Operand,
    slab_depth: u32,
    subtracts: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
// E and the result have lines of lanes, each padded to whole quads.
@group(0) @binding(4) var<storage> explained: array<vec4<Real>>;
@group(0) @binding(6) var<storage, read_write> result: array<vec4<Real>>;

fn difference(values: vec4<Real>, depth: u32, quad: u32) -> vec4<Real> {
    let x = params.x;
    if depth >= x.depth {
        return vec4<Real>();
    }
    let z = standardized(values, terms_of(x, vec4(depth)));
    if params.subtracts == 0u {
        return z;
    }
    return z - explained[depth * div_ceil(x.lanes, 4u) + quad];
}

fn run(group: u32, thread: u32) {
    let x = params.x;
    let quads = div_ceil(x.lanes, 4u);
    let quad = (group * THREADS + thread) % quads;
    let slab = (group * THREADS + thread) / quads;
    let start = slab * params.slab_depth;
    if start >= x.depth {
        return;
    }
    let end = min(start + params.slab_depth, x.depth);

    // The sums are kept in the unit of the largest difference so far, so that no square leaves the range.
    var largest = vec4<Real>(1e-37);
    var sum = vec4<Real>();
    for (var first = start; first < end; first += 64u) {
        var run_sum = vec4<Real>();
        for (var depth = first; depth < min(first + 64u, end); depth += 4u) {
            let values = by_depth(x, fetch(x, depth, 1u, 4u * quad));
            let left = Block(difference(values[0], depth, quad), difference(values[1], depth + 1u, quad), difference(values[2], depth + 2u, quad), difference(values[3], depth + 3u, quad));
            let old_unit = to_unit(largest);
            largest = max(largest, max(max(abs(left[0]), abs(left[1])), max(abs(left[2]), abs(left[3]))));
            let unit = to_unit(largest);
            let change = squared(unit, 1.0 / old_unit);
            sum *= change;
            run_sum = run_sum * change + squared(left[0], unit) + squared(left[1], unit) + squared(left[2], unit) + squared(left[3], unit);
        }
        sum += run_sum;
    }
    check_result(sum);
    report_non_finite();
    result[2u * slab * quads + quad] = to_unit(largest);
    result[(2u * slab + 1u) * quads + quad] = sum;
}

// The min keeps a compiler from squaring each factor first, which would overflow.
fn squared(values: vec4<Real>, unit: vec4<Real>) -> vec4<Real> {
    let scaled = min(abs(values * unit), vec4(LARGEST));
    return scaled * scaled;
}
