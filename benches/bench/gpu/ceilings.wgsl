// Kernels that do nothing but multiply-add, or copy.

@group(0) @binding(0) var<storage> source: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> destination: array<vec4<f32>>;

const STEPS = 512u;

// 32 multiply-adds a step, in independent chains.
@compute @workgroup_size(256)
fn multiply_add(@builtin(global_invocation_id) id: vec3<u32>) {
    let x = source[id.x];
    var sums = mat4x4(x, x.yzwx, x.zwxy, x.wxyz);
    for (var step = 0u; step < STEPS; step++) {
        sums = mat4x4(fma(sums[0], x, x), fma(sums[1], x, x), fma(sums[2], x, x), fma(sums[3], x, x));
        sums = mat4x4(fma(sums[0], x, x), fma(sums[1], x, x), fma(sums[2], x, x), fma(sums[3], x, x));
    }
    destination[id.x] = sums[0] + sums[1] + sums[2] + sums[3];
}

@compute @workgroup_size(256)
fn copy(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    for (var index = id.x; index < arrayLength(&source); index += 256u * groups.x) {
        destination[index] = source[index];
    }
}
