//! Data that is on the GPU already, and results that stay there.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{
    Backend, Error, Gpu, GpuError, Keep, Layout, Missing, Model, Pca, Precision, Scaling, View,
    tuning::{self, Tuning},
    wgpu::{self, util::DeviceExt},
};

use crate::{
    Machine,
    contract::{Contract, Value, assert_close, double, flat},
    devices::{TINY, discrete, in_chunks_of, tuned},
    generate::{correlated, single, with_spectrum},
};

tests![
    uploaded_matrices,
    uploaded_matrices_f64,
    the_callers_buffers,
    the_callers_device,
    a_redo_without_double_precision_reads_back,
    weights_and_holes,
    only_results_come_back,
    only_results_come_back_f64,
    statistics_of_holes_and_extreme_units,
    bad_buffers
];

fn check_uploaded<E: Value>(gpu: &Gpu, x: &DMatrix<E>) {
    let (contract, pca) = (Contract::new(x, Scaling::Standardize), Pca::new(3));
    let row_major = x.transpose();
    for uploaded in [
        gpu.upload(x).unwrap(),
        gpu.upload(&View::row_major(row_major.as_slice(), x.nrows(), x.ncols()).unwrap()).unwrap(),
    ] {
        assert_eq!(contract.check(&pca, &uploaded).backend(), Backend::Gpu);
        assert_eq!(uploaded.download().unwrap().map(Into::<f64>::into), double(x));
        assert_eq!(contract.check(&pca.clone().backend(Backend::Cpu), &uploaded).backend(), Backend::Cpu);
    }
}

fn uploaded_matrices(_: &Machine) {
    for gpu in [Gpu::shared().unwrap(), TINY.clone()] {
        for (rows, columns) in [(9_001, 13), (150, 401)] {
            let x = correlated(rows, columns, 1);
            check_uploaded(&gpu, &single(&x));
            check_uploaded(&gpu, &x.map(|value| (value * 40.0) as u8));
        }
    }
}

fn uploaded_matrices_f64(_: &Machine) {
    check_uploaded(&tuned(in_chunks_of(1 << 12)), &correlated(3_001, 13, 2));
}

fn buffer(gpu: &Gpu, values: &[f32]) -> wgpu::Buffer {
    gpu.device().create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents: bytemuck::cast_slice(values),
        usage: wgpu::BufferUsages::STORAGE,
    })
}

/// On the tiny device, each buffer is larger than a binding. The gaps hold NaN.
fn the_callers_buffers(_: &Machine) {
    for (gpu, (rows, columns)) in
        [Gpu::shared().unwrap(), TINY.clone()].iter().flat_map(|gpu| [(gpu, (12_001, 7)), (gpu, (100, 401))])
    {
        let (x, k) = (single(&correlated(rows, columns, 3)), 3);
        let contract = Contract::new(&x, Scaling::Standardize);
        for by_rows in [true, false] {
            let padded = |matrix: &DMatrix<f32>| {
                let runs = if by_rows { matrix.transpose() } else { matrix.clone() };
                let stride = runs.nrows() + 2;
                (
                    buffer(gpu, runs.resize_vertically(stride, f32::NAN).as_slice()),
                    if by_rows { Layout::RowStride(stride) } else { Layout::ColumnStride(stride) },
                )
            };
            let ((input, input_layout), (output, output_layout)) =
                (padded(&x), padded(&DMatrix::from_element(rows, k, f32::NAN)));
            let mut scores = gpu.wrap::<f32>(&output, rows, k, output_layout).unwrap();
            let model = Pca::new(k)
                .fit_transform_into(
                    &gpu.wrap::<f32>(&input, rows, columns, input_layout).unwrap(),
                    &mut scores,
                )
                .unwrap();
            contract.check_model(&model);
            contract.check_scores(&model, &scores.download().unwrap());
            let everything = gpu
                .wrap::<f32>(&output, output.size() as usize / 4, 1, Layout::RowMajor)
                .unwrap()
                .download()
                .unwrap();
            assert_eq!(everything.iter().filter(|value| !value.is_nan()).count(), rows * k);
        }
    }
}

