//! Rows with weights.

use super::{Input, Readable, Storage};
use crate::{Error, Result, error::check_len};

/// Any input, with a weight for each row. Weights are frequencies: a weight of 3 counts as the row
/// repeated three times, and variances divide by Σw − 1. Transforms ignore them.
#[derive(Debug)]
pub struct Weighted<'a, X> {
    x: &'a X,
    weights: &'a [f64],
}

/// With the largest spreads, sums of squares still fit f64.
const LARGEST_WEIGHT: f64 = 1e18;

impl<'a, X: Input> Weighted<'a, X> {
    /// Fails unless each row has a weight from 0 to 1e18.
    pub fn new(x: &'a X, weights: &'a [f64]) -> Result<Self> {
        if x.weights().is_some() {
            return Err(Error::Unsupported("weighting rows twice; multiply the weights instead"));
        }
        check_len("weights", x.storage().shape().rows, weights.len())?;
        check_weights(weights).map(|()| Self { x, weights })
    }
}

pub fn check_weights(weights: &[f64]) -> Result<()> {
    let row = weights.iter().position(|weight| !(0.0..=LARGEST_WEIGHT).contains(weight));
    row.map_or(Ok(()), |row| Err(Error::BadWeight { row, weight: weights[row] }))
}

impl<X: Input> Input for Weighted<'_, X> {
    type Element = X::Element;
    type Matrix = X::Matrix;
}

impl<X: Input> Readable for Weighted<'_, X> {
    fn storage(&self) -> Storage<'_> {
        self.x.storage()
    }

    fn weights(&self) -> Option<&[f64]> {
        Some(self.weights)
    }
}

/// The first of the largest weights, and where it is.
pub fn heaviest(weights: &[f64]) -> (usize, f64) {
    weights
        .iter()
        .copied()
        .enumerate()
        .fold((0, 0.0), |heaviest, next| if next.1 > heaviest.1 { next } else { heaviest })
}

/// A pairwise sum, which stays accurate for any number of weights.
pub fn total_weight(weights: &[f64]) -> f64 {
    match weights.split_at(weights.len() / 2) {
        (first, second) if weights.len() > 64 => total_weight(first) + total_weight(second),
        _ => weights.iter().sum(),
    }
}

#[inline(always)]
pub fn weight_of(weights: Option<&[f64]>, row: usize) -> f64 {
    weights.map_or(1.0, |weights| weights[row])
}
