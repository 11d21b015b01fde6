//! Every tile shape, tiny limits, missing features, and devices that fail.

use std::sync::LazyLock;

use nalgebra::DMatrix;
use wgpca::{
    Backend, Error, Gpu, GpuError, Keep, Pca, Precision, Scaling,
    tuning::{self, COVARIANCE_TILES, GpuSpeed, PROJECTION_TILES, Tuning},
    wgpu,
};

use crate::{
    Machine,
    contract::{Contract, assert_close, check, flat},
    generate::{correlated, single, with_spectrum},
};

tests![
    every_covariance_tile,
    every_projection_tile,
    checked_shaders,
    chunk_edges,
    chunk_edges_f64,
    weights_and_holes_across_chunks,
    hundreds_of_chunks,
    tiny_limits,
    without_double_precision,
    data_is_uploaded_once,
    data_that_does_not_fit_streams,
    auto_takes_only_hardware_that_wins,
    no_memory,
    a_lost_device,
];

/// Makes `auto` choose the GPU for any job.
const UNBEATABLE: GpuSpeed = GpuSpeed {
    start_up: 0.0,
    latency: 0.0,
    upload: 1e30,
    readback: 1e30,
    flops: 1e30,
    memory: 1e30,
    f64_slowdown: Some(1.0),
};

/// With bindings of 128 KiB, 16 KiB of shared memory, 40 workgroups an axis, and no f64.
pub static TINY: LazyLock<Gpu> = LazyLock::new(|| {
    let limits = wgpu::Limits {
        max_storage_buffer_binding_size: 128 << 10,
        max_compute_workgroups_per_dimension: 40,
        ..Default::default()
    };
    tuning::open(|device| {
        (device.required_limits, device.required_features) = (limits, wgpu::Features::empty())
    })
    .unwrap()
});

pub fn tuned(tuning: Tuning) -> Gpu {
    tuning.on(&Gpu::shared().unwrap())
}

pub fn in_chunks_of(chunk_bytes: usize) -> Tuning {
    Tuning { chunk_bytes, staging_bytes: chunk_bytes / 3, ring_len: 2, ..Tuning::default() }
}

fn every_covariance_tile(_: &Machine) {
    for tile in COVARIANCE_TILES {
        let (machine, width) =
            (Machine::on(tuned(Tuning { covariance_tile: Some(tile), ..Tuning::default() })), tile.size().0);
        let beyond = (!tile.stands_alone()).then_some(2 * width + 1);
        for lanes in [width - 1, width].into_iter().chain(beyond) {
            check(&machine, &single(&correlated(4 * tile.stage + 257, lanes, 1)), 2, Scaling::Standardize);
        }
        let lanes = beyond.map_or(width, |_| width + 1);
        check(
            &machine,
            &single(&correlated(lanes, lanes + tile.stage.min(256) + 1, 2)),
            2,
            Scaling::Standardize,
        );
    }
}

fn every_projection_tile(_: &Machine) {
    for tile in PROJECTION_TILES {
        let (machine, (rows, k)) =
            (Machine::on(tuned(Tuning { projection_tile: Some(tile), ..Tuning::default() })), tile.size());
        for (rows, columns, k) in [(2 * rows + 1, k + 3, k + 1), (2 * rows, k, k), (k + 2, 300, k + 1)] {
            check(&machine, &single(&correlated(rows, columns, 3)), k, Scaling::Standardize);
        }
    }
}

fn checked_shaders(machine: &Machine) {
    let checked = Machine::on(tuned(Tuning { checked_shaders: true, ..Tuning::default() }));
    for (rows, columns) in [(5_001, 13), (701, 67), (11, 401)] {
        let x = single(&correlated(rows, columns, 4));
        let [model, expected] =
            [&checked, machine].map(|machine| check(machine, &x, 3, Scaling::Standardize));
        assert_close(flat(model.components()), flat(expected.components()), 1e-5);
    }
}

