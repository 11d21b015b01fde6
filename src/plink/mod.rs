//! PLINK 1 file sets: the calls in a .bed file, the variants in a .bim and the people in a .fam.
//!
//! ```no_run
//! use wgpca::{Pca, plink::Cohort};
//!
//! let cohort = Cohort::open(["chr1.bed", "chr2.bed"])?.autosomal(wgpca::plink::HUMAN_AUTOSOMES)?;
//! let (model, scores) = Pca::new(10).fit_transform(cohort.genotypes())?;
//!
//! let others = Cohort::open(["others.bed"])?.matched_to(&model)?;
//! println!("{} variants were not found", others.unmatched);
//! let their_scores = model.transform(&others.genotypes)?;
//! # Ok::<(), wgpca::Error>(())
//! ```

mod bed;
mod chromosome;
mod format;
mod matching;
mod tables;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use chromosome::Chromosome;
pub use chromosome::HUMAN_AUTOSOMES;
pub use format::{HEADER, refuse_other_formats};
pub use matching::Matched;
pub use tables::Person;

use crate::{Error, Genotypes, Result, data::VariantNames};

/// Some people, and their genotypes. The .bed files are mapped, so they take no memory of their own, and must not
/// change while the cohort is in use.
#[derive(Clone, Debug)]
pub struct Cohort {
    people: Arc<[Person]>,
    chromosomes: Arc<[Chromosome]>,
    genotypes: Genotypes<'static>,
}

impl Cohort {
    /// Each path names a .bed file, with its .bim and .fam beside it. Several must have the same people in the
    /// same order and no variant in common, as the file sets of a cohort's chromosomes do.
    pub fn open(paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<Self> {
        let (mut first, mut variants, mut parts) = (None, tables::Variants::default(), Vec::new());
        for path in paths {
            let path = path.as_ref();
            let bed = bed::Bed::open(path)?;
            let [fam, bim] = side_files(path);
            let (people, count) = (tables::read_people(&fam)?, variants.read(&bim)?);
            parts.push(bed.into_genotypes((&fam, people.len()), (&bim, count))?);
            match &first {
                None => first = Some((fam, people)),
                Some((first_fam, first)) => tables::check_same_people((first_fam, first), (&fam, &people))?,
            }
        }
        let (_, people) = first.ok_or_else(|| Error::BadGenotypes("no .bed file was named".into()))?;
        variants.check_none_is_in_two_files()?;
        let mut genotypes = Genotypes::joined(&parts);
        genotypes.names = Some(VariantNames { ids: variants.ids.into(), alleles: variants.alleles.into() });
        Ok(Self { people: people.into(), chromosomes: variants.chromosomes.into(), genotypes })
    }

    /// Without the variants on the sex chromosomes and in the mitochondria, as `plink2 --pca` takes it. Otherwise
    /// a component would tell the sexes apart. Those with a negative position, which is PLINK's mark for a variant to skip, go too.
    ///
    /// As in PLINK, the four numbers after those of the species' `autosomes` stand for X, Y, XY and MT. A higher
    /// one is an error, since the species must then be another.
    pub fn autosomal(self, autosomes: u32) -> Result<Self> {
        let are_kept = self.chromosomes.iter().map(|chromosome| chromosome.is_autosomal(autosomes));
        let are_kept = are_kept.collect::<Result<Vec<bool>>>()?;
        let kept = Vec::from_iter((0..are_kept.len()).filter(|&variant| are_kept[variant]));
        match kept.len() {
            0 => return Err(Error::BadGenotypes("none of the variants is on an autosome".into())),
            count if count == are_kept.len() => return Ok(self),
            _ => {}
        }
        let pick = |all: &[String]| kept.iter().map(|&variant| all[variant].clone()).collect();
        let mut genotypes = self.genotypes.selected(kept.iter().map(|&variant| Some((variant, false))));
        genotypes.names =
            Some(VariantNames { ids: pick(self.variants()), alleles: pick(&self.names().alleles) });
        let chromosomes = kept.iter().map(|&variant| self.chromosomes[variant]).collect();
        Ok(Self { chromosomes, genotypes, ..self })
    }

    /// The rows.
    pub fn people(&self) -> &[Person] {
        &self.people
    }

    /// The ids of the columns. A variant that has `.` for one goes by its place, such as `7:11705`.
    pub fn variants(&self) -> &[String] {
        &self.names().ids
    }

    /// What a fit takes. Its model keeps the variants' ids, as its feature names, and their alleles.
    pub fn genotypes(&self) -> &Genotypes<'static> {
        &self.genotypes
    }

    fn names(&self) -> &VariantNames {
        self.genotypes.names.as_ref().expect("a cohort's variants have names")
    }
}

/// The .fam and the .bim that go with a .bed file.
pub fn side_files(bed: &Path) -> [PathBuf; 2] {
    let is_in_capitals = bed.extension().is_some_and(|own| own == "BED");
    if is_in_capitals { ["FAM", "BIM"] } else { ["fam", "bim"] }
        .map(|extension| bed.with_extension(extension))
}

fn bad(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::BadGenotypes(format!("{} {why}", path.display()))
}
