//! The types of value that data may hold.

use std::fmt::Debug;

use bytemuck::Pod;
use faer::{MatMut, MatRef};
use fearless_simd::SimdFloatElement;
use half::{bf16, f16};

use super::{Cells, CellsMut};

/// A type of input value: `f32`, `f64`, [`f16`](struct@f16), [`bf16`], `u8`, `i8`, `u16` or `i16`.
///
/// Narrow types are read as they are, and widened inside the kernels.
pub trait Element: Stored + Debug + PartialEq {
    /// The type of results: `f64` for `f64` input, and `f32` for the rest.
    type Score: Float;
}

/// A type of output value: `f32` or `f64`.
pub trait Float: Element<Score = Self> + Real {}

/// An [`Element`] type as a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    F32,
    F64,
    F16,
    Bf16,
    U8,
    I8,
    U16,
    I16,
    /// Packed genotypes, which no [`Cells`] hold.
    Calls,
}

impl Kind {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64 | Self::F16 | Self::Bf16)
    }

    pub fn bits(self) -> usize {
        match self {
            Self::Calls => 2,
            Self::U8 | Self::I8 => 8,
            Self::F16 | Self::Bf16 | Self::U16 | Self::I16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// For a type that [`Cells`] hold.
    pub fn bytes(self) -> usize {
        self.bits() / 8
    }
}

/// The [`Float`] type that a kernel computes in. The coarser is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    F32,
    F64,
}

impl Arithmetic {
    /// The narrowest that holds every value of `kind`.
    pub fn of(kind: Kind) -> Self {
        if kind == Kind::F64 { Self::F64 } else { Self::F32 }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::F32 => Kind::F32,
            Self::F64 => Kind::F64,
        }
    }
}

/// Evaluates `$body` with the type `$T` set to the [`Float`] that `$arithmetic` names.
macro_rules! with_float {
    ($arithmetic:expr, $T:ident => $body:expr) => {
        match $arithmetic {
            $crate::data::Arithmetic::F32 => {
                type $T = f32;
                $body
            }
            $crate::data::Arithmetic::F64 => {
                type $T = f64;
                $body
            }
        }
    };
}
pub(crate) use with_float;

/// Evaluates `$body` with the type `$E` set to the [`Element`] that `$kind` names.
macro_rules! with_element {
    ($kind:expr, $E:ident => $body:expr) => {
        $crate::data::with_element!($kind, $E => $body; F32 f32, F64 f64, F16 half::f16, Bf16 half::bf16, U8 u8, I8 i8, U16 u16, I16 i16)
    };
    ($kind:expr, $E:ident => $body:expr; $($name:ident $type:ty),+) => {
        match $kind {
            $($crate::data::Kind::$name => {
                type $E = $type;
                $body
            })+
            $crate::data::Kind::Calls => unreachable!("genotypes are no cells"),
        }
    };
}
pub(crate) use with_element;

/// The private half of [`Element`], which also seals it.
pub trait Stored: Pod + Send + Sync {
    const KIND: Kind;
    fn erase(matrix: MatRef<'_, Self>) -> Cells<'_>;
    fn to_real<T: Real>(self) -> T;
    fn narrowed(value: f64) -> Self;
}

/// The private half of [`Float`].
pub trait Real: Stored + SimdFloatElement {
    const ARITHMETIC: Arithmetic;
    /// The largest power of two whose reciprocal is a normal number too.
    const LARGEST_SCALE: f64;
    fn erase_mut(matrix: MatMut<'_, Self>) -> CellsMut<'_>;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;
    fn is_finite(self) -> bool;
}

macro_rules! element {
    ($type:ty, $kind:ident, $score:ty, |$value:ident| $widen:expr) => {
        element!($type, $kind, $score, |$value| $widen, $value as $type);
    };
    ($type:ty, $kind:ident, $score:ty, |$value:ident| $widen:expr, $narrow:expr) => {
        impl Element for $type {
            type Score = $score;
        }

        impl Stored for $type {
            const KIND: Kind = Kind::$kind;

            fn erase(matrix: MatRef<'_, Self>) -> Cells<'_> {
                Cells::$kind(matrix)
            }

            #[inline(always)]
            fn to_real<T: Real>(self) -> T {
                let $value = self;
                $widen
            }

            fn narrowed($value: f64) -> Self {
                $narrow
            }
        }
    };
}

element!(f32, F32, f32, |value| T::from_f32(value));
element!(f64, F64, f64, |value| T::from_f64(value));
element!(f16, F16, f32, |value| T::from_f32(value.to_f32_const()), f16::from_f64(value));
element!(
    bf16,
    Bf16,
    f32,
    |value| T::from_f32(f32::from_bits(u32::from(value.to_bits()) << 16)),
    bf16::from_f64(value)
);
element!(u8, U8, f32, |value| T::from_f32(value.into()));
element!(i8, I8, f32, |value| T::from_f32(value.into()));
element!(u16, U16, f32, |value| T::from_f32(value.into()));
element!(i16, I16, f32, |value| T::from_f32(value.into()));

macro_rules! float {
    ($type:ty, $kind:ident) => {
        impl Float for $type {}

        impl Real for $type {
            const ARITHMETIC: Arithmetic = Arithmetic::$kind;
            const LARGEST_SCALE: f64 = 1.0 / <$type>::MIN_POSITIVE as f64;

            fn erase_mut(matrix: MatMut<'_, Self>) -> CellsMut<'_> {
                CellsMut::$kind(matrix)
            }

            #[inline(always)]
            fn from_f32(value: f32) -> Self {
                value as Self
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                self.abs() < Self::INFINITY
            }
        }
    };
}

float!(f32, F32);
float!(f64, F64);
