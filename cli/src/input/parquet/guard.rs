//! The parquet crate panics on some damaged files. Here that becomes an error.

use anyhow::{Result, bail};

use crate::input::panics::caught;

pub const DAMAGED: &str = "it is cut short or damaged, or not Parquet";

pub fn guarded<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    caught(read).unwrap_or_else(|panic| match panic.downcast_ref::<String>() {
        // zstd allocates in C, past the command's own allocator.
        Some(message) if message.contains("create zstd decompressor") => {
            bail!("not enough memory to unpack it")
        }
        _ => bail!(DAMAGED),
    })
}
