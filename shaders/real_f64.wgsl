// f64 arithmetic, for adapters that have it.

alias Real = f64;

const LOWEST: Real = -1.79e308lf;

// An f64's bits are out of reach, but any finite one can be scaled into f32's range.
fn is_finite(values: vec4<Real>) -> bool {
    let exponents = bitcast<vec4<u32>>(vec4<f32>(values * 1e-280lf)) & vec4(0x7f800000u);
    return all(exponents != vec4(0x7f800000u));
}

// Squares of all supported spreads fit f64 as they are.
fn to_unit(magnitudes: vec4<Real>) -> vec4<Real> {
    return vec4<Real>(1.0);
}
