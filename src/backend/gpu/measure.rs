//! What a device, and the CPU beside it, really do in a second.

use std::{
    num::NonZeroUsize,
    time::{Duration, Instant},
};

use faer::{MatMut, MatRef};

use super::{
    Gpu,
    commands::Commands,
    kernels::covariance::Triangle,
    rect::{Axis, Rect},
    region::Region,
    sink,
    tuning::Tuning,
};
use crate::{
    GpuError, Result, Threads,
    backend::{FeatureAxis, Passes, cpu::Cpu},
    data::{Arithmetic, Cells, CellsMut, Destination, Shape, Table, steps},
    plan::{CpuRates, GpuRates},
    runtime::{thread_count, try_for_each, zeroed},
    stats::Standardizer,
};

/// For each of the seven rates, so that all of them and their data take under 100 ms.
const SECONDS_A_RATE: f64 = 0.009;
/// Everything is timed on pieces of this many values, 2 MiB, which are taken in turn.
const PIECE: usize = 1 << 19;
const PIECES: usize = 8;
const PIECE_BYTES: f64 = (PIECE * size_of::<f32>()) as f64;
/// Wide enough for the tiles that large jobs take.
const COLUMNS: usize = 512;

impl Gpu {
    /// Measures this device and the CPU now, unless that has been done. [`Backend::Auto`](crate::Backend::Auto)
    /// then gives it any job that it would finish first, without waiting for jobs that repay the start.
    pub fn measure(&self) -> Result<()> {
        self.rates().map(drop)
    }

    pub(crate) fn is_measured(&self) -> bool {
        self.tuning.rates.is_some() || self.context.rates.get().is_some()
    }

    /// This device's rates and the CPU's. The first call measures them.
    pub(crate) fn rates(&self) -> Result<(GpuRates, CpuRates)> {
        if let Some(rates) = self.tuning.rates {
            return Ok((rates, CpuRates::assumed(thread_count().get())));
        }
        // A thread of a shared pool could pick up another job while it measures, and wait for itself.
        let threads = Threads::new(thread_count());
        let on_own_threads = || {
            std::thread::scope(|scope| {
                let measuring =
                    std::thread::Builder::new().spawn_scoped(scope, || threads.run(|| measure(self)));
                let measuring = measuring
                    .map_err(|error| GpuError::Unavailable(format!("it could not be measured: {error}")))?;
                let (gpu, cpu, _) =
                    measuring.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                Ok((gpu, cpu))
            })
        };
        self.context.rates.get_or_init(on_own_threads).clone()
    }
}

/// Also returns the time that it took, once the kernels were compiled and checked.
pub(super) fn measure(gpu: &Gpu) -> Result<(GpuRates, CpuRates, Duration)> {
    let (device_type, miscompile) = (gpu.tuning.device_type, gpu.tuning.miscompile.clone());
    let memory = gpu.room_for_data() as f64;
    let gpu = &gpu.tuned(Tuning { device_type, miscompile, ..Tuning::default() });
    let mut rng = fastrand::Rng::with_seed(0);
    let piece: Vec<f32> = (0..PIECE).map(|_| rng.f32()).collect();
    let commands = Commands::new(gpu, Arithmetic::F32, None)?;
    let uploaded = &commands.upload(rows_of(&piece, COLUMNS))?;
    commands.finish()?;
    let arithmetics = [Arithmetic::F32, Arithmetic::F64];
    arithmetics
        .iter()
        .filter(|&&arithmetic| gpu.can_do(arithmetic))
        .try_for_each(|&arithmetic| multiply(gpu, arithmetic, uploaded, 128))?;

    let start = Instant::now();
    let mut values = zeroed(PIECES * PIECE)?;
    values.chunks_mut(PIECE).for_each(|values| values.copy_from_slice(&piece));
    let round_trip = |_| Commands::new(gpu, Arithmetic::F32, None)?.finish();
    let latency = rate(1.0, 0.0, timed(|trips| (0..trips).try_for_each(round_trip)))?.recip();
    let flops = |arithmetic, rows: usize| match gpu.can_do(arithmetic) {
        true => rate(
            (rows * COLUMNS * COLUMNS) as f64,
            latency,
            timed(|count| multiply(gpu, arithmetic, uploaded, count * rows)),
        ),
        false => Ok(0.0),
    };
    let of_gpu = GpuRates {
        latency,
        upload: rate(PIECE_BYTES, latency, timed(|pieces| upload(gpu, &values, pieces)))?,
        readback: rate(PIECE_BYTES, latency, timed(|pieces| read_back(gpu, uploaded, &mut values, pieces)))?,
        flops: flops(Arithmetic::F32, 256)?,
        f64_flops: flops(Arithmetic::F64, 64)?,
        memory,
    };
    let threads = thread_count().get();
    let values_a_second = |columns| {
        rate((threads * PIECE) as f64, 0.0, timed(|pieces| on_each_thread(&values, columns, pieces)))
    };
    let of_cpu =
        CpuRates { flops: values_a_second(256)? * 256.0, bandwidth: values_a_second(16)? * 4.0, threads };
    Ok((of_gpu, of_cpu, start.elapsed()))
}

