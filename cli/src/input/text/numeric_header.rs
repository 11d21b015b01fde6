//! Tells a header of positions, years, doses or wavelengths from a first sample.

use anyhow::{Result, bail};

use super::{
    number::{Cell, Notation},
    record::Record,
};

/// What the column of the rows' names is often called.
const CORNERS: [&str; 8] = ["id", "name", "sample", "subject", "country", "region", "gene", "label"];
/// In a sorted file, only the next rows need be like the first.
const NEAREST_ROWS: usize = 20;
/// How seldom a sample may be as round as the first line, if that is in order or far off, and if not.
const SUSPECT_CHANCE: f64 = 5e-3;
const SUSPECT_CHANCE_ALONE: f64 = 1e-4;

/// `numeric` are the columns of numbers.
pub fn is_header(first: &Record, others: &[Record], numeric: &[usize], notation: Notation) -> Result<bool> {
    let has_number =
        |record: &&Record| numeric.iter().any(|&at| notation.number(record.fields.get(at)).is_some());
    let surveyed: Vec<&Record> = others.iter().filter(has_number).collect();
    let (others, corner) = (&surveyed[..surveyed.len().min(NEAREST_ROWS)], first.fields.get(0));
    let starts_with_words =
        !others.is_empty() && others.iter().all(|record| notation.read(record.fields.get(0)) == Cell::Word);
    let is_corner_word = CORNERS.iter().any(|word| corner.eq_ignore_ascii_case(word.as_bytes()))
        && others.iter().all(|record| record.fields.get(0) != corner);
    // R quotes names, and no numbers.
    let is_quoted_alone = first.ends_with_quote
        && numeric.last() == Some(&(first.fields.len() - 1))
        && !others.is_empty()
        && !others.iter().any(|record| record.ends_with_quote);
    if is_corner_word || is_quoted_alone {
        return Ok(true);
    }

    // Rows are compared in the columns where the first has numbers.
    let (columns, axis): (Vec<usize>, Vec<f64>) =
        numeric.iter().filter_map(|&at| Some((at, notation.number(first.fields.get(at))?))).unzip();
    let number = |record: &Record, at: usize| notation.number(record.fields.get(at));
    let below = |&at: &usize| surveyed.iter().filter_map(|record| number(record, at)).collect();
    let numbers = |record: &&Record| Vec::from_iter(columns.iter().filter_map(|&at| number(record, at)));
    let is_whole_alone = are_whole(&axis) && !surveyed.iter().any(|record| are_whole(&numbers(record)));
    let ask = || {
        bail!(
            "line {} could be a header of numbers, or a sample; pass --header yes or --header no",
            first.line
        )
    };
    if axis.len() < 2 || !is_ordered(&axis) {
        // A sample may be blank, or nearly so.
        let varies = axis.iter().any(|&value| value != axis[0])
            && 2 * axis.iter().filter(|value| value.abs() > 1.0).count() > axis.len();
        let is_suspect = varies && is_whole_alone && stands_out(&axis, columns.iter().map(below));
        return if is_suspect { ask() } else { Ok(false) };
    }
    let rows: Vec<Vec<f64>> = others.iter().map(numbers).collect();
    let is_rare =
        |is_so: &dyn Fn(&[f64]) -> bool| 2 * rows.iter().filter(|row| is_so(row)).count() < rows.len();

    let counts_from_0 = is_even(&axis) && axis[..2] == [0.0, 1.0];
    let is_long = axis.len() >= 6;
    let names_first_column = corner.is_empty() || (numeric[0] == 0 && notation.read(corner) == Cell::Word);
    if (names_first_column && (is_long || counts_from_0 || (is_even(&axis) && are_years(&axis))))
        || (corner.is_empty() && starts_with_words && are_whole(&axis))
    {
        return Ok(true);
    }
    // Rows may all rise or fall too, as growth curves do, but then not by even steps.
    let is_like_first =
        |row: &[f64]| is_ordered(row) && (!is_even(&axis) || (is_even(row) && are_whole(row)));
    if counts_from_0 && axis.len() > 2 && is_rare(&is_like_first) {
        return Ok(true);
    }
    if (is_whole_alone && axis.len() > 2 && rows.len() >= 5)
        || stands_out(&axis, columns.iter().map(below))
        || (are_years(&axis) && is_rare(&are_years))
        || ((is_long || (axis.len() > 3 && is_even(&axis))) && is_rare(&is_like_first))
    {
        return ask();
    }
    Ok(false)
}

/// Whether the first line is rounder than the `columns` under it, or in order and far from them.
fn stands_out(axis: &[f64], columns: impl Iterator<Item = Vec<f64>>) -> bool {
    let unit = [10.0, 5.0, 1.0].into_iter().find(|unit| axis.iter().all(|value| value % unit == 0.0));
    let (mut chance, mut far) = (1.0, 0);
    for (&value, column) in axis.iter().zip(columns).filter(|(_, column)| !column.is_empty()) {
        let (least, most) = column.iter().fold((column[0], column[0]), |(a, b), &x| (a.min(x), b.max(x)));
        // A smooth series, as from a simulation, often starts at a round value.
        let step = column.windows(2).fold(0.0, |step: f64, pair| step.max((pair[1] - pair[0]).abs()));
        if 3.0 * step < most - least && (value - column[0]).abs() <= 2.0 * step {
            continue;
        }
        // Few rows say little of the range.
        let margin = (most - least) * 10_f64.powf(5.0 - column.len() as f64).max(2.0);
        far += usize::from(margin > 0.0 && !(least - margin..=most + margin).contains(&value));
        let as_round = column.iter().filter(|&value| unit.is_none_or(|unit| value % unit == 0.0)).count();
        chance *= (as_round + 1) as f64 / (column.len() + 1) as f64;
    }
    match (is_ordered(axis), far >= 2 && 2 * far >= axis.len()) {
        (true, true) => true,
        (false, false) => chance < SUSPECT_CHANCE_ALONE,
        _ => chance < SUSPECT_CHANCE,
    }
}

fn is_ordered(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b)
}

fn is_even(values: &[f64]) -> bool {
    values.is_sorted_by(|a, b| b - a == values[1] - values[0])
}

fn are_whole(values: &[f64]) -> bool {
    values.iter().all(|value| value.fract() == 0.0)
}

fn are_years(values: &[f64]) -> bool {
    are_whole(values) && values.iter().all(|year| (1800.0..=2100.0).contains(year))
}
