//! Work is cut by its size alone, never by the number of threads, so results keep the same bits.
//! Nothing else may reach rayon's current pool, so that [`Threads`] governs all the work.

use std::{
    cell::RefCell,
    error::Error,
    num::NonZeroUsize,
    ops::Range,
    sync::{Arc, OnceLock},
};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::{Result, runtime::memory::threads_with_room};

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
    /// Under a cap on address space, only as many start as fit in half of what is left.
    pub fn new(count: NonZeroUsize) -> Self {
        Self { count, pool: Arc::default() }
    }

    /// Starts rayon's global pool as the first large call would, and tells whether it may be used. Left
    /// to itself, rayon ignores a cap on address space, and panics if the system refuses its threads.
    pub fn start_global_pool() -> bool {
        static IS_USABLE: OnceLock<bool> = OnceLock::new();
        *IS_USABLE.get_or_init(|| {
            let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
            let wanted =
                asked.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
            let room = threads_with_room();
            let start = || ThreadPoolBuilder::new().num_threads(wanted.min(room)).build_global();
            // A refusal has a source, unlike the error for a pool that is there already.
            room > 1 && start().err().is_none_or(|error| error.source().is_none())
        })
    }

    /// How many were asked for.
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
        self.pool.get_or_init(|| new_pool(2, self.count.get())).as_ref()
    }
}

/// How many threads the current call may use.
pub fn thread_count() -> NonZeroUsize {
    let of_rayon = || {
        let count = if has_rayon_pool() { rayon::current_num_threads() } else { 1 };
        count.try_into().unwrap_or(NonZeroUsize::MIN)
    };
    CURRENT.with_borrow(|threads| threads.as_ref().map(Threads::count)).unwrap_or_else(of_rayon)
}

/// A pool that nothing else shares, within the same limit on threads and at most this large.
pub fn own_pool(most: usize) -> Option<ThreadPool> {
    new_pool(1, most.min(thread_count().get()))
}

/// Returns once all its threads are running.
fn new_pool(least: usize, most: usize) -> Option<ThreadPool> {
    let count = Some(most.min(threads_with_room())).filter(|&count| count >= least)?;
    let pool = ThreadPoolBuilder::new().num_threads(count).thread_name(|_| "wgpca".into()).build().ok()?;
    pool.broadcast(|_| ());
    Some(pool)
}

fn has_rayon_pool() -> bool {
    rayon::current_thread_index().is_some() || Threads::start_global_pool()
}

/// A thread takes address space as it starts, so a large job starts them before it checks for room.
pub fn start_threads() {
    if CURRENT.with_borrow(|threads| threads.as_ref().map(|threads| _ = threads.pool())).is_none() {
        has_rayon_pool();
    }
}

/// Runs `job` where rayon would use the right threads, and tells it whether it may call rayon.
fn share<R: Send>(is_worth_it: bool, job: impl FnOnce(bool) -> R + Send) -> R {
    if !is_worth_it {
        return job(false);
    }
    match CURRENT.with_borrow(Clone::clone).as_ref().map(Threads::pool) {
        None => job(has_rayon_pool()),
        Some(None) => job(false),
        Some(Some(pool)) => pool.install(|| job(true)),
    }
}

/// Runs two tasks, at once if that is worth waking a thread.
pub fn join<R: Send>(
    in_parallel: bool,
    first: impl FnOnce() -> R + Send,
    second: impl FnOnce() -> R + Send,
) -> (R, R) {
    share(in_parallel, |shared| if shared { rayon::join(first, second) } else { (first(), second()) })
}

/// Runs `here` on this thread, while another runs `aside` if that is worth waking it.
pub fn beside<A: Send, H>(
    in_parallel: bool,
    aside: impl FnOnce() -> A + Send,
    here: impl FnOnce() -> H,
) -> (A, H) {
    let (mut of_aside, threads) = (None, CURRENT.with_borrow(Clone::clone));
    let aside = || of_aside = Some(aside());
    let of_here = match in_parallel.then(|| threads.as_ref().map(Threads::pool)) {
        Some(Some(Some(pool))) => pool.in_place_scope(|scope| (scope.spawn(|_| aside()), here()).1),
        Some(None) if has_rayon_pool() => rayon::in_place_scope(|scope| (scope.spawn(|_| aside()), here()).1),
        _ => (aside(), here()).1,
    };
    (of_aside.expect("a scope waits for its tasks"), of_here)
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

/// The same, for leaves that can fail.
pub fn try_tree_reduce<R: Send>(
    range: Range<usize>,
    step: usize,
    in_parallel: bool,
    leaf: &(dyn Fn(Range<usize>) -> Result<R> + Sync),
    merge: &(dyn Fn(&mut R, R) + Sync),
) -> Result<R> {
    tree_reduce(range, step, in_parallel, leaf, &|first, second| match (first.as_mut(), second) {
        (Ok(first), Ok(second)) => merge(first, second),
        (Ok(_), failure) => *first = failure,
        (Err(_), _) => {}
    })
}

/// Runs `task` on each item. Small jobs pass `false`, and never wake a thread.
pub fn for_each<T: Send>(items: &mut [T], in_parallel: bool, task: impl Fn(&mut T) + Sync) {
    share(in_parallel && items.len() > 1, |shared| match shared {
        true => items.par_iter_mut().with_max_len(1).for_each(&task),
        false => items.iter_mut().for_each(&task),
    });
}

/// The same, until one fails.
pub fn try_for_each<T: Send>(
    items: &mut [T],
    in_parallel: bool,
    task: impl Fn(&mut T) -> Result<()> + Sync,
) -> Result<()> {
    share(in_parallel && items.len() > 1, |shared| match shared {
        true => items.par_iter_mut().try_for_each(&task),
        false => items.iter_mut().try_for_each(&task),
    })
}

/// Collects `task` of each item, in order. A thread takes at least `fewest` items at a time.
pub fn map_in_parallel<T: Send, R: Send, C: FromIterator<R> + FromParallelIterator<R> + Send>(
    items: Vec<T>,
    fewest: usize,
    task: impl Fn(T) -> R + Sync,
) -> C {
    share(items.len() > fewest.max(1), |shared| match shared {
        true => items.into_par_iter().with_min_len(fewest).map(&task).collect(),
        false => items.into_iter().map(&task).collect(),
    })
}
