//! The jobs that are refused before any work is done.

use crate::{Error, Keep, Missing, Result, Scaling, data::Sample, error::MAX_ORDER, options::Options};

/// Variances divide by the total less 1, which for weights that were scaled to add up to 1 is rounding error.
const LEAST_WEIGHT: f64 = 1.001;

pub(crate) fn check_sample(sample: Sample) -> Result<()> {
    match sample {
        Sample { rows: rows @ 0..2, .. } => Err(Error::TooFewRows { rows: rows as usize }),
        Sample { weight: total @ ..=LEAST_WEIGHT, .. } => Err(Error::TooLittleWeight { total }),
        _ => Ok(()),
    }
}

pub(crate) fn check_order(order: usize) -> Result<()> {
    (order <= MAX_ORDER).ok_or(Error::TooLarge { order })
}

pub(crate) fn check_fit(columns: usize, sample: Sample, options: &Options) -> Result<()> {
    options.check(columns)?;
    check_sample(sample)?;
    if options.keep == Keep::Mle && sample.size(columns) < columns {
        return Err(Error::Unsupported("the rule `mle` with fewer rows than columns"));
    }
    options.keep.check(sample.size(columns))
}

/// A missing call takes its variant's mean, so the model must have that.
pub(crate) fn check_genotypes(scaling: Scaling, missing: Missing) -> Result<()> {
    match (scaling, missing) {
        (Scaling::None, _) => Err(Error::Unsupported("genotypes with the scaling `none`")),
        (_, Missing::Drop | Missing::Em) => {
            Err(Error::Unsupported("`drop` and `em` on genotypes, where a missing call takes the mean"))
        }
        _ => Ok(()),
    }
}
