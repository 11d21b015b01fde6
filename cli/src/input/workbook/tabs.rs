//! Which sheet of a workbook is read.

use anyhow::{Context, Result, bail, ensure};
use calamine::{Reader, Sheet, SheetType, SheetVisible};

use super::{Workbook, damaged, field::is_blank};
use crate::input::names::abridged;

/// The name of the sheet that is `given`, or else of the only one that holds cells.
pub fn choose(workbook: &mut Workbook, given: Option<&str>) -> Result<String> {
    let sheets = workbook.sheets_metadata().to_vec();
    if let Some(given) = given {
        let sheet = find(&sheets, given).with_context(|| {
            let (count, names) = (sheets.len(), abridged(sheets.iter().map(describe)));
            format!("it has no sheet `{given}`: give a position from 1 to {count}, or one of {names}")
        })?;
        ensure!(holds_cells(workbook, sheet)?, "sheet `{}` holds no cells", sheet.name);
        return Ok(sheet.name.clone());
    }
    let mut filled = Vec::new();
    for sheet in &sheets {
        filled.extend(holds_cells(workbook, sheet)?.then_some(sheet));
    }
    match filled[..] {
        [] => bail!("none of its sheets holds any cells"),
        [sheet] => Ok(sheet.name.clone()),
        _ => bail!(
            "{} of its sheets hold cells; pass --sheet with one of {}",
            filled.len(),
            abridged(filled.into_iter().map(describe))
        ),
    }
}

/// By name, in any letter case, or else by position.
fn find<'a>(sheets: &'a [Sheet], given: &str) -> Option<&'a Sheet> {
    let folded = |name: &str| name.trim().to_lowercase();
    let exactly = sheets.iter().find(|sheet| sheet.name == given);
    exactly
        .or_else(|| sheets.iter().find(|sheet| folded(&sheet.name) == folded(given)))
        .or_else(|| sheets.get(given.parse::<usize>().ok()?.checked_sub(1)?))
}

fn describe(sheet: &Sheet) -> String {
    format!("`{}`{}", sheet.name, if sheet.visible == SheetVisible::Visible { "" } else { " (hidden)" })
}

/// A cell with nothing but a colour or a border does not count.
fn holds_cells(workbook: &mut Workbook, sheet: &Sheet) -> Result<bool> {
    if sheet.typ != SheetType::WorkSheet {
        return Ok(false);
    }
    let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.formula.is_some() || !is_blank(&cell.value) {
            return Ok(true);
        }
    }
    Ok(false)
}
