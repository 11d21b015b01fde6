//! Saving and loading a stream's state: a checkpoint, or one worker's share of a fit.

use std::path::Path;

use faer::{MatMut, MatRef};
use serde::{Deserialize, Serialize};

use super::{
    container::{Tensors, bad, decode, encode, require, vector},
    replacement,
};
use crate::{
    Pca, Result, Stream,
    backend::Place,
    data::{Arithmetic, Block, Cells, CellsMut, Owned, Shape, Storage, check_weights, weight_of},
    runtime::{check_room, zero_mat, zeroed},
    stats::{Column, LARGEST_VALUE, Mean, Moments, Partial, Summary},
};

const KIND: &str = "stream";

#[derive(Serialize, Deserialize)]
struct Header {
    n_features: usize,
    n_rows: u64,
    arithmetic: Arithmetic,
    columns_with_holes: Vec<usize>,
    gpu: Option<String>,
    /// How many rows it holds as they are, in place of moments.
    #[serde(default)]
    n_kept_rows: usize,
}

impl Stream {
    /// Writes what it has of the rows so far as a safetensors file, atomically.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        replacement::write(path.as_ref(), &self.to_bytes()?)
    }

    /// The contents of the file that [`Stream::save`] writes: about 4·d² bytes, or 8·n·d while it keeps the rows themselves.
    pub fn to_bytes(&mut self) -> Result<Vec<u8>> {
        self.settle()?;
        let empty = Header {
            n_features: self.columns,
            n_rows: 0,
            arithmetic: Arithmetic::F64,
            columns_with_holes: Vec::new(),
            gpu: self.place.gpu.clone(),
            n_kept_rows: 0,
        };
        let Some(Partial { moments: Moments { summary, comoments }, fills, rows, arithmetic }) = &self.total
        else {
            return encode_rows(empty, &self.kept_rows());
        };
        let header = Header {
            n_rows: *rows,
            arithmetic: *arithmetic,
            columns_with_holes: fills.iter().map(|fill| fill.0).collect(),
            ..empty
        };
        let columns = || summary.columns.iter();
        check_room(comoments.nrows().pow(2) / 2)?;
        let triangle: Vec<&[f64]> = (0..comoments.ncols()).map(|j| &comoments.col_as_slice(j)[j..]).collect();
        let tensors = vec![
            vector("comoments", triangle.concat()),
            vector("mean", columns().map(|column| column.mean.anchor)),
            vector("mean_offset", columns().map(|column| column.mean.offset)),
            vector("min", columns().map(|column| column.min)),
            vector("max", columns().map(|column| column.max)),
            vector("fills", fills.iter().map(|fill| fill.1)),
            vector("total_weight", [summary.weight]),
        ];
        encode(KIND, header, tensors)
    }
}

impl Pca {
    /// Goes on from what [`Stream::save`] wrote, under these options. If it holds rows with
    /// holes, `missing` must be mean.
    pub fn load_stream(&self, path: impl AsRef<Path>) -> Result<Stream> {
        self.stream_from_bytes(&replacement::read(path.as_ref())?)
    }

    /// The inverse of [`Stream::to_bytes`].
    pub fn stream_from_bytes(&self, bytes: &[u8]) -> Result<Stream> {
        let (header, tensors) = decode::<Header>(KIND, bytes)?;
        let mut stream = self.stream(header.n_features)?;
        if header.n_kept_rows > 0 {
            read_rows(&header, &tensors, &mut stream)?;
        } else if header.n_rows > 0 {
            let place = Place { gpu: header.gpu.clone(), cpu_reason: None };
            stream.merge_moments(read_partial(header, &tensors)?, place)?;
        }
        Ok(stream)
    }
}

fn encode_rows(empty: Header, rows: &Block<'_>) -> Result<Vec<u8>> {
    let (Storage::Host(cells), Shape { rows: n @ 1.., columns: d }) = (rows.storage(), rows.shape()) else {
        return encode(KIND, empty, Vec::new());
    };
    let mut values = zeroed(n * d)?;
    CellsMut::F64(MatMut::from_row_major_slice_mut(&mut values, n, d)).copy_from(cells);
    let weights = vector("weights", (0..n).map(|row| weight_of(rows.weights.as_deref(), row)));
    let header = Header { n_kept_rows: n, arithmetic: Arithmetic::of(cells.kind()), ..empty };
    encode(KIND, header, vec![("rows", vec![n, d], values), weights])
}

fn read_rows(header: &Header, tensors: &Tensors<'_>, stream: &mut Stream) -> Result<()> {
    let (rows, columns) = (header.n_kept_rows, header.n_features);
    let (values, weights) =
        (tensors.get_with_holes("rows", &[rows, columns])?, tensors.get("weights", &[rows])?);
    require(header.n_rows == 0, "it has both rows and moments")?;
    check_weights(&weights).map_err(bad)?;
    let copy = Owned::copy_of(
        Cells::F64(MatRef::from_row_major_slice(&values, rows, columns)),
        header.arithmetic.kind(),
    )?;
    drop(values);
    stream.merge_rows(Block::new(Storage::Host(copy.cells()), Some(&weights)))
}

fn read_partial(
    Header { n_features, n_rows, arithmetic, columns_with_holes: holed, .. }: Header,
    tensors: &Tensors<'_>,
) -> Result<Partial> {
    require(
        holed.is_sorted_by(|a, b| a < b) && holed.iter().all(|&column| column < n_features),
        "its columns with holes are not its columns, in order",
    )?;
    let order = n_features + holed.len();
    let [mean, offset, min, max] =
        ["mean", "mean_offset", "min", "max"].map(|name| tensors.get(name, &[order]));
    let (mean, offset, min, max, weight) =
        (mean?, offset?, min?, max?, tensors.get("total_weight", &[1])?[0]);
    let columns: Vec<Column> = (0..order)
        .map(|j| Column { mean: Mean { anchor: mean[j], offset: offset[j] }, min: min[j], max: max[j] })
        .collect();
    let is_sound = |column: &Column| {
        column.min <= column.max
            && [column.min, column.max, column.mean.anchor].iter().all(|value| value.abs() <= LARGEST_VALUE)
    };
    require(weight > 0.0 && columns.iter().all(is_sound), "its weight or its extremes are impossible")?;

    let (packed, mut comoments) =
        (tensors.get("comoments", &[order * (order + 1) / 2])?, zero_mat(order, order)?);
    let triangle = || (0..order).flat_map(|j| (j..order).map(move |i| (i, j)));
    triangle().zip(packed).for_each(|(at, value)| comoments[at] = value);
    let spreads: Vec<f64> = (0..order).map(|j| comoments[(j, j)].sqrt()).collect();
    // A constant column may keep some rounding error, and nothing reads it.
    let is_possible = |(i, j): (usize, usize)| {
        columns[i].is_constant()
            || columns[j].is_constant()
            || comoments[(i, j)].abs() <= 1.001 * spreads[i] * spreads[j]
    };
    require(triangle().all(is_possible), "its co-moments are impossible")?;

    let fills = tensors.get("fills", &[holed.len()])?;
    Ok(Partial {
        moments: Moments { summary: Summary { weight, columns }, comoments },
        fills: holed.into_iter().zip(fills).collect(),
        rows: n_rows,
        arithmetic,
    })
}
