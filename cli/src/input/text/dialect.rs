//! Which delimiter and decimal mark the start of a file uses.

use std::collections::HashMap;

use anyhow::{Error, Result, anyhow, bail};

use super::{
    number::{ASK_MARK, Notation, is_number},
    record::{LONGEST_PREAMBLE, Record, is_comment, records},
    split::SPACES,
};
use crate::input::Options;

/// The first wins a tie.
const DELIMITERS: [u8; 5] = [b',', b'\t', b';', b'|', SPACES];
/// How many lines of numbers, and how many numbers, are enough to judge a delimiter by.
const ENOUGH_LINES: usize = 50;
const ENOUGH_NUMBERS: usize = 20_000;

/// The delimiter that leaves the most digits standing as numbers, in lines of one width.
pub fn delimiter(text: &[u8], options: &Options) -> Result<u8> {
    let present = DELIMITERS.into_iter().filter(|&delimiter| match delimiter {
        // Absent, a tab stands for no delimiter at all: a single column.
        b',' | b'\t' => true,
        SPACES => memchr::memchr2(b' ', b'\t', text).is_some(),
        _ => memchr::memchr(delimiter, text).is_some(),
    });
    let best =
        present.rev().max_by_key(|&delimiter| merit(text, delimiter, options)).expect("there is a candidate");
    Ok(if matches!(best, b',' | b'\t') { delimiter_of_pairs(text, options)?.unwrap_or(best) } else { best })
}

/// Lines like `12,5` are two whole numbers, or one with a decimal comma. `None` for any other text.
fn delimiter_of_pairs(text: &[u8], options: &Options) -> Result<Option<u8>> {
    let (mut first, mut has_words_above, mut has_padding) = (None, false, false);
    for record in records(text, b',', options).filter(|record| !is_comment(&record.fields, 0)) {
        let (left, right) = (record.fields.get(0), record.fields.get(1));
        match record.fields.len() {
            1 if !is_number(left) => has_words_above |= first.is_none() && !left.is_empty(),
            2 if is_number(left) && is_number(right) => {
                let pair = [left, b",", right].concat();
                if !is_number(&pair) {
                    return Ok(Some(b','));
                }
                has_padding |= matches!(right, [b'0', b'0'..=b'9', ..]);
                first.get_or_insert((record.line, pair));
            }
            _ => return Ok(None),
        }
    }
    let Some((line, pair)) = first else { return Ok(None) };
    // A word above may be a title, and `2024,01` may be a month, but hardly both.
    match (has_words_above, has_padding) {
        _ if options.decimal.is_some() => Ok((options.decimal == Some(b',')).then_some(b'\t')),
        (false, false) => Ok(Some(b',')),
        (true, padded) if padded || options.header == Some(true) => Ok(Some(b'\t')),
        _ => bail!(
            "line {line}: `{}` could be one number or two; give its decimal mark with --decimal, or pass --delimiter ,",
            String::from_utf8_lossy(&pair)
        ),
    }
}

fn merit(text: &[u8], delimiter: u8, options: &Options) -> u64 {
    // By width: the digits in numbers, and whether some line has only words, as a header has.
    let mut widths: HashMap<usize, (usize, bool)> = HashMap::new();
    let (mut lines, mut numbers, mut judged) = (0, 0, text.len());
    for record in records(text, delimiter, options) {
        if lines >= ENOUGH_LINES || (lines > 2 && numbers >= ENOUGH_NUMBERS) {
            judged = record.offset;
            break;
        }
        let (digits, has_header) = widths.entry(record.fields.len()).or_default();
        let before = *digits;
        for field in record.fields.iter().filter(|field| is_number(field)) {
            *digits += field.iter().filter(|byte| byte.is_ascii_digit()).count();
            numbers += 1;
        }

        let is_filled = record.fields.iter().any(|field| !field.is_empty() && field[0] != b'#');
        *has_header |= *digits == before && is_filled && lines == 0;
        lines += usize::from(*digits > before || record.line > 10 * LONGEST_PREAMBLE);
    }
    let best =
        widths.values().map(|&(digits, has_header)| digits as u64 * if has_header { 3 } else { 2 }).max();
    // Spaces also occur within labels and dates, so they must win clearly.
    let weight = if delimiter == SPACES { 3 } else { 5 };
    // For each megabyte, since some delimiters are judged on more text than others.
    ((best.unwrap_or(0) * weight) << 20) / judged.max(1) as u64
}

/// The mark that the numbers can be read with. `1,234` alone could be either.
pub fn notation<'a>(records: impl Iterator<Item = &'a Record>, delimiter: u8) -> Result<Notation> {
    let (mut points, mut commas, mut doubt) = (0, 0, None);
    for record in records {
        for field in record.fields.iter().filter(|field| memchr::memchr2(b'.', b',', field).is_some()) {
            match (Notation::POINT.number(field), Notation::COMMA.number(field)) {
                (Some(_), None) => points += 1,
                (None, Some(_)) => commas += 1,
                // Only among semicolons is a point likely to separate thousands.
                (Some(_), Some(_)) if field.contains(&b',') || delimiter == b';' => {
                    doubt.get_or_insert((record.line, field));
                }
                _ => {}
            }
        }
        if points + commas >= ENOUGH_NUMBERS {
            break;
        }
    }
    Ok(match doubt {
        _ if commas > points => Notation::COMMA,
        _ if points > 0 => Notation::POINT,
        Some((line, field)) => return Err(doubtful_mark(line, field)),
        None => Notation::ASSUMED,
    })
}

/// Refuses a column like `987`, `1.234`, `12.500`: with three decimals, the first would be `987.000`.
pub fn check_points(samples: &[&Record], column: usize, notation: Notation) -> Result<()> {
    let (mut grouped, mut has_bare, mut keeps_zeros) = (None, false, false);
    for record in samples {
        let field = record.fields.get(column);
        match Notation::COMMA.number(field) {
            Some(_) if field.contains(&b'.') => {
                grouped.get_or_insert((record.line, field));
                keeps_zeros |= field.ends_with(b"0");
            }
            Some(number) => has_bare |= (10.0..1e3).contains(&number.abs()),
            None if is_number(field) => return Ok(()),
            None => {}
        }
    }
    // Where other columns have decimal points, the writer may just have dropped the zeros.
    match grouped.filter(|_| has_bare && (keeps_zeros || !notation.is_certain)) {
        Some((line, field)) => Err(doubtful_mark(line, field)),
        None => Ok(()),
    }
}

fn doubtful_mark(line: u64, field: &[u8]) -> Error {
    anyhow!("line {line}: `{}` could have decimals or thousands; {ASK_MARK}", String::from_utf8_lossy(field))
}
