//! Small symmetric systems, one in each lane of a vector, so that even the smallest fill the registers.

use std::ops::Range;

use fearless_simd::prelude::*;

use crate::{Result, data::steps, runtime::check_room};

/// The side of a register tile. Matrices are stored in bands of this many rows, a column at a time.
const TILE: usize = 3;
/// The columns of a Gram matrix's factor that are held at once.
const DEPTH: usize = 128;

type Column<S> = [<S as Simd>::f64s; TILE];

/// A matrix D − N in each lane, where D is diagonal. A lane with a smaller system is padded with the identity.
pub struct Systems<S: Simd> {
    simd: S,
    bands: usize,
    /// The lower triangles of N, and of the Cholesky factor.
    coupling: Vec<Column<S>>,
    factor: Vec<Column<S>>,
    /// The reciprocals of the factor's diagonal.
    inverses: Vec<S::f64s>,
    operand: Operand<S>,
}

/// Some columns of a matrix in each lane.
pub struct Operand<S: Simd> {
    pub columns: Range<usize>,
    values: Vec<Column<S>>,
}

impl<S: Simd> Operand<S> {
    #[inline(always)]
    pub fn set(&mut self, row: usize, column: usize, value: S::f64s) {
        self.values[row / TILE * self.columns.len() + (column - self.columns.start)][row % TILE] = value;
    }
}

impl<S: Simd> Systems<S> {
    pub const LANES: usize = S::f64s::LEN;

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let operand = Operand { columns: 0..0, values: Vec::new() };
        Self { simd, bands: 0, coupling: Vec::new(), factor: Vec::new(), inverses: Vec::new(), operand }
    }

    #[inline(always)]
    fn zero(&self) -> S::f64s {
        S::f64s::splat(self.simd, 0.0)
    }

    /// Makes N a matrix of zeros of this `order`.
    #[inline(always)]
    pub fn reset(&mut self, order: usize) -> Result<()> {
        self.bands = order.div_ceil(TILE);
        let (len, zero) = (start_of(self.bands), self.zero());
        check_room(2 * TILE * Self::LANES * len.saturating_sub(self.coupling.capacity()))?;
        self.coupling.clear();
        self.coupling.resize(len, [zero; TILE]);
        self.factor.resize(len, [zero; TILE]);
        self.inverses.resize(self.bands * TILE, zero);
        Ok(())
    }

    /// Sets the start of a row of N, up to the diagonal at most.
    #[inline(always)]
    pub fn set_row(&mut self, lane: usize, row: usize, values: impl Iterator<Item = f64>) {
        for (column, value) in self.coupling[start_of(row / TILE)..].iter_mut().zip(values) {
            column[row % TILE].as_mut_slice()[lane] = value;
        }
    }

    /// Adds A·Aᵀ to N, where A has this many `columns`, and `fill` writes the entries that are not 0.
    #[inline(always)]
    pub fn add_gram(&mut self, columns: usize, fill: impl Fn(&mut Operand<S>)) {
        for columns in steps(0..columns, DEPTH) {
            let zero = self.zero();
            self.operand.values.clear();
            self.operand.values.resize(self.bands * columns.len(), [zero; TILE]);
            self.operand.columns = columns;
            fill(&mut self.operand);
            let (a, depth) = (&self.operand.values, &self.operand.columns);
            let mut tiles = self.coupling.as_chunks_mut::<TILE>().0.iter_mut();
            for (band, left) in a.chunks_exact(depth.len()).enumerate() {
                for (right, tile) in a.chunks_exact(depth.len()).take(band + 1).zip(&mut tiles) {
                    *tile = add_products::<S>(*tile, left, right);
                }
            }
        }
    }

    /// Factors D − N, where D has `diagonal(lane, row)`. Returns a bit for each lane in which that is
    /// positive definite.
    #[inline(always)]
    pub fn factor(&mut self, diagonal: impl Fn(usize, usize) -> f64) -> u64 {
        let (zero, mut definite) = (self.zero(), u64::MAX);
        for band in 0..self.bands {
            let (above, own) = self.factor.split_at_mut(start_of(band));
            let coupling = self.coupling[start_of(band)..].as_chunks::<TILE>().0;
            for (other, &coupling) in coupling[..=band].iter().enumerate() {
                let (first, is_diagonal) = (other * TILE, other == band);
                let theirs = if is_diagonal { &*own } else { &above[start_of(other)..] };
                // The negative of what is left of the matrix.
                let mut tile = add_products::<S>(coupling, &own[..first], &theirs[..first]);
                for c in 0..TILE {
                    if is_diagonal {
                        let pivot =
                            S::f64s::from_fn(self.simd, |lane| diagonal(lane, first + c)) - tile[c][c];
                        definite &= pivot.simd_gt(zero).to_bitmask();
                        self.inverses[first + c] = pivot.sqrt().recip();
                    }
                    let scale = -self.inverses[first + c];
                    let column = [tile[c][0] * scale, tile[c][1] * scale, tile[c][2] * scale];
                    own[first + c] = column;
                    let theirs = if is_diagonal { column } else { above[start_of(other) + first + c] };
                    for later in c + 1..TILE {
                        for r in 0..TILE {
                            tile[later][r] = column[r].mul_add(theirs[later], tile[later][r]);
                        }
                    }
                }
            }
            if definite == 0 {
                break;
            }
        }
        definite
    }

    /// A right-hand side of zeros.
    #[inline(always)]
    pub fn zeros(&self) -> Vec<S::f64s> {
        vec![self.zero(); self.bands * TILE]
    }

    /// Turns `x` into (D − N)⁻¹·x, in the lanes that were factored.
    #[inline(always)]
    pub fn solve(&self, x: &mut [S::f64s]) {
        for band in 0..self.bands {
            let (first, columns, mut sums) =
                (band * TILE, &self.factor[start_of(band)..], [self.zero(); TILE]);
            for (index, column) in columns[..first + TILE].iter().enumerate() {
                if index >= first {
                    x[index] = (x[index] - { sums }[index - first]) * self.inverses[index];
                }
                for r in 0..TILE {
                    sums[r] = column[r].mul_add(x[index], sums[r]);
                }
            }
        }
        for band in (0..self.bands).rev() {
            let (first, columns, mut found) =
                (band * TILE, &self.factor[start_of(band)..], [self.zero(); TILE]);
            for c in (0..TILE).rev() {
                for r in c + 1..TILE {
                    x[first + c] -= columns[first + c][r] * found[r];
                }
                x[first + c] *= self.inverses[first + c];
                found[c] = x[first + c];
            }
            for (x, column) in x[..first].iter_mut().zip(columns) {
                *x -= column[0].mul_add(found[0], column[1].mul_add(found[1], column[2] * found[2]));
            }
        }
    }
}

