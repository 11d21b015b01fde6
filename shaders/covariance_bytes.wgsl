// The sums of covariance.wgsl for 8-bit integers with no row weights, by exact integer arithmetic.
//
// A word holds a lane's values at four depths, so one instruction adds four products. A slab's sums
// fit 32 bits. They are centred on whole numbers, still exactly, and only then standardized.

const_assert LAYERS == 1u && A_BLOCKS == 1u && BITS == 8u;
const WORDS = STAGE / 4u;
// What makes the values unsigned.
const LIFT = select(0i, 128i, IS_SIGNED);

var<workgroup> staged_words: array<vec4<u32>, 2u * WORDS * A_PITCH>;

// Four lanes, each of whose standardized values is step·(lifted value − centre) + rest.
struct Side {
    centre: vec4<i32>,
    step: vec4<Real>,
    rest: vec4<Real>,
    // Of the lifted values, less the centre, over the slab.
    total: vec4<i32>,
}

fn lifted(values: vec4<f32>, counts: bool) -> vec4<u32> {
    return select(vec4(0u), vec4<u32>(vec4<i32>(values) + LIFT), counts);
}

fn dots(a: vec4<u32>, b: u32) -> vec4<u32> {
    return vec4(dot4U8Packed(a.x, b), dot4U8Packed(a.y, b), dot4U8Packed(a.z, b), dot4U8Packed(a.w, b));
}

fn to_words(x: Operand, loader: Loader, depth: u32, fetched: Fetched) -> vec4<u32> {
    var values = mat4x4(
        bitcast<vec4<f32>>(fetched.first),
        bitcast<vec4<f32>>(fetched.second),
        bitcast<vec4<f32>>(fetched.third),
        bitcast<vec4<f32>>(fetched.fourth),
    );
    if x.vectors == ALONG_DEPTH {
        values = transpose(values);
    }
    let counts = depth + loader.depth + loader.step * vec4(0u, 1u, 2u, 3u) < vec4(x.depth);
    let low = lifted(values[0], counts.x) | (lifted(values[1], counts.y) << vec4(8u));
    return low | (lifted(values[2], counts.z) << vec4(16u)) | (lifted(values[3], counts.w) << vec4(24u));
}

// For the quad at `place` in `staged_words`, which by now holds the loaders' totals.
fn side_of(x: Operand, lane: u32, place: u32, rows: i32) -> Side {
    var total = vec4(0u);
    for (var word = 0u; word < WORDS; word++) {
        total += staged_words[place + word * A_PITCH];
    }
    let terms = terms_of(x, quad_of_lanes(x, lane));
    let mean = round(vec4<f32>(terms.high) / max(vec4<f32>(terms.prescale), vec4(1e-30)));
    let centre = vec4<i32>(mean) + LIFT;
    let rest = ((vec4<Real>(mean) * terms.prescale - terms.high) - terms.low) * terms.gain;
    return Side(centre, terms.prescale * terms.gain, rest, vec4<i32>(total) - rows * centre);
}

// The column for the first lane of `b`.
fn standardized_sums(products: vec4<u32>, a: Side, b: Side, rows: i32) -> vec4<Real> {
    let centred = vec4<i32>(products) - a.centre * b.total.x - (a.total + rows * a.centre) * b.centre.x;
    let of_a = a.step * vec4<Real>(a.total) + a.rest * Real(rows);
    return (a.step * vec4<Real>(centred) + a.rest * Real(b.total.x)) * b.step.x + of_a * b.rest.x;
}

// Brings the next lane to the front. An index would take the values out of the registers.
fn turned(side: Side) -> Side {
    return Side(side.centre.yzwx, side.step.yzwx, side.rest.yzwx, side.total.yzwx);
}

fn sums_of(x: Operand, loader: Loader, seat: Seat, slab: Slab) -> Blocks {
    const SECOND_HALF = WORDS * A_PITCH;
    let own_word = select(loader.depth, loader.depth / 4u, x.vectors == ALONG_DEPTH);
    let own = loader.place % B_START + select(0u, SECOND_HALF, loader.place >= B_START) + own_word * A_PITCH;
    let b_start = select(SECOND_HALF, 0u, slab.is_diagonal) + seat.b;

    var next = fetch_stage(x, loader, slab.start);
    var total = vec4(0u);
    var first = vec4(0u);
    var second = vec4(0u);
    var third = vec4(0u);
    var fourth = vec4(0u);
    for (var depth = slab.start; depth < slab.end; depth += STAGE) {
        if loader.is_active {
            let own_words = to_words(x, loader, depth, next);
            staged_words[own] = own_words;
            total += dots(own_words, 0x01010101u);
        }
        next = fetch_stage(x, loader, depth + STAGE);
        workgroupBarrier();
        for (var word = 0u; word < WORDS; word++) {
            let a = staged_words[seat.a + word * A_PITCH];
            let b = staged_words[b_start + word * A_PITCH];
            first += dots(a, b.x);
            second += dots(a, b.y);
            third += dots(a, b.z);
            fourth += dots(a, b.w);
        }
        workgroupBarrier();
    }
    if loader.is_active {
        staged_words[own] = total;
    }
    workgroupBarrier();

    let rows = i32(slab.end - slab.start);
    let a = side_of(x, slab.first_lanes.x + 4u * seat.a, seat.a, rows);
    let b = side_of(x, slab.first_lanes.y + 4u * seat.b, b_start, rows);
    var sums = Blocks();
    sums.a0_b0 = Block(
        standardized_sums(first, a, b, rows),
        standardized_sums(second, a, turned(b), rows),
        standardized_sums(third, a, turned(turned(b)), rows),
        standardized_sums(fourth, a, turned(turned(turned(b))), rows),
    );
    return sums;
}
