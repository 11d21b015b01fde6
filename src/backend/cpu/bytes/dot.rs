//! The instructions that multiply several small integers in each 32-bit lane, and add them up.

use fearless_simd::{Level, prelude::*};

use crate::backend::cpu::{
    multiply::{Multiplier, PerLane, Product},
    prefetch::Prefetcher,
    simd::{level, vectorized},
};

/// All give the same bits.
#[derive(Clone, Copy, Debug)]
pub enum Dot {
    /// Two 16-bit values. Any machine can do it.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "elsewhere f32 is quicker"))]
    Pairs,
    /// Four bytes, by AVX-512 VNNI.
    #[cfg(target_arch = "x86_64")]
    Vnni(fearless_simd::Avx512),
    /// Four bytes, by Arm's `udot`. It is made only where the processor has that.
    #[cfg(target_arch = "aarch64")]
    Udot(fearless_simd::Neon),
}

impl Dot {
    /// The quickest on this machine, if any is quicker than f32.
    pub fn best() -> Option<Self> {
        match level() {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(avx512) => Some(Self::Vnni(avx512)),
            #[cfg(target_arch = "aarch64")]
            Level::Neon(neon) if std::arch::is_aarch64_feature_detected!("dotprod") => Some(Self::Udot(neon)),
            #[cfg(target_arch = "x86_64")]
            _ => Some(Self::Pairs),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }

    pub fn rows_a_word(self) -> usize {
        if matches!(self, Self::Pairs) { 2 } else { 4 }
    }

    /// Adds the products of deviations from the means to `sums`, given the `totals` of the lanes over these `rows`.
    /// They must fit one slab of the kernel.
    pub fn add(
        self,
        product: &Product<'_, i32>,
        rows: usize,
        sums: &mut [f64],
        totals: PerLane<'_>,
        ahead: &mut Prefetcher,
    ) {
        let (rows, totals) = (Rows { count: rows as f64, share: (rows as f64).recip() }, Some(totals));
        match self {
            Self::Pairs => vectorized!(simd => product.add_with(simd, Pairs(rows), sums, totals, ahead)),
            #[cfg(target_arch = "x86_64")]
            Self::Vnni(avx512) => avx512.vectorize(
                #[inline(always)]
                || product.add_with(avx512, vnni::Vnni(rows), sums, totals, ahead),
            ),
            #[cfg(target_arch = "aarch64")]
            #[allow(unsafe_code, reason = "no level of fearless_simd has `udot`")]
            // SAFETY: `best` has found the feature.
            Self::Udot(neon) => unsafe { udot::add(neon, product, rows, sums, totals, ahead) },
        }
    }
}

#[derive(Clone, Copy)]
struct Rows {
    count: f64,
    share: f64,
}

impl Rows {
    /// Σ(a − ā)(b − b̄) from Σab, Σa and Σb. Only the last step rounds, so nothing cancels.
    #[inline(always)]
    fn centred(self, products: i32, a: f64, b: f64) -> f64 {
        (f64::from(products) * self.count - a * b) * self.share
    }
}

#[derive(Clone, Copy)]
struct Pairs(Rows);

impl<S: Simd> Multiplier<S> for Pairs {
    type Word = i32;
    type Vector = S::i32s;
    const VECTORS: usize = 2;

    #[inline(always)]
    fn multiply_add(self, a: S::i32s, b: S::i32s, sums: S::i32s) -> S::i32s {
        sums + a.bitcast::<S::i16s>().pairwise_dot_product(b.bitcast::<S::i16s>())
    }

    #[inline(always)]
    fn conclude(self, sum: i32, a: f64, b: f64) -> f64 {
        self.0.centred(sum, a, b)
    }
}

#[cfg(target_arch = "x86_64")]
mod vnni {
    use std::arch::x86_64::_mm512_dpbusd_epi32;

    use fearless_simd::{Avx512, i32x16, prelude::*};

    use super::{Multiplier, Rows};

    /// The instruction takes its second bytes as signed. Flipping their top bits makes each 128 less.
    #[derive(Clone, Copy)]
    pub struct Vnni(pub(super) Rows);

    type Words = i32x16<Avx512>;

    fearless_simd::kernel!(
        #[inline(always)]
        fn add_dots(avx512: Avx512, sums: Words, unsigned: Words, signed: Words) -> Words {
            _mm512_dpbusd_epi32(sums.into(), unsigned.into(), signed.into()).simd_into(avx512)
        }
    );

    impl Multiplier<Avx512> for Vnni {
        type Word = i32;
        type Vector = Words;

        #[inline(always)]
        fn multiply_add(self, a: Words, b: Words, sums: Words) -> Words {
            add_dots(a.simd, sums, a, b ^ 0x8080_8080_u32.cast_signed())
        }

        #[inline(always)]
        fn conclude(self, sum: i32, a: f64, b: f64) -> f64 {
            self.0.centred(sum, a, b - 128.0 * self.0.count)
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod udot {
    use std::arch::aarch64::vdotq_u32;

    use fearless_simd::{Neon, i32x4, prelude::*, u8x16, u32x4};

    use super::{Multiplier, PerLane, Prefetcher, Product, Rows};

    #[derive(Clone, Copy)]
    struct Udot(Rows);

    #[target_feature(enable = "dotprod")]
    pub fn add(
        neon: Neon,
        product: &Product<'_, i32>,
        rows: Rows,
        sums: &mut [f64],
        totals: Option<PerLane<'_>>,
        ahead: &mut Prefetcher,
    ) {
        product.add_with(neon, Udot(rows), sums, totals, ahead);
    }

    impl Multiplier<Neon> for Udot {
        type Word = i32;
        type Vector = i32x4<Neon>;

        #[inline(always)]
        #[allow(unsafe_code, reason = "no level of fearless_simd has `udot`")]
        fn multiply_add(self, a: i32x4<Neon>, b: i32x4<Neon>, sums: i32x4<Neon>) -> i32x4<Neon> {
            let (left, right) = (a.bitcast::<u8x16<Neon>>(), b.bitcast::<u8x16<Neon>>());
            // SAFETY: only `add` makes a `Udot`, and it needs the feature.
            let sums = unsafe { vdotq_u32(sums.bitcast::<u32x4<Neon>>().into(), left.into(), right.into()) };
            u32x4::simd_from(a.simd, sums).bitcast()
        }

        #[inline(always)]
        fn conclude(self, sum: i32, a: f64, b: f64) -> f64 {
            self.0.centred(sum, a, b)
        }
    }
}
