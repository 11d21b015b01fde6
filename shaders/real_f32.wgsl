// f32 arithmetic: the portable kernels.

alias Real = f32;

const LOWEST: Real = -3.4e38;

// By the bits, since compilers assume that no value is NaN.
fn is_finite(values: vec4<Real>) -> bool {
    let exponents = bitcast<vec4<u32>>(values) & vec4(0x7f800000u);
    return all(exponents != vec4(0x7f800000u));
}

// Powers of two that bring `magnitudes` to about 1, so that squares stay in range.
fn to_unit(magnitudes: vec4<Real>) -> vec4<Real> {
    let exponents = min(bitcast<vec4<u32>>(magnitudes) >> vec4(23u), vec4(253u));
    return select(bitcast<vec4<f32>>((254u - exponents) << vec4(23u)), vec4(1.0), exponents == vec4(0u));
}
