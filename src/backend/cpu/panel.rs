//! A cache-sized piece of the data, widened and laid out for the multiply kernel.

use faer::MatRef;
use fearless_simd::prelude::*;

use super::{
    reader::{Reader, widen},
    simd::{Vector, vectorized},
};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Overlay, Real, Stored, Table, is_column_major, steps, with_matrix},
    runtime::{filled, for_each},
    stats::Terms,
};

/// The lanes in a strip: a whole number of vectors on every machine.
pub const STRIP: usize = 16;

/// The values of one strip at one depth.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Line<T>(pub [T; STRIP]);

impl<T: Real> Line<T> {
    /// A table that has fills has no infinity.
    #[inline(always)]
    fn replace_nans(&mut self, fills: Self) {
        let mut values = self.0;
        for lane in 0..STRIP {
            values[lane] = if values[lane].is_finite() { values[lane] } else { fills.0[lane] };
        }
        self.0 = values;
    }
}

/// A `depth`×`lanes` matrix in strips of 16 lanes, each strip contiguous.
/// The last strip is padded with arbitrary values, whose results nobody reads.
#[derive(Clone, Debug, Default)]
pub struct Panel<T> {
    lines: Vec<Line<T>>,
    depth: usize,
    lanes: usize,
    /// Lines from one strip to the next.
    pitch: usize,
}

impl<T: Copy + Default> Panel<T> {
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    /// The strip that holds `lane`.
    #[inline(always)]
    pub fn strip(&self, lane: usize) -> &[Line<T>] {
        &self.lines[lane / STRIP * self.pitch..][..self.depth]
    }

    pub fn strip_mut(&mut self, lane: usize) -> &mut [Line<T>] {
        &mut self.lines[lane / STRIP * self.pitch..][..self.depth]
    }

    pub fn reshape(&mut self, depth: usize, lanes: usize) {
        (self.depth, self.lanes, self.pitch) = (depth, lanes, pitch_of(depth));
        self.lines.resize(lanes.div_ceil(STRIP) * self.pitch, Line::default());
    }
}

impl<T: Real> Panel<T> {
    /// A whole matrix, which may be large.
    pub fn of(matrix: MatRef<'_, f64>) -> Result<Self> {
        const LANES_A_TASK: usize = 8 * STRIP;
        let ((depth, lanes), pitch) = (matrix.shape(), pitch_of(matrix.nrows()));
        let mut lines = filled(lanes.div_ceil(STRIP) * pitch, Line::default())?;
        let mut tasks: Vec<_> =
            lines.chunks_mut(LANES_A_TASK / STRIP * pitch).zip(steps(0..lanes, LANES_A_TASK)).collect();
        for_each(
            &mut tasks,
            depth * lanes > 1 << 16,
            |(lines, lanes)| vectorized!(simd => load_matrix(simd, matrix.get(.., lanes.clone()), lines, pitch)),
        );
        Ok(Self { lines, depth, lanes, pitch })
    }

