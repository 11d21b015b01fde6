// The entry point of every kernel, which supplies `run`. The workgroups are a flat list, folded in
// two axes to fit the dispatch limit.

const THREADS = 256u;

// The width is a parameter because on DX12 `num_workgroups` is easily mistranslated.
struct Grid {
    width: u32,
    groups: u32,
    ticket: u32,
    unused: u32,
}

// It goes to the host with every result.
struct Status {
    // Metal reports a killed dispatch as a success, so the host checks that each workgroup signed.
    receipt: atomic<u32>,
    saw_non_finite: atomic<u32>,
}

@group(0) @binding(7) var<storage, read_write> status: Status;
@group(0) @binding(8) var<uniform> grid: Grid;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let group = id.y * grid.width + id.x;
    if group < grid.groups {
        run(group, thread);
        if thread == 0u {
            // If each workgroup comes once, these add up to groups² + 1, which never wraps round to 0.
            atomicAdd(&status.receipt, grid.ticket * (2u * group + select(1u, 2u, group == 0u)));
        }
    }
}

fn div_ceil(count: u32, step: u32) -> u32 {
    return (count + step - 1u) / step;
}

fn are_bits_finite(bits: vec4<u32>) -> bool {
    return all((bits & vec4(0x7f800000u)) != vec4(0x7f800000u));
}
