//! Saving and loading a stream's state: a checkpoint, or one worker's share of a fit.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Stream, partial::Partial, reduce::LARGEST_VALUE};
use crate::{
    Pca, Result,
    backend::Place,
    data::Arithmetic,
    file::{self, Tensors, require, vector},
    memory::{check_room, zero_mat},
    moments::{Column, Mean, Moments, Summary},
};

const KIND: &str = "stream";

#[derive(Serialize, Deserialize)]
struct Header {
    n_features: usize,
    n_rows: u64,
    arithmetic: Arithmetic,
    columns_with_holes: Vec<usize>,
    gpu: Option<String>,
}

impl Stream {
    /// Writes the moments of the rows so far as a safetensors file, atomically.
    pub fn save(&mut self, path: impl AsRef<Path>) -> Result<()> {
        file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// The contents of the file that [`Stream::save`] writes: about 4·d² bytes.
    pub fn to_bytes(&mut self) -> Result<Vec<u8>> {
        self.settle()?;
        let empty = Header {
            n_features: self.columns,
            n_rows: 0,
            arithmetic: Arithmetic::F64,
            columns_with_holes: Vec::new(),
            gpu: if let Place::Gpu { device } = &self.place { Some(device.clone()) } else { None },
        };
        let Some(Partial { moments: Moments { summary, comoments }, fills, rows, arithmetic }) = &self.total
        else {
            return file::encode(KIND, empty, Vec::new());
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
        file::encode(KIND, header, tensors)
    }
}

impl Pca {
    /// Goes on from what [`Stream::save`] wrote, under these options. The moments depend on none.
    pub fn load_stream(&self, path: impl AsRef<Path>) -> Result<Stream> {
        self.stream_from_bytes(&file::read(path.as_ref())?)
    }

    /// The inverse of [`Stream::to_bytes`].
    pub fn stream_from_bytes(&self, bytes: &[u8]) -> Result<Stream> {
        let (header, tensors) = file::decode::<Header>(KIND, bytes)?;
        let mut stream = self.stream(header.n_features)?;
        if let Some(device) = header.gpu.clone() {
            stream.place = Place::Gpu { device };
        }
        if header.n_rows > 0 {
            let partial = read_partial(header, &tensors)?;
            stream.check_allowed(&partial)?;
            stream.total = Some(partial);
        }
        Ok(stream)
    }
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
