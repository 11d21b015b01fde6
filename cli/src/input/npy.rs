//! NumPy's .npy files.

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Kind, Matrix, array::Array, dense::Dense};

pub const MAGIC: &[u8] = b"\x93NUMPY";
/// As in NumPy.
const LONGEST_HEADER: usize = 10_000;
const DAMAGED: &str = "its .npy header is damaged";
const RECORDS: &str = "it holds records; save a plain array of numbers";

/// The first axis counts the rows. A row of several axes, such as an image, is flattened.
pub fn open(file: Bytes, transposes: bool) -> Result<Array> {
    check_header(&file)?;
    let mut rest = &file[..];
    let header = NpyHeader::from_reader(&mut rest).context(DAMAGED)?;
    let (kind, is_swapped) = element(&header.dtype())?;
    let Some((&rows, others)) = header.shape().split_first() else { bail!("it holds a single number") };
    let is_column_major = header.order() == Order::Fortran;
    ensure!(others.len() < 2 || !is_column_major, "an array of more than two axes must be saved in C order");

    let product = |sizes: &[u64]| {
        sizes.iter().try_fold(1_usize, |product, &size| product.checked_mul(size.try_into().ok()?))
    };
    let (columns, size) = product(others)
        .and_then(|columns| Some((columns, product(&[rows, columns as u64, kind.size() as u64])?)))
        .filter(|&(_, size)| size <= rest.len())
        .with_context(|| format!("it is cut short: too small for the shape {:?}", header.shape()))?;
    ensure!(size == rest.len(), "there is more after its array; save one array a file");

    let (values, rows) = (file.slice(file.len() - size..), rows as usize);
    let dense = match is_column_major {
        true => Dense::new(values, kind, is_swapped, columns, rows).transposed(),
        false => Dense::new(values, kind, is_swapped, rows, columns),
    };
    Array::new(Matrix::Dense(if transposes { dense.transposed() } else { dense }))
}

/// npyz takes exponential time over nested brackets, and multiplies the sizes unchecked.
fn check_header(file: &[u8]) -> Result<()> {
    let (len, rest) = match file[MAGIC.len()..] {
        [1, _, a, b, ref rest @ ..] => (usize::from(u16::from_le_bytes([a, b])), rest),
        [_, _, a, b, c, d, ref rest @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, rest),
        _ => bail!(DAMAGED),
    };
    let text = String::from_utf8_lossy(rest.get(..len).filter(|_| len <= LONGEST_HEADER).context(DAMAGED)?);
    ensure!(!text.contains('['), RECORDS);
    let shape = text.split(['(', ')']).nth(1).context(DAMAGED)?;
    let mut lens = shape.split(',').map(str::trim).filter(|len| !len.is_empty());
    let size = lens.try_fold(1_u64, |size, len| size.checked_mul(len.parse::<u64>().ok()?.max(1)));
    ensure!(size.is_some() && text.matches(['{', '(']).count() <= 2, DAMAGED);
    Ok(())
}

/// Also says whether the bytes are in the other order than this machine's.
fn element(dtype: &DType) -> Result<(Kind, bool)> {
    let DType::Plain(plain) = dtype else { bail!(RECORDS) };
    let kind = match (plain.type_char(), plain.size_field()) {
        (TypeChar::Float, 8) => Kind::F64,
        (TypeChar::Float, 4) => Kind::F32,
        (TypeChar::Float, 2) => Kind::F16,
        (TypeChar::Uint | TypeChar::Bool, 1) => Kind::U8,
        (TypeChar::Uint, 2) => Kind::U16,
        (TypeChar::Uint, 4) => Kind::U32,
        (TypeChar::Uint, 8) => Kind::U64,
        (TypeChar::Int, 1) => Kind::I8,
        (TypeChar::Int, 2) => Kind::I16,
        (TypeChar::Int, 4) => Kind::I32,
        (TypeChar::Int, 8) => Kind::I64,
        _ => bail!("its values have the type {plain}; save integers or floats of up to 64 bits"),
    };
    Ok((kind, kind.size() > 1 && plain.endianness() != Endianness::of_machine()))
}
