//! Standardize, fit and transform, whole and by stage.

use wgpca::{Backend, Element, Input, Layout, Pca, View, ViewMut, f16, take_eigensolver_time};

use crate::{
    Settings,
    data::{WORKLOADS, Workload, workload},
    timing::{CpuLimits, least, ms, once, seconds, serial_share},
};

/// The whole job, and the eigensolver's part of it.
pub fn whole_job(pca: &Pca, x: &impl Input) -> (f64, f64) {
    least(|| {
        take_eigensolver_time();
        (once(|| pca.fit_transform(x).expect("the job is valid")), take_eigensolver_time().as_secs_f64())
    })
}

pub fn workloads(settings: &Settings) {
    let limits = CpuLimits::measure();
    println!(
        "| Workload | Backend | Whole, ms | Fit | Eigensolver | Transform | CPU floor | Over floor | Serial share |\n|---|---|---|---|---|---|---|---|---|"
    );
    for workload in settings.select(&WORKLOADS) {
        let values = workload.generate();
        let x = workload.view(&values, Layout::RowMajor);
        for &backend in &settings.backends {
            let pca = Pca::new(workload.k).backend(backend);
            let ((whole, eigensolver), model) = (whole_job(&pca, &x), pca.fit(&x).expect("the job is valid"));
            let stages = [whole, seconds(|| pca.fit(&x)), eigensolver, seconds(|| model.transform(&x))]
                .map(ms)
                .join(" | ");
            let floor = limits.floor(workload.flops(), size_of_val(&values[..]));
            let ratio = if backend == Backend::Cpu {
                format!("{} | {:.2}×", ms(floor), (whole - eigensolver) / floor)
            } else {
                "|".into()
            };
            let picked = if backend == Backend::Auto {
                format!(", on the {}", model.backend())
            } else {
                String::new()
            };
            let serial = serial_share(|| pca.fit_transform(&x))
                .map_or(String::new(), |share| format!("{:.1}%", 100.0 * share));
            println!("| {} | {backend}{picked} | {stages} | {ratio} | {serial} |", workload.label());
        }
    }
}

/// Shapes, layouts and types that nothing was tuned to.
pub fn shapes(settings: &Settings) {
    let shapes = [
        workload("d3", 10_000_000, 3, 2),
        workload("d50", 1_000_000, 50, 7),
        workload("d100", 500_000, 100, 5),
        workload("d300", 150_000, 300, 30),
        workload("d1537", 20_000, 1_537, 20),
        workload("wide", 300, 100_000, 5),
    ];
    let limits = CpuLimits::measure();
    println!(
        "| Shape | Backend | f32 floor, ms | f32 | Eigensolver | Column-major | f64 | f16 | u8 |\n|---|---|---|---|---|---|---|---|---|"
    );
    for workload in settings.select(&shapes) {
        let values = workload.generate();
        for &backend in &settings.backends {
            let pca = Pca::new(workload.k).backend(backend);
            let (plain, eigensolver) = whole_job(&pca, &workload.view(&values, Layout::RowMajor));
            let times = [
                limits.floor(workload.flops(), size_of_val(&values[..])),
                plain,
                eigensolver,
                whole_job(&pca, &workload.view(&workload.to_column_major(&values), Layout::ColumnMajor)).0,
                converted(&pca, workload, &values, f64::from),
                converted(&pca, workload, &values, f16::from_f32),
                converted(&pca, workload, &values, |value| (value * 12.0 + 90.0) as u8),
            ];
            println!("| {} | {backend} | {} |", workload.label(), times.map(ms).join(" | "));
        }
    }
}

fn converted<E: Element>(pca: &Pca, workload: Workload, values: &[f32], convert: impl Fn(f32) -> E) -> f64 {
    let values: Vec<E> = values.iter().map(|&value| convert(value)).collect();
    let x = workload.view(&values, Layout::RowMajor);
    if pca.fit(&x).is_ok() { whole_job(pca, &x).0 } else { f64::NAN }
}

/// The kept eigenpairs alone, against all of them.
pub fn eigensolver(settings: &Settings) {
    let problems = [
        workload("d256", 5_000, 256, 16),
        workload("d784", 5_000, 784, 50),
        workload("d2048", 5_000, 2_048, 32),
        workload("into-the-noise", 5_000, 2_048, 100),
    ];
    println!("| Problem | Top k, ms | Dense | Ratio |\n|---|---|---|---|");
    for workload in settings.select(&problems) {
        let values = workload.generate();
        let x = workload.view(&values, Layout::RowMajor);
        // A resumable fit always forms the covariance.
        let pca = Pca::new(workload.k).backend(Backend::Cpu).resumable(true);
        let [top, dense] = [false, true].map(|whole| whole_job(&pca.clone().whole_spectrum(whole), &x).1);
        println!("| {} | {} | {} | {:.1}× |", workload.label(), ms(top), ms(dense), dense / top);
    }
}

/// Jobs whose smaller side is too large for a square matrix, or nearly so.
pub fn large(settings: &Settings) {
    println!("| Job | Backend | Route | Whole, s |\n|---|---|---|---|");
    for workload in settings
        .select(&[workload("very-wide", 1_000, 500_000, 10), workload("both-large", 50_000, 20_000, 50)])
    {
        let values = workload.generate();
        for &backend in &settings.backends {
            let mut route = None;
            let pca = Pca::new(workload.k).backend(backend);
            let time = once(|| {
                route = Some(
                    pca.fit_transform(&workload.view(&values, Layout::RowMajor))
                        .expect("the job is valid")
                        .0
                        .route(),
                )
            });
            println!("| {} | {backend} | {} | {time:.2} |", workload.label(), route.expect("it ran"));
        }
    }
}

/// The seconds for `transform_into` to take one row from 384 to 64 values.
pub fn one_row() -> f64 {
    const CALLS: usize = 1_000;
    let workload = workload("row", CALLS, 384, 64);
    let values = workload.generate();
    let model = Pca::new(64).fit(&workload.view(&values, Layout::RowMajor)).expect("the job is valid");
    let mut scores = [0.0; 64];
    let mut transform = |row| {
        model.transform_into(&View::row_major(row, 1, 384)?, &mut ViewMut::row_major(&mut scores, 1, 64)?)
    };
    seconds(|| values.chunks(384).try_for_each(&mut transform).expect("the rows are valid")) / CALLS as f64
}
