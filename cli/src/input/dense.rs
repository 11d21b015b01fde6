//! A dense matrix of any type of number, in memory or in a mapped file.

use std::ops::Range;

use bytemuck::Pod;
use bytes::Bytes;
use rayon::prelude::*;
use wgpca::{Element, Layout, View, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    F64,
    F32,
    F16,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
}

impl Kind {
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 | Self::U16 | Self::I16 => 2,
            Self::F32 | Self::U32 | Self::I32 => 4,
            Self::F64 | Self::U64 | Self::I64 => 8,
        }
    }
}

/// Clones and parts share the values.
#[derive(Clone, Debug)]
pub struct Dense {
    pub rows: usize,
    pub columns: usize,
    pub kind: Kind,
    bytes: Bytes,
    is_swapped: bool,
    is_column_major: bool,
    stride: usize,
}

struct Owner<T>(Vec<T>);

impl<T: Pod> AsRef<[u8]> for Owner<T> {
    fn as_ref(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl Dense {
    /// Row after row. `is_swapped` says that the bytes are not in this machine's order.
    pub fn new(bytes: Bytes, kind: Kind, is_swapped: bool, rows: usize, columns: usize) -> Self {
        Self { rows, columns, kind, bytes, is_swapped, is_column_major: false, stride: columns }
    }

    pub fn from_vec<T: Pod + Send>(values: Vec<T>, kind: Kind, rows: usize, columns: usize) -> Self {
        Self::new(Bytes::from_owner(Owner(values)), kind, false, rows, columns)
    }

    pub fn transposed(self) -> Self {
        Self { rows: self.columns, columns: self.rows, is_column_major: !self.is_column_major, ..self }
    }

    pub fn part(&self, rows: Range<usize>) -> Self {
        Self { rows: rows.len(), bytes: self.bytes.slice(self.offset(rows.start, 0)..), ..self.clone() }
    }

    /// Whether the library can read it where it lies.
    pub fn is_viewable(&self) -> bool {
        !matches!(self.kind, Kind::U32 | Kind::I32 | Kind::U64 | Kind::I64)
            && !self.is_swapped
            && self.bytes.as_ptr().addr().is_multiple_of(self.kind.size())
    }

    pub fn view<E: Element + Pod>(&self) -> wgpca::Result<View<'_, E>> {
        let layout = if self.is_column_major { Layout::ColumnStride } else { Layout::RowStride };
        View::new(bytemuck::cast_slice(&self.bytes), self.rows, self.columns, layout(self.stride))
    }

    /// All the values, if they lie row after row in f64, as those from text do.
    pub fn as_rows(&self) -> Option<&[f64]> {
        let is_plain = self.kind == Kind::F64 && !self.is_column_major && self.is_viewable();
        is_plain.then(|| &bytemuck::cast_slice(&self.bytes)[..self.rows * self.columns])
    }

    #[inline]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        let at = self.offset(row, column);
        match self.kind {
            Kind::F64 => f64::from_ne_bytes(self.bytes_at(at)),
            Kind::F32 => f32::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::F16 => f16::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::U8 => u8::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::I8 => i8::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::U16 => u16::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::I16 => i16::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::U32 => u32::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::I32 => i32::from_ne_bytes(self.bytes_at(at)).into(),
            Kind::U64 => u64::from_ne_bytes(self.bytes_at(at)) as f64,
            Kind::I64 => i64::from_ne_bytes(self.bytes_at(at)) as f64,
        }
    }

    /// With every digit of a long integer, which f64 would round.
    pub fn text(&self, row: usize, column: usize) -> String {
        let at = self.offset(row, column);
        match self.kind {
            Kind::U64 => u64::from_ne_bytes(self.bytes_at(at)).to_string(),
            Kind::I64 => i64::from_ne_bytes(self.bytes_at(at)).to_string(),
            Kind::F32 => f32::from_ne_bytes(self.bytes_at(at)).to_string(),
            _ => self.get(row, column).to_string(),
        }
    }

    /// A copy of some columns, in f64.
    pub fn select(&self, columns: &[usize]) -> Self {
        let mut values = vec![0.0; self.rows * columns.len()];
        values.par_chunks_mut(columns.len()).enumerate().for_each(|(row, values)| {
            values.iter_mut().zip(columns).for_each(|(value, &column)| *value = self.get(row, column));
        });
        Self::from_vec(values, Kind::F64, self.rows, columns.len())
    }

    fn offset(&self, row: usize, column: usize) -> usize {
        let (run, within) = if self.is_column_major { (column, row) } else { (row, column) };
        (run * self.stride + within) * self.kind.size()
    }

    #[inline]
    fn bytes_at<const N: usize>(&self, at: usize) -> [u8; N] {
        let mut bytes = *self.bytes[at..].first_chunk().expect("the shape was checked");
        if self.is_swapped {
            bytes.reverse();
        }
        bytes
    }
}
