//! Finds columns by name: exactly, or else in any letter case.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::shard::{Column, has_names, numbered};

/// The features that a model, or an earlier file, calls for.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub count: usize,
    pub names: Option<&'a [String]>,
}

pub struct Names<'a> {
    columns: &'a [Column],
    index: std::cell::OnceCell<[HashMap<String, usize>; 2]>,
}

impl<'a> Names<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self { columns, index: Default::default() }
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        let [exact, lowercase] = self.index.get_or_init(|| {
            let titles = || self.columns.iter().enumerate().rev().map(|(at, column)| (column.title(at), at));
            [titles().collect(), titles().map(|(title, at)| (title.to_lowercase(), at)).collect()]
        });
        // Among bytes that did not decode, a letter may be half of a character.
        let in_any_case = || lowercase.get(&name.trim().to_lowercase()).filter(|_| !is_undecoded(name));
        exact.get(name.trim()).or_else(in_any_case).copied()
    }

    /// By name, or else as `column 3`, which any third column answers to.
    pub fn called(&self, given: &str) -> Option<usize> {
        self.get(given).or_else(|| self.at_position(given.strip_prefix("column ")?))
    }

    fn at_position(&self, given: &str) -> Option<usize> {
        given.trim().parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < self.columns.len())
    }

    /// By name, or else by position.
    pub fn find(&self, given: &str) -> Result<usize> {
        let count = self.columns.len();
        self.called(given).or_else(|| self.at_position(given)).with_context(|| {
            let titles = self.columns.iter().enumerate().map(|(at, column)| column.title(at));
            format!(
                "it has no column `{given}`: give a position from 1 to {count}, or one of {}",
                listed(titles)
            )
        })
    }

    /// By name where both sides have names, and otherwise the `numeric` columns in their order.
    pub fn matching(&self, wanted: Wanted<'_>, numeric: Vec<usize>) -> Result<Vec<usize>> {
        let is_numbered = |name: &String| {
            name.rsplit(' ')
                .next()
                .and_then(|at| at.parse::<usize>().ok()?.checked_sub(1))
                .is_some_and(|at| *name == numbered(at))
        };
        let has_names = has_names(self.columns);
        // Numbered names are none, unless the header has them too, as that of rebuilt rows does.
        let is_in_header = |name: &String| self.get(name).is_some_and(|at| self.columns[at].name.is_some());
        let wants_names = wanted
            .names
            .is_some_and(|names| !names.iter().all(is_numbered) || names.iter().all(is_in_header));
        if !(wants_names && has_names) && numeric.len() == wanted.count {
            return Ok(numeric);
        }
        let Some(names) = wanted.names.filter(|_| wants_names == has_names) else {
            bail!(
                "it has {} columns of numbers where {} are needed, and there are no names to match them by; \
                 leave others out with --drop, --label or --id",
                numeric.len(),
                wanted.count
            )
        };
        let mut is_taken = vec![false; self.columns.len()];
        let mut take =
            |name: &String| self.get(name).filter(|&at| !std::mem::replace(&mut is_taken[at], true));
        let found: Vec<Option<usize>> = names.iter().map(&mut take).collect();
        let missing =
            names.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(name, _)| name.clone());
        found.iter().copied().collect::<Option<_>>().with_context(|| {
            let mut all = names.iter().chain(self.columns.iter().flat_map(|column| &column.name));
            let advice = "; some names are not UTF-8, so give each file's --encoding, to `fit` as well";
            format!(
                "it lacks {}{}",
                listed(missing),
                if all.any(|name| is_undecoded(name)) { advice } else { "" }
            )
        })
    }
}

fn is_undecoded(name: &str) -> bool {
    name.contains("\\x")
}

fn listed(names: impl Iterator<Item = String>) -> String {
    abridged(names.map(|name| format!("`{name}`")))
}

pub fn abridged(mut items: impl Iterator<Item = String>) -> String {
    let list = items.by_ref().take(20).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => list,
        more => format!("{list} and {more} more"),
    }
}
