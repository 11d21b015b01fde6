//! Genotypes, packed at two bits a call.

use std::{fmt, ops::Range, sync::Arc};

use super::{
    Input, Readable, Shape, Storage,
    calls::{Calls, Place, Set, VariantNames},
};
use crate::{Error, Result};

/// People as rows and variants as columns. A value is the number of copies of the variant's first
/// allele: 0, 1 or 2. The calls stay packed, and clones share them.
///
/// A missing call takes its variant's mean. Unless [`Pca::scaling`](crate::Pca::scaling) says otherwise, a
/// fit of all the genotypes at once has [`Scaling::Binomial`](crate::Scaling::Binomial).
///
/// ```
/// // Two variants of four people, who have 2, 2, 0 and 0 copies of one and 2, 1, 1 and 0 of the other.
/// let x = wgpca::Genotypes::new([0b11_11_00_00, 0b11_10_10_00], 4, 2)?;
/// assert_eq!((x.get(0, 0), x.get(1, 1)), (Some(2), Some(1)));
/// assert_eq!(wgpca::Pca::new(1).fit(&x)?.scale(), [0.5_f64.sqrt(); 2]);
/// # Ok::<(), wgpca::Error>(())
/// ```
#[derive(Clone)]
pub struct Genotypes<'a> {
    sets: Arc<[Set<'a>]>,
    places: Arc<[Place]>,
    people: Range<usize>,
    pub(crate) names: Option<VariantNames>,
}

impl<'a> Genotypes<'a> {
    /// `packed` is what a PLINK .bed file holds after its first three bytes: one variant after another,
    /// each starting at a byte, with the first of a byte's four people in its lowest bits. The bits 00 are two
    /// copies, 10 one, 11 none, and 01 a missing call. It may be a mapped file that is larger than memory.
    pub fn new(packed: impl AsRef<[u8]> + Send + Sync + 'a, people: usize, variants: usize) -> Result<Self> {
        let (len, stride) = (packed.as_ref().len(), people.div_ceil(4));
        if stride.checked_mul(variants) != Some(len) {
            return Err(Error::BadGenotypes(format!(
                "{variants} variants of {people} people take {stride} bytes each, but there are {len} bytes"
            )));
        }
        if people == 0 {
            return Err(Error::TooFewRows { rows: 0 });
        }
        let places = (0..variants).map(|at| Place::Stored { set: 0, start: at * stride, is_swapped: false });
        let set: Set<'a> = Arc::new(packed);
        Ok(Self { sets: [set].into(), places: places.collect(), people: 0..people, names: None })
    }

    /// The rows.
    pub fn n_people(&self) -> usize {
        self.people.len()
    }

    /// The columns.
    pub fn n_variants(&self) -> usize {
        self.places.len()
    }

    /// The number of copies, or `None` for a missing call. It panics if there is no such cell.
    pub fn get(&self, person: usize, variant: usize) -> Option<u8> {
        self.calls().get(person, variant)
    }

    /// Some of the people. It panics if there are not that many.
    #[must_use]
    pub fn rows(&self, people: Range<usize>) -> Self {
        assert!(people.start <= people.end && people.end <= self.n_people(), "there are no such people");
        Self { people: self.people.start + people.start..self.people.start + people.end, ..self.clone() }
    }

    /// The variants of several `parts` that have the same people, one after the other.
    pub(crate) fn joined(parts: &[Self]) -> Self {
        let (mut sets, mut places) = (Vec::new(), Vec::new());
        for part in parts {
            places.extend(part.places.iter().map(|place| place.after_sets(sets.len())));
            sets.extend(part.sets.iter().cloned());
        }
        Self { sets: sets.into(), places: places.into(), people: parts[0].people.clone(), names: None }
    }

    /// Each new variant is one of these, with its alleles swapped or not, or else has only missing calls.
    pub(crate) fn selected(&self, variants: impl Iterator<Item = Option<(usize, bool)>>) -> Self {
        let place = |(variant, swaps): (usize, bool)| self.places[variant].swapped_if(swaps);
        let places = variants.map(|variant| variant.map_or(Place::Absent, place)).collect();
        Self { places, names: None, ..self.clone() }
    }

    pub(crate) fn has_a_call(&self, variant: usize) -> bool {
        const PEOPLE_AT_ONCE: usize = 256;
        let mut words = [0; PEOPLE_AT_ONCE / super::CALLS_A_WORD];
        super::steps(0..self.n_people(), PEOPLE_AT_ONCE).any(|people| {
            self.calls().part(people.clone(), variant..variant + 1).read(0, false, &mut words);
            words.iter().map(|word| word.count_ones() as usize).sum::<usize>() < 2 * people.len()
        })
    }

    pub(crate) fn calls(&self) -> Calls<'_> {
        let Self { sets, places, people, names } = self;
        Calls { sets, places, first_person: people.start, people: people.len(), names: names.as_ref() }
    }
}

impl fmt::Debug for Genotypes<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { rows, columns } = self.calls().shape();
        write!(formatter, "Genotypes({rows} people, {columns} variants)")
    }
}

impl Input for Genotypes<'_> {
    type Element = u8;
    type Matrix = nalgebra::DMatrix<f32>;
}

impl Readable for Genotypes<'_> {
    fn storage(&self) -> Storage<'_> {
        Storage::Genotypes(self.calls())
    }
}
