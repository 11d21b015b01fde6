// Every kernel runs a flat list of workgroups, folded in two axes to fit the dispatch limit.
// The fold may add a few, which must return at once.

const THREADS = 256u;

struct Invocation {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
}

fn group_index(invocation: Invocation) -> u32 {
    return invocation.group.y * invocation.groups.x + invocation.group.x;
}

fn div_ceil(count: u32, step: u32) -> u32 {
    return (count + step - 1u) / step;
}
