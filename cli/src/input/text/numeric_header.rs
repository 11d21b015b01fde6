//! Tells a header of positions, years, doses or wavelengths from a first sample.

use std::collections::HashSet;

use anyhow::{Error, Result, anyhow};

use super::{
    number::{Cell, Notation},
    record::Record,
};

/// What the column of the rows' names is often called.
const CORNERS: [&str; 8] = ["id", "name", "sample", "subject", "country", "region", "gene", "label"];
/// In a sorted file, only the next rows need be like the first.
const NEAREST_ROWS: usize = 20;
/// How seldom a sample may be as round as the first line.
const SUSPECT_CHANCE: f64 = 5e-3;

/// `known` are the names that a model or an earlier file has for the features.
pub fn has_known_names(first: &Record, known: &[String]) -> Result<bool> {
    let (fields, mut rest) = (HashSet::<&[u8]>::from_iter(first.fields.iter()), first.fields.iter());
    // Single digits could as well be a sample's counts.
    let has_them = fields.iter().any(|field| field.len() > 1)
        && 2 * known.iter().filter(|name| fields.contains(name.as_bytes())).count() > known.len();
    let has_all_in_order = known.iter().all(|name| rest.any(|field| field == name.as_bytes()));
    if has_them && !has_all_in_order { Err(doubt(first.line)) } else { Ok(has_them) }
}

/// `numeric` are the columns of numbers.
pub fn is_header(first: &Record, others: &[Record], numeric: &[usize], notation: Notation) -> Result<bool> {
    let numbers = |record: &Record| {
        Vec::from_iter(numeric.iter().filter_map(|&at| notation.number(record.fields.get(at))))
    };
    let (others, rows): (Vec<&Record>, Vec<Vec<f64>>) =
        others.iter().map(|record| (record, numbers(record))).filter(|(_, row)| !row.is_empty()).unzip();
    let (axis, corner, nearest) =
        (numbers(first), first.fields.get(0), &rows[..rows.len().min(NEAREST_ROWS)]);
    let is_rare =
        |is_so: &dyn Fn(&[f64]) -> bool| 2 * nearest.iter().filter(|row| is_so(row)).count() < nearest.len();
    let all =
        |is_so: &dyn Fn(&Record) -> bool| !others.is_empty() && others.iter().all(|record| is_so(record));

    let is_axis = axis.len() > 1 && is_ordered(&axis);
    // Rows may all rise or fall too, as growth curves do, but then not by even steps.
    let is_alone =
        is_axis && is_rare(&|row| is_ordered(row) && (!is_even(&axis) || (is_even(row) && are_whole(row))));
    let is_corner_word = CORNERS.iter().any(|word| corner.eq_ignore_ascii_case(word.as_bytes()))
        && all(&|record| record.fields.get(0) != corner);
    let lacks_name = corner.is_empty() && all(&|record| !record.fields.get(0).is_empty());
    // R quotes names and no numbers, and pandas counts columns from 0.
    let is_from_r = first.ends_with_quote
        && numeric.last() == Some(&(first.fields.len() - 1))
        && all(&|record| !record.ends_with_quote);
    let is_from_pandas =
        is_axis && is_even(&axis) && axis[..2] == [0.0, 1.0] && (lacks_name || (is_alone && axis.len() > 2));
    let has_row_names = all(&|record| notation.read(record.fields.get(0)) == Cell::Word);
    let heads_first_column = lacks_name || (numeric[0] == 0 && notation.read(corner) == Cell::Word);
    let is_sure_axis =
        is_axis && (axis.len() >= 6 || are_years(&axis) || (has_row_names && are_whole(&axis)));
    if is_corner_word || is_from_r || is_from_pandas || (heads_first_column && is_sure_axis) {
        return Ok(true);
    }
    // A sample may be blank, or nearly so.
    let is_filled = 2 * axis.iter().filter(|value| value.abs() > 1.0).count() > axis.len().max(2);
    let is_whole_alone = are_whole(&axis) && !rows.iter().any(|row| are_whole(row));
    let is_suspect = (lacks_name && has_row_names)
        || (is_alone && (axis.len() >= 6 || (axis.len() > 3 && is_even(&axis))))
        || (is_axis && are_years(&axis) && is_rare(&are_years))
        || (is_axis && is_whole_alone && axis.len() > 2 && rows.len() >= 5)
        || ((is_axis || (is_filled && is_whole_alone)) && chance_of_roundness(&axis, &rows) < SUSPECT_CHANCE);
    if is_suspect { Err(doubt(first.line)) } else { Ok(false) }
}

fn doubt(line: u64) -> Error {
    anyhow!("line {line} could be a header of numbers, or a sample; pass --header yes or --header no")
}

/// How likely one of the `rows` is to be as round as the `axis` in every column.
fn chance_of_roundness(axis: &[f64], rows: &[Vec<f64>]) -> f64 {
    let unit = [10.0, 5.0, 1.0].into_iter().find(|unit| axis.iter().all(|value| value % unit == 0.0));
    let is_round = |value: Option<&f64>| value.zip(unit).is_none_or(|(value, unit)| value % unit == 0.0);
    let as_round = |at| rows.iter().filter(|row| is_round(row.get(at))).count();
    (0..axis.len()).map(|at| (as_round(at) + 1) as f64 / (rows.len() + 1) as f64).product()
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
