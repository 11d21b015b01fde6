//! Devices that run out of memory, get lost, skip work or compute wrong results.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{
    Backend, Error, Gpu, GpuError, Pca, Scaling,
    tuning::{self, Part, Tuning},
};

use crate::{
    Machine,
    contract::Contract,
    devices::{discrete, own_device, tuned, unbeatable},
    generate::{correlated, single},
};

tests![
    no_memory,
    a_lost_device,
    killed_work_is_noticed,
    a_killed_upload_is_noticed,
    planted_miscompiles_are_caught,
    a_failed_device_is_left_for_good,
    nan_is_found_where_float_tests_are_folded_away,
];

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
    let failing = || tuned(Tuning { memory_limit: Some(1 << 10), ..unbeatable() });
    assert_falls_back(&single(&correlated(300, 5, 13)), failing, "out of memory");
}

fn submissions_for(x: &DMatrix<f32>, gpu: &Gpu) -> usize {
    Pca::new(2).gpu(gpu).fit_transform(x).unwrap();
    tuning::take_counts(gpu).submissions
}

fn a_lost_device(_: &Machine) {
    let (x, tuning) = (single(&correlated(3_000, 3, 14)), Tuning { chunk_bytes: 1 << 14, ..unbeatable() });
    let submissions = submissions_for(&x, &tuned(tuning.clone()));
    for lost_after in [0, 1, submissions / 2, submissions - 1] {
        let failing = || own_device(Tuning { lose_device_after: Some(lost_after), ..tuning.clone() });
        assert_falls_back(&x, failing, "lost");
    }
}

/// The pooled buffers still hold the plausible results of other data.
fn killed_work_is_noticed(_: &Machine) {
    // Kernels run on old parameters here, so they keep their bounds checks.
    let tuning = Tuning { chunk_bytes: 1 << 14, checked_shaders: true, ..unbeatable() };
    let ([x, other], gpu) =
        ([14, 15].map(|seed| single(&correlated(3_000, 3, seed))), own_device(tuning.clone()));
    for submission in 0..submissions_for(&other, &gpu) {
        for part in [Part::Uploads, Part::Dispatches, Part::Readbacks] {
            let failing = || {
                submissions_for(&other, &gpu);
                Tuning { kill: Some((submission, part)), ..tuning.clone() }.on(&gpu)
            };
            assert_falls_back(&x, failing, "did not finish");
        }
    }
}

fn a_killed_upload_is_noticed(_: &Machine) {
    let (x, gpu) = (single(&correlated(3_000, 3, 16)), own_device(discrete()));
    let tuning =
        Tuning { chunk_bytes: 1 << 14, checked_shaders: true, kill: Some((1, Part::Uploads)), ..discrete() };
    assert_eq!(tuning.on(&gpu).upload(&x).unwrap_err(), GpuError::Unfinished.into());
}

/// What a compiler might do to a kernel, and what the check must then say.
const MISCOMPILES: [(&str, &str, &str); 6] = [
    // DX12's fault: the group's own place stands in for the grid's width.
    ("id.y * grid.width", "id.y * id.x", "did not run"),
    // Reassociation loses the low part of the mean.
    (" - terms.low)", " - 0.0)", "off by"),
    // A ragged edge is not masked.
    ("depth + slot < x.depth;", "true;", "off by"),
    // One lane of a vector load goes astray.
    ("return quads[index / 4u];", "return quads[index / 4u].xyzz;", "off by"),
    // Every test for NaN is dropped.
    ("if !all_finite {", "if false {", "missed a NaN"),
    ("sum += sums[index];", "", "`reduce`"),
];

fn planted_miscompiles_are_caught(_: &Machine) {
    for (from, to, fault) in MISCOMPILES {
        let gpu = own_device(Tuning { miscompile: vec![(from, to)], ..unbeatable() });
        assert_falls_back(&single(&correlated(300, 5, 17)), || gpu.clone(), fault);
    }
}

fn a_failed_device_is_left_for_good(_: &Machine) {
    let only_in_projections = ("bias.xxxx, bias.yyyy", "bias.yyyy, bias.xxxx");
    let gpu = own_device(Tuning { miscompile: vec![only_in_projections], ..unbeatable() });
    let (x, pca) = (single(&correlated(300, 5, 18)), Pca::new(2).gpu(&gpu));
    assert_eq!(pca.fit(&x).unwrap().backend(), Backend::Gpu);
    assert_falls_back(&x, || gpu.clone(), "`project`");
    assert!(pca.fit(&x).unwrap().cpu_reason().unwrap().contains("wrong results"));
    assert_matches!(pca.backend(Backend::Gpu).fit(&x), Err(Error::Gpu(GpuError::FailedCheck { .. })));
}

/// As under Metal's fast math. The `max` in `standardized` then turns a NaN into a finite value.
fn nan_is_found_where_float_tests_are_folded_away(_: &Machine) {
    let miscompile =
        vec![("is_in_range(shifted)", "true"), ("is_in_range(values) & is_finite(values)", "true")];
    let (gpu, mut x) =
        (own_device(Tuning { miscompile, ..Tuning::default() }), single(&correlated(300, 8, 19)));
    let model = Machine::on(gpu).pca(2).fit(&x).unwrap();
    x[(170, 3)] = f32::NAN;
    assert_matches!(model.transform(&x), Err(Error::NotFinite { row: 170, column: 3, .. }));
}
