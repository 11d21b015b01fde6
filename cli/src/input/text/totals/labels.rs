//! The words that rows of totals and statistics are labelled with.

use crate::input::Strings;

const TOTALS: [&[u8]; 11] = [
    b"total",
    b"totals",
    b"grand total",
    b"subtotal",
    b"sum",
    b"totale",
    b"totaal",
    b"summe",
    b"gesamt",
    b"insgesamt",
    b"suma",
];
/// These are ordinary labels too, so they count only in the last rows, one of which holds the means.
const MEANS: [&[u8]; 3] = [b"mean", b"average", b"avg"];
const OVERALL: [&[u8]; 2] = [b"all", b"overall"];
const STATISTICS: [&[u8]; 8] = [b"median", b"sd", b"std", b"stdev", b"std dev", b"min", b"max", b"count"];

#[derive(Clone, Copy, PartialEq)]
pub enum Label {
    Total,
    /// As in `East Total`, but also in `Total protein`.
    Subtotal,
    Mean,
    /// It may hold means or sums.
    Overall,
    Statistic,
}

impl Label {
    #[inline]
    pub fn of(field: &[u8]) -> Option<Self> {
        let field = field.trim_ascii();
        let field = field.strip_suffix(b":").unwrap_or(field);
        let mut words = field.split(|&byte| byte == b' ');
        if is_among(&TOTALS, field) {
            Some(Self::Total)
        } else if is_among(&MEANS, field) {
            Some(Self::Mean)
        } else if is_among(&OVERALL, field) {
            Some(Self::Overall)
        } else if is_among(&STATISTICS, field) {
            Some(Self::Statistic)
        } else if [words.next(), words.next_back()].iter().flatten().any(|word| is_among(&TOTALS, word)) {
            Some(Self::Subtotal)
        } else {
            None
        }
    }

    pub fn of_row(fields: &Strings) -> Option<Self> {
        Self::of(fields.iter().find(|field| !field.is_empty())?)
    }
}

#[inline(always)]
fn is_among(words: &[&[u8]], field: &[u8]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(field))
}
