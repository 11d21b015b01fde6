//! What must not touch the heap, and what happens when it runs out.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use wgpca::{Backend, Error, Keep, Missing, Model, Pca, Result, Sparse, View, ViewMut};

use crate::{
    Machine,
    generate::{correlated, single, with_holes},
};

tests![one_row_allocates_nothing, a_memory_cap_gives_the_answer_or_an_error];

/// Smaller allocations always succeed.
const LEAST_REFUSED: usize = 1 << 20;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes that this thread may still take.
    static ROOM: Cell<isize> = const { Cell::new(isize::MAX / 2) };
}

#[allow(unsafe_code, reason = "an allocator cannot be safe")]
// SAFETY: each call fails, or goes unchanged to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        if layout.size() >= LEAST_REFUSED && layout.size() as isize > ROOM.get() {
            return std::ptr::null_mut();
        }
        ROOM.set(ROOM.get() - layout.size() as isize);
        // SAFETY: as the caller promised.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        ROOM.set(ROOM.get() + layout.size() as isize);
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

/// Raises the cap until `job` succeeds. An allocation that cannot fail would abort the tests.
fn assert_survives_any_cap(job: impl Fn() -> Result<Model> + Sync) {
    // faer takes its scratch once for each thread, so each try is on a new one.
    let capped = |cap: f64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.install(|| {
            ROOM.set(cap as isize);
            job()
        })
    };
    let results = std::iter::successors(Some(5e5), |cap| Some(cap + f64::max(4e6, 0.05 * cap))).map(capped);
    let mut results =
        results.enumerate().skip_while(|(_, result)| matches!(result, Err(Error::OutOfMemory { .. })));
    let (refusals, model) = results.next().unwrap();
    assert!(refusals > 0);
    assert_eq!(model.unwrap().components(), job().unwrap().components());
}

fn a_memory_cap_gives_the_answer_or_an_error(machine: &Machine) {
    let [tall, wide, very_wide] =
        [(900, 600), (400, 4_000), (6, 100_000)].map(|(n, d)| single(&correlated(n, d, 2)));
    for (x, keep) in [(&tall, 4), (&tall, 600), (&wide, 4), (&wide, 300), (&very_wide, 3)] {
        assert_survives_any_cap(|| Ok(machine.pca(keep).fit_transform(x)?.0));
    }
    assert_survives_any_cap(|| machine.pca(Keep::Variance(0.6)).fit(&tall));
    assert_survives_any_cap(|| machine.pca(4).fit_batches(600, |stream| stream.push(&tall)));
    let holed = with_holes(&correlated(40_000, 20, 3), 0.3);
    assert_survives_any_cap(|| Ok(machine.pca(2).missing(Missing::Mean).fit_transform(&holed)?.0));

    let (n, d) = (30_000, 20_000);
    let (starts, columns): (Vec<_>, Vec<_>) = ((0..=n).collect(), (0..n).map(|row| row % d).collect());
    let values: Vec<f32> = (0..n).map(|row| 1.0 / (1 + row) as f32).collect();
    let sparse = Sparse::csr(n, d, &starts, &columns, &values).unwrap();
    assert_survives_any_cap(|| machine.centred(3).fit(&sparse));

    let (model, x) = (machine.pca(5).fit(&very_wide).unwrap(), very_wide);
    assert_survives_any_cap(|| {
        let model = Model::from_bytes(&model.to_bytes()?)?.truncate(4)?;
        model.reconstruct(&x).map(|_| model)
    });
}
