//! Which columns are features, which name or label the rows, and which are left out.

use anyhow::{Result, ensure};

use super::{
    Note,
    names::{Names, Wanted},
    shard::{Column, Content, Selection},
};

/// What the user said of the columns.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Roles {
    /// A column that describes the rows and is no feature. It may be given again. The first colours the plots,
    /// and one of numbers is a supplementary variable. COL is a name, or a position from 1
    #[arg(long, value_name = "COL")]
    pub label: Vec<String>,

    /// The column that names the rows [default: `id`, or a first column under an empty header]
    #[arg(long, value_name = "COL")]
    pub id: Option<String>,

    /// Columns to leave out
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub drop: Vec<String>,

    /// Columns that are features too, whatever they look like. True and False are 1 and 0
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    pub feature: Vec<String>,
}

pub struct Choice {
    /// Its texts are the ids, if there are any, and then the labels, the user's own first.
    pub selection: Selection,
    pub has_ids: bool,
    /// Which of the texts `--label` names.
    pub given_labels: Vec<usize>,
    pub notes: Vec<Note>,
}

impl Roles {
    /// Those that call any of these columns by name, and the others.
    pub fn partition(&self, columns: &[Column]) -> (Self, Self) {
        let names = Names::new(columns);
        let is_here = |given: &String| given.parse::<usize>().is_err() && names.called(given).is_some();
        let side = |here: bool| Self {
            label: self.label.iter().filter(|given| is_here(given) == here).cloned().collect(),
            id: self.id.clone().filter(|given| is_here(given) == here),
            drop: self.drop.iter().filter(|given| is_here(given) == here).cloned().collect(),
            feature: self.feature.iter().filter(|given| is_here(given) == here).cloned().collect(),
        };
        (side(true), side(false))
    }

    /// Whether the user has said that this column is a feature.
    pub fn insists_on(&self, columns: &[Column], column: usize) -> bool {
        let names = Names::new(columns);
        self.feature.iter().any(|given| names.find(given).is_ok_and(|found| found == column))
    }

    pub fn choose(&self, columns: &[Column], wanted: Option<Wanted<'_>>) -> Result<Choice> {
        let names = Names::new(columns);
        let given_id = self.id.as_ref().map(|given| names.find(given)).transpose()?;
        let mut labels = Vec::new();
        for given in &self.label {
            let column = names.find(given)?;
            ensure!(!labels.contains(&column), "--label names {} twice", columns[column].describe(column));
            labels.push(column);
        }
        let mut roles: Vec<Role> = columns.iter().map(Role::of).collect();
        for given in &self.feature {
            let column = names.find(given)?;
            // The elements of a list are columns of their own.
            if columns[column].content != Content::LIST {
                roles[column] = Role::Numbers;
            }
        }
        for given in &self.drop {
            roles[names.find(given)?] = Role::Unused("dropped");
        }
        labels.iter().for_each(|&column| roles[column] = Role::Label);
        given_id.iter().for_each(|&column| roles[column] = Role::Id);

        let numeric: Vec<usize> =
            (0..columns.len()).filter(|&column| roles[column] == Role::Numbers).collect();
        let features = match wanted {
            Some(wanted) => names.matching(wanted, numeric)?,
            None => numeric,
        };
        ensure!(!features.is_empty(), "it has no column of numbers that is not an id, a label or dropped");
        for &column in &features {
            let is_ruled_out = roles[column] == Role::Unused("dropped")
                || labels.contains(&column)
                || given_id == Some(column);
            ensure!(!is_ruled_out, "{} is needed as a feature", columns[column].describe(column));
            roles[column] = Role::Feature;
        }

        let id = given_id.or_else(|| roles.iter().position(|&role| role == Role::Id));
        let others = (0..columns.len()).filter(|&column| matches!(roles[column], Role::Id | Role::Label));
        let others = others.filter(|&column| id != Some(column) && !labels.contains(&column));
        let texts: Vec<usize> = id
            .into_iter()
            .chain(labels.iter().copied().filter(|&label| Some(label) != id))
            .chain(others)
            .collect();
        let given_labels =
            labels.iter().filter_map(|label| texts.iter().position(|text| text == label)).collect();
        let notes = roles.iter().enumerate().filter_map(|(column, role)| {
            let reason = match role {
                Role::Feature => return None,
                _ if columns[column].content == Content::AddedNames => return None,
                _ if id == Some(column) => Note::IDS,
                Role::Id | Role::Label => Note::LABELS,
                Role::Numbers => "it is not among the features",
                Role::Unused(reason) => reason,
            };
            Some(Note { what: columns[column].describe(column), reason })
        });
        Ok(Choice {
            notes: notes.collect(),
            selection: Selection { features, texts },
            has_ids: id.is_some(),
            given_labels,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// Numbers that have not been taken as a feature.
    Numbers,
    Feature,
    Id,
    Label,
    Unused(&'static str),
}

impl Role {
    fn of(column: &Column) -> Self {
        let name = column.name.as_deref().unwrap_or_default().to_lowercase();
        match column.content {
            Content::Unused(reason) => Self::Unused(reason),
            Content::RowNames | Content::AddedNames => Self::Id,
            // The others are what pandas calls an index with no name.
            _ if matches!(&*name, "id" | "unnamed: 0" | "unnamed: 0.1" | "__index_level_0__") => Self::Id,
            Content::Text => Self::Label,
            Content::Numbers if column.name.as_deref().is_some_and(is_id_or_date) => Self::Label,
            Content::Numbers => Self::Numbers,
        }
    }
}

/// Other things' ids, and dates such as 20240131, but not `sales to date` or `days since start date`.
fn is_id_or_date(name: &str) -> bool {
    let stem = name.strip_suffix("ID").or_else(|| name.strip_suffix("Id"));
    let name = name.to_lowercase();
    let words: Vec<&str> = name.split([' ', '_', '.']).collect();
    match &words[..] {
        [.., "id"] => true,
        [before @ .., "date" | "datetime" | "timestamp"] => {
            !before.iter().skip(1).any(|word| matches!(*word, "to" | "since" | "until" | "from"))
        }
        _ => stem.is_some_and(|stem| stem.ends_with(char::is_lowercase)),
    }
}
