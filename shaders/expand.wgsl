// result = a dense chunk of sparse data: its stored values, and each feature's background everywhere else.
//
// The result has no gaps. A workgroup owns SPAN adjacent cells of it, which it first fills and then overwrites
// with the values that lie there. It checks its own bounds.

struct Params {
    cells: u32,
    // The feature of a cell is cell / feature_stride % features.
    feature_stride: u32,
    features: u32,
    unused: u32,
}

const SPAN = 16u * THREADS;

@group(0) @binding(0) var<uniform> params: Params;
// Each value's cell, in rising order.
@group(0) @binding(1) var<storage> places: array<u32>;
// Where each span's values start, and the last one's end.
@group(0) @binding(2) var<storage> starts: array<u32>;
@group(0) @binding(3) var<storage> background: array<Raw>;
@group(0) @binding(4) var<storage> values: array<Raw>;
@group(0) @binding(6) var<storage, read_write> result: array<Raw>;

fn run(group: u32, thread: u32) {
    let first = group * SPAN;
    for (var cell = first + thread; cell < min(first + SPAN, params.cells); cell += THREADS) {
        result[cell] = background[cell / params.feature_stride % params.features];
    }
    storageBarrier();
    for (var at = starts[group] + thread; at < starts[group + 1u]; at += THREADS) {
        result[places[at]] = values[at];
    }
}
