//! What the commands write and print.

mod earlier;
mod files;
mod grid;
pub mod interrupt;
mod parquet;
mod pictures;
mod progress;
mod report;
mod rows;
mod summary;

use std::io::{self, Write};

pub use earlier::Product;
pub use files::{Output, Outputs, is_stdout};
pub use grid::{Grid, significant};
pub use pictures::{Pictures, Points};
pub use progress::Progress;
pub use report::report;
pub use rows::{Number, RowWriter};
pub use summary::{Summary, component_name, feature_names, largest};

pub fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Text from a file must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn note(message: &str) {
    _ = writeln!(io::stderr(), "note: {}", printable(message));
}
