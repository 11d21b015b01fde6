//! The commands.

pub mod apply;
pub mod bench;
pub mod check;
pub mod devices;
pub mod fit;
mod hardware;
pub mod info;
mod projection;
mod saved;