fn the_callers_device(_: &Machine) {
    let (device, queue) =
        pollster::block_on(tuning::adapter().unwrap().request_device(&Default::default())).unwrap();
    let (gpu, x) = (Gpu::from_device(device, queue), single(&correlated(2_000, 10, 4)));
    let (uploaded, mut scores) =
        (gpu.upload(&x).unwrap(), gpu.upload(&DMatrix::<f32>::zeros(2_000, 2)).unwrap());
    tuning::take_counts(&gpu);
    let model = Pca::new(2).fit_transform_into(&uploaded, &mut scores).unwrap();
    assert_eq!((model.backend(), tuning::take_counts(&gpu).uploaded_bytes), (Backend::Gpu, 0));

    // The CPU, or another device, can write there too.
    let expected = flat(&scores.download().unwrap());
    for backend in [Backend::Cpu, Backend::Gpu] {
        let mut scores = gpu.upload(&DMatrix::<f32>::zeros(2_000, 2)).unwrap();
        Pca::new(2).backend(backend).fit_transform_into(&x, &mut scores).unwrap();
        assert_close(flat(&scores.download().unwrap()), &expected, 1e-4);
    }

    gpu.device().destroy();
    assert_matches!(Pca::new(2).fit(&uploaded), Err(Error::Gpu(_)));
    std::mem::forget(gpu);
}

fn a_redo_without_double_precision_reads_back(_: &Machine) {
    let (gpu, x) = (Tuning::default().on(&TINY), single(&with_spectrum(500, &[1.0, 1e-7], 5)));
    let (uploaded, mut scores) = (gpu.upload(&x).unwrap(), gpu.upload(&x).unwrap());
    let model =
        Pca::new(Keep::All).scaling(Scaling::Center).fit_transform_into(&uploaded, &mut scores).unwrap();
    assert_eq!((model.backend(), model.precision()), (Backend::Cpu, Precision::Double));
    let contract = Contract::new(&x, Scaling::Center);
    contract.check_model(&model);
    contract.check_scores(&model, &scores.download().unwrap());
}

fn weights_and_holes(machine: &Machine) {
    let (gpu, x) = (Gpu::shared().unwrap(), single(&correlated(3_000, 9, 7)));
    let (uploaded, weights) =
        (gpu.upload(&x).unwrap(), (0..3_000).map(|row| f64::from(row % 3)).collect::<Vec<_>>());
    let model = Pca::new(2).fit(&wgpca::Weighted::new(&uploaded, &weights).unwrap()).unwrap();
    crate::contract::assert_same(
        &model,
        &machine.pca(2).fit(&wgpca::Weighted::new(&x, &weights).unwrap()).unwrap(),
        1e-6,
    );

    let (holed, pca) =
        (single(&crate::generate::with_holes(&double(&x), 0.1)), machine.pca(2).missing(Missing::Mean));
    let mut scores = gpu.upload(&DMatrix::<f32>::zeros(3_000, 2)).unwrap();
    pca.fit_transform_into(&gpu.upload(&holed).unwrap(), &mut scores).unwrap();
    assert_close(flat(&scores.download().unwrap()), flat(&pca.fit_transform(&holed).unwrap().1), 1e-4);
}

/// Checks T², Q and the rebuilt rows of `x` on the device against the CPU's. Returns the values that
/// were downloaded for the first two.
fn check_statistics<E: Value>(gpu: &Gpu, model: &Model, x: &DMatrix<E>, tolerance: f64) -> usize {
    let assert_alike = |found: &[f64], expected: &[f64]| {
        let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
        assert_close(found, expected, tolerance * largest);
    };
    let (on_cpu, row_major) = (model.clone().with_backend(Backend::Cpu), x.transpose());
    let (statistics, rebuilt) = (on_cpu.row_statistics(x).unwrap(), on_cpu.reconstruct(x).unwrap());
    let by_rows = View::row_major(row_major.as_slice(), x.nrows(), x.ncols()).unwrap();
    let downloads = [gpu.upload(x).unwrap(), gpu.upload(&by_rows).unwrap()].map(|uploaded| {
        tuning::take_counts(gpu);
        let found = model.row_statistics(&uploaded).unwrap();
        assert_alike(&found.hotelling_t2, &statistics.hotelling_t2);
        assert_alike(&found.q_residuals, &statistics.q_residuals);
        let for_statistics = tuning::take_counts(gpu).downloaded_bytes / size_of::<E::Score>();
        let found = model.reconstruct(&uploaded).unwrap();
        assert_alike(&found.squared_errors, &rebuilt.squared_errors);
        let [found, expected] = [&found, &rebuilt].map(|rebuilt| rebuilt.rows.map(Into::<f64>::into));
        assert_alike(found.as_slice(), expected.as_slice());
        for_statistics
    });
    downloads[0].max(downloads[1])
}

