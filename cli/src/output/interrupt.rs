//! Removes temporary files when the command is interrupted.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

/// The files to remove. An interrupt waits while the list is held.
pub fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    #[cfg(unix)]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        WATCH.call_once(watch);
    }
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A hang-up is left alone, so that `nohup` works.
#[cfg(unix)]
fn watch() {
    use signal_hook::{consts, iterator::Signals, low_level::emulate_default_handler};

    // Without this the earlier files are just as safe, and only a temporary one stays.
    let Ok(mut signals) = Signals::new([consts::SIGINT, consts::SIGTERM]) else { return };
    std::thread::spawn(move || {
        for signal in &mut signals {
            let paths = unfinished();
            paths.iter().for_each(|path| _ = std::fs::remove_file(path));
            _ = emulate_default_handler(signal);
        }
    });
}
