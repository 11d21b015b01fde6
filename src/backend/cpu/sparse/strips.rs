//! Aᵀ·W·A for data that stores a few percent of its cells. One side is written out densely, a strip of indices at
//! a time, so that each stored value of the other multiplies whole vectors.

use std::ops::Range;

use faer::MatMut;
use fearless_simd::{f64x8, prelude::*};

use super::sum::Sum;
use crate::{
    Result,
    backend::{SLAB, cpu::simd::vectorized},
    data::{Compressed, steps, weight_of, with_lines},
    runtime::{Reporter, filled, try_for_each},
};

/// The indices in a strip, whose sums fill the registers.
const WIDTH: usize = 32;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Cells([f64; WIDTH]);

/// Writes the lower triangle. `across` is A with a line for each index.
pub fn multiply(
    across: &Compressed<'_>,
    weights: Option<&[f64]>,
    mut triangle: MatMut<'_, f64>,
    reporter: &Reporter,
) -> Result<()> {
    let mut strips = Vec::new();
    for indices in steps(0..across.lines.rows, WIDTH) {
        let own;
        (own, triangle) = triangle.split_at_row_mut(indices.len());
        strips.push((indices, own));
    }
    // Later strips have longer rows.
    strips.reverse();
    try_for_each(&mut strips, true, |(indices, rows)| {
        for (column, sums) in rows.as_mut().col_iter_mut().zip(of_strip(across, weights, indices.clone())?) {
            column.iter_mut().zip(sums).for_each(|(cell, sum)| *cell = sum.total());
        }
        reporter.advance(across.lines.columns * indices.len())
    })
}

/// The products of a strip with each index up to its last.
fn of_strip(
    across: &Compressed<'_>,
    weights: Option<&[f64]>,
    strip: Range<usize>,
) -> Result<Vec<[Sum; WIDTH]>> {
    let (mut sums, mut dense) = (filled(strip.end, [Sum::default(); WIDTH])?, vec![Cells::default(); SLAB]);
    with_lines!(across, entries => {
        let mut unread = Vec::from_iter((0..strip.end).map(|index| entries(index).peekable()));
        for slab in steps(0..across.lines.columns, SLAB) {
            dense.fill(Cells::default());
            for (lane, entries) in unread[strip.clone()].iter().enumerate() {
                for (line, value) in entries.clone().take_while(|entry| entry.0 < slab.end) {
                    dense[line % SLAB].0[lane] = weight_of(weights, line) * value;
                }
            }
            let dense = &dense[..SLAB];
            vectorized!(simd => for (unread, sums) in unread.iter_mut().zip(&mut sums) {
                let (mut entries, mut run) = (unread.clone(), [f64x8::splat(simd, 0.0); WIDTH / 8]);
                while let Some((line, value)) = entries.next_if(|entry| entry.0 < slab.end) {
                    for (run, cells) in run.iter_mut().zip(dense[line % SLAB].0.as_chunks::<8>().0) {
                        *run = f64x8::from_slice(simd, cells).mul_add(value, *run);
                    }
                }
                *unread = entries;
                let mut terms = [0.0; WIDTH];
                run.iter().zip(terms.as_chunks_mut::<8>().0).for_each(|(run, terms)| run.store_slice(terms));
                sums.iter_mut().zip(terms).for_each(|(sum, term)| sum.add(term));
            });
        }
    });
    Ok(sums)
}
