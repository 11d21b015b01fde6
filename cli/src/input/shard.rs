//! One file of a table, whatever its format.

use anyhow::{Result, ensure};

use super::{LeftOut, Matrix, Strings, text::Notation};

pub const MOST_COLUMNS: usize = 5_000_000;

pub trait Shard {
    /// None at all if the file has no rows.
    fn columns(&self) -> &[Column];

    /// A guess, which is infinite for a pipe that has not ended.
    fn expected_rows(&self) -> f64;

    /// Hands over the rows in order, and returns those that were no samples.
    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut>;

    /// All the rows at once, if they are at hand without reading.
    fn whole(&self, _: &Selection) -> Option<Result<Rows>> {
        None
    }

    fn is_sparse(&self) -> bool {
        false
    }

    fn is_sheet(&self) -> bool {
        false
    }

    /// Whether the features come in f64.
    fn is_double(&self, _: &Selection) -> bool {
        true
    }

    /// The lines above the samples that `--label` or `--id` names, with a field for each column.
    fn lines_of_labels(&self) -> &[Strings] {
        &[]
    }

    /// How its labels write numbers.
    fn notation(&self) -> Notation {
        Notation::POINT
    }

    /// What [`Positions`] count.
    fn unit(&self) -> &'static str {
        "row"
    }

    /// Where the user finds a cell.
    fn locate(&self, position: u64, column: usize) -> String {
        format!("{} {position}, {}", self.unit(), self.columns()[column].describe(column))
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: Option<String>,
    pub content: Content,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Numbers,
    Text,
    RowNames,
    /// Names or labels for the rows that are no column in the user's file.
    AddedNames,
    /// With the reason.
    Unused(&'static str),
}

impl Content {
    pub const EMPTY: Self = Self::Unused("it is empty");
    pub const LIST: Self = Self::Unused("its elements are the features");
}

impl Column {
    /// Its name, or one from its place.
    pub fn title(&self, index: usize) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None if matches!(self.content, Content::RowNames | Content::AddedNames) => "id".into(),
            None => numbered(index),
        }
    }

    /// What a user types for it after a flag. Its place stands in for a name that would be taken for a
    /// position, a list or a flag, or that a shell would change within quotes.
    pub fn argument(&self, index: usize) -> String {
        let is_safe = |name: &&String| {
            name.parse::<usize>().is_err()
                && !name.starts_with('-')
                && !name.contains([',', '"', '$', '`', '\\', '!', '\n'])
        };
        let title = self.name.as_ref().filter(is_safe).cloned().unwrap_or_else(|| numbered(index));
        let is_plain = title.chars().all(|c| c.is_alphanumeric() || "._".contains(c));
        if is_plain { title } else { format!("\"{title}\"") }
    }

    pub fn describe(&self, index: usize) -> String {
        match &self.name {
            Some(name) => format!("{} (`{name}`)", numbered(index)),
            None => numbered(index),
        }
    }
}

pub fn has_names(columns: &[Column]) -> bool {
    columns.iter().any(|column| column.name.is_some() && column.content != Content::AddedNames)
}

pub fn numbered(index: usize) -> String {
    format!("column {}", index + 1)
}

/// Columns with these names. An empty name is none, and a repeated one gets a number.
pub fn columns(named: impl IntoIterator<Item = (String, Content)>) -> Vec<Column> {
    let mut uses = std::collections::HashMap::new();
    let column = |(name, content): (String, Content)| {
        let name =
            (!name.is_empty()).then(|| match uses.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
                1 => name,
                repeat => format!("{name} ({repeat})"),
            });
        Column { name, content }
    };
    named.into_iter().map(column).collect()
}

pub fn check_width(columns: usize) -> Result<()> {
    ensure!(columns <= MOST_COLUMNS, "it has more columns than the limit of {MOST_COLUMNS}");
    Ok(())
}

/// The columns to read, in the order wanted. None is both a feature and a text.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub features: Vec<usize>,
    pub texts: Vec<usize>,
}

impl Selection {
    /// Enough to keep the library's kernels busy, within a bound on memory.
    pub fn batch_rows(&self) -> usize {
        let columns = self.features.len() + self.texts.len();
        ((1 << 20) / columns).max(2_048.min((1 << 23) / columns)).max(1)
    }
}

pub struct Rows {
    pub features: Matrix,
    /// Row after row.
    pub texts: Strings,
    pub positions: Positions,
}

/// The line or row of each sample in its file, counted from 1.
pub enum Positions {
    From(u64),
    Listed(Vec<u64>),
}

impl Positions {
    pub fn get(&self, row: usize) -> u64 {
        match self {
            Self::From(first) => first + row as u64,
            Self::Listed(positions) => positions[row],
        }
    }
}
