//! 10x Genomics names the genes and cells of a `matrix.mtx` in two files beside it.

use std::{
    collections::HashMap,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use super::{Options, Strings, lines::decoded, source::Source};

const PACKINGS: [&str; 3] = ["", ".gz", ".zst"];
const GENES: &[&str] = &["features", "genes"];
const BARCODES: &[&str] = &["barcodes"];

/// `None` unless `folder` is one, and holds a matrix with its barcodes.
pub fn matrix_in(folder: &Path) -> Result<Option<PathBuf>> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let mut matrices = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    matrices.retain(|path| file_beside(path, BARCODES).is_some());
    matrices.sort();
    if let [first, second, ..] = &matrices[..] {
        let (count, first, second) = (matrices.len(), first.display(), second.display());
        bail!(
            "it holds {count} matrices, such as {first} and {second}; name those to read, and pass --transpose"
        );
    }
    Ok(matrices.pop())
}

/// The matrix that `path` is or holds, and the files that name its rows and columns.
pub fn files_of(path: &Path) -> Vec<PathBuf> {
    let matrix = matrix_in(path).ok().flatten().unwrap_or_else(|| path.into());
    [GENES, BARCODES].iter().filter_map(|stems| file_beside(&matrix, stems)).chain([matrix.clone()]).collect()
}

/// The names of the file's rows and of its columns, which number as in `shape`. Either may be empty.
pub fn names_beside(path: &Path, shape: [usize; 2], options: &Options) -> Result<(Strings, Strings)> {
    let genes = gene_names(&lines_beside(path, GENES, options)?);
    let barcodes = lines_beside(path, BARCODES, options)?;
    let cells: Strings = barcodes.iter().map(|line| fields(line).0).collect();
    let fits =
        |[rows, columns]: [usize; 2]| [0, rows].contains(&genes.len()) && [0, columns].contains(&cells.len());
    if !fits(shape) && fits([shape[1], shape[0]]) {
        return Ok((cells, genes));
    }
    ensure!(
        fits(shape),
        "it is {} × {}, but the files beside it name {} genes and {} barcodes; mend them, or move them away",
        shape[0],
        shape[1],
        genes.len(),
        cells.len()
    );
    ensure!(
        cells.len() == 0 || options.transpose.is_some(),
        "the barcodes beside it name its columns; pass --transpose to have a sample for each cell, \
         or --transpose=no to have one for each gene"
    );
    Ok((genes, cells))
}

/// `GSM1_matrix.mtx.gz` goes with `GSM1_barcodes.tsv`, packed or not.
fn file_beside(path: &Path, stems: &[&str]) -> Option<PathBuf> {
    let name = path.file_name()?.to_string_lossy();
    let prefix = PACKINGS.iter().find_map(|packing| name.strip_suffix(&format!("matrix.mtx{packing}")))?;
    let mut files = stems
        .iter()
        .flat_map(|stem| PACKINGS.map(|packing| path.with_file_name(format!("{prefix}{stem}.tsv{packing}"))));
    files.find(|file| file.is_file())
}

fn lines_beside(path: &Path, stems: &[&str], options: &Options) -> Result<Strings> {
    let Some(file) = file_beside(path, stems) else { return Ok(Strings::default()) };
    let mut text = Vec::new();
    let mut read =
        || anyhow::Ok(decoded(Source::open(&file)?.reader()?, &options.lines).read_to_end(&mut text)?);
    read().with_context(|| file.display().to_string())?;
    Ok(text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty()).collect())
}

/// The first field, and the second or else the first again.
fn fields(line: &[u8]) -> (&[u8], &[u8]) {
    let mut fields = line.split(|&byte| byte == b'\t');
    let first = fields.next().unwrap_or_default();
    (first, fields.next().unwrap_or(first))
}

/// A gene goes by its symbol, and by its accession as well if another gene has that symbol.
fn gene_names(lines: &Strings) -> Strings {
    let mut accessions = HashMap::new();
    for (accession, symbol) in lines.iter().map(fields) {
        let (first, is_shared) = accessions.entry(symbol).or_insert((accession, false));
        *is_shared |= *first != accession;
    }
    let name = |(accession, symbol): (&[u8], &[u8])| match accessions[symbol] {
        (_, true) => [symbol, b" (", accession, b")"].concat(),
        (_, false) => symbol.to_vec(),
    };
    lines.iter().map(fields).map(name).collect()
}
