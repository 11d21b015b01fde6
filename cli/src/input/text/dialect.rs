//! Which delimiter and decimal mark the start of a file uses.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::{
    number::{Notation, is_number},
    record::{LONGEST_PREAMBLE, Record, records},
    split::SPACES,
};

/// The first wins a tie.
const DELIMITERS: [u8; 5] = [b',', b'\t', b';', b'|', SPACES];
/// How many lines of numbers, and how many numbers, are enough to judge a delimiter by.
const ENOUGH_LINES: usize = 50;
const ENOUGH_NUMBERS: usize = 20_000;

/// The delimiter that leaves the most digits standing as numbers, in lines of one width.
pub fn delimiter(text: &[u8]) -> u8 {
    let present = DELIMITERS.into_iter().filter(|&delimiter| match delimiter {
        // Absent, a tab stands for no delimiter at all: a single column.
        b',' | b'\t' => true,
        SPACES => memchr::memchr2(b' ', b'\t', text).is_some(),
        _ => memchr::memchr(delimiter, text).is_some(),
    });
    present.rev().max_by_key(|&delimiter| merit(text, delimiter)).expect("there is a candidate")
}

fn merit(text: &[u8], delimiter: u8) -> u64 {
    // By width: the digits in numbers, and whether some line has only words, as a header has.
    let mut widths: HashMap<usize, (usize, bool)> = HashMap::new();
    let (mut lines, mut numbers, mut judged) = (0, 0, text.len());
    for record in records(text, delimiter) {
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
        Some((line, field)) => bail!(
            "line {line}: `{}` could have decimals or thousands; give the decimal mark with --decimal . or --decimal ,",
            String::from_utf8_lossy(field)
        ),
        None => Notation::ASSUMED,
    })
}
