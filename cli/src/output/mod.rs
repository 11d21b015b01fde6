//! What the commands write and print.

mod earlier;
mod feature_tables;
mod files;
mod grid;
pub mod interrupt;
mod monitor;
mod outliers;
mod parquet;
mod pictures;
mod progress;
mod report;
mod rows;
mod summary;
mod survey;

use std::io::{self, Write};

pub use earlier::Product;
pub use feature_tables::write_feature_table;
pub use files::{Output, Outputs, is_stdout};
pub use grid::{Grid, significant};
pub use monitor::{Alarm, Monitor};
pub use pictures::{Pictures, Subjects};
pub use progress::Progress;
pub use report::report;
pub use rows::{Number, RowWriter};
pub use summary::{Summary, component_name, feature_names};
pub use survey::Survey;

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
