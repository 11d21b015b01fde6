//! A cell's value as a field of text.

use calamine::{DataRef, ExcelDateTime};

/// No field has it, so none needs quotes.
pub const DELIMITER: u8 = 0x1c;
/// These stand for line breaks, so that each row is one line and keeps its number.
const LINE_FEED: u8 = 0x1f;
const CARRIAGE_RETURN: u8 = 0x1d;

pub fn is_blank(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::Empty => true,
        DataRef::String(text) => text.trim_ascii().is_empty(),
        DataRef::SharedString(text) => text.trim_ascii().is_empty(),
        _ => false,
    }
}

/// A number has all its digits, however the sheet shows it. A date is a word, and so no feature.
pub fn push(line: &mut Vec<u8>, value: &DataRef<'_>, decimal_mark: u8) {
    match value {
        DataRef::Empty => {}
        DataRef::Int(number) => push_text(line, &number.to_string()),
        DataRef::Float(number) => {
            let mut buffer = zmij::Buffer::new();
            let digits = buffer.format(*number);
            let digits = digits.strip_suffix(".0").unwrap_or(digits).bytes();
            line.extend(digits.map(|byte| if byte == b'.' { decimal_mark } else { byte }));
        }
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            push_text(line, text)
        }
        DataRef::SharedString(text) => push_text(line, text),
        DataRef::Bool(truth) => push_text(line, if *truth { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(moment) => push_text(line, &date_or_time(moment)),
        DataRef::Error(error) => push_text(line, &error.to_string()),
    }
}

fn push_text(line: &mut Vec<u8>, text: &str) {
    line.extend(text.trim_ascii().bytes().map(|byte| match byte {
        b'\n' => LINE_FEED,
        b'\r' => CARRIAGE_RETURN,
        b'\t' | b' '.. => byte,
        _ => b' ',
    }));
}

/// With its line breaks back.
pub fn restored(field: &[u8]) -> Vec<u8> {
    Vec::from_iter(field.iter().map(|&byte| match byte {
        LINE_FEED => b'\n',
        CARRIAGE_RETURN => b'\r',
        _ => byte,
    }))
}

/// Such as `2024-01-31`, `2024-01-31 08:30:00` or `36:00:00`.
fn date_or_time(moment: &ExcelDateTime) -> String {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        return format!("{sign}{}", clock((days.abs() * 86_400_000.0).round() as u64));
    }
    let (year, month, day, hours, minutes, seconds, milliseconds) = moment.to_ymd_hms_milli();
    let seconds = (u64::from(hours) * 60 + u64::from(minutes)) * 60 + u64::from(seconds);
    match seconds * 1_000 + u64::from(milliseconds) {
        0 => format!("{year}-{month:02}-{day:02}"),
        time => format!("{year}-{month:02}-{day:02} {}", clock(time)),
    }
}

fn clock(milliseconds: u64) -> String {
    let (seconds, rest) = (milliseconds / 1_000, milliseconds % 1_000);
    let whole = format!("{:02}:{:02}:{:02}", seconds / 3_600, seconds / 60 % 60, seconds % 60);
    if rest == 0 { whole } else { format!("{whole}.{rest:03}") }
}
