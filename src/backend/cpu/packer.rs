//! From the caller's values to a standardized panel.

use super::{column_stats::summarize, panel::Panel};
use crate::{
    backend::FeatureAxis,
    data::{Arithmetic, Cells, Kind, Real},
    moments::Summary,
    standardizer::{Standardizer, Terms},
};

/// Standardizers in the form that a [`Packer`] applies.
#[derive(Clone, Debug)]
pub struct Prepared<T> {
    pub terms: Vec<Terms<T>>,
    pub wide_terms: Vec<Terms<f64>>,
}

impl<T: Real> Prepared<T> {
    pub fn new(standardizers: &[Standardizer]) -> Self {
        Self { terms: terms_of(standardizers), wide_terms: terms_of(standardizers) }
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
    fn narrows(cells: Cells<'_>) -> bool {
        cells.kind() == Kind::F64 && T::ARITHMETIC == Arithmetic::F32
    }

    /// Packs `cells`, whose features along `axis` start at `first_feature`.
    pub fn pack(
        &mut self,
        cells: Cells<'_>,
        prepared: &Prepared<T>,
        axis: FeatureAxis,
        first_feature: usize,
    ) {
        let count = match axis {
            FeatureAxis::Lanes => cells.shape().columns,
            FeatureAxis::Depth => cells.shape().rows,
        };
        if Self::narrows(cells) {
            self.wide.load(cells);
            self.wide.standardize(&prepared.wide_terms[first_feature..][..count], axis);
            self.panel.round_from(&self.wide);
        } else {
            self.panel.load(cells);
            self.panel.standardize(&prepared.terms[first_feature..][..count], axis);
        }
    }

    /// Packs `cells` around their own mean. Returns their summary and how they were standardized.
    pub fn pack_centred(&mut self, cells: Cells<'_>) -> (Summary, Vec<Standardizer>) {
        fn centre<T: Real>(panel: &mut Panel<T>, cells: Cells<'_>) -> (Summary, Vec<Standardizer>) {
            panel.load(cells);
            let summary = summarize(panel);
            let standardizers = Standardizer::to_unit_range(&summary);
            panel.standardize(&terms_of(&standardizers), FeatureAxis::Lanes);
            (summary, standardizers)
        }
        if Self::narrows(cells) {
            let centred = centre(&mut self.wide, cells);
            self.panel.round_from(&self.wide);
            centred
        } else {
            centre(&mut self.panel, cells)
        }
    }
}