/// Where a band of a lower triangle starts.
#[inline(always)]
fn start_of(band: usize) -> usize {
    TILE * band * (band + 1) / 2
}

/// `tile` + left·rightᵀ.
#[inline(always)]
fn add_products<S: Simd>(
    mut tile: [Column<S>; TILE],
    left: &[Column<S>],
    right: &[Column<S>],
) -> [Column<S>; TILE] {
    for (left, right) in left.iter().zip(right) {
        for c in 0..TILE {
            for r in 0..TILE {
                tile[c][r] = left[r].mul_add(right[c], tile[c][r]);
            }
        }
    }
    tile
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;
    use crate::backend::cpu::simd::tests::levels;

    fn check<S: Simd>(simd: S, order: usize, depth: usize) {
        let (mut rng, mut systems) = (fastrand::Rng::with_seed(1), Systems::new(simd));
        let shapes: Vec<_> =
            (0..Systems::<S>::LANES).map(|lane| (order.saturating_sub(lane), depth + lane)).collect();
        let a: Vec<_> =
            shapes.iter().map(|&(rows, columns)| DMatrix::from_fn(rows, columns, |_, _| rng.f64())).collect();
        // The second lane is not positive definite, unless it is empty.
        let diagonal = |lane: usize| if lane == 1 { 1e-9 } else { 1.0 + a[lane].norm_squared() };
        systems.reset(order).unwrap();
        systems.add_gram(depth + shapes.len(), |operand| {
            for (i, j) in operand.columns.clone().flat_map(|j| (0..order).map(move |i| (i, j))) {
                operand.set(i, j, S::f64s::from_fn(simd, |lane| a[lane].get((i, j)).copied().unwrap_or(0.0)));
            }
        });
        let (definite, mut x) = (systems.factor(|lane, _| diagonal(lane)), systems.zeros());
        x.fill(S::f64s::splat(simd, 1.0));
        systems.solve(&mut x);
        for (lane, a) in a.iter().enumerate() {
            let expected =
                (DMatrix::identity(a.nrows(), a.nrows()) * diagonal(lane) - a * a.transpose()).cholesky();
            assert_eq!(definite >> lane & 1 == 1, expected.is_some());
            let Some(expected) = expected else { continue };
            for (found, expected) in x.iter().zip(&expected.solve(&DVector::repeat(a.nrows(), 1.0))) {
                approx::assert_relative_eq!(found.as_slice()[lane], expected, max_relative = 1e-11);
            }
        }
    }

    #[test]
    fn each_lane_matches_nalgebra() {
        for level in levels() {
            for (order, depth) in [(1, 1), (2, 5), (3, 2), (4, DEPTH - 1), (6, 3), (20, 2 * DEPTH)] {
                fearless_simd::dispatch!(level, simd => check(simd, order, depth));
            }
        }
    }
}
