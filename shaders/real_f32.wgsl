// f32 arithmetic: the portable kernels.

alias Real = f32;

const LARGEST: Real = 0x1.fffffcp127;

fn is_finite(values: vec4<Real>) -> bool {
    return are_bits_finite(bitcast<vec4<u32>>(values));
}

// Powers of two that bring `magnitudes` to about 1, so that squares stay in range.
fn to_unit(magnitudes: vec4<Real>) -> vec4<Real> {
    let exponents = min(bitcast<vec4<u32>>(magnitudes) >> vec4(23u), vec4(253u));
    return select(bitcast<vec4<f32>>((254u - exponents) << vec4(23u)), vec4(1.0), exponents == vec4(0u));
}
