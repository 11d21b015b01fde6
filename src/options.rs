//! The choices that a user can make, and their names.

use std::{fmt, str::FromStr, sync::Arc};

use crate::{Error, Result, data::VariantNames, error::check_len, runtime::Callback};

/// How many components to keep: always at least one. A `usize` converts to [`Keep::Count`].
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Keep {
    /// Exactly this many.
    Count(usize),
    /// The fewest whose cumulative ratio is strictly above this fraction.
    Variance(f64),
    /// As many as the data has rows or columns, whichever is fewer.
    #[default]
    All,
    /// Minka's maximum-likelihood estimate, as in scikit-learn. It needs n ≥ d.
    Mle,
    /// Kaiser's rule: those with more variance than the average column that is not constant.
    Kaiser,
    /// Horn's parallel analysis: the leading ones that beat the 95th percentile of simulated
    /// independent normal columns with the same variances.
    Parallel {
        /// Of the simulation.
        seed: u64,
    },
    /// Those above Gavish and Donoho's threshold, which is the best for removing white noise of
    /// unknown strength.
    Denoise,
}

impl From<usize> for Keep {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

/// Reads a count (`2`), a fraction (`0.95`), or a rule's name. `parallel` has the seed 0.
impl FromStr for Keep {
    type Err = Error;

    fn from_str(given: &str) -> Result<Self> {
        let named = [
            ("all", Self::All),
            ("mle", Self::Mle),
            ("kaiser", Self::Kaiser),
            ("parallel", Self::Parallel { seed: 0 }),
            ("denoise", Self::Denoise),
        ];
        let by_name = named.iter().find(|(name, _)| given.eq_ignore_ascii_case(name)).map(|&(_, keep)| keep);
        let by_number = || given.parse().map(Self::Count).or_else(|_| given.parse().map(Self::Variance)).ok();
        by_name.or_else(by_number).ok_or_else(|| Error::UnknownChoice {
            option: "number of components",
            given: given.to_owned(),
            choices: format!("a count, a fraction, {}", named.map(|(name, _)| name).join(", ")),
        })
    }
}

impl Keep {
    /// Whether it is a rule that looks at all the variances.
    pub(crate) fn is_rule(self) -> bool {
        !matches!(self, Self::Count(_) | Self::Variance(_) | Self::All)
    }

    pub(crate) fn check(self, most: usize) -> Result<()> {
        match self {
            Self::Count(asked) if asked == 0 || asked > most => Err(Error::BadComponentCount { asked, most }),
            Self::Variance(fraction) if !(fraction > 0.0 && fraction < 1.0) => {
                Err(Error::BadFraction(fraction))
            }
            _ => Ok(()),
        }
    }
}

/// Defines an enum that prints as, and parses from, the same words in every interface.
macro_rules! choices {
    ($(#[$doc:meta])* $name:ident, $option:literal { $($(#[$attribute:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$attribute])* #[serde(rename = $word)] $variant,)+
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(match self {
                    $(Self::$variant => $word,)+
                })
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(given: &str) -> Result<Self> {
                match given.to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err(Error::UnknownChoice {
                        option: $option,
                        given: given.to_owned(),
                        choices: [$($word),+].join(", "),
                    }),
                }
            }
        }
    };
}

choices! {
    /// What is done to each column before the decomposition.
    Scaling, "scaling" {
        /// Subtract the mean and divide by the standard deviation.
        #[default]
        Standardize = "standardize",
        /// Subtract the mean.
        Center = "center",
        /// Take the values as they are, like a truncated SVD.
        None = "none",
        /// For genotypes, or other values from 0 to 2. Subtract the mean, which is 2p, and divide by √(2p(1−p)).
        Binomial = "binomial",
    }
}

choices! {
    /// Where the passes over the data run.
    Backend, "backend" {
        /// A hardware GPU where measurements say that it wins, and the CPU otherwise or if the GPU fails.
        #[default]
        Auto = "auto",
        /// Any adapter, software ones too, or an error.
        Gpu = "gpu",
        /// The CPU.
        Cpu = "cpu",
    }
}

