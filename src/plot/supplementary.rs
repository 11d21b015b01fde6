//! A variable that took no part in the fit, and how it relates to the components.

use super::running::Running;
use crate::{Error, Input, Result, data::Storage, error::check_len};

/// For [`Features::supplementary`](super::Features::supplementary).
#[derive(Clone, Debug)]
pub struct Supplementary {
    name: String,
    /// Of the variable and each component's score.
    pairs: Vec<Running<2>>,
}

impl Supplementary {
    /// From its value and the `scores` of each row. A row with a NaN is left out.
    pub fn of(name: &str, values: &[f64], scores: &impl Input) -> Result<Self> {
        let Storage::Host(scores) = scores.storage() else {
            return Err(Error::Unsupported(super::NOT_ON_HOST));
        };
        check_len("values", scores.shape().rows, values.len())?;
        let (mut variable, mut row) = (Self::new(name, scores.shape().columns), Vec::new());
        for (index, &value) in values.iter().enumerate() {
            row.splice(.., (0..scores.shape().columns).map(|component| scores.get(index, component)));
            variable.push(value, &row);
        }
        Ok(variable)
    }

    /// With no rows yet, for this many of the first `components`.
    pub fn new(name: &str, components: usize) -> Self {
        Self { name: name.into(), pairs: vec![Running::default(); components] }
    }

    /// Adds a row, unless it has a NaN.
    pub fn push(&mut self, value: f64, scores: &[f64]) {
        for (pair, &score) in self.pairs.iter_mut().zip(scores) {
            if value.is_finite() && score.is_finite() {
                pair.push([value, score]);
            }
        }
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// With each component: FactoMineR's `quanti.sup$cor`.
    pub fn correlations(&self) -> Vec<f64> {
        self.pairs.iter().map(|pair| pair.correlation(0, 1)).collect()
    }
}