fn chunk_edges(_: &Machine) {
    let machine = Machine::on(tuned(in_chunks_of(1 << 16)));
    for (rows, columns) in [
        (1_023, 16),
        (1_024, 16),
        (1_025, 16),
        (2_049, 16),
        (20_000, 3),
        (900, 100),
        (32, 511),
        (32, 513),
        (40, 900),
    ] {
        let x = correlated(rows, columns, 5).add_scalar(1e4);
        check(&machine, &single(&x), 3, Scaling::Standardize);
    }
    check(&machine, &correlated(30_001, 7, 5).map(|value| (value * 40.0) as u8), 3, Scaling::Center);
}

fn chunk_edges_f64(_: &Machine) {
    for (rows, columns) in [(513, 16), (5_000, 5), (32, 257)] {
        check(
            &Machine::on(tuned(in_chunks_of(1 << 16))),
            &correlated(rows, columns, 6).add_scalar(1e5),
            3,
            Scaling::Standardize,
        );
    }
}

fn weights_and_holes_across_chunks(_: &Machine) {
    for machine in [tuned(in_chunks_of(1 << 14)), TINY.clone()].map(Machine::on) {
        crate::weights::check_repeats(&machine, |value| value as f32);
        for (rows, columns) in [(9_000, 7), (20, 2_000)] {
            let x = single(&crate::generate::with_holes(&correlated(rows, columns, 15), 0.1));
            let [found, expected] = [&machine, &Machine::cpu()]
                .map(|machine| machine.pca(2).missing(wgpca::Missing::Mean).fit_transform(&x).unwrap());
            crate::contract::assert_same(&found.0, &expected.0, 1e-5);
            assert_close(flat(&found.1), flat(&expected.1), 1e-3);
        }
    }
}

/// The device's running sum carries twice.
fn hundreds_of_chunks(_: &Machine) {
    let x = single(&correlated(8, 4_500, 7));
    let [model, expected] = [Machine::on(tuned(in_chunks_of(1 << 10))), Machine::cpu()]
        .map(|machine| machine.pca(3).fit_transform(&x).unwrap());
    assert_close(model.0.explained_variance_ratio(), expected.0.explained_variance_ratio(), 1e-6);
    assert_close(flat(&model.1), flat(&expected.1), 1e-3);
}

fn tiny_limits(_: &Machine) {
    let machine = Machine::on(TINY.clone());
    for (rows, columns, k) in [(50_000, 3, 3), (1_000, 300, 150), (200, 500, 100)] {
        let x = single(&correlated(rows, columns, 8));
        let model = check(&machine, &x, k, Scaling::Center);
        let scores = model.transform(&x).unwrap();
        let expected = (scores.map(f64::from) * model.components())
            .map_with_location(|_, j, value| value + model.mean()[j]);
        assert_close(flat(&model.inverse_transform(&scores).unwrap()), flat(&expected), 1e-4);
        assert_close(
            flat(&machine.pca(1).standardize(&x).unwrap()),
            flat(&Machine::cpu().pca(1).standardize(&x).unwrap()),
            1e-5,
        );
    }
}

fn without_double_precision(_: &Machine) {
    let (machine, x) = (
        Machine::on(Tuning { speed: Some(UNBEATABLE), ..Tuning::default() }.on(&TINY)),
        with_spectrum(500, &[1.0, 1e-7], 9),
    );
    assert_eq!(machine.pca(1).fit(&x).unwrap_err(), GpuError::NoDoublePrecision.into());
    assert_eq!(machine.pca(1).backend(Backend::Auto).fit(&x).unwrap().backend(), Backend::Cpu);
    assert_eq!(machine.pca(1).precision(Precision::Single).fit(&x).unwrap().backend(), Backend::Gpu);
    let redone = check(&machine, &single(&x), Keep::All, Scaling::Center);
    assert_eq!((redone.backend(), redone.precision()), (Backend::Cpu, Precision::Double));
    assert!(redone.cpu_reason().unwrap().contains("f64"));
}

