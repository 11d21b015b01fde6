//! What a field of text is: a number, a missing value or a word.

use lexical_parse_float::{FromLexicalWithOptions, Options, format::STANDARD};

pub const ASK_MARK: &str = "give the decimal mark with --decimal . or --decimal ,";
const POINT: Options = Options::new();
const COMMA: Options = Options::builder().decimal_point(b',').build_strict();
const MISSING: [&[u8]; 8] = [b"na", b"n/a", b"#n/a", b"<na>", b"null", b"none", b"?", b"."];
/// Written in place of a number, though they need not mean that it is missing.
const STAND_INS: [&str; 19] = [
    "-", "–", "..", "...", ":", "ND", "nd", "N.D.", "n.d.", "n.a.", "BDL", "bdl", "<LOD", "<LOQ", "<DL",
    "#DIV/0!", "#VALUE!", "#NUM!", "#REF!",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Number(f64),
    Missing,
    Word,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notation {
    pub has_decimal_comma: bool,
    /// Only then can the other mark be taken to separate thousands.
    pub is_certain: bool,
}

impl Notation {
    pub const POINT: Self = Self { has_decimal_comma: false, is_certain: true };
    pub const COMMA: Self = Self { has_decimal_comma: true, is_certain: true };
    pub const ASSUMED: Self = Self { has_decimal_comma: false, is_certain: false };

    /// The plain number that `text` starts with, and its length.
    #[inline(always)]
    pub fn leading_number(self, text: &[u8]) -> Option<(f64, usize)> {
        let options = if self.has_decimal_comma { &COMMA } else { &POINT };
        f64::from_lexical_partial_with_options::<STANDARD>(text, options).ok().filter(|parsed| parsed.1 > 0)
    }

    pub fn read(self, field: &[u8]) -> Cell {
        match self.plain(field).or_else(|| self.typeset(field)) {
            Some(number) if number.is_nan() => Cell::Missing,
            Some(number) => Cell::Number(number),
            None if field.is_empty() || MISSING.iter().any(|mark| field.eq_ignore_ascii_case(mark)) => {
                Cell::Missing
            }
            None => Cell::Word,
        }
    }

    pub fn number(self, field: &[u8]) -> Option<f64> {
        if let Cell::Number(number) = self.read(field) { Some(number) } else { None }
    }

    fn plain(self, field: &[u8]) -> Option<f64> {
        self.leading_number(field)
            .filter(|&(_, len)| len == field.len() && !field.ends_with(b","))
            .map(|parsed| parsed.0)
    }

    /// With a typographic minus, Fortran's `D` for the exponent, or its thousands in groups.
    fn typeset(self, field: &[u8]) -> Option<f64> {
        if field.first().is_none_or(u8::is_ascii_alphabetic) {
            return None;
        }
        let mut text = str::from_utf8(field).ok()?.trim().replace('−', "-");
        if text.contains('.') {
            text = text.replace("D+", "e+").replace("D-", "e-");
        }
        let (mark, other) = if self.has_decimal_comma { (',', '.') } else { ('.', ',') };
        let is_separator =
            |c| matches!(c, ' ' | '\u{a0}' | '\u{202f}' | '\'' | '’') || (c == other && self.is_certain);
        let (whole, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
        let groups: Vec<&str> = whole.split(is_separator).collect();
        let first = groups[0].trim_start_matches(['-', '+']);
        let is_grouped = (1..=3).contains(&first.len())
            && !first.starts_with('0')
            && groups[1..]
                .iter()
                .all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
        (groups.len() == 1 || is_grouped).then(|| self.plain((groups.concat() + fraction).as_bytes()))?
    }
}

/// Whether a word is an amount, such as `12%`, `$5`, `(40)` or `<0.1`, and so no label.
pub fn is_amount(field: &[u8]) -> bool {
    let text = String::from_utf8_lossy(field);
    is_number(text.trim_matches(|c: char| c.is_whitespace() || "$€£¥%()<>-".contains(c)).as_bytes())
}

pub fn is_stand_in(field: &[u8]) -> bool {
    STAND_INS.iter().any(|mark| mark.as_bytes() == field)
}

pub fn truth(field: &[u8]) -> Option<f64> {
    ["false", "true"].iter().position(|word| field.eq_ignore_ascii_case(word.as_bytes())).map(|at| at as f64)
}

/// With either decimal mark.
pub fn is_number(field: &[u8]) -> bool {
    Notation::POINT.number(field).or_else(|| Notation::COMMA.number(field)).is_some()
}