choices! {
    /// The arithmetic of the passes over the data. The model itself is always f64.
    Precision, "precision" {
        /// f64 for f64 input. Otherwise f32, unless it cannot resolve a kept component, or is unlikely to.
        #[default]
        Auto = "auto",
        /// f32 throughout.
        Single = "single",
        /// f64 throughout.
        Double = "double",
    }
}

choices! {
    /// What a NaN in the data means.
    Missing, "way to treat missing values" {
        /// An error that names the cell.
        #[default]
        Error = "error",
        /// Its row is left out of a fit, and has NaN for scores.
        Drop = "drop",
        /// A fit takes the mean of the column's other values. Scores come from the row's other
        /// cells, by least squares, and are shrunk only if those say next to nothing of a component.
        Mean = "mean",
        /// A fit fills it from the components, and repeats until they settle. Scores are as for
        /// [`Missing::Mean`]. It needs fewer components than all.
        Em = "em",
    }
}

choices! {
    /// How the components were computed.
    Route, "route" {
        /// From the d×d covariance matrix.
        #[default]
        Covariance = "covariance",
        /// From the n×n Gram matrix, for fewer rows than columns.
        Gram = "gram",
        /// By repeated products with the data, when both would be too large.
        MatrixFree = "matrix-free",
    }
}

/// All the options of a fit, apart from which GPU it means.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub keep: Keep,
    pub scaling: Scaling,
    /// Whether the user has named it.
    pub is_scaling_chosen: bool,
    pub ddof: u8,
    pub whiten: bool,
    pub whole_spectrum: bool,
    pub resumable: bool,
    pub backend: Backend,
    pub precision: Precision,
    pub missing: Missing,
    pub feature_names: Option<Arc<[String]>>,
    /// As in [`VariantNames`], if the features are those of a PLINK file set.
    pub alleles: Option<Arc<[String]>>,
    pub progress: Option<Callback>,
}

impl Options {
    pub fn new(keep: Keep) -> Self {
        Self { keep, ..Self::default() }
    }

    /// With the defaults for genotypes, whose variants may have `names`.
    pub fn for_genotypes(&self, names: Option<&VariantNames>) -> Self {
        let mut options = self.clone();
        if !self.is_scaling_chosen {
            options.scaling = Scaling::Binomial;
        }
        if self.missing == Missing::Error {
            options.missing = Missing::Mean;
        }
        if let Some(VariantNames { ids, alleles }) = names.filter(|_| self.feature_names.is_none()).cloned() {
            (options.feature_names, options.alleles) = (Some(ids), Some(alleles));
        }
        options
    }

    pub fn variant_names(&self) -> Option<VariantNames> {
        Some(VariantNames { ids: self.feature_names.clone()?, alleles: self.alleles.clone()? })
    }

    /// Checks the options that depend at most on the number of columns.
    pub fn check(&self, columns: usize) -> Result<()> {
        let check_len = |what, list: &Option<Arc<[String]>>| {
            list.as_ref().map_or(Ok(()), |list| check_len(what, columns, list.len()))
        };
        match (columns, self.ddof) {
            (0, _) => Err(Error::NoColumns),
            (_, ddof @ 2..) => Err(Error::BadDdof(ddof)),
            _ => check_len("feature names", &self.feature_names)
                .and(check_len("pairs of alleles", &self.alleles)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_of_components_is_a_count_a_fraction_or_a_rule() {
        assert_eq!("2".parse(), Ok(Keep::Count(2)));
        assert_eq!("0.95".parse(), Ok(Keep::Variance(0.95)));
        assert_eq!("MLE".parse(), Ok(Keep::Mle));
        assert!("most".parse::<Keep>().is_err_and(|error| error.to_string().contains("kaiser")));
    }
}
