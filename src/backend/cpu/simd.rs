//! SIMD instructions, chosen at run time.

use fearless_simd::SimdFloatElement;

/// The machine's widest vector of `T`.
pub type Vector<S, T> = <T as SimdFloatElement>::Native<S>;

/// Compiles `$body` for each instruction set, and runs the best that this machine has.
/// Whatever it calls must be `#[inline(always)]`, or is compiled for the baseline.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::backend::cpu::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

pub fn level() -> fearless_simd::Level {
    #[cfg(test)]
    if let Some(level) = tests::FORCED.get() {
        return level;
    }
    fearless_simd::Level::new()
}

#[cfg(test)]
pub mod tests {
    use std::cell::Cell;

    use fearless_simd::Level;

    thread_local! {
        pub static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    /// Every instruction set that this machine can run.
    pub fn levels() -> Vec<Level> {
        let best = Level::new();
        let mut levels = vec![Level::baseline(), best];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)].into_iter().flatten(),
        );
        levels.dedup_by_key(|level| std::mem::discriminant(level));
        levels
    }
}
