//! What crosses the bus, how often the host waits, and how much memory and work a job takes at once.

use nalgebra::DMatrix;
use wgpca::{
    Backend, Gpu, Precision, Route, Scaling, Sparse, View, Weighted,
    tuning::{self, Counts, Tuning},
    wgpu::DeviceType,
};

use crate::{
    Machine,
    contract::{assert_close, assert_same, check, flat},
    devices::{TINY, discrete, in_chunks_of, own_device, tuned},
    generate::{correlated, noise, single, with_spectrum},
    genotypes::{cohort, packed},
    sparse::{compress, mostly_zeros},
};

tests![
    data_is_uploaded_once,
    packed_data_crosses_the_bus_packed,
    the_host_waits_no_more_for_more_rows,
    a_second_call_makes_no_buffer,
    unified_memory_needs_no_staging,
    submissions_are_short,
    padding_costs_little,
    a_job_past_the_budget_streams,
    a_refusal_does_not_start_the_job_again,
    matrix_free_scores_stay_on_the_device,
    the_solver_multiplies_on_the_device,
    the_solver_multiplies_on_the_device_f64,
];

fn counted(gpu: &Gpu, x: &DMatrix<f32>, k: usize) -> (DMatrix<f32>, Counts) {
    tuning::take_counts(gpu);
    let scores = Machine::on(gpu.clone()).pca(k).fit_transform(x).unwrap().1;
    (scores, tuning::take_counts(gpu))
}

fn data_is_uploaded_once(_: &Machine) {
    let gpu = own_device(in_chunks_of(1 << 16));
    for (rows, columns) in [(4_000, 16), (16, 4_000)] {
        assert_eq!(
            counted(&gpu, &single(&correlated(rows, columns, 10)), 2).1.uploaded_bytes,
            4 * 4_000 * 16
        );
    }
}

/// In many chunks, and also on a device with tiny limits.
fn packed_data_crosses_the_bus_packed(_: &Machine) {
    fn uploaded(
        gpu: &Gpu,
        x: &impl wgpca::Input<Element: crate::contract::Value, Matrix = nalgebra::DMatrix<f32>>,
    ) -> usize {
        let (expected, their_scores) = Machine::cpu().pca(3).fit_transform(x).unwrap();
        let tiny = Machine::on(TINY.clone()).pca(3).fit(x).unwrap();
        assert_close(tiny.explained_variance_ratio(), expected.explained_variance_ratio(), 1e-5);
        // The kernels' own checks upload data too.
        Machine::on(gpu.clone()).pca(3).fit_transform(x).unwrap();
        tuning::take_counts(gpu);
        let (model, scores) = Machine::on(gpu.clone()).pca(3).fit_transform(x).unwrap();
        assert_close(model.explained_variance_ratio(), expected.explained_variance_ratio(), 1e-5);
        assert_close(
            scores.map(Into::into).abs().as_slice(),
            their_scores.map(Into::into).abs().as_slice(),
            1e-2,
        );
        tuning::take_counts(gpu).uploaded_bytes
    }
    let gpu = own_device(in_chunks_of(1 << 16));
    for (rows, columns) in [(8_000, 48), (64, 5_000)] {
        let calls = uploaded(&gpu, &packed(&cohort(rows, columns, 0.01)));
        assert!((rows * columns / 4..rows * columns / 4 * 101 / 100).contains(&calls), "{calls}");
        let x = single(&mostly_zeros(rows, columns, 0.05));
        let (by_columns, by_rows) = (compress::<f32, u32>(&x), compress::<f32, u32>(&x.transpose()));
        let csc = Sparse::csc(rows, columns, &by_columns.0, &by_columns.1, &by_columns.2).unwrap();
        let csr = Sparse::csr(rows, columns, &by_rows.0, &by_rows.1, &by_rows.2).unwrap();
        assert_eq!([csr, csc].map(|x| uploaded(&gpu, &x)), [8 * by_rows.2.len(); 2]);
    }
}

fn the_host_waits_no_more_for_more_rows(_: &Machine) {
    let gpu = own_device(Tuning { chunk_bytes: 1 << 20, ..discrete() });
    // A batch is one chunk, two chunks, and all of a wide matrix.
    for (rows, columns) in [(50_000, 11), (6_000, 100), (40, 14_000)] {
        let [few, many] = [1, 4].map(|factor| {
            let (rows, columns) =
                if rows > columns { (factor * rows, columns) } else { (rows, factor * columns) };
            let counts = counted(&gpu, &single(&correlated(rows, columns, 11)), 3).1;
            assert!(counts.submissions <= 2 * counts.chunks, "{counts:?}");
            counts.drains
        });
        assert!(many <= few && few <= 4, "{few} and {many} drains for {rows}×{columns}");
    }
}

fn a_second_call_makes_no_buffer(_: &Machine) {
    let x = single(&correlated(60_001, 21, 12));
    for memory_budget in [None, Some(4 << 20)] {
        for tuning in [discrete(), Tuning::default()] {
            let gpu = own_device(Tuning { chunk_bytes: 1 << 17, memory_budget, ..tuning });
            let [first, second] = [0, 1].map(|_| counted(&gpu, &x, 3).1.buffers_made);
            assert!(first > 0 && second == 0, "{first} and {second} within {memory_budget:?}");
        }
    }
}

fn unified_memory_needs_no_staging(_: &Machine) {
    let (x, adapter) = (single(&correlated(30_000, 16, 13)), tuning::adapter().unwrap().get_info());
    let is_staged = |tuning| counted(&tuned(tuning), &x, 2).1.staged_bytes >= 4 * x.len();
    assert!(is_staged(discrete()));
    assert_eq!(
        !is_staged(Tuning::default()),
        matches!(adapter.device_type, DeviceType::IntegratedGpu | DeviceType::Cpu)
    );
}

