//! The whole spectrum of a symmetric matrix.

use faer::{
    Mat, MatMut, MatRef, Par, Spec,
    diag::Diag,
    dyn_stack::{MemBuffer, MemStack},
    linalg::evd::{ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd, self_adjoint_evd_scratch},
};
use nalgebra::{DMatrix, SymmetricEigen};

use super::{Eigenpairs, rounding};
use crate::{
    Error, Result,
    data::as_faer,
    runtime::{check_room, faer_scratch, mat_from_fn, own_pool, product, zero_mat},
};

const LARGEST_FOR_NALGEBRA: usize = 48;
const SMALLEST_IN_PARALLEL: usize = 256;
/// faer's sums depend on how its work is cut, so that is the same for any number of threads.
const PARTS: usize = 8;
/// nalgebra, and faer's divide and conquer, drop what is tiny beside the largest eigenvalue. Where
/// the diagonal spans more than this, only faer's QR iteration keeps the small eigenvalues.
const WIDEST_EVEN_SPAN: f64 = 1e8;
/// The accuracy contract covers eigenvalues down to this share of the largest.
const FAINT: f64 = 1e-10;
/// Under this share, the rounding of a vector's own entries would outweigh what a second solve gains.
const FAINTEST_TO_RESOLVE: f64 = 1e-24;

pub(super) fn eigenpairs(matrix: Mat<f64>) -> Result<Eigenpairs> {
    let order = matrix.nrows();
    if order == 0 {
        return by_falling_value(&[], matrix.as_ref());
    }
    let graded = matrix[(0, 0)] > WIDEST_EVEN_SPAN * matrix[(order - 1, order - 1)];
    if order <= LARGEST_FOR_NALGEBRA && !graded {
        let matrix = DMatrix::from_fn(order, order, |i, j| matrix[(i, j)]);
        let eigen = SymmetricEigen::try_new(matrix, f64::EPSILON, 100 * order).ok_or(Error::NoConvergence)?;
        return by_falling_value(eigen.eigenvalues.as_slice(), as_faer(&eigen.eigenvectors));
    }
    let mut pairs = with_faer(matrix.as_ref(), graded)?;
    if matrix[(order - 1, order - 1)] < FAINT * matrix[(0, 0)] {
        resolve_faint(matrix.as_ref(), &mut pairs)?;
    }
    Ok(pairs)
}

/// Where large columns are uncorrelated, as in a designed experiment, even QR iteration spreads their
/// rounding errors over the faint eigenvalues. Those still have the right span, so they are solved again in it.
fn resolve_faint(matrix: MatRef<'_, f64>, pairs: &mut Eigenpairs) -> Result<()> {
    // The variance of the columns that a vector draws on. Rounding moves its eigenvalue by a share of that.
    let diagonal: Vec<f64> = matrix.diagonal().column_vector().iter().copied().collect();
    let (largest, q) = (pairs.values[0], |j: usize| rounding::q(pairs.vectors.col(j), &diagonal));
    let is_faint = |&j: &usize| pairs.values[j] < FAINT * largest && q(j) > FAINTEST_TO_RESOLVE * largest;
    let indices: Vec<usize> = (0..diagonal.len()).filter(is_faint).collect();
    let faint = mat_from_fn(diagonal.len(), indices.len(), |i, j| pairs.vectors[(i, indices[j])])?;
    let within = product(faint.transpose(), product(matrix, faint.as_ref())?.as_ref())?;
    if indices.iter().enumerate().all(|(at, &j)| (within[(at, at)] - pairs.values[j]).abs() <= 1e-7 * q(j)) {
        return Ok(());
    }
    let again = with_faer(within.as_ref(), true)?;
    let vectors = product(faint.as_ref(), again.vectors.as_ref())?;
    for (at, &j) in indices.iter().enumerate() {
        pairs.values[j] = again.values[at];
        pairs.vectors.col_mut(j).copy_from(vectors.col(at));
    }
    *pairs = by_falling_value(&pairs.values, pairs.vectors.as_ref())?;
    Ok(())
}

/// For the small projected problems of the Krylov solver.
pub(super) fn ritz_pairs(matrix: MatRef<'_, f64>) -> Result<Eigenpairs> {
    with_faer(matrix, false)
}

/// By falling size, from the lower triangle.
pub(super) fn eigenvalues(matrix: MatRef<'_, f64>) -> Result<Vec<f64>> {
    Ok(run_faer(matrix, None, true, Par::Seq)?.into_iter().rev().collect())
}

fn with_faer(matrix: MatRef<'_, f64>, graded: bool) -> Result<Eigenpairs> {
    let mut vectors = zero_mat(matrix.nrows(), matrix.nrows())?;
    let mut run = |par| run_faer(matrix, Some(vectors.as_mut()), graded, par);
    // faer's workers block their threads, which in a shared pool could deadlock with another fit.
    let pool = (matrix.nrows() >= SMALLEST_IN_PARALLEL).then(|| own_pool(PARTS)).flatten();
    let values = match pool {
        Some(pool) => {
            pool.broadcast(|_| faer_scratch::reserve()).into_iter().collect::<Result<()>>()?;
            pool.install(|| run(Par::rayon(PARTS)))?
        }
        None => run(Par::Seq)?,
    };
    by_falling_value(&values, vectors.as_ref())
}

/// Returns the values by rising size.
fn run_faer(
    matrix: MatRef<'_, f64>,
    vectors: Option<MatMut<'_, f64>>,
    by_qr: bool,
    par: Par,
) -> Result<Vec<f64>> {
    let order = matrix.nrows();
    let mut params: Spec<SelfAdjointEvdParams, f64> = Spec::default();
    params.recursion_threshold = if by_qr { usize::MAX } else { 16 };
    let wanted = if vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let needed = self_adjoint_evd_scratch::<f64>(order, wanted, par, params);
    faer_scratch::reserve()?;
    check_room(needed.size_bytes() / size_of::<f64>())?;
    let mut scratch =
        MemBuffer::try_new(needed).map_err(|_| Error::OutOfMemory { bytes: needed.size_bytes() })?;
    let mut values = Diag::zeros(order);
    self_adjoint_evd(matrix, values.as_mut(), vectors, par, MemStack::new(&mut scratch), params)
        .map_err(|_| Error::NoConvergence)?;
    Ok(values.column_vector().iter().copied().collect())
}

fn by_falling_value(values: &[f64], vectors: MatRef<'_, f64>) -> Result<Eigenpairs> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    Ok(Eigenpairs {
        values: order.iter().map(|&i| values[i]).collect(),
        vectors: mat_from_fn(order.len(), order.len(), |i, j| vectors[(i, order[j])])?,
        residuals: vec![0.0; order.len()],
    })
}