    /// Copies `table` in. Its rows become the depth, and its columns the lanes.
    pub fn load(&mut self, table: &Table<'_>) {
        self.reshape(table.shape().rows, table.shape().columns);
        if table.is_sparse {
            self.lines.fill(Line::default());
        } else {
            with_matrix!(table.cells, matrix => vectorized!(simd => load_matrix(simd, matrix, &mut self.lines, self.pitch)));
        }
        match table.overlay {
            Overlay::ByColumn(fills) => vectorized!(_ => {
                for (strip, fills) in self.lines.chunks_exact_mut(self.pitch).zip(fills.chunks(STRIP)) {
                    let mut line = Line::default();
                    widen(fills, &mut line.0);
                    strip[..self.depth].iter_mut().for_each(#[inline(always)] |values| values.replace_nans(line));
                }
            }),
            Overlay::ByRow(fills) => vectorized!(_ => for strip in self.lines.chunks_exact_mut(self.pitch) {
                for (values, &fill) in strip.iter_mut().zip(fills) {
                    values.replace_nans(Line([T::from_f64(fill); STRIP]));
                }
            }),
            _ => table.for_each_listed(|depth, lane, value| {
                self.lines[lane / STRIP * self.pitch + depth].0[lane % STRIP] = T::from_f64(value)
            }),
        }
    }

    /// Overwrites the rows that have no weight with row `model`, so that they change no extreme.
    pub fn hide_weightless(&mut self, weights: &[f64], model: usize) {
        for row in (0..weights.len()).filter(|&row| weights[row] == 0.0) {
            self.lines.chunks_exact_mut(self.pitch).for_each(|strip| strip[row] = strip[model]);
        }
    }

    /// Multiplies each row by the square root of its weight times `factor`.
    pub fn weigh(&mut self, weights: &[f64], factor: f64) {
        let roots: Vec<T> = weights.iter().map(|weight| T::from_f64((weight * factor).sqrt())).collect();
        vectorized!(simd => self.scale_rows(simd, &roots));
    }

    #[inline(always)]
    fn scale_rows<S: Simd>(&mut self, simd: S, factors: &[T]) {
        for strip in self.lines.chunks_exact_mut(self.pitch) {
            for (line, &factor) in strip.iter_mut().zip(factors) {
                for values in line.0.chunks_exact_mut(Vector::<S, T>::LEN) {
                    (Vector::<S, T>::from_slice(simd, values) * factor).store_slice(values);
                }
            }
        }
    }

    /// Becomes a copy of `wide` in this panel's type.
    pub fn round_from(&mut self, wide: &Panel<f64>) {
        self.reshape(wide.depth, wide.lanes);
        vectorized!(_ => for (line, wide) in self.lines.iter_mut().zip(&wide.lines) {
            widen(&wide.0, &mut line.0);
        });
    }

    /// Whether it has the very values of `wide`.
    pub fn equals(&self, wide: &Panel<f64>) -> bool {
        steps(0..self.lanes, STRIP).all(|lanes| {
            let mut errors = [0.0; STRIP];
            vectorized!(_ => for (line, wide) in self.strip(lanes.start).iter().zip(wide.strip(lanes.start)) {
                for lane in 0..STRIP {
                    errors[lane] += (line.0[lane].to_real::<f64>() - wide.0[lane]).abs();
                }
            });
            errors[..lanes.len()].iter().all(|&error| error == 0.0)
        })
    }

    /// Applies `terms`, which has one entry for each index along `axis`.
    pub fn standardize(&mut self, terms: &[Terms<T>], axis: FeatureAxis) {
        vectorized!(simd => match axis {
            FeatureAxis::Lanes => self.standardize_lanes(simd, terms),
            FeatureAxis::Depth => self.standardize_depth(simd, terms),
        });
    }

    #[inline(always)]
    fn standardize_lanes<S: Simd>(&mut self, simd: S, terms: &[Terms<T>]) {
        let width = Vector::<S, T>::LEN;
        for lanes in steps(0..self.lanes, width) {
            let mut spread = [[T::default(); STRIP]; 4];
            for (lane, terms) in terms[lanes.clone()].iter().enumerate() {
                for (spread, term) in spread.iter_mut().zip(terms.for_fma()) {
                    spread[lane] = term;
                }
            }
            let mut vectors = [Vector::<S, T>::splat(simd, T::default()); 4];
            for (vector, spread) in vectors.iter_mut().zip(&spread) {
                *vector = Vector::<S, T>::from_slice(simd, &spread[..width]);
            }
            for line in &mut self.lines[lanes.start / STRIP * self.pitch..][..self.depth] {
                apply::<S, T>(simd, vectors, &mut line.0[lanes.start % STRIP..][..width]);
            }
        }
    }

    #[inline(always)]
    fn standardize_depth<S: Simd>(&mut self, simd: S, terms: &[Terms<T>]) {
        let strips = self.lanes.div_ceil(STRIP);
        for (depth, terms) in terms.iter().enumerate() {
            let mut vectors = [Vector::<S, T>::splat(simd, T::default()); 4];
            for (vector, term) in vectors.iter_mut().zip(terms.for_fma()) {
                *vector = Vector::<S, T>::splat(simd, term);
            }
            for strip in 0..strips {
                for values in self.lines[strip * self.pitch + depth].0.chunks_exact_mut(Vector::<S, T>::LEN) {
                    apply::<S, T>(simd, vectors, values);
                }
            }
        }
    }
}

/// The odd line keeps the strips from competing for the same cache sets.
fn pitch_of(depth: usize) -> usize {
    depth.next_multiple_of(STRIP) + 1
}

/// Reads the source in the order of its memory, which is all that prefetchers follow well.
#[inline(always)]
fn load_matrix<S: Simd, E: Stored, T: Real>(
    simd: S,
    matrix: MatRef<'_, E>,
    lines: &mut [Line<T>],
    pitch: usize,
) {
    if !is_column_major(matrix) {
        return Reader::new(matrix).read(0..matrix.nrows(), lines, pitch);
    }
    // Sixteen columns go into a strip as blocks of 16×16, which are then turned in place.
    let reader = Reader::new(matrix.transpose());
    for (lanes, strip) in steps(0..matrix.ncols(), STRIP).zip(lines.chunks_exact_mut(pitch)) {
        reader.read(lanes, strip, STRIP);
        for block in strip.as_chunks_mut().0 {
            transpose(simd, block);
        }
    }
}

impl<T: Real> Terms<T> {
    /// `[a, b, c, d]` such that `z = (x·a + b)·c + d`.
    #[inline(always)]
    fn for_fma(&self) -> [T; 4] {
        [self.prescale, -self.high, self.gain, -self.low * self.gain]
    }
}

#[inline(always)]
fn apply<S: Simd, T: Real>(simd: S, [a, b, c, d]: [Vector<S, T>; 4], values: &mut [T]) {
    Vector::<S, T>::from_slice(simd, values).mul_add(a, b).mul_add(c, d).store_slice(values);
}

/// Transposes squares of one vector's width, each by log₂(width) perfect shuffles.
#[inline(always)]
pub fn transpose<S: Simd, T: Real>(simd: S, to: &mut [Line<T>; STRIP]) {
    let from = *to;
    let width = Vector::<S, T>::LEN;
    for row in (0..STRIP).step_by(width) {
        for column in (0..STRIP).step_by(width) {
            let mut square = [Vector::<S, T>::splat(simd, T::default()); STRIP];
            for i in 0..width {
                square[i] = Vector::<S, T>::from_slice(simd, &from[row + i].0[column..][..width]);
            }
            for _ in 0..width.ilog2() {
                let before = square;
                for i in 0..width / 2 {
                    (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + width / 2]);
                }
            }
            for i in 0..width {
                square[i].store_slice(&mut to[column + i].0[row..][..width]);
            }
        }
    }
}
