use super::*;
use crate::{
    Keep, Route,
    data::{Compressed, Kind, Shape},
    options::Options,
};

/// From a GPU's published peaks: TFLOP/s in f32 and f64, and its bus and memory in GB. Kernels and
/// transfers are taken to reach half of a peak, and data to have half of the memory.
const fn published(tflops: f64, f64_tflops: f64, bus: f64, memory: f64) -> GpuRates {
    let (transfer, flops, f64_flops) = (bus * 0.5e9, tflops * 0.5e12, f64_tflops * 0.5e12);
    GpuRates { latency: 2e-4, upload: transfer, readback: transfer, flops, f64_flops, memory: memory * 0.5e9 }
}

/// Each GPU with the kind of CPU that it is sold with.
type Machine = (GpuRates, CpuRates);
const H100: Machine =
    (published(67.0, 34.0, 64.0, 80.0), CpuRates { flops: 2e12, bandwidth: 1e11, threads: 16 });
const RTX_4090: Machine =
    (published(82.6, 1.3, 32.0, 24.0), CpuRates { flops: 2e12, bandwidth: 6e10, threads: 16 });
/// On unified memory, an upload is a copy by the CPU, which reads and writes each byte.
const M3_MAX: Machine =
    (published(14.2, 0.0, 120.0, 24.0), CpuRates { flops: 1e12, bandwidth: 1.2e11, threads: 12 });
const UHD_770: Machine =
    (published(0.8, 0.0, 40.0, 8.0), CpuRates { flops: 6e11, bandwidth: 4e10, threads: 6 });

fn fit(rows: usize, columns: usize, kind: Kind, route: Route) -> Cost {
    Cost::fit(Shape { rows, columns }, kind, route, &Options::new(Keep::Count(10)))
}

fn covariance(rows: usize, columns: usize) -> Cost {
    fit(rows, columns, Kind::F32, Route::Covariance)
}

/// Whether an H100, an RTX 4090, an M3 Max and a UHD 770 get the job.
fn winners(cost: Cost) -> [bool; 4] {
    [H100, RTX_4090, M3_MAX, UHD_770].map(|(gpu, cpu)| saving(cost, gpu, cpu) > 0.0)
}

#[test]
fn small_and_narrow_jobs_stay_on_the_cpu() {
    assert_eq!(winners(covariance(178, 13)), [false; 4]);
    assert_eq!(winners(covariance(30_000_000, 11)), [false; 4]);
}

#[test]
fn wide_packed_and_repeated_work_goes_to_any_gpu_that_outruns_its_cpu() {
    assert_eq!(winners(covariance(300_000, 1_100)), [true, true, true, false]);
    assert_eq!(winners(fit(600_000, 784, Kind::U8, Route::Covariance)), [true, true, true, false]);
    assert_eq!(winners(fit(2_000, 500_000, Kind::F32, Route::Gram)), [true, true, true, false]);
    assert_eq!(winners(fit(50_000, 20_000, Kind::F32, Route::MatrixFree))[..3], [true; 3]);
}

#[test]
fn a_redo_in_f64_stays_only_where_f64_is_fast() {
    assert_eq!(
        winners(covariance(300_000, 1_100).in_arithmetic(Arithmetic::F64)),
        [true, false, false, false]
    );
}

#[test]
fn repeated_passes_lose_once_the_data_must_stream() {
    assert_eq!(winners(fit(4_000_000, 20_000, Kind::F32, Route::MatrixFree))[..2], [false; 2]);
}

#[test]
fn each_batch_pays_for_its_own_round_trips() {
    assert_eq!(winners(covariance(20_000, 1_100).times(100.0))[..3], [true; 3]);
    assert_eq!(winners(covariance(200, 1_100).times(10_000.0)), [false; 4]);
}

#[test]
fn a_look_is_repaid_by_one_large_job_or_by_many_smaller_ones() {
    let hope = |cost| hoped_saving(cost, 8);
    let (large, medium) = (hope(covariance(200_000, 2_048)), hope(covariance(20_000, 2_048)));
    assert!(repays_a_look(large, false));
    assert!(!repays_a_look(medium, true));
    assert!(repays_a_look(3.0 * medium, true) && !repays_a_look(3.0 * medium, false));
    assert!(repays_a_look(6.0 * medium, false));
    assert!(hope(covariance(178, 13)) < 0.0);
}

#[test]
fn sparse_data_goes_to_a_gpu_only_if_it_stores_enough() {
    let with_stored = |stored: usize| {
        let shape = Shape { rows: 50_000, columns: 2_000 };
        let mut sparse = Compressed::new::<u32, f32>(shape, &[], &[], &[]);
        sparse.values = crate::data::Cells::F32(faer::MatRef::from_repeated_ref(&1.0, 1, stored));
        fit(shape.rows, shape.columns, Kind::F32, Route::Covariance).in_encoding(Storage::Sparse(&sparse))
    };
    assert_eq!(winners(with_stored(9_000_000)), [true, true, true, false]);
    assert_eq!(winners(with_stored(100_000)), [false; 4]);
}
