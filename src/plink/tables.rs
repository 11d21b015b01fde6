//! The two text files of a file set.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use super::{Chromosome, bad, chromosome::without_prefix};
use crate::{
    Result,
    file::{io_error, open_regular},
};

const NO_ID: &str = ".";
const FIELDS: usize = 6;

/// One line of a .fam file. The fields are as it spells them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Person {
    /// The FID, which often names a population.
    pub family: String,
    /// The IID.
    pub id: String,
    /// 1 for male, and 2 for female.
    pub sex: String,
    /// The sixth field.
    pub phenotype: String,
}

pub fn read_people(path: &Path) -> Result<Vec<Person>> {
    let mut people = Vec::new();
    for_each_record(path, "FID", |fields| {
        let &[family, id, _, _, sex, phenotype, ..] = fields else { return false };
        people.push(Person {
            family: family.into(),
            id: id.into(),
            sex: sex.into(),
            phenotype: phenotype.into(),
        });
        true
    })?;
    if people.is_empty() { Err(bad(path, "lists no people")) } else { Ok(people) }
}

pub fn check_same_people(
    (first_path, first): (&Path, &[Person]),
    (path, people): (&Path, &[Person]),
) -> Result<()> {
    let differ = |(a, b): &(&Person, &Person)| (&a.family, &a.id) != (&b.family, &b.id);
    let difference = match people.iter().zip(first).find(differ) {
        Some((ours, theirs)) => [ours, theirs].map(|person| format!("`{} {}`", person.family, person.id)),
        None if people.len() != first.len() => [people, first].map(|all| format!("{} people", all.len())),
        None => return Ok(()),
    };
    let ([ours, theirs], first_path) = (difference, first_path.display());
    Err(bad(
        path,
        format!(
            "has {ours} where {first_path} has {theirs}; all must list the same people in the same order"
        ),
    ))
}

/// The columns of some .bim files.
#[derive(Default)]
pub struct Variants {
    pub chromosomes: Vec<Chromosome>,
    pub ids: Vec<String>,
    pub alleles: Vec<String>,
    /// Each with the number of variants up to its end.
    files: Vec<(PathBuf, usize)>,
}

impl Variants {
    /// Adds those of a file, and returns how many it has.
    pub fn read(&mut self, path: &Path) -> Result<usize> {
        let before = self.ids.len();
        for_each_record(path, "CHR", |fields| {
            // The genetic distance may be left out.
            let (&[code, id, _, position, counted, other] | &[code, id, position, counted, other]) = fields
            else {
                return false;
            };
            let code = without_prefix(code);
            self.chromosomes.push(if position.starts_with('-') {
                Chromosome::Skipped
            } else {
                Chromosome::parse(code)
            });
            self.ids.push(if id == NO_ID { format!("{code}:{position}") } else { id.into() });
            self.alleles.push([counted, other].join(" "));
            true
        })?;
        self.files.push((path.into(), self.ids.len()));
        Ok(self.ids.len() - before)
    }

    /// It would count twice, as happens if a pattern for the files also matches a subset of them.
    pub fn check_none_is_in_two_files(&self) -> Result<()> {
        if self.files.len() == 1 {
            return Ok(());
        }
        let mut first_files = HashMap::new();
        for (variant, key) in self.chromosomes.iter().zip(&self.ids).zip(&self.alleles).enumerate() {
            let file = self.files.partition_point(|&(_, end)| end <= variant);
            let first = *first_files.entry(key).or_insert(file);
            if first != file {
                let (id, first) = (&self.ids[variant], self.files[first].0.display());
                return Err(bad(
                    &self.files[file].0,
                    format!("has the variant `{id}`, which {first} has too"),
                ));
            }
        }
        Ok(())
    }
}

/// `take` says whether a line has the fields that it should. A header, which PLINK never writes but a spreadsheet
/// may have added, is told by its `first_name`.
fn for_each_record(path: &Path, first_name: &str, mut take: impl FnMut(&[&str]) -> bool) -> Result<()> {
    let text = io::read_to_string(open_regular(path)?).map_err(io_error(path))?;
    let (mut fields, mut is_first) = (Vec::new(), true);
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        fields.clear();
        // Between tabs, a name may have spaces in it.
        fields.extend(line.split('\t').map(str::trim).filter(|field| !field.is_empty()));
        if fields.len() < FIELDS {
            fields.clear();
            fields.extend(line.split_ascii_whitespace());
        }
        let Some(first) = fields.first() else { continue };
        let is_header = std::mem::take(&mut is_first)
            && (first.starts_with('#') || first.eq_ignore_ascii_case(first_name));
        if !is_header && !take(&fields) {
            let count = fields.len();
            return Err(bad(
                path,
                format!("has {count} fields on line {number}, but needs {FIELDS} between spaces or tabs"),
            ));
        }
    }
    Ok(())
}
