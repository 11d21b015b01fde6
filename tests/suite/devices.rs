//! Every tile shape, both ways to upload, tiny limits and missing features.

use std::sync::LazyLock;

use wgpca::{
    Backend, Gpu, GpuError, Keep, Precision, Scaling,
    tuning::{self, COVARIANCE_TILES, GpuRates, PROJECTION_TILES, Tuning},
    wgpu::{self, DeviceType},
};

use crate::{
    Machine,
    contract::{assert_close, check, flat},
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
];

/// Makes `auto` choose the GPU for any job.
pub const UNBEATABLE: GpuRates =
    GpuRates { latency: 0.0, upload: 1e30, readback: 1e30, flops: 1e30, f64_flops: 1e30, memory: 1e30 };

/// Has any adapter pass for a discrete GPU, which uploads through staging buffers.
pub fn discrete() -> Tuning {
    Tuning { device_type: Some(DeviceType::DiscreteGpu), ..Tuning::default() }
}

pub fn unbeatable() -> Tuning {
    Tuning { rates: Some(UNBEATABLE), ..discrete() }
}

pub fn own_device(tuning: Tuning) -> Gpu {
    let gpu = tuning.on(&tuning::open(|_| ()).unwrap());
    // Some drivers crash when a device is dropped while others are at work.
    std::mem::forget(gpu.clone());
    gpu
}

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
    Tuning { chunk_bytes, in_flight: 2, ..discrete() }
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
        let ragged = [(2 * rows + 1, k + 3, k + 1), (k + 2, 301, k + 1)];
        for (rows, columns, k) in [(2 * rows, k, k), (k + 4, 300, k)].into_iter().chain(ragged) {
            check(&machine, &single(&correlated(rows, columns, 3)), k, Scaling::Standardize);
        }
    }
}

fn checked_shaders(machine: &Machine) {
    let checked = Machine::on(tuned(Tuning { checked_shaders: true, ..Tuning::default() }));
    for (rows, columns) in [(5_001, 13), (701, 67), (700, 68), (11, 401)] {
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
    let (machine, x) = (Machine::on(unbeatable().on(&TINY)), with_spectrum(500, &[1.0, 1e-7], 9));
    assert_eq!(machine.pca(1).fit(&x).unwrap_err(), GpuError::NoDoublePrecision.into());
    assert_eq!(machine.pca(1).backend(Backend::Auto).fit(&x).unwrap().backend(), Backend::Cpu);
    assert_eq!(machine.pca(1).precision(Precision::Single).fit(&x).unwrap().backend(), Backend::Gpu);
    let redone = check(&machine, &single(&x), Keep::All, Scaling::Center);
    assert_eq!((redone.backend(), redone.precision()), (Backend::Cpu, Precision::Double));
    assert!(redone.cpu_reason().unwrap().contains("f64"));
}
