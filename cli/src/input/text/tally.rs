//! Whether a column holds numbers or text.

use super::number::{Cell, Notation, is_amount, is_stand_in};
use crate::input::shard::Content;

/// What a column's fields have been so far.
#[derive(Clone, Default)]
pub struct Tally {
    numbers: usize,
    words: usize,
    first_word: Box<[u8]>,
    has_other_words: bool,
}

impl Tally {
    pub fn add(&mut self, field: &[u8], notation: Notation) {
        match notation.read(field) {
            Cell::Missing => {}
            Cell::Word if is_stand_in(field) => {}
            Cell::Word if !is_amount(field) => {
                if self.words == 0 {
                    self.first_word = field.into();
                }
                self.has_other_words |= *self.first_word != *field;
                self.words += 1;
            }
            _ => self.numbers += 1,
        }
    }

    /// Beside numbers, words must differ and far outnumber them. Otherwise they are strays, such as
    /// `Undetermined`, and reading names the first.
    pub fn content(&self) -> Content {
        match *self {
            Self { numbers: 0, words: 0, .. } => Content::EMPTY,
            Self { numbers: 0, .. } => Content::Text,
            Self { numbers, words, has_other_words: true, .. } if words > 9 * numbers => Content::Text,
            _ => Content::Numbers,
        }
    }
}
