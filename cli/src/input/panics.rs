//! Other crates' readers may panic on a damaged file.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Once,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

/// A panic is returned, and not printed.
pub fn caught<T>(read: impl FnOnce() -> T) -> thread::Result<T> {
    static HOOK: Once = Once::new();
    static GUARDS: AtomicUsize = AtomicUsize::new(0);
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if GUARDS.load(SeqCst) == 0 {
                report(panic);
            }
        }));
    });
    GUARDS.fetch_add(1, SeqCst);
    let outcome = panic::catch_unwind(AssertUnwindSafe(read));
    GUARDS.fetch_sub(1, SeqCst);
    outcome
}
