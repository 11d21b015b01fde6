//! Whether a file is a whole .xlsx workbook, and if not, what it is.

use std::io::{self, Cursor, Read};

use anyhow::{Result, bail, ensure};
use calamine::{Reader, Xlsx, XlsxError};
use memchr::memmem;
use zip::ZipArchive;

use super::damaged;

pub const DAMAGED: &str = "it is not text, but a workbook or an archive that is cut short or damaged";
const ZIP: &[u8] = b"PK\x03\x04";
/// What an .xls is stored in, and an encrypted .xlsx too.
const COMPOUND_FILE: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";
const SAVE_AS: &str = "save it as .xlsx or CSV";
const LONGEST_SETTINGS: u64 = 1 << 24;

/// Or a file that is easily taken for one.
pub fn is_workbook(start: &[u8]) -> bool {
    start.starts_with(ZIP) || start.starts_with(COMPOUND_FILE)
}

pub struct Archive {
    /// Whether its writer left the formulas for a spreadsheet program to work out.
    pub awaits_calculation: bool,
}

impl Archive {
    pub fn check(file: &[u8]) -> Result<Self> {
        if file.starts_with(COMPOUND_FILE) {
            match Xlsx::new(Cursor::new(file)) {
                Err(XlsxError::Password) => bail!("it is protected by a password; save a copy without one"),
                _ => bail!("it is an .xls workbook, or another old Office file; {SAVE_AS}"),
            }
        }
        let mut zip = ZipArchive::new(Cursor::new(file)).map_err(damaged)?;
        let names = Vec::from_iter(zip.file_names().map(|name| name.unwrap_or_default().to_lowercase()));
        let has = |end: &str| names.iter().any(|name| name.ends_with(end));
        ensure!(!has("workbook.bin"), "it is an .xlsb workbook; {SAVE_AS}");
        ensure!(!has("meta-inf/manifest.xml"), "it is an OpenDocument file, such as .ods; {SAVE_AS}");
        let is_settings = |name: &String| name.contains("workbook") && name.ends_with(".xml");
        ensure!(names.iter().any(is_settings), "it is a zip archive, but no .xlsx workbook; unpack it");

        // calamine stops at a sheet's last cell, short of the checksum, so it could read damage as numbers.
        let mut settings = Vec::new();
        for (at, name) in names.iter().enumerate().filter(|(_, name)| name.ends_with(".xml")) {
            let mut part = zip.by_index(at).map_err(damaged)?;
            if is_settings(name) {
                let room = LONGEST_SETTINGS - settings.len() as u64;
                part.by_ref().take(room).read_to_end(&mut settings).map_err(damaged)?;
            }
            io::copy(&mut part, &mut io::sink()).map_err(damaged)?;
        }
        Ok(Self { awaits_calculation: memmem::find(&settings, b"fullCalcOnLoad=\"1\"").is_some() })
    }
}
