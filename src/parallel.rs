//! Work is cut by its size alone, never by the number of threads, so results keep the same bits.
//! Nothing else may reach rayon's current pool, so that [`Threads`] governs all the work.

use std::{
    cell::RefCell,
    num::NonZeroUsize,
    ops::Range,
    sync::{Arc, OnceLock},
};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::{Result, data::CellsMut};

/// Threads to use in place of rayon's global pool, which has a fixed size and hangs after `fork`.
///
/// Unlike under `ThreadPool::install`, a call stays on its own thread until it has work to share,
/// and only then are the threads started. Clones share them.
///
/// ```
/// let x = nalgebra::dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0_f32];
/// let model = wgpca::Threads::new(2.try_into()?).run(|| wgpca::Pca::new(1).fit(&x))?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Threads {
    count: NonZeroUsize,
    pool: Arc<OnceLock<Option<ThreadPool>>>,
}

thread_local! {
    static CURRENT: RefCell<Option<Threads>> = const { RefCell::new(None) };
}

impl Threads {
    /// With a `count` of 1, or if the system refuses to start them, each caller does its own work.
    pub fn new(count: NonZeroUsize) -> Self {
        Self { count, pool: Arc::default() }
    }

    /// How many there are.
    pub fn count(&self) -> NonZeroUsize {
        self.count
    }

    /// Runs `job` here, with the parallel parts of its calls to this crate on these threads.
    pub fn run<R>(&self, job: impl FnOnce() -> R) -> R {
        struct Restore(Option<Threads>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        job()
    }

    fn pool(&self) -> Option<&ThreadPool> {
        let builder = ThreadPoolBuilder::new().num_threads(self.count.get()).thread_name(|_| "wgpca".into());
        self.pool.get_or_init(|| (self.count.get() > 1).then(|| builder.build().ok()).flatten()).as_ref()
    }
}

/// How many threads the current call may use.
pub fn thread_count() -> NonZeroUsize {
    let of_rayon = || rayon::current_num_threads().try_into().unwrap_or(NonZeroUsize::MIN);
    CURRENT.with_borrow(|threads| threads.as_ref().map(Threads::count)).unwrap_or_else(of_rayon)
}

/// A pool that nothing else shares, within the same limit on threads and at most this large.
pub fn own_pool(most: usize) -> Option<ThreadPool> {
    ThreadPoolBuilder::new().num_threads(most.min(thread_count().get())).build().ok()
}

/// Runs `job` where rayon would use the right threads, and tells it whether it may call rayon.
fn share<R: Send>(is_worth_it: bool, job: impl FnOnce(bool) -> R + Send) -> R {
    if !is_worth_it {
        return job(false);
    }
    match CURRENT.with_borrow(Clone::clone).as_ref().map(Threads::pool) {
        None => job(true),
        Some(None) => job(false),
        Some(Some(pool)) => pool.install(|| job(true)),
    }
}

fn join<R: Send>(
    in_parallel: bool,
    first: impl FnOnce() -> R + Send,
    second: impl FnOnce() -> R + Send,
) -> (R, R) {
    share(in_parallel, |shared| if shared { rayon::join(first, second) } else { (first(), second()) })
}

/// Computes `leaf` on each step of `range`, and merges the results up a fixed binary tree.
pub fn tree_reduce<R: Send>(
    range: Range<usize>,
    step: usize,
    in_parallel: bool,
    leaf: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: &(dyn Fn(&mut R, R) + Sync),
) -> R {
    if range.len() <= step {
        return leaf(range);
    }
    let middle = range.start + range.len().div_ceil(step) / 2 * step;
    let half = |range| move || tree_reduce(range, step, in_parallel, leaf, merge);
    let (mut first, second) = join(in_parallel, half(range.start..middle), half(middle..range.end));
    merge(&mut first, second);
    first
}

/// Runs `task` on each item. Small jobs pass `false`, and never wake a thread.
pub fn for_each<T: Send>(items: &mut [T], in_parallel: bool, task: impl Fn(&mut T) + Sync) {
    share(in_parallel && items.len() > 1, |shared| match shared {
        true => items.par_iter_mut().with_max_len(1).for_each(&task),
        false => items.iter_mut().for_each(&task),
    });
}

/// Runs `task` in parallel on each `step` rows of `output`, with the index of the first.
pub fn split_rows(
    output: CellsMut<'_>,
    first_row: usize,
    step: usize,
    task: &(dyn Fn(usize, CellsMut<'_>) -> Result<()> + Sync),
) -> Result<()> {
    let rows = output.as_cells().shape().rows;
    if rows <= step {
        return task(first_row, output);
    }
    let middle = rows.div_ceil(step) / 2 * step;
    let (above, below) = output.split_at_row(middle);
    let half = |half, first_row| move || split_rows(half, first_row, step, task);
    let (above, below) = join(true, half(above, first_row), half(below, first_row + middle));
    above.and(below)
}

/// Runs `task` on each item in parallel, until one fails.
pub fn try_for_each<T: Send>(items: &mut [T], task: impl Fn(&mut T) -> Result<()> + Sync) -> Result<()> {
    share(items.len() > 1, |shared| match shared {
        true => items.par_iter_mut().try_for_each(&task),
        false => items.iter_mut().try_for_each(&task),
    })
}

/// Collects `task` of each item, in order. A thread takes at least `fewest` items at a time.
pub fn map<T: Send, R: Send, C: FromIterator<R> + FromParallelIterator<R> + Send>(
    items: Vec<T>,
    fewest: usize,
    task: impl Fn(T) -> R + Sync,
) -> C {
    share(items.len() > fewest.max(1), |shared| match shared {
        true => items.into_par_iter().with_min_len(fewest).map(&task).collect(),
        false => items.into_iter().map(&task).collect(),
    })
}
