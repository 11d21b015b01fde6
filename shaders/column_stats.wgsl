// Each column's extremes, and the weighted sums of z and z², where z = x·scale − anchor. Rows are
// the operand's depth, and columns its lanes. If rows have weights, `row_factors` holds them, and
// then the place of the heaviest row in each slab.
//
// A workgroup owns a few quads of columns over one slab of rows. A first sweep, over all the rows
// or a sample, finds an anchor near the mean and a scale that keeps z² in range. The second sweep
// reads every row. The host merges the slabs' records in f64.

struct Params {
    x: Operand,
    // The quads that a workgroup owns: a power of two.
    quads: u32,
    slab_depth: u32,
    // The first sweep takes every so-many-th of a thread's rows.
    sample_step: u32,
    unused: u32,
}

struct Record {
    scale: vec4<Real>,
    anchor: vec4<Real>,
    sum: vec4<Real>,
    squares: vec4<Real>,
    least: vec4<Real>,
    greatest: vec4<Real>,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(6) var<storage, read_write> records: array<Record>;

var<workgroup> shared_values: array<vec4<Real>, THREADS>;

const SUM = 0u;
const MAX = 1u;

// The threads that share a quad of columns, and one's place among them.
struct Team {
    size: u32,
    quad: u32,
    member: u32,
}

// Combines the team's values pairwise, and gives each member the result.
fn across(team: Team, operation: u32, value: vec4<Real>) -> vec4<Real> {
    let first = team.quad * team.size;
    let own = first + team.member;
    shared_values[own] = value;
    for (var half = THREADS / params.quads / 2u; half > 0u; half /= 2u) {
        workgroupBarrier();
        if team.member < half {
            let ours = shared_values[own];
            let theirs = shared_values[own + half];
            shared_values[own] = select(ours + theirs, max(ours, theirs), operation == MAX);
        }
    }
    workgroupBarrier();
    let result = shared_values[first];
    workgroupBarrier();
    return result;
}

fn rescaled(values: vec4<Real>, old_unit: vec4<Real>, unit: vec4<Real>) -> vec4<Real> {
    return values * (unit / old_unit);
}

fn run(group: u32, thread: u32) {
    let x = params.x;
    let all_quads = div_ceil(x.lanes, 4u);
    let groups_a_slab = div_ceil(all_quads, params.quads);
    let slab = group / groups_a_slab;
    let start = slab * params.slab_depth;
    let end = min(start + params.slab_depth, x.depth);

    // Adjacent threads load adjacent memory, whichever way the data lies.
    let size = THREADS / params.quads;
    var team = Team(size, thread / size, thread % size);
    if x.lane_stride == 1u {
        team = Team(size, thread % params.quads, thread / params.quads);
    }
    let quad = group % groups_a_slab * params.quads + team.quad;
    // Rows without weight are read as the heaviest one, so that they change no extreme.
    var heaviest = start;
    if has_weights(x) {
        heaviest += u32(row_factors[x.depth + slab]);
    }
    let first_row = checked(load_quad(x, heaviest, 4u * quad));

    // Deviations are kept in the unit of the largest value so far, so that no sum overflows.
    var magnitude = abs(first_row);
    var deviations = vec4<Real>();
    var sampled = vec4<Real>();
    for (var row = start + team.member; row < end; row += size * params.sample_step) {
        let weight = row_factor(x, row);
        let values = checked(load_quad(x, select(heaviest, row, weight > 0.0), 4u * quad));
        let old_unit = to_unit(magnitude);
        magnitude = max(magnitude, abs(values));
        let unit = to_unit(magnitude);
        deviations = rescaled(deviations, old_unit, unit) + weight * (values * unit - first_row * unit);
        sampled += weight;
    }
    let scale = to_unit(across(team, MAX, magnitude));
    let deviation = across(team, SUM, rescaled(deviations, to_unit(magnitude), scale));
    let anchor = first_row * scale + deviation / max(across(team, SUM, sampled), vec4<Real>(1.0));

    let terms = Terms(scale, anchor, vec4<Real>(), vec4<Real>(1.0));
    var record = Record(scale, anchor, vec4<Real>(), vec4<Real>(), first_row, first_row);
    for (var first = start + team.member; first < end; first += 64u * size) {
        var sum = vec4<Real>();
        var squares = vec4<Real>();
        for (var row = first; row < min(first + 64u * size, end); row += size) {
            let weight = row_factor(x, row);
            let values = checked(load_quad(x, select(heaviest, row, weight > 0.0), 4u * quad));
            let z = standardized(values, terms);
            sum += weight * z;
            squares += weight * z * z;
            record.least = min(record.least, values);
            record.greatest = max(record.greatest, values);
        }
        record.sum += sum;
        record.squares += squares;
    }
    report_non_finite();

    record.sum = across(team, SUM, record.sum);
    record.squares = across(team, SUM, record.squares);
    record.least = -across(team, MAX, -record.least);
    record.greatest = across(team, MAX, record.greatest);
    if team.member == 0u && quad < all_quads {
        records[slab * all_quads + quad] = record;
    }
}
