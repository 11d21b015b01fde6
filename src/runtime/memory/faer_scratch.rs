//! faer reserves address space for a thread at its first product, and aborts if it cannot.

use std::{
    cell::Cell,
    fs,
    sync::{
        OnceLock,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
};

use faer::{Accum, Par, linalg::matmul::matmul};

use super::{check_room, zero_mat};
use crate::Result;

/// faer needs no scratch up to 16×16×16.
const ORDER_WITH_SCRATCH: usize = 17;
const USUAL_L3_BYTES: usize = 32 << 20;

/// Has faer take this thread's scratch now, if there is room.
pub fn reserve() -> Result<()> {
    thread_local!(static IS_RESERVED: Cell<bool> = const { Cell::new(false) });
    if !IS_RESERVED.get() {
        let square = || zero_mat(ORDER_WITH_SCRATCH, ORDER_WITH_SCRATCH);
        let (operand, mut product) = (square()?, square()?);
        let multiply = |()| matmul(&mut product, Accum::Replace, &operand, &operand, 1.0, Par::Seq);
        one_at_a_time(|| check_room(values()).map(multiply))?;
        IS_RESERVED.set(true);
    }
    Ok(())
}

/// The lock names its process, so a child that was forked while it was held is not locked out.
fn one_at_a_time<R>(task: impl FnOnce() -> R) -> R {
    static HOLDER: AtomicU32 = AtomicU32::new(0);
    let process = std::process::id();
    while HOLDER.swap(process, SeqCst) == process {
        std::thread::yield_now();
    }
    let result = task();
    HOLDER.store(0, SeqCst);
    result
}

/// Its size in f64 values: twice all the L3 caches of the machine.
pub fn values() -> usize {
    static L3_BYTES: OnceLock<usize> = OnceLock::new();
    2 * L3_BYTES.get_or_init(|| USUAL_L3_BYTES.max((0..).map_while(share_of_l3).sum())) / size_of::<f64>()
}

/// In bytes. Only Linux tells.
fn share_of_l3(cpu: usize) -> Option<usize> {
    let read =
        |name| fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/cache/index3/{name}")).ok();
    let kibibytes: usize = read("size")?.trim_end().strip_suffix('K')?.parse().ok()?;
    let sharers: u32 =
        read("shared_cpu_map")?.chars().filter_map(|digit| digit.to_digit(16)).map(u32::count_ones).sum();
    (kibibytes << 10).checked_div(sharers as usize)
}
