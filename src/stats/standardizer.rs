//! `z = (x − mean)·gain`, the map that every kernel applies to values as it loads them.

use crate::{
    data::Real,
    stats::{Mean, Summary},
};

/// The map for one feature.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Standardizer {
    pub mean: Mean,
    pub gain: f64,
}

/// A [`Standardizer`] as the kernels apply it: `z = ((x·prescale − high) − low)·gain`.
///
/// The prescale is a power of two, so it is exact and brings any unit into range. The mean comes
/// in two parts, since one f32 cannot hold it well enough.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms<T> {
    pub prescale: T,
    pub high: T,
    pub low: T,
    pub gain: T,
}

impl<T: Real> Terms<T> {
    #[inline(always)]
    pub fn apply(&self, value: T) -> T {
        ((value * self.prescale - self.high) - self.low) * self.gain
    }
}

impl Standardizer {
    pub const IDENTITY: Self = Self { mean: Mean { anchor: 0.0, offset: 0.0 }, gain: 1.0 };

    pub fn means(standardizers: &[Self]) -> Vec<f64> {
        standardizers.iter().map(|standardizer| standardizer.mean.anchor).collect()
    }

    /// Centres each column, and scales it by a power of two into about −1 to 1.
    pub fn to_unit_range(summary: &Summary) -> Vec<Self> {
        let columns = summary.columns.iter();
        columns
            .map(|column| Self { mean: column.mean, gain: reciprocal(power_of_two(column.max - column.min)) })
            .collect()
    }

    /// The factors that undo these gains, and the division of the weights by `largest_weight`.
    pub fn undoing(standardizers: &[Self], largest_weight: f64) -> Vec<f64> {
        let root = largest_weight.sqrt();
        standardizers.iter().map(|standardizer| root * reciprocal(standardizer.gain)).collect()
    }

    pub fn terms<T: Real>(self) -> Terms<T> {
        if self.gain == 0.0 {
            return Terms::default();
        }
        let prescale = power_of_two(self.gain).clamp(1.0 / T::LARGEST_SCALE, T::LARGEST_SCALE);
        let anchor = self.mean.anchor * prescale;
        let high = T::from_f64(anchor);
        let low = (anchor - high.to_real::<f64>()) + self.mean.offset * prescale;
        Terms {
            prescale: T::from_f64(prescale),
            high,
            low: T::from_f64(low),
            gain: T::from_f64(self.gain / prescale),
        }
    }
}

/// The largest power of two up to `|value|`, or 0 if that is subnormal.
pub fn power_of_two(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & f64::INFINITY.to_bits())
}

/// `1/value`, except that 0 stays 0: what has no spread contributes nothing.
pub fn reciprocal(value: f64) -> f64 {
    if value.abs() < f64::MIN_POSITIVE { 0.0 } else { value.recip() }
}
