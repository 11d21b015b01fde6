//! Tells a header of positions, years, doses or wavelengths from a first sample.

use anyhow::{Result, bail};

use super::{
    number::{Cell, Notation},
    record::Record,
};

/// What the column of the rows' names is often called.
const CORNERS: [&str; 8] = ["id", "name", "sample", "subject", "country", "region", "gene", "label"];

/// `numeric` are the columns of numbers.
pub fn is_header(first: &Record, others: &[Record], numeric: &[usize], notation: Notation) -> Result<bool> {
    let has_number =
        |record: &&Record| numeric.iter().any(|&at| notation.number(record.fields.get(at)).is_some());
    let (others, corner): (Vec<&Record>, _) =
        (others.iter().filter(has_number).take(20).collect(), first.fields.get(0));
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
    if axis.len() < 2 || !is_ordered(&axis) {
        return Ok(false);
    }
    let numbers =
        |record: &&Record| columns.iter().map(|&at| notation.number(record.fields.get(at))).collect();
    let rows: Vec<Vec<Option<f64>>> = others.iter().map(numbers).collect();
    let present: Vec<Vec<f64>> = rows.iter().map(|row| row.iter().flatten().copied().collect()).collect();
    let is_rare =
        |is_so: &dyn Fn(&[f64]) -> bool| 2 * present.iter().filter(|row| is_so(row)).count() < rows.len();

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
    let is_far = |&at: &usize| {
        let values = rows.iter().filter_map(|row| row[at]);
        let (least, most) = values.fold((f64::INFINITY, f64::NEG_INFINITY), |(a, b), x| (a.min(x), b.max(x)));
        least < most && !(3.0 * least - 2.0 * most..=3.0 * most - 2.0 * least).contains(&axis[at])
    };
    let stands_out = axis.len() > 2
        && rows.len() >= 5
        && (2 * (0..axis.len()).filter(is_far).count() >= axis.len()
            || (are_whole(&axis) && !present.iter().any(|row| are_whole(row))));
    if stands_out
        || (are_years(&axis) && is_rare(&are_years))
        || ((is_long || (axis.len() > 3 && is_even(&axis))) && is_rare(&is_like_first))
    {
        bail!(
            "line {} holds numbers in order, so it could be a header or a sample; pass --header yes or --header no",
            first.line
        );
    }
    Ok(false)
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
