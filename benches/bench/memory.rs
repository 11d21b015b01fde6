//! The heap that a job takes beyond its input and its scores.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    sync::atomic::{AtomicIsize, Ordering::Relaxed},
};

use wgpca::{Backend, Pca, ViewMut};

use crate::{Settings, data::WORKLOADS};

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static IN_USE: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// Counting small blocks would slow the timed benchmarks. Unaligned ones are room that is only asked for.
fn count(layout: Layout, sign: isize) {
    if layout.size() >= 4096 && layout.align() > 1 {
        let change = sign * layout.size() as isize;
        PEAK.fetch_max(IN_USE.fetch_add(change, Relaxed) + change, Relaxed);
    }
}

#[allow(unsafe_code, reason = "an allocator cannot be safe")]
// SAFETY: each call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout, 1);
        // SAFETY: as the caller promised.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(layout, -1);
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(block, layout) }
    }
}

/// The most megabytes that `job` adds at any time.
pub fn peak_megabytes<R>(job: impl FnOnce() -> R) -> f64 {
    let before = IN_USE.load(Relaxed);
    PEAK.store(before, Relaxed);
    job();
    (PEAK.load(Relaxed) - before) as f64 / 1e6
}

pub fn run(settings: &Settings) {
    println!("| Workload | Extra heap, MB | At ten times the rows |\n|---|---|---|");
    for workload in settings.select(&WORKLOADS[1..6]) {
        let [small, large] = [workload, workload.scaled(10.0)].map(|workload| {
            let (values, mut scores) = (workload.generate(), vec![0.0; workload.rows * workload.k]);
            let mut scores =
                ViewMut::row_major(&mut scores, workload.rows, workload.k).expect("the shape matches");
            let (pca, x) =
                (Pca::new(workload.k).backend(Backend::Cpu), workload.view(&values, wgpca::Layout::RowMajor));
            let mut job = || pca.fit_transform_into(&x, &mut scores).expect("the job is valid");
            // faer reserves each thread's workspace on first use.
            job();
            peak_megabytes(job)
        });
        println!("| {} | {small:.1} | {large:.1} |", workload.label());
    }
    let batch = crate::data::workload("", 1_000, 128, 16);
    let values = batch.generate();
    let [small, large] = [1_000, 10_000].map(|batches| {
        peak_megabytes(|| {
            let mut stream = Pca::new(batch.k).stream(batch.columns)?;
            (0..batches).try_for_each(|_| stream.push(&batch.view(&values, wgpca::Layout::RowMajor)))?;
            stream.finish()
        })
    });
    println!("| a stream of 1000000×128, in batches of 1000 | {small:.1} | {large:.1} |");
}
