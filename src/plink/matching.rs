//! Finding a model's variants in another cohort.

use std::collections::HashMap;

use super::Cohort;
use crate::{Error, Genotypes, Model, Result, data::VariantNames};

/// What a .bim has for an allele that is not known.
const NO_ALLELE: [&str; 2] = ["0", "."];

/// A cohort's genotypes at a model's variants.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Matched {
    /// What the model transforms.
    pub genotypes: Genotypes<'static>,
    /// How many of the model's variants the cohort lacks. All their calls count as missing.
    pub unmatched: usize,
    /// How many it has with their alleles the other way round. They have been turned.
    pub swapped: usize,
}

impl Cohort {
    /// Finds each of the model's variants by its id and its two alleles, in either order. One that is found twice, or
    /// that nobody here has a call for, counts as unmatched. Unmatched variants shrink the scores by their share, so over a tenth is an error.
    pub fn matched_to(&self, model: &Model) -> Result<Matched> {
        let wanted = model.options.variant_names();
        let wanted = wanted.ok_or(Error::Unsupported(
            "matching variants to a model that was not fitted on a PLINK file set",
        ))?;
        let mut found = self.find_whole_chromosomes(&wanted).unwrap_or_else(|| find(&wanted, self.names()));
        for (found, feature) in found.iter_mut().zip(model.features()) {
            found.take_if(|&mut (variant, _)| feature.variance > 0.0 && !self.genotypes.has_a_call(variant));
        }
        let (unmatched, variants) = (found.iter().filter(|found| found.is_none()).count(), found.len());
        if 10 * unmatched > variants {
            return Err(Error::UnmatchedVariants { unmatched, variants });
        }
        let swapped = found.iter().flatten().filter(|(_, is_swapped)| *is_swapped).count();
        let mut genotypes = self.genotypes.selected(found.into_iter());
        genotypes.names = Some(wanted);
        Ok(Matched { genotypes, unmatched, swapped })
    }

    /// If the `wanted` variants are exactly those of some of its chromosomes, as in the cohort that was fitted, their
    /// order matches even those that share an id.
    fn find_whole_chromosomes(&self, wanted: &VariantNames) -> Option<Vec<Option<(usize, bool)>>> {
        let (own, mut found, mut start) = (self.names(), Vec::new(), 0);
        for chromosome in self.chromosomes.chunk_by(PartialEq::eq) {
            let variants = start..start + chromosome.len();
            start = variants.end;
            let comes_next =
                |wanted: &[String], own: &[String]| wanted[found.len()..].starts_with(&own[variants.clone()]);
            if comes_next(&wanted.ids, &own.ids) && comes_next(&wanted.alleles, &own.alleles) {
                found.extend(variants.map(|variant| Some((variant, false))));
            }
        }
        (found.len() == wanted.ids.len()).then_some(found)
    }
}

/// For each `wanted` variant, where it is `among` the others, and whether its alleles are swapped there.
fn find(wanted: &VariantNames, among: &VariantNames) -> Vec<Option<(usize, bool)>> {
    // An id that many variants share, as a placeholder would be, tells none of them apart.
    const MOST_WITH_AN_ID: usize = 16;
    let mut with_id = HashMap::<&str, Vec<usize>>::new();
    for (variant, id) in among.ids.iter().enumerate() {
        with_id.entry(id).or_default().push(variant);
    }
    let find_one = |(id, alleles): (&String, &String)| {
        let candidates = with_id.get(id.as_str()).filter(|candidates| candidates.len() <= MOST_WITH_AN_ID)?;
        let mut fitting =
            candidates.iter().filter_map(|&at| Some((at, is_swapped(alleles, &among.alleles[at])?)));
        fitting.next().filter(|_| fitting.next().is_none())
    };
    wanted.ids.iter().zip(&*wanted.alleles).map(find_one).collect()
}

/// `None` if the two pairs of alleles are not the same, as far as they are known.
fn is_swapped(ours: &str, theirs: &str) -> Option<bool> {
    let ((first, second), (a, b)) = (ours.split_once(' ')?, theirs.split_once(' ')?);
    let is_unknown = |allele: &str| NO_ALLELE.contains(&allele);
    let agree = |pairs: [(&str, &str); 2]| {
        let known = Vec::from_iter(pairs.into_iter().filter(|&(x, y)| !is_unknown(x) && !is_unknown(y)));
        !known.is_empty() && known.iter().all(|(x, y)| x.eq_ignore_ascii_case(y))
    };
    [(false, [(first, a), (second, b)]), (true, [(first, b), (second, a)])]
        .into_iter()
        .find_map(|(is_swapped, pairs)| agree(pairs).then_some(is_swapped))
}
