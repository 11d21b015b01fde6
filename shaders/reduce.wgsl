// sums[g] (+)= partials[16g] + … + partials[16g + 15], where each is an array of `len` values.
//
// A thread owns one value of one sum and adds in a fixed order, so the bits never vary.

struct Params {
    len: u32,
    partials: u32,
    // Whether to add to the sums, and not replace them.
    accumulates: u32,
    unused: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> partials: array<Real>;
@group(0) @binding(6) var<storage, read_write> sums: array<Real>;

const FAN_IN = 16u;

fn run(group: u32, thread: u32) {
    let index = group * THREADS + thread;
    let first = index / max(params.len, 1u) * FAN_IN;
    if first >= params.partials {
        return;
    }
    var sum = Real();
    for (var partial = first; partial < min(first + FAN_IN, params.partials); partial++) {
        sum += partials[partial * params.len + index % params.len];
    }
    if params.accumulates != 0u {
        sum += sums[index];
    }
    sums[index] = sum;
}
