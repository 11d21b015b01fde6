//! Reading packed genotypes, as words of sixteen *codes*. A code is a number of copies, or [`MISSING_CALL`].

use std::{fmt, ops::Range, sync::Arc};

use super::{Shape, steps};

pub const CALLS_A_WORD: usize = 16;
pub const MISSING_CALL: u32 = 3;
/// The lower bit of each code in a word.
pub const LOW_BITS: u32 = 0x5555_5555;

/// The calls of one file set, in PLINK's bits.
pub(super) type Set<'a> = Arc<dyn AsRef<[u8]> + Send + Sync + 'a>;

/// Where a variant's calls are.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Stored { set: u32, start: usize, is_swapped: bool },
    Absent,
}

impl Place {
    pub fn after_sets(mut self, count: usize) -> Self {
        if let Self::Stored { set, .. } = &mut self {
            *set += count as u32;
        }
        self
    }

    pub fn swapped_if(mut self, swaps: bool) -> Self {
        if let Self::Stored { is_swapped, .. } = &mut self {
            *is_swapped ^= swaps;
        }
        self
    }
}

/// What tells variants apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariantNames {
    pub ids: Arc<[String]>,
    /// The counted allele, a space, and the other.
    pub alleles: Arc<[String]>,
}

/// Some of the people and variants of a [`Genotypes`](super::Genotypes).
#[derive(Clone, Copy)]
pub struct Calls<'a> {
    pub(super) sets: &'a [Set<'a>],
    pub(super) places: &'a [Place],
    pub(super) first_person: usize,
    pub(super) people: usize,
    pub names: Option<&'a VariantNames>,
}

impl Calls<'_> {
    pub fn shape(&self) -> Shape {
        Shape { rows: self.people, columns: self.places.len() }
    }

    pub fn part(&self, people: Range<usize>, variants: Range<usize>) -> Self {
        assert!(people.end <= self.people, "there are no such people");
        Self {
            names: self.names.filter(|_| variants.len() == self.places.len()),
            places: &self.places[variants],
            first_person: self.first_person + people.start,
            people: people.len(),
            ..*self
        }
    }

    pub fn get(&self, person: usize, variant: usize) -> Option<u8> {
        let mut word = [0];
        self.part(person..person + 1, variant..variant + 1).read(0, false, &mut word);
        (word[0] != MISSING_CALL).then_some(word[0] as u8)
    }

    /// Those that hold a variant's calls. They are empty if there is no such variant, or it is absent.
    #[inline(always)]
    pub fn bytes(&self, variant: usize) -> &[u8] {
        let Some(&Place::Stored { set, start, .. }) = self.places.get(variant) else { return &[] };
        let (first, end) = (self.first_person, self.first_person + self.people);
        &(*self.sets[set as usize]).as_ref()[start..][first / 4..end.div_ceil(4)]
    }

    /// Fills `words` with the codes of a variant, and then with zeros. They count the other allele if it `swaps`.
    #[inline(always)]
    pub fn read(&self, variant: usize, swaps: bool, words: &mut [u32]) {
        let (words, padding) = words.split_at_mut(self.people.div_ceil(CALLS_A_WORD));
        padding.fill(0);
        match self.places[variant].swapped_if(swaps) {
            Place::Absent => words.fill(u32::MAX),
            Place::Stored { is_swapped, .. } => {
                copy_bits(self.bytes(variant), 2 * (self.first_person % 4), words);
                for word in &mut *words {
                    let (low, high) = (*word & LOW_BITS, *word >> 1 & LOW_BITS);
                    *word = (low ^ high) | if is_swapped { low } else { high ^ LOW_BITS } << 1;
                }
            }
        }
        if let Some(last) = words.last_mut() {
            *last &= u32::MAX >> (2 * (self.people.next_multiple_of(CALLS_A_WORD) - self.people));
        }
    }

    /// Calls `visit(person, variant, code)` for each code but 0.
    pub fn for_each_code(&self, mut visit: impl FnMut(usize, usize, u32)) {
        let mut words = vec![0; self.people.div_ceil(CALLS_A_WORD)];
        for variant in 0..self.places.len() {
            self.read(variant, false, &mut words);
            for (people, mut word) in steps(0..self.people, CALLS_A_WORD).zip(words.iter().copied()) {
                while word != 0 {
                    let at = word.trailing_zeros() / 2;
                    visit(people.start + at as usize, variant, word >> (2 * at) & 3);
                    word &= !(3 << (2 * at));
                }
            }
        }
    }
}

/// Copies `bytes` into `words`, but for the first few bits that it is to `skip`.
#[inline(always)]
fn copy_bits(bytes: &[u8], skip: usize, words: &mut [u32]) {
    let whole = if skip == 0 { bytes.as_chunks().0 } else { &[] };
    for (word, &bytes) in words.iter_mut().zip(whole) {
        *word = u32::from_le_bytes(bytes);
    }
    for (at, word) in words.iter_mut().enumerate().skip(whole.len()) {
        let bits = bytes[4 * at..].iter().take(5).rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        *word = (bits >> skip) as u32;
    }
}

impl fmt::Debug for Calls<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shape().fmt(formatter)
    }
}
