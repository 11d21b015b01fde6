//! The features of some rows, dense, sparse or packed, on their way to the library.

use std::ops::Range;

use rayon::prelude::*;

use super::{
    dense::{Dense, Kind},
    sparse::Sparse,
};

#[derive(Clone, Debug)]
pub enum Matrix {
    Dense(Dense),
    Sparse(Sparse),
    Genotypes(wgpca::Genotypes<'static>),
}

/// Evaluates `$body`, a [`wgpca::Result`], with `$x` as the library's view of `$matrix`.
macro_rules! with_view {
    ($matrix:expr, $x:ident => $body:expr) => {
        with_view!($matrix, $x => $body; F64 f64, F32 f32, F16 wgpca::f16, U8 u8, I8 i8, U16 u16, I16 i16)
    };
    ($matrix:expr, $x:ident => $body:expr; $($kind:ident $type:ty),+) => {
        match $matrix {
            $crate::input::Matrix::Sparse(sparse) => sparse.view().and_then(|$x| $body),
            $crate::input::Matrix::Genotypes(genotypes) => Ok(genotypes.clone()).and_then(|$x| $body),
            $crate::input::Matrix::Dense(dense) => match dense.kind {
                $($crate::input::Kind::$kind => dense.view::<$type>().and_then(|$x| $body),)+
                _ => unreachable!("a batch has other types converted"),
            },
        }
    };
}
pub(crate) use with_view;

impl Matrix {
    pub fn from_rows(values: Vec<f64>, rows: usize, columns: usize) -> Self {
        Self::Dense(Dense::from_vec(values, Kind::F64, rows, columns))
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.rows,
            Self::Sparse(sparse) => sparse.rows(),
            Self::Genotypes(genotypes) => genotypes.n_people(),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.columns,
            Self::Sparse(sparse) => sparse.columns,
            Self::Genotypes(genotypes) => genotypes.n_variants(),
        }
    }

    pub fn part(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Dense(dense) => Self::Dense(dense.part(rows)),
            Self::Sparse(sparse) => Self::Sparse(sparse.part(rows)),
            Self::Genotypes(genotypes) => Self::Genotypes(genotypes.rows(rows)),
        }
    }

    pub fn copy_row(&self, row: usize, values: &mut [f64]) {
        match self {
            Self::Dense(dense) => match dense.as_rows() {
                Some(all) => values.copy_from_slice(&all[row * dense.columns..][..dense.columns]),
                None => (0..dense.columns).for_each(|at| values[at] = dense.get(row, at)),
            },
            Self::Sparse(sparse) => {
                values.fill(0.0);
                sparse.row(row).for_each(|(column, value)| values[column] = value);
            }
            Self::Genotypes(genotypes) => (0..values.len())
                .for_each(|at| values[at] = genotypes.get(row, at).map_or(f64::NAN, f64::from)),
        }
    }

    /// About how many cells are NaN, from some rows that are spread over the whole.
    pub fn estimate_holes(&self) -> usize {
        let (step, mut values) = (self.rows().div_ceil(256).max(1), vec![0.0; self.columns()]);
        let in_row = |row| {
            self.copy_row(row, &mut values);
            values.iter().filter(|value| value.is_nan()).count()
        };
        step * (0..self.rows()).step_by(step).map(in_row).sum::<usize>()
    }

    /// For each row that has one, the row, column and value of the first cell that `is_sought`.
    pub fn find(&self, is_sought: impl Fn(f64) -> bool + Sync) -> Vec<(usize, usize, f64)> {
        let first_in = |row| match self {
            Self::Dense(dense) => match dense.as_rows() {
                Some(all) => (0..dense.columns)
                    .map(|at| (at, all[row * dense.columns + at]))
                    .find(|cell| is_sought(cell.1)),
                None => (0..dense.columns).map(|at| (at, dense.get(row, at))).find(|cell| is_sought(cell.1)),
            },
            Self::Sparse(sparse) => sparse.row(row).find(|cell| is_sought(cell.1)),
            Self::Genotypes(_) => None,
        };
        let rows = (0..self.rows()).into_par_iter();
        rows.filter_map(|row| first_in(row).map(|(column, value)| (row, column, value))).collect()
    }
}
