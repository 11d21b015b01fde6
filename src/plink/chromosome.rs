//! The first column of a .bim file.

use crate::{Error, Result};

/// The pairs of autosomes that people have.
pub const HUMAN_AUTOSOMES: u32 = 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chromosome {
    Numbered(u32),
    /// X, Y or MT, or a bird's Z or W, of which not everyone has two.
    Unpaired,
    /// Any, for a variant that is marked to be skipped.
    Skipped,
    /// A contig, or the part that X and Y share.
    Other,
}

/// `7` for `chr7`.
pub fn without_prefix(code: &str) -> &str {
    let has_prefix = code.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("chr"));
    if has_prefix { &code[3..] } else { code }
}

impl Chromosome {
    pub fn parse(code: &str) -> Self {
        match code.parse() {
            Ok(number) => Self::Numbered(number),
            _ if ["X", "Y", "M", "MT", "Z", "W"].iter().any(|name| name.eq_ignore_ascii_case(code)) => {
                Self::Unpaired
            }
            _ => Self::Other,
        }
    }

    pub fn is_autosomal(self, autosomes: u32) -> Result<bool> {
        let Self::Numbered(number) = self else { return Ok(self == Self::Other) };
        match number.saturating_sub(autosomes) {
            0 | 3 => Ok(true),
            1 | 2 | 4 => Ok(false),
            _ => Err(Error::UnknownChromosome { number, autosomes }),
        }
    }
}
