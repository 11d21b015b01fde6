//! The commands.

pub mod apply;
pub mod check;
pub mod devices;
pub mod fit;
pub mod info;
mod monitor;
mod projection;
mod saved;
