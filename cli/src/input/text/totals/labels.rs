//! The words that rows of totals and statistics are labelled with.

use crate::input::Strings;

/// No label is longer.
const LONGEST: usize = "standard deviation".len();

/// All but the first two are ordinary labels too, so they count only in the last rows.
#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Total,
    /// As in `East Total`, but also in `Total protein`.
    Subtotal,
    Mean,
    /// It may hold means or sums.
    Overall,
    Median,
    Deviation,
    Min,
    Max,
    Count,
}

impl Label {
    #[inline]
    pub fn of(field: &[u8]) -> Option<Self> {
        let field = field.trim_ascii();
        let field = field.strip_suffix(b":").unwrap_or(field);
        Self::of_words(field).or_else(|| {
            let mut words = field.split(|&byte| byte == b' ');
            let (last, first) = (words.next_back()?, words.next()?);
            [first, last].map(Self::of_words).contains(&Some(Self::Total)).then_some(Self::Subtotal)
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
            b"mean" | b"average" | b"avg" => Self::Mean,
            b"all" | b"overall" => Self::Overall,
            b"median" => Self::Median,
            b"sd" | b"std" | b"stdev" | b"stddev" | b"std dev" | b"standard deviation" => Self::Deviation,
            b"min" | b"minimum" => Self::Min,
            b"max" | b"maximum" => Self::Max,
            b"count" => Self::Count,
            _ => return None,
        })
    }

    pub fn of_row(fields: &Strings) -> Option<Self> {
        Self::of(fields.iter().find(|field| !field.is_empty())?)
    }
}