fn timed(mut run: impl FnMut(usize) -> Result<()>) -> impl FnMut(usize) -> Result<f64> {
    move |count| {
        let start = Instant::now();
        run(count).map(|()| start.elapsed().as_secs_f64())
    }
}

/// The best rate of `run`, which does a `unit` so many times and returns its seconds, `latency`
/// included. It is asked for more while it is quick, and at least three times, since any run may stall.
fn rate(unit: f64, latency: f64, mut run: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    let (mut count, mut best, mut spent) = (1, 0.0, 0.0);
    for runs in 1.. {
        let seconds = run(count)?;
        let working = f64::max(seconds - latency, seconds / 8.0);
        (best, spent) = (f64::max(best, unit * count as f64 / working), spent + seconds);
        let growth = (SECONDS_A_RATE / 5.0 / working).clamp(1.0, 16.0).floor();
        if runs >= 3 && spent + latency + growth * working > SECONDS_A_RATE {
            break;
        }
        count *= growth as usize;
    }
    Ok(best)
}

fn rows_of(values: &[f32], columns: usize) -> Cells<'_> {
    Cells::F32(MatRef::from_row_major_slice(values, values.len() / columns, columns))
}

/// The rows overlap, so that one piece serves for as many as a real chunk has.
fn multiply(gpu: &Gpu, arithmetic: Arithmetic, piece: &Region, rows: usize) -> Result<()> {
    let commands = &Commands::new(gpu, arithmetic, None)?;
    let terms = commands.upload_terms(&[Standardizer::IDENTITY; COLUMNS])?;
    let mut triangle = Triangle::new(commands, FeatureAxis::Lanes, COLUMNS);
    for rows in steps(0..rows, PIECE / 16) {
        let chunk =
            Region { shape: Shape { rows: rows.len(), columns: COLUMNS }, row_stride: 8, ..piece.clone() };
        triangle.add(&chunk, &terms, None)?;
    }
    commands.finish()
}

fn upload(gpu: &Gpu, values: &[f32], pieces: usize) -> Result<()> {
    let commands = Commands::new(gpu, Arithmetic::F32, None)?;
    for piece in values.chunks(PIECE).cycle().take(pieces) {
        commands.upload(rows_of(piece, COLUMNS))?;
    }
    commands.finish()
}

fn read_back(gpu: &Gpu, piece: &Region, output: &mut [f32], pieces: usize) -> Result<()> {
    let rows = output.len() / COLUMNS;
    let places: Vec<Rect> =
        Rect::whole(Shape { rows, columns: COLUMNS }).split(Axis::Rows, piece.shape.rows).collect();
    let output = Destination::Host(CellsMut::F32(MatMut::from_row_major_slice_mut(output, rows, COLUMNS)));
    sink::fill(&Commands::new(gpu, Arithmetic::F32, None)?, output, |sink| {
        places.iter().cycle().take(pieces).try_for_each(|place| sink.put(piece.clone(), place))
    })
}

/// Has every thread find the moments of so many pieces, since one piece is too little to share.
fn on_each_thread(values: &[f32], columns: usize, pieces: usize) -> Result<()> {
    try_for_each(&mut Vec::from_iter(0..thread_count().get()), true, |&mut thread| {
        let moments = |piece| {
            Cpu::plain(Table::new(rows_of(piece, columns), None), Arithmetic::F32).moments().map(drop)
        };
        Threads::new(NonZeroUsize::MIN)
            .run(|| values.chunks(PIECE).cycle().skip(thread).take(pieces).try_for_each(moments))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_survives_a_long_latency_and_a_stall_and_keeps_to_its_time() {
        const UNIT: f64 = 6.7e7;
        for flops in [4e10, 1e12, 4e13] {
            for (latency, stall) in [(1e-4, 0.0), (1e-3, 0.0), (2e-4, 5e-3)] {
                let mut times = Vec::new();
                let run = |count| {
                    times.push(
                        latency + count as f64 * UNIT / flops + if times.is_empty() { stall } else { 0.0 },
                    );
                    Ok(times[times.len() - 1])
                };
                let found = rate(UNIT, latency, run).unwrap();
                assert!((0.8..=1.001).contains(&(found / flops)), "{found:e} for {flops:e} after {times:?}");
                assert!(times.iter().sum::<f64>() <= SECONDS_A_RATE + stall, "{times:?}");
            }
        }
    }
}
