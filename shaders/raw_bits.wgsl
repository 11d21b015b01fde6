// Values are loaded as the bits of an f32. Compilers assume that no float is NaN and may drop a test
// of one, but they can assume nothing of an integer.

alias Raw = u32;

fn is_raw_finite(bits: vec4<Raw>) -> bool {
    return !IS_FLOAT || are_bits_finite(bits);
}

fn to_real(bits: vec4<Raw>) -> vec4<Real> {
    return vec4<Real>(bitcast<vec4<f32>>(bits));
}
