//! From the caller's values to a standardized panel.

use super::{column_stats::summarize, panel::Panel};
use crate::{
    Result,
    backend::FeatureAxis,
    data::{Arithmetic, Real, Table, heaviest},
    runtime::check_room,
    stats::{Standardizer, Summary, Terms, reciprocal},
};

/// Standardizers in the form that a [`Packer`] applies.
#[derive(Clone, Debug)]
pub struct Prepared<T> {
    pub terms: Vec<Terms<T>>,
    pub wide_terms: Vec<Terms<f64>>,
}

impl<T: Real> Prepared<T> {
    pub fn new(standardizers: &[Standardizer]) -> Result<Self> {
        check_room(
            standardizers.len() * (size_of::<Terms<T>>() + size_of::<Terms<f64>>()) / size_of::<f64>(),
        )?;
        Ok(Self { terms: terms_of(standardizers), wide_terms: terms_of(standardizers) })
    }
}

fn terms_of<T: Real>(standardizers: &[Standardizer]) -> Vec<Terms<T>> {
    standardizers.iter().map(|standardizer| standardizer.terms()).collect()
}

/// One thread's reusable panel.
#[derive(Default)]
pub struct Packer<T> {
    pub panel: Panel<T>,
    /// f64 values bound for f32 arithmetic are centred here, since rounding them first loses them.
    wide: Panel<f64>,
}

impl<T: Real> Packer<T> {
    fn narrows(table: &Table<'_>) -> bool {
        table.needs_f64() && T::ARITHMETIC == Arithmetic::F32
    }

    /// Packs `table`, whose features along `axis` start at `first_feature`.
    pub fn pack(
        &mut self,
        table: &Table<'_>,
        prepared: &Prepared<T>,
        axis: FeatureAxis,
        first_feature: usize,
    ) {
        let count = match axis {
            FeatureAxis::Lanes => table.shape().columns,
            FeatureAxis::Depth => table.shape().rows,
        };
        if Self::narrows(table) {
            self.wide.load(table);
            self.wide.standardize(&prepared.wide_terms[first_feature..][..count], axis);
            self.panel.round_from(&self.wide);
        } else {
            self.panel.load(table);
            self.panel.standardize(&prepared.terms[first_feature..][..count], axis);
        }
    }

    /// Packs `table` around its own mean, with its rows weighted. Returns its summary, and the
    /// factor for each column that gives its products their units back.
    pub fn pack_centred(&mut self, table: &Table<'_>, weights: Option<&[f64]>) -> (Summary, Vec<f64>) {
        fn centre<T: Real>(
            panel: &mut Panel<T>,
            table: &Table<'_>,
            weights: Option<&[f64]>,
        ) -> (Summary, Vec<Standardizer>) {
            panel.load(table);
            let summary = summarize(panel, weights);
            let standardizers = Standardizer::to_unit_range(&summary);
            panel.standardize(&terms_of(&standardizers), FeatureAxis::Lanes);
            (summary, standardizers)
        }
        let (summary, standardizers) = if Self::narrows(table) {
            let centred = centre(&mut self.wide, table, weights);
            self.panel.round_from(&self.wide);
            centred
        } else {
            centre(&mut self.panel, table, weights)
        };
        let largest = weights.map_or(1.0, |weights| heaviest(weights).1);
        if let Some(weights) = weights {
            self.panel.weigh(weights, reciprocal(largest));
        }
        (summary, Standardizer::undoing(&standardizers, largest))
    }
}
