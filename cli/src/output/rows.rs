//! Writes rows of numbers as CSV or Parquet, with texts before them, or as .npy.

use std::fmt::Display;

use anyhow::{Result, bail, ensure};
use bytemuck::Pod;
use rayon::prelude::*;

use super::{Output, Product, parquet::ParquetRows};
use crate::input::Strings;

/// What the library writes: `f32` or `f64`.
pub trait Number: wgpca::Float + zmij::Float + Pod + Into<f64> + Display {}
impl Number for f32 {}
impl Number for f64 {}

/// The cells that one thread formats at a time.
const CELLS_A_TASK: usize = 1 << 14;
/// Rebuilt rows look just like data, so in a file their first number ends with this. It changes no
/// value, and no other program writes it.
pub const REBUILT_MARK: &str = "e-0";

pub struct RowWriter {
    output: Output,
    columns: usize,
    format: Format,
    owes_mark: bool,
}

enum Format {
    Text {
        delimiter: u8,
    },
    /// The header is rewritten at the end, when these are known.
    Npy {
        rows: usize,
        size: usize,
    },
    Parquet(Box<ParquetRows>),
}

impl RowWriter {
    /// The path's extension decides the format.
    pub fn new(output: Output) -> Result<Self> {
        let extension = output.path.extension().unwrap_or_default().to_ascii_lowercase();
        let format = match extension.to_str() {
            Some("npy") => Format::Npy { rows: 0, size: 8 },
            Some("tsv") => Format::Text { delimiter: b'\t' },
            Some("parquet") => Format::Parquet(Box::new(ParquetRows::new())),
            Some("mtx" | "npz" | "xls" | "xlsx" | "json" | "gz" | "zip" | "safetensors") => {
                bail!(
                    "cannot write {}: rows are written as .csv, .tsv, .parquet or .npy",
                    output.path.display()
                )
            }
            _ => Format::Text { delimiter: b',' },
        };
        let is_possible = output.is_file() || !matches!(format, Format::Npy { .. });
        ensure!(is_possible, "cannot write {}: .npy needs a regular file", output.path.display());
        Ok(Self { output, columns: 0, format, owes_mark: false })
    }

    pub fn mark_as_rebuilt(&mut self) {
        match &mut self.format {
            Format::Parquet(rows) => rows.product = Product::RebuiltRows,
            _ => self.owes_mark = self.output.is_file(),
        }
    }

    pub fn keeps_texts(&self) -> bool {
        !matches!(self.format, Format::Npy { .. })
    }

    pub fn is_closed(&self) -> bool {
        self.output.is_closed()
    }

    pub fn start(&mut self, text_names: &[String], names: Vec<String>) -> Result<()> {
        self.columns = names.len();
        let delimiter = match &mut self.format {
            Format::Text { delimiter } => *delimiter,
            Format::Npy { .. } => return self.output.write(&npy_header(0, 0, 8)),
            Format::Parquet(rows) => return rows.start(text_names, names),
        };
        let mut line = Vec::new();
        for name in text_names.iter().chain(&names) {
            push_text(&mut line, name.as_bytes());
            line.push(delimiter);
        }
        end_line(&mut line);
        self.output.write(&line)
    }

    /// Both come row after row. In text, a NaN is an empty cell.
    pub fn write<F: Number>(&mut self, texts: &Strings, values: &[F]) -> Result<()> {
        let (columns, count) = (self.columns, values.len() / self.columns);
        let delimiter = match &mut self.format {
            Format::Text { delimiter } => *delimiter,
            Format::Npy { rows, size } => {
                (*rows, *size) = (*rows + count, size_of::<F>());
                return self.output.write(bytemuck::cast_slice(values));
            }
            Format::Parquet(rows) => return rows.write(&mut self.output, texts, values),
        };
        let marked =
            self.owes_mark.then(|| values.iter().position(|&value| value.into().is_finite())).flatten();
        self.owes_mark &= marked.is_none();
        let (texts_a_row, rows_a_task) = (texts.len() / count.max(1), CELLS_A_TASK.div_ceil(columns));
        let format = |(task, values): (usize, &[F])| {
            let (mut lines, mut digits) = (Vec::with_capacity(24 * values.len()), zmij::Buffer::new());
            for (row, values) in (task * rows_a_task..).zip(values.chunks(columns)) {
                for text in row * texts_a_row..(row + 1) * texts_a_row {
                    push_text(&mut lines, texts.get(text));
                    lines.push(delimiter);
                }
                for (at, &value) in (row * columns..).zip(values) {
                    if Some(at) == marked {
                        lines.extend(format!("{value}{REBUILT_MARK}").bytes());
                    } else if !value.into().is_nan() || texts_a_row + columns == 1 {
                        // A line with nothing on it would be no row to other readers.
                        lines.extend_from_slice(digits.format(value).as_bytes());
                    }
                    lines.push(delimiter);
                }
                end_line(&mut lines);
            }
            lines
        };
        let parts: Vec<Vec<u8>> = values.par_chunks(rows_a_task * columns).enumerate().map(format).collect();
        parts.iter().try_for_each(|lines| self.output.write(lines))
    }

    pub fn finish(mut self) -> Result<Output> {
        match self.format {
            Format::Text { .. } => {}
            Format::Npy { rows, size } => self.output.rewrite_start(&npy_header(rows, self.columns, size))?,
            Format::Parquet(mut rows) => rows.finish(&mut self.output)?,
        }
        Ok(self.output)
    }
}

fn end_line(line: &mut Vec<u8>) {
    line.pop();
    line.push(b'\n');
}

/// A text that a spreadsheet would run as a formula gets an apostrophe first.
fn push_text(line: &mut Vec<u8>, text: &[u8]) {
    let is_number = || str::from_utf8(text).is_ok_and(|text| text.parse().is_ok_and(f64::is_finite));
    let is_formula = matches!(text.trim_ascii_start(), [b'=' | b'+' | b'-' | b'@', _, ..]) && !is_number();
    // A spreadsheet may split at any of these, whichever we use.
    let is_quoted = text.iter().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\n' | b'\r'));
    line.extend(is_quoted.then_some(b'"').into_iter().chain(is_formula.then_some(b'\'')));
    if is_quoted {
        let start = line.len();
        line.resize(start + 2 * text.len(), 0);
        let (.., written) = csv_core::quote(text, &mut line[start..], b'"', b'\\', true);
        line.truncate(start + written);
        line.push(b'"');
    } else {
        line.extend_from_slice(text);
    }
}

/// NumPy ends its header with `), }`. Without the comma, an earlier output is told from data.
pub fn is_own_npy(header: &[u8]) -> bool {
    header.len() == npy_header(0, 0, 8).len() && header.trim_ascii_end().ends_with(b") }")
}

/// Always of one length. npyz writes a header only if it knows the rows beforehand.
fn npy_header(rows: usize, columns: usize, size: usize) -> Vec<u8> {
    let order = npyz::Endianness::of_machine().to_str();
    let fields =
        format!("{{'descr': '{order}f{size}', 'fortran_order': False, 'shape': ({rows}, {columns}) }}");
    [&b"\x93NUMPY\x01\x00"[..], &118_u16.to_le_bytes(), format!("{fields:117}\n").as_bytes()].concat()
}
