//! The affine map of a single row, on the stack: too little work to repay a panel.

use std::ops::Range;

use faer::MatRef;
use fearless_simd::prelude::*;

use super::{
    panel::{Line, STRIP},
    project::PackedMap,
    simd::{Vector, vectorized},
};
use crate::{
    Result,
    backend::RUN,
    data::{Cells, CellsMut, Real, Stored, row_slice, steps, with_matrix},
    stats::Terms,
};

/// Independent sums, which hide the latency of a multiply-add and keep each sum short.
const CHAINS: usize = 8;
const FEATURES: usize = CHAINS * RUN;
const OUTPUTS: usize = 8 * STRIP;

impl<T: Real> PackedMap<T> {
    pub fn project_row(&self, row: Cells<'_>, mut output: CellsMut<'_>) -> Result<()> {
        let mut z = [T::default(); FEATURES];
        steps(0..self.bias.len(), OUTPUTS).try_for_each(|outputs| {
            let mut sums = [0.0; OUTPUTS];
            sums[..outputs.len()].copy_from_slice(&self.bias[outputs.clone()]);
            for features in steps(0..self.weights.depth(), FEATURES) {
                let (values, z) = (row.part(0..1, features.clone()), &mut z[..features.len()]);
                match values {
                    Cells::F64(values) => standardize(values, &self.prepared.wide_terms[features.clone()], z),
                    _ => with_matrix!(values, values => standardize(values, &self.prepared.terms[features.clone()], z)),
                }
                vectorized!(simd => self.add_products(simd, z, features.start, outputs.clone(), &mut sums));
            }
            let sums = MatRef::from_row_major_slice(&sums[..outputs.len()], 1, outputs.len());
            vectorized!(_ => output.part(0..1, outputs).fill_from(sums))
        })
    }

    #[inline(always)]
    fn add_products<S: Simd>(
        &self,
        simd: S,
        z: &[T],
        first_feature: usize,
        outputs: Range<usize>,
        sums: &mut [f64],
    ) {
        let width = Vector::<S, T>::LEN;
        for (output, sums) in outputs.step_by(width).zip(sums.chunks_exact_mut(width)) {
            let lines = &self.weights.strip(output)[first_feature..][..z.len()];
            let lane = output % STRIP / width * width;
            let mut chains = [Vector::<S, T>::splat(simd, T::default()); CHAINS];
            let ((z, last_z), (lines, last_lines)) = (z.as_chunks::<CHAINS>(), lines.as_chunks::<CHAINS>());
            for (z, lines) in z.iter().zip(lines) {
                add_to_chains(simd, z, lines, lane, &mut chains);
            }
            add_to_chains(simd, last_z, last_lines, lane, &mut chains);
            let mut total = chains[0];
            for chain in &chains[1..] {
                total += *chain;
            }
            for (sum, value) in sums.iter_mut().zip(total.as_slice()) {
                *sum += value.to_real::<f64>();
            }
        }
    }
}

#[inline(always)]
fn add_to_chains<S: Simd, T: Real>(
    simd: S,
    z: &[T],
    lines: &[Line<T>],
    lane: usize,
    chains: &mut [Vector<S, T>; CHAINS],
) {
    for ((chain, &z), line) in chains.iter_mut().zip(z).zip(lines) {
        let weights = Vector::<S, T>::from_slice(simd, &line.0[lane..][..Vector::<S, T>::LEN]);
        *chain = weights.mul_add(Vector::<S, T>::splat(simd, z), *chain);
    }
}

fn standardize<E: Stored, W: Real, T: Real>(row: MatRef<'_, E>, terms: &[Terms<W>], z: &mut [T]) {
    match row_slice(row, 0) {
        Some(values) => vectorized!(_ => for ((z, value), terms) in z.iter_mut().zip(values).zip(terms) {
            *z = terms.apply(value.to_real()).to_real();
        }),
        None => {
            for ((z, value), terms) in z.iter_mut().zip(row.row(0).iter()).zip(terms) {
                *z = terms.apply(value.to_real()).to_real();
            }
        }
    }
}
