//! Removes temporary files when the command is cut short.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The files to remove. An interrupt waits while the list is held.
pub fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    #[cfg(unix)]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        WATCH.call_once(watch);
    }
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It never waits, since the caller's own thread may hold the list.
pub fn remove_unfinished() {
    _ = PATHS.try_lock().map(|paths| remove(&paths));
}

fn remove(paths: &[PathBuf]) {
    paths.iter().for_each(|path| _ = std::fs::remove_file(path));
}

/// If this fails, the earlier files are just as safe, and only a temporary one stays.
#[cfg(unix)]
fn watch() {
    use signal_hook::{consts::*, iterator::Signals, low_level::emulate_default_handler};

    let (starting, started) = std::sync::mpsc::channel::<()>();
    _ = std::thread::Builder::new().spawn(move || {
        let watched = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|&signal| !is_ignored(signal));
        let Ok(mut signals) = Signals::new(watched) else { return };
        drop(starting);
        for signal in &mut signals {
            let paths = unfinished();
            remove(&paths);
            _ = emulate_default_handler(signal);
        }
    });
    _ = started.recv();
}

/// `nohup`, and a script's `&`, start the command with signals ignored, and so they must stay.
#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe interface asks for a signal's action")]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the present one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