fn own_device(tuning: Tuning) -> Gpu {
    let gpu = tuning.on(&tuning::open(|_| ()).unwrap());
    // Some drivers crash when a device is dropped while others are at work.
    std::mem::forget(gpu.clone());
    gpu
}

fn data_is_uploaded_once(_: &Machine) {
    let gpu = own_device(in_chunks_of(1 << 16));
    for (rows, columns) in [(4_000, 16), (16, 4_000)] {
        let (x, before) = (single(&correlated(rows, columns, 10)), tuning::uploaded_bytes(&gpu));
        Machine::on(gpu.clone()).pca(2).fit_transform(&x).unwrap();
        assert_eq!(tuning::uploaded_bytes(&gpu) - before, 4 * 4_000 * 16);
    }
}

fn data_that_does_not_fit_streams(machine: &Machine) {
    let gpu = own_device(Tuning { memory_limit: Some(1 << 20), ..in_chunks_of(1 << 16) });
    let x = single(&correlated(40_000, 16, 11));
    let (model, scores) = Machine::on(gpu.clone()).pca(2).fit_transform(&x).unwrap();
    assert_eq!(model.backend(), Backend::Gpu);
    assert!(tuning::uploaded_bytes(&gpu) >= 2 * 4 * 40_000 * 16);
    assert_close(flat(&scores), flat(&machine.pca(2).fit_transform(&x).unwrap().1), 1e-4);
}

fn auto_takes_only_hardware_that_wins(_: &Machine) {
    let x = single(&correlated(300, 5, 12));
    let fit = |speed| Pca::new(2).gpu(&tuned(Tuning { speed, ..Tuning::default() })).fit(&x).unwrap();
    let on_gpu = fit(Some(UNBEATABLE));
    assert_eq!(
        (on_gpu.backend(), on_gpu.device(), on_gpu.cpu_reason()),
        (Backend::Gpu, &*Gpu::shared().unwrap().name(), None)
    );
    assert!(fit(Some(GpuSpeed { latency: 1.0, ..UNBEATABLE })).cpu_reason().unwrap().contains("faster"));
    assert_eq!(fit(None).cpu_reason().unwrap().contains("software"), Gpu::shared().unwrap().is_software());
}

/// `auto` must finish on the CPU with `reason`, and `gpu` must fail with it.
fn assert_falls_back(x: &DMatrix<f32>, failing: impl Fn() -> Gpu, reason: &str) {
    let (model, scores) = Pca::new(2).gpu(&failing()).fit_transform(x).unwrap();
    let contract = Contract::new(x, Scaling::Standardize);
    contract.check_model(&model);
    contract.check_scores(&model, &scores);
    contract.check_scores(&model, &model.transform(x).unwrap());
    assert_eq!(model.backend(), Backend::Cpu);
    assert!(model.cpu_reason().unwrap().contains(reason), "{:?}", model.cpu_reason());
    let error = Pca::new(2).gpu(&failing()).backend(Backend::Gpu).fit_transform(x).unwrap_err();
    assert!(matches!(error, Error::Gpu(_)) && error.to_string().contains(reason), "{error}");
}

fn no_memory(_: &Machine) {
    let failing =
        || tuned(Tuning { speed: Some(UNBEATABLE), memory_limit: Some(1 << 10), ..Tuning::default() });
    assert_falls_back(&single(&correlated(300, 5, 13)), failing, "out of memory");
}

fn a_lost_device(_: &Machine) {
    let x = single(&correlated(3_000, 3, 14));
    let tuning = Tuning { speed: Some(UNBEATABLE), ..in_chunks_of(1 << 14) };
    let sound = tuned(tuning.clone());
    Pca::new(2).gpu(&sound).fit_transform(&x).unwrap();
    let submissions = tuning::submissions(&sound);
    for lost_after in [0, 1, submissions / 2, submissions - 1] {
        assert_falls_back(
            &x,
            || own_device(Tuning { lose_device_after: Some(lost_after), ..tuning.clone() }),
            "lost",
        );
    }
}
