//! With W the components, M their columns at a row's holes, and b = W·z over its observed cells, the
//! row's scores solve (D − M·Mᵀ)·s = b, where D is the identity plus a ridge.
//!
//! With fewer holes than components, Woodbury's identity gives a smaller system:
//! s = D⁻¹·(b + M·y), where (I − Mᵀ·D⁻¹·M)·y = Mᵀ·D⁻¹·b. Its entries are among those of Wᵀ·D⁻¹·W,
//! which is the same for every row.

use faer::{Accum, Mat, MatRef, Par, linalg::matmul::matmul};
use fearless_simd::prelude::*;
use nalgebra::DMatrix;

use super::systems::Systems;
use crate::{
    Result,
    backend::cpu::simd::vectorized,
    data::{Cells, Holes, Stored, as_faer, as_faer_mut, row_slice, steps, with_matrix},
    runtime::{Reporter, faer_scratch, mat_from_fn, product, zeroed, zeros},
    stats::Feature,
};

/// The standardized values that are held at once.
const VALUES_A_BLOCK: usize = 1 << 15;
/// Past this many columns, Wᵀ·D⁻¹·W would take too much memory.
const WIDEST_TABLE: usize = 2_048;
const MOST_LANES: usize = 8;

pub struct LeastSquares {
    /// For each column, the two parts of its mean and the reciprocal of its scale.
    terms: [Vec<f64>; 3],
    pub components: DMatrix<f64>,
    /// One for each component.
    zeros: Vec<f64>,
    /// The D that a row gets, unless `trusted` gives it another.
    usual: Ridge,
    /// The D for the rows in which the second leaves D − M·Mᵀ positive definite.
    trusted: Option<[Ridge; 2]>,
}

struct Ridge {
    diagonal: Vec<f64>,
    inverses: Vec<f64>,
    inverse_roots: Vec<f64>,
    /// Wᵀ·D⁻¹·W, if there are enough holes to repay it.
    table: Option<Mat<f64>>,
}

/// A row's holes, and its b, which becomes its scores.
type Problem<'a> = (&'a [usize], &'a mut [f64]);

impl LeastSquares {
    pub fn new(
        features: &[Feature],
        components: DMatrix<f64>,
        usual: Vec<f64>,
        trusted: Option<[Vec<f64>; 2]>,
        holes: &Holes,
    ) -> Result<Self> {
        let (rank, d) = components.shape();
        let pairs = holes
            .rows()
            .map(|row| holes.in_row(row).len())
            .filter(|&count| count < rank)
            .map(|count| count * count);
        let has_tables = d <= WIDEST_TABLE && pairs.sum::<usize>() > d * d;
        let ridge = |diagonal: Vec<f64>| {
            let inverses: Vec<f64> = diagonal.iter().map(|entry| entry.recip()).collect();
            let scaled = || mat_from_fn(rank, d, |c, j| components[(c, j)] * inverses[c]);
            let table = has_tables
                .then(|| product(as_faer(&components).transpose(), scaled()?.as_ref()))
                .transpose()?;
            let inverse_roots = inverses.iter().map(|inverse| inverse.sqrt()).collect();
            Result::<_>::Ok(Ridge { diagonal, inverses, inverse_roots, table })
        };
        let (usual, trusted) = match trusted {
            Some([plain, test]) => (ridge(usual)?, Some([ridge(plain)?, ridge(test)?])),
            None => (ridge(usual)?, None),
        };
        let term = |of: fn(&Feature) -> f64| features.iter().map(of).collect();
        let terms = [term(|f| f.mean.anchor), term(|f| f.mean.offset), term(|f| f.scale.recip())];
        Ok(Self { terms, components, zeros: vec![0.0; rank], usual, trusted })
    }

    /// The scores of each of `rows`, as a column.
    pub fn scores(
        &self,
        cells: Cells<'_>,
        holes: &Holes,
        rows: &[usize],
        reporter: &Reporter,
    ) -> Result<DMatrix<f64>> {
        let mut scores = self.of_observed(cells, rows)?;
        let rank = scores.nrows().max(1);
        let all = rows.iter().map(|&row| holes.in_row(row)).zip(scores.as_mut_slice().chunks_exact_mut(rank));
        let mut problems: Vec<Problem<'_>> = all.filter(|(holes, _)| !holes.is_empty()).collect();
        // The lanes of a vector then have systems of like size.
        problems.sort_by_key(|(holes, _)| holes.len());
        vectorized!(simd => self.solve_all(simd, &mut problems, reporter)).map(|()| scores)
    }

