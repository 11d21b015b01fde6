// f64 arithmetic, for adapters that have it.

alias Real = f64;

const LARGEST: Real = 1.797e308lf;

// An f64's bits are out of reach, but any finite one can be scaled into f32's range.
fn is_finite(values: vec4<Real>) -> bool {
    return are_bits_finite(bitcast<vec4<u32>>(vec4<f32>(values * 1e-280lf)));
}

// Squares of all supported spreads fit f64 as they are.
fn to_unit(magnitudes: vec4<Real>) -> vec4<Real> {
    return vec4<Real>(1.0);
}
