//! Any allocation that fails ends the command with an error, where Rust would abort.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

#[cfg(unix)]
use signal_hook::low_level::exit;
#[cfg(not(unix))]
use std::process::exit;

use crate::output::interrupt;

struct Exiting;

#[global_allocator]
static ALLOCATOR: Exiting = Exiting;

#[allow(unsafe_code, reason = "an allocator cannot be safe")]
// SAFETY: each call goes unchanged to the system's allocator, and nothing here unwinds.
unsafe impl GlobalAlloc for Exiting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        or_exit(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promised.
        or_exit(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promised.
        or_exit(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(block, layout) }
    }
}

fn or_exit(block: *mut u8, bytes: usize) -> *mut u8 {
    static IS_EXITING: AtomicBool = AtomicBool::new(false);
    if !block.is_null() {
        return block;
    }
    if IS_EXITING.swap(true, Relaxed) {
        // The first failure is being reported, unless that is what failed.
        std::thread::sleep(Duration::from_secs(2));
    } else {
        _ = writeln!(io::stderr(), "error: {}", wgpca::Error::OutOfMemory { bytes });
        interrupt::remove_unfinished();
    }
    exit(1)
}
