//! PLINK file sets as one shard, whose features stay packed.

use std::{fs::File, io::Read, ops::Range, path::Path};

use anyhow::{Result, anyhow, ensure};
use wgpca::{
    Error, Genotypes, Model,
    plink::{Cohort, HEADER, Person},
};

use super::{
    LeftOut, Matrix, Note, Options,
    names::Names,
    shard::{self, Column, Content, Positions, Rows, Selection, Shard},
};

type Field = fn(&Person) -> &str;

/// The columns of a .fam file that can go along with the results, the id first.
const FIELDS: [(&str, Field); 4] = [
    ("IID", |person| &person.id),
    ("FID", |person| &person.family),
    ("SEX", |person| &person.sex),
    ("PHENO", |person| &person.phenotype),
];

pub struct People {
    people: Vec<Person>,
    genotypes: Genotypes<'static>,
    /// The [`FIELDS`] alone.
    columns: Vec<Column>,
}

pub fn is_file_set(path: &Path) -> bool {
    let mut start = [0; HEADER.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == HEADER
}

/// With the variants of `model`, or else with those on the autosomes.
pub fn open(options: &Options, model: Option<&Model>) -> Result<(People, Selection, Vec<Note>)> {
    let roles = &options.roles;
    ensure!(
        roles.id.is_none()
            && roles.drop.is_empty()
            && roles.feature.is_empty()
            && !options.transposes()
            && options.lines.skip_lines.is_empty(),
        "a PLINK file set takes no --id, --drop, --feature, --transpose or --skip-lines; choose people and variants with plink2"
    );
    let columns = shard::columns(FIELDS.map(|(name, _)| (name.into(), Content::Text)));
    let labels =
        roles.label.iter().map(|given| Names::new(&columns).find(given)).collect::<Result<Vec<_>>>()?;
    let mut texts = vec![0];
    for column in labels.into_iter().chain([1]) {
        if !texts.contains(&column) {
            texts.push(column);
        }
    }

    let cohort = Cohort::open(&options.files)?;
    let (people, variants) = (cohort.people().to_vec(), cohort.variants().len());
    let (genotypes, left_out, what, reason) = match model {
        Some(model) => {
            let matched = cohort.matched_to(model)?;
            let what = format!("the model's {}", model.n_features());
            (matched.genotypes, matched.unmatched, what, "none here has calls under the same id and alleles")
        }
        None => {
            let genotypes = cohort.autosomal(options.autosomes).map_err(explain)?.genotypes().clone();
            let left_out = variants - genotypes.n_variants();
            (
                genotypes,
                left_out,
                variants.to_string(),
                "they are on a sex chromosome or MT, or have a negative position",
            )
        }
    };
    let notes = (left_out > 0).then(|| Note { what: format!("{left_out} of {what} variants"), reason });
    let selection = Selection { features: (0..genotypes.n_variants()).collect(), texts };
    Ok((People { people, genotypes, columns }, selection, Vec::from_iter(notes)))
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::UnknownChromosome { .. } => anyhow!("{error} with --autosomes"),
        _ => error.into(),
    }
}

impl People {
    fn rows(&self, rows: Range<usize>, selection: &Selection) -> Rows {
        let people = self.people[rows.clone()].iter();
        Rows {
            texts: people
                .flat_map(|person| selection.texts.iter().map(move |&field| FIELDS[field].1(person)))
                .collect(),
            positions: Positions::From(rows.start as u64 + 1),
            features: Matrix::Genotypes(self.genotypes.rows(rows)),
        }
    }
}

impl Shard for People {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> f64 {
        self.people.len() as f64
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        // Four people share a byte.
        let (rows, step) = (self.people.len(), selection.batch_rows().next_multiple_of(4));
        (0..rows)
            .step_by(step)
            .try_for_each(|start| visit(self.rows(start..rows.min(start + step), selection)))?;
        Ok(LeftOut::default())
    }

    fn whole(&self, selection: &Selection) -> Option<Result<Rows>> {
        Some(Ok(self.rows(0..self.people.len(), selection)))
    }

    fn is_double(&self, _: &Selection) -> bool {
        false
    }
}
