//! Whether the file in an output's place is an earlier output, or may be somebody's data.
//!
//! The shell turns `--scores part*.csv` into an output and some inputs, so its name proves nothing.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use super::{
    parquet::product_in,
    rows::{REBUILT_MARK, is_own_npy},
};
use crate::input::is_parquet;

const LONGEST_FIRST_LINE: u64 = 1 << 27;
const SAMPLED_BYTES: u64 = 1 << 20;
const NPY: &[u8] = b"\x93NUMPY";

/// What a flag writes.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Model,
    Report,
    Plot,
    /// Or loadings, or T² and Q.
    Scores,
    RebuiltRows,
}

pub fn check_replaceable(path: &Path, product: Product, inputs: &[PathBuf]) -> Result<()> {
    let start = Start::of(path)?;
    let line = &start.first_line[..];
    // Opening a named pipe would use it up.
    let inputs_like = |is_like: fn(&Start) -> bool| {
        inputs
            .iter()
            .filter(move |input| input.is_file() && Start::of(input).is_ok_and(|start| is_like(&start)))
    };
    // Earlier outputs may in turn be the shards of a table.
    let is_output = |is_like: fn(&Start) -> bool| {
        is_like(&start)
            && !inputs_like(is_like).any(|input| are_siblings(input, path) || is_typed_after(input, path))
    };
    let is_named =
        |format: &str| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(format));
    let is_replaceable = match product {
        _ if line.is_empty() => true,
        Product::Model => [line, &start.rest].concat().get(8..10) == Some(b"{\""),
        Product::Report => line.starts_with(b"<!DOCTYPE html>"),
        Product::Plot => line.starts_with(b"<svg"),
        _ if line.starts_with(NPY) => is_named("npy") && is_output(|start| is_own_npy(&start.first_line)),
        _ if is_parquet(line) => {
            is_named("parquet")
                && start.parquet_product == Some(product)
                && is_output(|start| start.parquet_product.is_some())
        }
        Product::Scores => {
            is_output(Start::has_scores)
                && (start.has_computed_numbers() || inputs_like(Start::has_scores).next().is_none())
        }
        Product::RebuiltRows => is_output(Start::has_rebuilt_rows),
    };
    ensure!(
        is_replaceable,
        "the file that is there does not look like an earlier output of this kind, and may be data; \
         give another name, or pass --force to replace it"
    );
    Ok(())
}

/// As `part1.csv` and `part02.csv` are.
fn are_siblings(a: &Path, b: &Path) -> bool {
    let pattern = |path: &Path| {
        let name = path.file_name()?.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
        Some((path.parent()?.to_owned(), name))
    };
    pattern(a) == pattern(b)
}

/// As the second name that a pattern gives is after the first.
fn is_typed_after(input: &Path, output: &Path) -> bool {
    std::env::args_os().skip_while(|argument| argument != output).nth(1).is_some_and(|next| next == input)
}

struct Start {
    first_line: Vec<u8>,
    rest: Vec<u8>,
    parquet_product: Option<Product>,
}

impl Start {
    fn of(path: &Path) -> io::Result<Self> {
        let (mut file, mut first_line, mut rest) =
            (BufReader::new(File::open(path)?), Vec::new(), Vec::new());
        file.by_ref().take(LONGEST_FIRST_LINE).read_until(b'\n', &mut first_line)?;
        file.take(SAMPLED_BYTES).read_to_end(&mut rest)?;
        let parquet_product = is_parquet(&first_line).then(|| product_in(path)).flatten();
        Ok(Self { first_line, rest, parquet_product })
    }

    fn has_scores(&self) -> bool {
        match cells(self.first_line.trim_ascii_end()).next_back() {
            Some([b'P', b'C', digits @ ..]) => !digits.is_empty() && digits.iter().all(u8::is_ascii_digit),
            last => last == Some(b"q_residual"),
        }
    }

    fn has_rebuilt_rows(&self) -> bool {
        let is_marked = |cell| str::from_utf8(cell).ok()?.strip_suffix(REBUILT_MARK)?.parse::<f64>().ok();
        cells(&self.rest).any(|cell| is_marked(cell).is_some())
    }

    /// Measurements have a few digits, and scores many.
    fn has_computed_numbers(&self) -> bool {
        let is_decimal = |cell: &&[u8]| {
            cell.contains(&b'.') && str::from_utf8(cell).is_ok_and(|cell| cell.parse::<f64>().is_ok())
        };
        let digits = |cell: &[u8]| cell.iter().filter(|byte| byte.is_ascii_digit()).count();
        let lens: Vec<usize> = cells(&self.rest).filter(is_decimal).map(digits).collect();
        16 * lens.iter().filter(|&&len| len >= 8).count() > lens.len()
    }
}

fn cells(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|byte| matches!(byte, b',' | b'\t' | b'\n'))
}