fn only_results_come_back(_: &Machine) {
    for gpu in [tuned(in_chunks_of(1 << 16)), Tuning::default().on(&TINY)] {
        for (rows, columns, whiten) in [(6_001, 40, false), (2_000, 23, true), (120, 1_500, false)] {
            let x = correlated(rows, columns, 8);
            let model = Pca::new(5).whiten(whiten).fit(&single(&x)).unwrap();
            assert!(check_statistics(&gpu, &model, &single(&x), 1e-5) <= 7 * rows);
            assert!(check_statistics(&gpu, &model, &x.map(|value| value as i8), 1e-5) <= 7 * rows);

            let uploaded = gpu.upload(&single(&x)).unwrap();
            tuning::take_counts(&gpu);
            model.reconstruct(&uploaded).unwrap();
            let counts = tuning::take_counts(&gpu);
            assert!(counts.downloaded_bytes <= 4 * rows * (columns + 7) && counts.drains == 1, "{counts:?}");
            let likelihoods =
                [model.log_likelihoods(&uploaded), model.log_likelihoods(&single(&x))].map(Result::unwrap);
            approx::assert_relative_eq!(&likelihoods[0][..], &likelihoods[1][..], max_relative = 1e-5);
        }
    }
}

fn only_results_come_back_f64(_: &Machine) {
    let x = correlated(1_001, 30, 9).add_scalar(1e5);
    assert!(check_statistics(&tuned(discrete()), &Pca::new(4).fit(&x).unwrap(), &x, 1e-12) <= 5 * 1_001);
}

fn statistics_of_holes_and_extreme_units(_: &Machine) {
    let (gpu, x) = (tuned(Tuning::default()), correlated(500, 30, 10));
    for unit in [1e-30, 1e30] {
        let x = single(&(&x * unit));
        for scaling in [Scaling::Center, Scaling::Standardize] {
            check_statistics(&gpu, &Pca::new(3).scaling(scaling).fit(&x).unwrap(), &x, 1e-5);
        }
    }
    let mut holed = single(&x);
    holed[(499, 29)] = f32::NAN;
    check_statistics(&gpu, &Pca::new(3).missing(Missing::Mean).fit(&holed).unwrap(), &holed, 1e-5);
    let error = Pca::new(3).fit(&x).unwrap().row_statistics(&gpu.upload(&holed).unwrap());
    assert_matches!(error, Err(Error::NotFinite { row: 499, column: 29, .. }));
}

fn bad_buffers(_: &Machine) {
    let gpu = Gpu::shared().unwrap();
    let values = buffer(&gpu, &[1.0, 2.0, 3.0, f32::NAN, 5.0, 7.0]);
    assert_matches!(gpu.wrap::<f32>(&values, 4, 2, Layout::RowMajor), Err(Error::BadLayout { .. }));
    assert_matches!(
        Pca::new(1).fit(&gpu.wrap::<f32>(&values, 3, 2, Layout::RowMajor).unwrap()),
        Err(Error::NotFinite { row: 1, column: 1, .. })
    );
    let uniform = gpu.device().create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: 64,
        usage: wgpu::BufferUsages::UNIFORM,
        mapped_at_creation: false,
    });
    assert!(gpu.wrap::<f32>(&uniform, 2, 2, Layout::RowMajor).unwrap_err().to_string().contains("STORAGE"));
    assert_eq!(TINY.upload(&correlated(3, 2, 6)).unwrap_err(), GpuError::NoDoublePrecision.into());
}
