//! How far rounding in the products moves an eigenvalue.
//!
//! An entry of the matrix is off by a small share of σᵢσⱼ, so the eigenvalue of a vector v is off
//! by a like share of q = Σᵢvᵢ²σᵢ². A cut relative to the largest eigenvalue would instead drop real
//! components of data in mixed units.

use faer::{
    ColRef, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::cholesky::ldlt::factor::{cholesky_in_place, cholesky_in_place_scratch},
};

use super::Eigenpairs;
use crate::{
    Result,
    data::Arithmetic,
    runtime::{copy, faer_scratch, mat_from_fn},
};

/// The accuracy that the contract promises for each kept eigenvalue, relative to itself.
const PROMISED: f64 = 1e-3;

/// The error of an eigenvalue, as a share of q.
fn noise(arithmetic: Arithmetic, order: usize) -> f64 {
    match arithmetic {
        Arithmetic::F32 => 2e-6 * (order as f64 / 256.0).sqrt().max(1.0),
        Arithmetic::F64 => 1e-14 * order as f64,
    }
}

pub(super) fn q(vector: ColRef<'_, f64>, diagonal: &[f64]) -> f64 {
    vector.iter().zip(diagonal).map(|(v, variance)| v * v * variance).sum()
}

/// Sets the values that rounding alone could explain to 0, and moves their pairs last.
pub(super) fn with_noise_as_zero(
    mut pairs: Eigenpairs,
    diagonal: &[f64],
    shared_q: f64,
    largest_rank: usize,
    arithmetic: Arithmetic,
) -> Result<Eigenpairs> {
    let (noise, noise_of_f64) = (noise(arithmetic, diagonal.len()), noise(Arithmetic::F64, diagonal.len()));
    let mut rank = 0;
    for ((value, vector), &residual) in
        pairs.values.iter_mut().zip(pairs.vectors.col_iter()).zip(&pairs.residuals)
    {
        if rank < largest_rank
            && *value > (noise * q(vector, diagonal)).max(residual).max(noise_of_f64 * shared_q)
        {
            rank += 1;
        } else {
            *value = 0.0;
        }
    }
    if pairs.values[rank..].iter().all(|&value| value == 0.0) {
        return Ok(pairs);
    }
    let mut order: Vec<usize> = (0..pairs.values.len()).collect();
    order.sort_by_key(|&i| pairs.values[i] == 0.0);
    Ok(Eigenpairs {
        values: order.iter().map(|&i| pairs.values[i]).collect(),
        residuals: order.iter().map(|&i| pairs.residuals[i]).collect(),
        vectors: mat_from_fn(diagonal.len(), order.len(), |i, j| pairs.vectors[(i, order[j])])?,
    })
}

/// The first of the first `kept` values that f32 products cannot give to the promised accuracy.
pub(super) fn first_faint(pairs: &Eigenpairs, diagonal: &[f64], kept: usize) -> Option<usize> {
    let noise = noise(Arithmetic::F32, diagonal.len());
    let kept = kept.min(pairs.values.len());
    let qs: Vec<f64> = pairs.vectors.col_iter().take(kept).map(|vector| q(vector, diagonal)).collect();
    // Rounding may also have pushed a larger eigenvalue out of the kept ones. Its q is at most
    // what the kept ones leave of the trace.
    let discarded_q =
        (diagonal.iter().sum::<f64>() - qs.iter().sum::<f64>()).min(diagonal.first().copied().unwrap_or(0.0));
    let next = pairs.values.get(kept).or(pairs.values.last()).copied().unwrap_or(0.0);
    let discarded_reach = if kept < diagonal.len() { next + noise * discarded_q } else { 0.0 };
    let is_beyond = |&i: &usize| {
        let error = (noise * qs[i]).max(pairs.residuals[i]).max(discarded_reach - pairs.values[i]);
        error > PROMISED * pairs.values[i]
    };
    (0..kept).find(is_beyond)
}

/// Whether [`first_faint`] is likely to find one among the first `kept`, at a small part of a solver's cost.
/// By Sylvester's law of inertia, the positive pivots count the directions in which the variance is above its
/// least trusted share of q.
pub(super) fn foresees_faint(matrix: MatRef<'_, f64>, kept: usize) -> Result<bool> {
    if kept == 0 {
        return Ok(false);
    }
    let (order, mut lowered) = (matrix.nrows(), copy(matrix)?);
    (0..order).for_each(|i| lowered[(i, i)] *= 1.0 - noise(Arithmetic::F32, order) / PROMISED);
    faer_scratch::reserve()?;
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(order, Par::Seq, Default::default()));
    let stack = MemStack::new(&mut scratch);
    let is_factored =
        cholesky_in_place(lowered.as_mut(), Default::default(), Par::Seq, stack, Default::default()).is_ok();
    Ok(is_factored && (0..order).filter(|&i| lowered[(i, i)] > 0.0).count() < kept)
}

/// Whether f32 products could move the variance after the first `kept` values by 1% at worst.
/// The noise variance, the likelihood and the Q limit rest on it.
pub(super) fn is_rest_faint(pairs: &Eigenpairs, diagonal: &[f64], kept: usize) -> bool {
    let trace: f64 = diagonal.iter().sum();
    let (rest, rest_q) = if pairs.values.len() == diagonal.len() {
        (
            pairs.values[kept..].iter().sum(),
            pairs.vectors.col_iter().skip(kept).map(|vector| q(vector, diagonal)).sum(),
        )
    } else {
        (trace - pairs.values[..kept].iter().sum::<f64>(), trace)
    };
    noise(Arithmetic::F32, 1) * rest_q > 1e-2 * rest
}
