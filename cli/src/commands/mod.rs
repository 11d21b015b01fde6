//! The commands.

pub mod apply;
pub mod bench;
pub mod check;
pub mod devices;
pub mod fit;
mod hardware;
pub mod info;
mod monitor;
mod projection;
mod saved;
