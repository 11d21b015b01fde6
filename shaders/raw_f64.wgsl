// f64 values are loaded as they are, since WGSL cannot make one from its bits.

alias Raw = f64;

fn is_raw_finite(values: vec4<Raw>) -> bool {
    return is_finite(values);
}

fn to_real(values: vec4<Raw>) -> vec4<Real> {
    return values;
}
