// An ellipse with the half-axes 4 and 2, tilted out of the xy plane. Its variances are 8 and 2.

const POINTS = 65536.0;

@group(0) @binding(0) var<storage, read_write> points: array<array<f32, 3>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let angle = radians(360.0) * f32(id.x) / POINTS;
    let point = 4.0 * cos(angle) * vec3(0.6, 0.0, 0.8) + 2.0 * sin(angle) * vec3(0.0, 1.0, 0.0);
    points[id.x] = array(point.x, point.y, point.z);
}