    /// The b of each of `rows`, as a column. It is f64, since a row's system may magnify its rounding errors.
    pub fn of_observed(&self, cells: Cells<'_>, rows: &[usize]) -> Result<DMatrix<f64>> {
        let (rank, d) = self.components.shape();
        let width = (VALUES_A_BLOCK / rows.len().max(1)).clamp(1, d);
        let (mut b, mut z) = (zeros(rank, rows.len())?, zeroed(width * rows.len())?);
        faer_scratch::reserve()?;
        for columns in steps(0..d, width) {
            let terms = self.terms.each_ref().map(|terms| &terms[columns.clone()]);
            with_matrix!(cells.part(0..cells.shape().rows, columns.clone()), matrix => vectorized!(_ => {
                for (&row, z) in rows.iter().zip(z.chunks_exact_mut(columns.len())) {
                    match row_slice(matrix, row) {
                        Some(values) => standardize(values.iter(), terms, z),
                        None => standardize(matrix.row(row).iter(), terms, z),
                    }
                }
            }));
            let z =
                MatRef::from_column_major_slice(&z[..columns.len() * rows.len()], columns.len(), rows.len());
            matmul(
                as_faer_mut(&mut b),
                Accum::Add,
                as_faer(&self.components).get(.., columns),
                z,
                1.0,
                Par::Seq,
            );
        }
        Ok(b)
    }

