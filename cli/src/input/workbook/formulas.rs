//! Formulas whose results are not in the file. Scripts write them, and they must not pass for missing
//! values or zeros.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use calamine::DataRef;

use super::{cell_name, field::is_blank};

/// The maps have the first such row of each column.
#[derive(Default)]
pub struct Formulas {
    all: BTreeMap<u32, u32>,
    without_value: BTreeMap<u32, u32>,
    has_results: bool,
}

impl Formulas {
    pub fn add(&mut self, (row, column): (u32, u32), value: &DataRef<'_>) {
        self.all.entry(column).or_insert(row);
        if *value == DataRef::Empty {
            self.without_value.entry(column).or_insert(row);
        }
        // XlsxWriter and its kin save 0 for every formula.
        self.has_results |= match value {
            DataRef::Float(number) => *number != 0.0,
            DataRef::DateTime(moment) => moment.as_f64() != 0.0,
            _ => !is_blank(value),
        };
    }

    /// Refuses any such formula outside the `dropped` columns.
    pub fn check(&self, awaits_calculation: bool, dropped: &[usize]) -> Result<()> {
        let unknown = if awaits_calculation && !self.has_results { &self.all } else { &self.without_value };
        match unknown.iter().find(|&(&column, _)| !dropped.contains(&(column as usize))) {
            Some((&column, &row)) => bail!(
                "cell {} has a formula whose result is not saved; recalculate and save the workbook in a \
                 spreadsheet program, or leave the cell out with --drop or --skip-lines",
                cell_name((row, column))
            ),
            None => Ok(()),
        }
    }
}
