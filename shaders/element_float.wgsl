// Data of type `Element`, which is f32 or f64. Both bindings hold the same bytes.

@group(0) @binding(1) var<storage> elements: array<Element>;
@group(0) @binding(2) var<storage> quads: array<vec4<Element>>;

fn load(index: u32) -> Real {
    return Real(elements[index]);
}

// Four adjacent values, from a multiple of 4 on.
fn load_aligned(index: u32) -> vec4<Real> {
    return vec4<Real>(quads[index / 4u]);
}