fn submissions_are_short(_: &Machine) {
    const LIMIT: usize = 1 << 26;
    let gpu = tuned(Tuning { work_limit: Some(LIMIT as u64), ..Tuning::default() });
    for (rows, columns, k) in [(3_000, 300, 200), (300, 3_000, 100)] {
        check(&Machine::on(gpu.clone()), &single(&correlated(rows, columns, 14)), k, Scaling::Center);
        let counts = tuning::take_counts(&gpu);
        assert!(
            counts.heaviest_submission <= LIMIT && counts.work["covariance"] > 4 * rows * columns * 300,
            "{counts:?}"
        );
    }
}

fn padding_costs_little(_: &Machine) {
    for gpu in [tuned(discrete()), tuned(Tuning::default())] {
        let [ninety, eleven] =
            [90, 11].map(|columns| counted(&gpu, &single(&correlated(4_096, columns, 15)), 3).1.work);
        assert!(ninety["covariance"] as f64 <= 1.501 * (4_096 * 90 * 91) as f64, "{ninety:?}");
        assert!(eleven["project"] as f64 <= 1.5 * (2 * 4_096 * 11 * 3) as f64, "{eleven:?}");
    }
}

fn a_job_past_the_budget_streams(_: &Machine) {
    let (x, budget) = (single(&correlated(150_000, 16, 11)), 4 << 20);
    for tuning in [discrete(), Tuning::default()] {
        let roomy = own_device(Tuning { chunk_bytes: budget / 32, ..tuning });
        let (scores, counts) = counted(&roomy.clone().with_memory_budget(budget), &x, 2);
        assert!(counts.peak_bytes <= budget, "{counts:?}");
        // What fits is kept for the second pass.
        assert!((4 * x.len() + 1..8 * x.len()).contains(&counts.uploaded_bytes), "{counts:?}");
        assert_eq!(scores, counted(&roomy, &x, 2).0);
    }
}

fn a_refusal_does_not_start_the_job_again(_: &Machine) {
    let x = single(&correlated(40_000, 16, 11));
    let [(scores, refused), (expected, sound)] = [Some(1 << 20), None]
        .map(|memory_limit| counted(&own_device(Tuning { memory_limit, ..in_chunks_of(1 << 16) }), &x, 2));
    assert_eq!(
        (refused.chunks, refused.uploaded_bytes, scores),
        (sound.chunks, 2 * sound.uploaded_bytes, expected)
    );
}

fn matrix_free_scores_stay_on_the_device(_: &Machine) {
    let gpu = tuned(Tuning { chunk_bytes: 8 << 20, memory_budget: Some(1 << 30), ..Tuning::default() });
    for (rows, columns) in [(3_401, 3_300), (3_300, 3_401)] {
        let x = single(&(with_spectrum(rows, &[900.0, 400.0, 100.0], 16) * noise(3, columns, 17)));
        let x = View::row_major(x.as_slice(), columns, rows).unwrap();
        let weights: Vec<f64> = (0..columns).map(|row| 1e9 * ((row + 1) % 7) as f64).collect();
        let [found, expected] = [Machine::on(gpu.clone()), Machine::cpu()]
            .map(|machine| machine.centred(2).fit(&Weighted::new(&x, &weights).unwrap()).unwrap());
        assert_eq!(found.route(), Route::MatrixFree);
        assert_same(&found, &expected, 1e-5);

        let counts = tuning::take_counts(&gpu);
        let (products, for_stats) = (counts.drains - 1, 2 << 20);
        assert!(counts.downloaded_bytes <= products * 4 * 32 * (rows + 8) + for_stats, "{counts:?}");
    }
}

fn the_solver_multiplies_on_the_device(_: &Machine) {
    const ORDER: usize = 400;
    let gpu = tuned(Tuning { smallest_for_solver: ORDER, ..in_chunks_of(1 << 18) });
    let (machine, x) = (Machine::on(gpu.clone()), single(&correlated(900, ORDER, 18)));
    let uploaded_besides = |data: &DMatrix<f32>| tuning::take_counts(&gpu).uploaded_bytes - 4 * data.len();
    assert!(check(&machine, &x, 5, Scaling::Standardize).spectrum().is_none());
    tuning::take_counts(&gpu);
    let whole = machine.pca(5).fit(&x).unwrap();
    assert_eq!(uploaded_besides(&x), 4 * ORDER * ORDER);

    let mut stream = machine.pca(5).stream(ORDER).unwrap();
    stream.push(&x).unwrap();
    assert_same(&stream.finish().unwrap(), &whole, 1e-5);
    assert_eq!(uploaded_besides(&x), 4 * ORDER * ORDER);

    // f32 products cannot resolve the other components beside this column, yet the fit needs no redo.
    let mut mixed = single(&noise(900, ORDER, 19));
    mixed.column_mut(0).scale_mut(1e3);
    let (found, expected) =
        (check(&machine, &mixed, 3, Scaling::Center), Machine::cpu().centred(3).fit(&mixed).unwrap());
    assert_eq!((found.backend(), found.precision()), (Backend::Gpu, Precision::Single));
    assert_close(flat(found.components()), flat(expected.components()), 1e-3);
}

fn the_solver_multiplies_on_the_device_f64(_: &Machine) {
    let (gpu, x) =
        (tuned(Tuning { smallest_for_solver: 200, ..Tuning::default() }), correlated(500, 250, 20));
    check(&Machine::on(gpu.clone()), &x, 4, Scaling::Standardize);
    assert_eq!(tuning::take_counts(&gpu).uploaded_bytes, 8 * (4 * x.len() + 2 * 250 * 250));
}
