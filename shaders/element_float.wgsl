// Data with one `Raw` a value. Both bindings hold the same bytes.

@group(0) @binding(1) var<storage> elements: array<Raw>;
@group(0) @binding(2) var<storage> quads: array<vec4<Raw>>;

fn load(index: u32) -> Raw {
    return elements[index];
}

// Four adjacent values, from a multiple of 4 on.
fn load_aligned(index: u32) -> vec4<Raw> {
    return quads[index / 4u];
}
