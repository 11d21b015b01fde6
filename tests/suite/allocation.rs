//! What must not touch the heap.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use wgpca::{Backend, Pca, View, ViewMut};

use crate::{
    Machine,
    generate::{correlated, single},
};

tests![one_row_allocates_nothing];

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

#[allow(unsafe_code, reason = "an allocator cannot be safe")]
// SAFETY: each call goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promised.
        unsafe { System.dealloc(block, layout) }
    }
}

fn one_row_allocates_nothing(_: &Machine) {
    let x = single(&correlated(500, 384, 1));
    let row: Vec<f32> = x.row(0).iter().copied().collect();
    for backend in [Backend::Auto, Backend::Cpu] {
        let (model, expected) = Pca::new(64).backend(backend).fit_transform(&x).unwrap();
        let (mut scores, before) = ([0.0; 64], ALLOCATIONS.get());
        model
            .transform_into(
                &View::row_major(&row, 1, 384).unwrap(),
                &mut ViewMut::row_major(&mut scores, 1, 64).unwrap(),
            )
            .unwrap();
        assert_eq!(ALLOCATIONS.get(), before);
        approx::assert_abs_diff_eq!(&scores[..], expected.row(0).transpose().as_slice(), epsilon = 1e-4);
    }
}