    #[inline(always)]
    fn solve_all<S: Simd>(&self, simd: S, problems: &mut [Problem<'_>], reporter: &Reporter) -> Result<()> {
        let mut systems = Systems::new(simd);
        for group in problems.chunks_mut(Systems::<S>::LANES) {
            reporter.check()?;
            match group.last().map_or(0, |(holes, _)| holes.len()) {
                most if most < self.components.nrows() => self.by_holes(simd, &mut systems, group, most)?,
                most => self.by_components(simd, &mut systems, group, most)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn by_components<S: Simd>(
        &self,
        simd: S,
        systems: &mut Systems<S>,
        group: &mut [Problem<'_>],
        most: usize,
    ) -> Result<()> {
        systems.reset(self.components.nrows())?;
        systems.add_gram(
            most,
            #[inline(always)]
            |operand| {
                for index in operand.columns.clone() {
                    let weights = self.at_holes(group, index);
                    for (c, _) in weights[0].iter().enumerate() {
                        operand.set(
                            c,
                            index,
                            S::f64s::from_fn(
                                simd,
                                #[inline(always)]
                                |lane| weights[lane][c],
                            ),
                        );
                    }
                }
            },
        );
        let entry = |ridge: &Ridge, c: usize| ridge.diagonal.get(c).copied().unwrap_or(1.0);
        let trust = match &self.trusted {
            Some([_, test]) => systems.factor(|_, c| entry(test, c)),
            None => 0,
        };
        let (solved, mut x) = (systems.factor(|lane, c| entry(self.ridge(trust, lane), c)), systems.zeros());
        for (lane, (_, b)) in group.iter().enumerate() {
            x.iter_mut().zip(b.iter()).for_each(|(x, &b)| x.as_mut_slice()[lane] = b);
        }
        systems.solve(&mut x);
        for (lane, (_, b)) in group.iter_mut().enumerate().filter(|(lane, _)| solved >> lane & 1 == 1) {
            b.iter_mut().zip(&x).for_each(|(b, x)| *b = x.as_slice()[lane]);
        }
        Ok(())
    }

    #[inline(always)]
    fn by_holes<S: Simd>(
        &self,
        simd: S,
        systems: &mut Systems<S>,
        group: &mut [Problem<'_>],
        most: usize,
    ) -> Result<()> {
        let trust = match &self.trusted {
            Some([_, test]) => self.factor_by_holes(simd, systems, group, most, |_| test)?,
            None => 0,
        };
        let solved = self.factor_by_holes(simd, systems, group, most, |lane| self.ridge(trust, lane))?;
        let (mut y, rank) = (systems.zeros(), self.components.nrows());
        let mut scaled = vec![0.0; rank];
        for (lane, (holes, b)) in group.iter().enumerate() {
            for ((scaled, b), inverse) in
                scaled.iter_mut().zip(b.iter()).zip(&self.ridge(trust, lane).inverses)
            {
                *scaled = b * inverse;
            }
            for (y, &hole) in y.iter_mut().zip(*holes) {
                y.as_mut_slice()[lane] = dot(simd, self.weights_of(hole), &scaled);
            }
        }
        systems.solve(&mut y);
        for (lane, (holes, b)) in group.iter_mut().enumerate().filter(|(lane, _)| solved >> lane & 1 == 1) {
            for (y, &hole) in y.iter().zip(*holes) {
                let y = y.as_slice()[lane];
                b.iter_mut().zip(self.weights_of(hole)).for_each(|(b, weight)| *b += y * weight);
            }
            b.iter_mut().zip(&self.ridge(trust, lane).inverses).for_each(|(b, inverse)| *b *= inverse);
        }
        Ok(())
    }

    #[inline(always)]
    fn factor_by_holes<'r, S: Simd>(
        &self,
        simd: S,
        systems: &mut Systems<S>,
        group: &[Problem<'_>],
        most: usize,
        ridge: impl Fn(usize) -> &'r Ridge,
    ) -> Result<u64> {
        systems.reset(most)?;
        for (lane, (holes, _)) in group.iter().enumerate() {
            let Some(table) = &ridge(lane).table else { continue };
            for (row, &hole) in holes.iter().enumerate() {
                let entries = table.col_as_slice(hole);
                systems.set_row(lane, row, holes[..=row].iter().map(|&other| entries[other]));
            }
        }
        if self.usual.table.is_none() {
            let roots: [_; MOST_LANES] = std::array::from_fn(|lane| &ridge(lane).inverse_roots[..]);
            systems.add_gram(
                self.components.nrows(),
                #[inline(always)]
                |operand| {
                    for index in 0..most {
                        let weights = self.at_holes(group, index);
                        for c in operand.columns.clone() {
                            operand.set(
                                index,
                                c,
                                S::f64s::from_fn(
                                    simd,
                                    #[inline(always)]
                                    |lane| weights[lane][c] * roots[lane][c],
                                ),
                            );
                        }
                    }
                },
            );
        }
        Ok(systems.factor(|_, _| 1.0))
    }

    #[inline(always)]
    fn weights_of(&self, column: usize) -> &[f64] {
        &self.components.as_slice()[column * self.zeros.len()..][..self.zeros.len()]
    }

    /// For each lane, the weights at the `index`-th hole of its row, or zeros if there is none.
    #[inline(always)]
    fn at_holes(&self, group: &[Problem<'_>], index: usize) -> [&[f64]; MOST_LANES] {
        let mut all = [&self.zeros[..]; MOST_LANES];
        for (weights, (holes, _)) in all.iter_mut().zip(group) {
            *weights = holes.get(index).map_or(*weights, |&hole| self.weights_of(hole));
        }
        all
    }

    /// For a `lane`, given a bit for each lane that is trusted.
    #[inline(always)]
    fn ridge(&self, trust: u64, lane: usize) -> &Ridge {
        self.trusted.as_ref().filter(|_| trust >> lane & 1 == 1).map_or(&self.usual, |[plain, _]| plain)
    }
}

/// A hole becomes 0.
#[inline(always)]
fn standardize<'a, E: Stored>(
    values: impl Iterator<Item = &'a E>,
    [anchors, offsets, gains]: [&[f64]; 3],
    z: &mut [f64],
) {
    for ((z, value), ((anchor, offset), gain)) in
        z.iter_mut().zip(values).zip(anchors.iter().zip(offsets).zip(gains))
    {
        let standardized = ((value.to_real::<f64>() - anchor) - offset) * gain;
        *z = if standardized.is_nan() { 0.0 } else { standardized };
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (a.chunks_exact(S::f64s::LEN), b.chunks_exact(S::f64s::LEN));
    let rest: f64 = a.remainder().iter().zip(b.remainder()).map(|(a, b)| a * b).sum();
    let mut sums = S::f64s::splat(simd, 0.0);
    for (a, b) in a.zip(b) {
        sums = S::f64s::from_slice(simd, a).mul_add(S::f64s::from_slice(simd, b), sums);
    }
    sums.reduce_sum() + rest
}
