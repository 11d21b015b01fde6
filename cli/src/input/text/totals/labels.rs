//! The words that rows of totals and statistics are labelled with.

use crate::input::Strings;

/// No label is longer.
const LONGEST: usize = "standard deviation".len();

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    /// Alone, or as in `East Total`.
    Total,
    /// These two are ordinary labels too, so they count only in the last rows.
    Mean,
    OtherStatistic,
}

impl Label {
    #[inline]
    pub fn of(field: &[u8]) -> Option<Self> {
        let field = field.trim_ascii();
        let field = field.strip_suffix(b":").unwrap_or(field);
        Self::of_words(field).or_else(|| {
            let mut words = field.split(|&byte| byte == b' ');
            let (last, first) = (words.next_back()?, words.next()?);
            [first, last].map(Self::of_words).contains(&Some(Self::Total)).then_some(Self::Total)
        })
    }

    fn of_words(words: &[u8]) -> Option<Self> {
        let mut buffer = [0; LONGEST];
        let lowercase = buffer.get_mut(..words.len())?;
        lowercase.copy_from_slice(words);
        lowercase.make_ascii_lowercase();
        Some(match &*lowercase {
            b"total" | b"totals" | b"grand total" | b"subtotal" | b"sum" => Self::Total,
            b"totale" | b"totaal" | b"summe" | b"gesamt" | b"insgesamt" | b"suma" => Self::Total,
            b"mean" | b"average" | b"avg" | b"all" | b"overall" => Self::Mean,
            b"sd" | b"std" | b"stdev" | b"stddev" | b"std dev" | b"standard deviation" => {
                Self::OtherStatistic
            }
            b"median" | b"min" | b"minimum" | b"max" | b"maximum" | b"count" => Self::OtherStatistic,
            _ => return None,
        })
    }

    pub fn of_row(fields: &Strings) -> Option<Self> {
        Self::of(fields.iter().find(|field| !field.is_empty())?)
    }
}
