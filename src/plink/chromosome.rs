//! The first column of a .bim file.

use crate::{Error, Result};

/// The pairs of autosomes that people have.
pub const HUMAN_AUTOSOMES: u32 = 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Chromosome {
    Numbered(u32),
    /// X, Y or MT, or a bird's Z or W, of which not everyone has two.
    Unpaired,
    /// A contig, or the part that X and Y share.
    Other,
}

impl Chromosome {
    pub fn parse(code: &str) -> Self {
        let has_prefix = code.get(..3).is_some_and(|prefix| prefix.eq_ignore_ascii_case("chr"));
        let code = if has_prefix { &code[3..] } else { code };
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
