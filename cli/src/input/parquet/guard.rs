//! The parquet crate panics on some damaged files. Here that becomes an error.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Once,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use anyhow::{Result, bail};

pub const DAMAGED: &str = "it is cut short or damaged, or not Parquet";

pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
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
    outcome.unwrap_or_else(|panic| match panic.downcast_ref::<String>() {
        // zstd allocates in C, past the command's own allocator.
        Some(message) if message.contains("create zstd decompressor") => {
            bail!("not enough memory to unpack it")
        }
        _ => bail!(DAMAGED),
    })
}
