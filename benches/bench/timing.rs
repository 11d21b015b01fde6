//! Best-of-several wall-clock times, and the CPU's own limits.

use std::{
    fs,
    hint::black_box,
    path::Path,
    time::{Duration, Instant},
};

use fearless_simd::{Level, dispatch, prelude::*};
use rayon::prelude::*;

/// The least of `sample`'s values over at least three calls, and as many as fit half a second.
pub fn least<T: PartialOrd>(mut sample: impl FnMut() -> T) -> T {
    let (start, mut least, mut calls) = (Instant::now(), sample(), 1);
    while calls < 3 || start.elapsed() < Duration::from_millis(500) {
        let next = sample();
        least = if next < least { next } else { least };
        calls += 1;
    }
    least
}

/// The seconds that one call takes, not counting the drop of its result.
pub fn once<R>(job: impl FnOnce() -> R) -> f64 {
    let start = Instant::now();
    let _result = black_box(job());
    start.elapsed().as_secs_f64()
}

pub fn seconds<R>(mut job: impl FnMut() -> R) -> f64 {
    least(|| once(&mut job))
}

/// The share of a job's processor time that the calling thread takes. It sleeps while others work for it, so
/// this is what more cores would not shorten. Only Linux tells.
pub fn serial_share<R>(mut job: impl FnMut() -> R) -> Option<f64> {
    let time_of = |thread: &Path| {
        fs::read_to_string(thread.join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    let times = || {
        let all = fs::read_dir("/proc/self/task")
            .ok()?
            .filter_map(|thread| time_of(&thread.ok()?.path()))
            .sum::<f64>();
        Some((time_of("/proc/thread-self".as_ref())?, all))
    };
    let before = times()?;
    seconds(&mut job);
    let after = times()?;
    Some((after.0 - before.0) / (after.1 - before.1))
}

pub fn ms(seconds: f64) -> String {
    format!("{:.*}", if seconds < 1e-3 { 3 } else { 1 }, seconds * 1e3)
}

/// With all threads at work.
pub struct CpuLimits {
    pub flops: f64,
    pub bandwidth: f64,
}

impl CpuLimits {
    pub fn measure() -> Self {
        let memory = vec![1_u64; 1 << 26];
        let read = seconds(|| {
            memory
                .par_chunks(1 << 16)
                .map(|words| dispatch!(Level::new(), _ => words.iter().sum::<u64>()))
                .sum::<u64>()
        });
        let mut flops = 0.0;
        let multiplied = seconds(|| {
            flops = rayon::broadcast(|_| dispatch!(Level::new(), simd => multiply_add(simd))).iter().sum()
        });
        let limits = Self { flops: flops / multiplied, bandwidth: size_of_val(&memory[..]) as f64 / read };
        println!(
            "CPU: {} threads, {:.0} GFLOP/s of f32 FMA, {:.0} GB/s read\n",
            rayon::current_num_threads(),
            limits.flops / 1e9,
            limits.bandwidth / 1e9
        );
        limits
    }

    /// The larger of the arithmetic and of reading the data twice.
    pub fn floor(&self, flops: f64, bytes: usize) -> f64 {
        (flops / self.flops).max(2.0 * bytes as f64 / self.bandwidth)
    }
}

/// Returns the number of operations done.
#[inline(always)]
fn multiply_add<S: Simd>(simd: S) -> f64 {
    const STEPS: usize = 1 << 22;
    const CHAINS: usize = 12;
    let factor = S::f32s::splat(simd, black_box(0.999));
    let mut sums = black_box([factor; CHAINS]).map(|sum| sum);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = factor.mul_add(factor, *sum);
        }
    }
    black_box(sums);
    (2 * STEPS * CHAINS * S::f32s::LEN) as f64
}
