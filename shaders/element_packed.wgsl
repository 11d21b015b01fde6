// Data of 2, 8 or 16 `BITS` a value, cut out of words so that no optional feature is needed.
// The values are bf16 if `IS_BFLOAT`, or else f16 if `IS_FLOAT`, and otherwise integers, with a sign if `IS_SIGNED`.

@group(0) @binding(1) var<storage> words: array<u32>;

const IN_A_WORD = 32u / BITS;

fn unpack(word: u32, position: u32) -> Raw {
    let bits = extractBits(word, position * BITS, BITS);
    if IS_BFLOAT {
        return bits << 16u;
    }
    if IS_FLOAT {
        return from_half(bits);
    }
    if IS_SIGNED {
        return bitcast<u32>(f32(extractBits(bitcast<i32>(word), position * BITS, BITS)));
    }
    return bitcast<u32>(f32(bits));
}

// The built-in unpack2x16float may flush subnormals, and leaves NaN undefined.
fn from_half(bits: u32) -> Raw {
    let magnitude = bits & 0x7fffu;
    let exponent_bias = select(112u, 224u, magnitude >= 0x7c00u) << 23u;
    let subnormal = bitcast<u32>(f32(magnitude) * 0x1p-24f);
    let unsigned_bits = select((magnitude << 13u) + exponent_bias, subnormal, magnitude < 0x400u);
    return unsigned_bits | ((bits & 0x8000u) << 16u);
}

fn load(index: u32) -> Raw {
    return unpack(words[index / IN_A_WORD], index % IN_A_WORD);
}

// Four adjacent values, from a multiple of 4 on.
fn load_aligned(index: u32) -> vec4<Raw> {
    let first = words[index / IN_A_WORD];
    let last = words[(index + 3u) / IN_A_WORD];
    let at = (select(0u, index, IN_A_WORD > 4u) + vec4(0u, 1u, 2u, 3u)) % IN_A_WORD;
    return vec4(unpack(first, at.x), unpack(first, at.y), unpack(last, at.z), unpack(last, at.w));
}
