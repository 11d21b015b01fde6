//! The rows that were no samples, by reason.

use std::collections::HashMap;

const MOST_SHOWN: usize = 3;
/// Past this many for one reason, rows are only counted.
const MOST_LISTED: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct LeftOut(Vec<Group>);

#[derive(Clone, Debug)]
struct Group {
    reason: &'static str,
    listed: Vec<u64>,
    count: u64,
}

/// Something in a file that is no part of the analysis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub what: String,
    pub reason: &'static str,
}

impl Note {
    pub const IDS: &str = "it names the rows";
    pub const LABELS: &str = "it holds labels";

    /// Whether it is a column that goes along with the results.
    pub fn is_carried(&self) -> bool {
        [Self::IDS, Self::LABELS].contains(&self.reason)
    }

    /// For people to read: no more than a few notes for each reason.
    pub fn abridged<'a>(notes: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let (mut shown, mut counts) = (Vec::<Self>::new(), HashMap::new());
        for note in notes {
            if *counts.entry(note.reason).and_modify(|count| *count += 1).or_insert(1) <= MOST_SHOWN {
                shown.push(note.clone());
            }
        }
        for note in shown.iter_mut().rev() {
            if let Some(count) = counts.remove(note.reason).filter(|&count| count > MOST_SHOWN) {
                note.what += &format!(", and {} others", count - MOST_SHOWN);
            }
        }
        shown
    }
}

impl LeftOut {
    pub fn add(&mut self, position: u64, reason: &'static str) {
        let index = self.0.iter().position(|group| group.reason == reason).unwrap_or_else(|| {
            self.0.push(Group { reason, listed: Vec::new(), count: 0 });
            self.0.len() - 1
        });
        let group = &mut self.0[index];
        group.count += 1;
        if group.listed.len() < MOST_LISTED {
            group.listed.push(position);
        }
    }

    /// `other` has other reasons.
    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// `unit` is what the positions count.
    pub fn notes(&self, unit: &str) -> impl Iterator<Item = Note> {
        self.0.iter().map(move |Group { reason, listed, count }| {
            let list = listed.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
            let what = match (count, count - listed.len() as u64) {
                (1, _) => format!("{unit} {list}"),
                (_, 0) => format!("{unit}s {list}"),
                (_, more) => format!("{unit}s {list} and {more} more"),
            };
            Note { what, reason }
        })
    }
}
