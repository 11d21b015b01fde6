//! Matrix Market files. Under the banner and the sizes is a table of text, and it is read as one.

use std::{
    io::{BufRead, BufReader, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};

use super::{
    Kind, Matrix, Options,
    array::Array,
    dense::Dense,
    shard::{Selection, check_width},
    source::Source,
    sparse::Sparse,
    tenx::names_beside,
    text::{Layout, read_rows},
};

pub const MAGIC: &[u8] = b"%%matrixmarket";
/// Each row takes memory even if it is empty.
const MOST_ROWS: usize = 100_000_000;
const LONGEST_HEADER: u64 = 1 << 24;

struct Header {
    rows: usize,
    columns: usize,
    entries: usize,
    /// Whether each value comes with its row and column.
    is_sparse: bool,
    has_values: bool,
    /// What turns an entry into its mirror image across the diagonal, if that is implied.
    mirror: Option<f64>,
    lines: u64,
}

pub fn open(source: &Source, path: &Path, options: &Options) -> Result<Array> {
    let transposes = options.transposes();
    let mut reader = BufReader::new(source.reader()?);
    let header = Header::read((&mut reader).take(LONGEST_HEADER))?;
    let (rows, columns) =
        if transposes { (header.columns, header.rows) } else { (header.rows, header.columns) };
    check_width(columns)?;
    ensure!(rows <= MOST_ROWS, "it has more rows than the limit of {MOST_ROWS} for this format");
    let (of_rows, of_columns) = names_beside(path, [header.rows, header.columns], options)?;
    let (row_names, column_names) = if transposes { (of_columns, of_rows) } else { (of_rows, of_columns) };

    let matrix = if header.is_sparse {
        let mut entries = Vec::new();
        header.for_each_entry(reader, |entry| {
            let (row, column) = (index(entry[0], header.rows)?, index(entry[1], header.columns)?);
            let (row, column) = if transposes { (column, row) } else { (row, column) };
            let value = entry.get(2).copied().unwrap_or(1.0);
            entries.push((row, column, value));
            entries.extend(header.mirror.filter(|_| row != column).map(|sign| (column, row, sign * value)));
            Ok(())
        })?;
        Matrix::Sparse(Sparse::new(rows, columns, entries)?)
    } else {
        let mut values = Vec::new();
        header.for_each_entry(reader, |entry| {
            values.push(entry[0]);
            Ok(())
        })?;
        let by_columns = Dense::from_vec(values, Kind::F64, header.columns, header.rows);
        Matrix::Dense(if transposes { by_columns } else { by_columns.transposed() })
    };
    Ok(Array::new(matrix)?.with_names(row_names, &column_names))
}

fn index(value: f64, count: usize) -> Result<u32> {
    let index = value as u32;
    ensure!(
        f64::from(index) == value && (1..=count).contains(&(index as usize)),
        "{value} is no index from 1 to {count}"
    );
    Ok(index - 1)
}

impl Header {
    fn read(reader: impl BufRead) -> Result<Self> {
        let mut lines = (1..).zip(reader.split(b'\n'));
        let mut next_line = || -> Result<(u64, String)> {
            let (number, line) = lines.next().context("it has no line of sizes")?;
            Ok((number, String::from_utf8_lossy(&line?).trim().to_lowercase()))
        };
        let (_, banner) = next_line()?;
        let (is_sparse, has_values, mirror) = match banner.split_whitespace().collect::<Vec<_>>()[1..] {
            ["matrix", "array", "real" | "double" | "integer", "general"] => (false, true, None),
            ["matrix", "coordinate", field @ ("real" | "double" | "integer" | "pattern"), symmetry] => {
                let mirror = match symmetry {
                    "general" => None,
                    "symmetric" => Some(1.0),
                    "skew-symmetric" => Some(-1.0),
                    _ => bail!("a matrix that is `{symmetry}` cannot be read"),
                };
                (true, field != "pattern", mirror)
            }
            _ => {
                bail!("only real matrices in coordinates, or as a general array, can be read: not `{banner}`")
            }
        };
        let (lines, sizes) = loop {
            let (number, line) = next_line()?;
            if !line.is_empty() && !line.starts_with('%') {
                break (number, line.split_whitespace().map(str::parse).collect::<Result<Vec<usize>, _>>());
            }
        };
        let (rows, columns, entries) = match sizes.as_deref() {
            Ok(&[rows, columns, entries]) if is_sparse => (rows, columns, entries),
            Ok(&[rows, columns]) if !is_sparse => (rows, columns, rows.saturating_mul(columns)),
            _ => bail!("line {lines} should give the sizes of the matrix"),
        };
        ensure!(mirror.is_none() || rows == columns, "it is said to be symmetric, but is not square");
        Ok(Self { rows, columns, entries, is_sparse, has_values, mirror, lines })
    }

    fn for_each_entry(&self, body: impl Read, mut visit: impl FnMut(&[f64]) -> Result<()>) -> Result<()> {
        let width = 2 * usize::from(self.is_sparse) + usize::from(self.has_values);
        let (selection, mut count) = (Selection { features: (0..width).collect(), texts: Vec::new() }, 0);
        read_rows(body, &Layout::plain(width, self.lines + 1), &selection, &mut |rows| {
            let Matrix::Dense(dense) = &rows.features else { unreachable!("text is dense") };
            count += dense.rows;
            let mut entries = dense.as_rows().expect("text is in f64").chunks(width).enumerate();
            entries.try_for_each(|(row, entry)| {
                visit(entry).with_context(|| format!("line {}", rows.positions.get(row)))
            })
        })?;
        ensure!(
            count == self.entries,
            "it has {count} entries, but line {} says {}",
            self.lines,
            self.entries
        );
        Ok(())
    }
}
