//! Under a cap on address space (`ulimit -v`), threads could reserve all of it before any work is done.

use super::faer_scratch;

/// A stack, and the arena that glibc's allocator reserves. A thread that gets no arena runs very slowly.
const BYTES_A_THREAD: usize = (2 + 64) << 20;

/// How many more threads fit in half of the address space that is left.
pub fn threads_with_room() -> usize {
    let bytes_a_thread = || BYTES_A_THREAD + faer_scratch::values() * size_of::<f64>();
    address_space_left().map_or(usize::MAX, |left| left / 2 / bytes_a_thread())
}

/// In bytes, if there is a cap. Only Linux tells.
fn address_space_left() -> Option<usize> {
    let number_after = |name: &str, file: &str| {
        let text = std::fs::read_to_string(file).ok()?;
        text.split_once(name)?.1.split_whitespace().next()?.parse::<usize>().ok()
    };
    let cap = number_after("Max address space", "/proc/self/limits")?;
    Some(cap.saturating_sub(number_after("VmSize:", "/proc/self/status")? << 10))
}
