//! One job of the benchmark: its data, its times, and whether the two backends agree on it.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use wgpca::{Backend, Element, Gpu, Model, Pca, Result, Scaling, View, nalgebra::DMatrix};

/// Each backend may be off by the accuracy contract's 1e-5.
pub const TOLERANCE: f64 = 2e-5;
/// On each backend. The first one compiles kernels and makes buffers.
const RUNS: usize = 3;

#[derive(Clone, Copy)]
pub struct Job {
    pub rows: usize,
    pub columns: usize,
    pub k: usize,
    is_bytes: bool,
}

pub const JOBS: [Job; 5] = [
    Job { rows: 4_000_000, columns: 16, k: 4, is_bytes: false },
    Job { rows: 500_000, columns: 128, k: 16, is_bytes: false },
    Job { rows: 120_000, columns: 784, k: 32, is_bytes: true },
    Job { rows: 32_000, columns: 2_048, k: 32, is_bytes: false },
    Job { rows: 1_024, columns: 64_000, k: 10, is_bytes: false },
];

/// In seconds, for the best run.
pub struct Timing {
    pub job: Job,
    pub cpu: f64,
    pub gpu: Option<f64>,
    pub auto: Backend,
    pub difference: Option<f64>,
}

impl Timing {
    pub fn agrees(&self) -> Option<bool> {
        self.difference.map(|difference| difference <= TOLERANCE)
    }

    /// About how long a `larger` job would take to time, at most.
    pub fn time_for(&self, larger: Job) -> Duration {
        let work = |job: Job| job.rows as f64 * job.columns as f64 * job.rows.min(job.columns) as f64;
        let runs = (RUNS + 3) as f64 * self.cpu + RUNS as f64 * self.gpu.unwrap_or_default();
        Duration::from_secs_f64(runs * work(larger) / work(self.job))
    }
}

impl Job {
    pub fn element(self) -> &'static str {
        if self.is_bytes { "u8" } else { "f32" }
    }

    pub fn halved(self, times: u32) -> Self {
        let halved = |side: usize| (side >> times).max(side.min(4 * self.k));
        Self { rows: halved(self.rows), columns: halved(self.columns), ..self }
    }

    pub fn time(self, gpu: Option<&Gpu>) -> Result<Timing> {
        match self.is_bytes {
            true => self.time_on(&self.generate(|value| value as u8), gpu),
            false => self.time_on(&self.generate(|value| value), gpu),
        }
    }

    /// Row-major values from 0 to 255, whose variances fall as real data's do.
    fn generate<E: Element>(self, convert: impl Fn(f32) -> E + Sync) -> Vec<E> {
        let mut values = bytemuck::zeroed_vec(self.rows * self.columns);
        values.par_chunks_mut(self.columns).enumerate().for_each(|(row, values)| {
            let mut rng = fastrand::Rng::with_seed(row as u64);
            let shared = rng.f32() - 0.5;
            for (column, value) in values.iter_mut().enumerate() {
                let rank = if self.rows < self.columns { row } else { column };
                *value =
                    convert(128.0 + 20.0 * shared + 200.0 * (rng.f32() - 0.5) / (1.0 + rank as f32).sqrt());
            }
        });
        values
    }

    fn time_on<E: Element<Score = f32> + Into<f64>>(self, values: &[E], gpu: Option<&Gpu>) -> Result<Timing> {
        let (x, pca) =
            (View::row_major(values, self.rows, self.columns)?, Pca::new(self.k).scaling(Scaling::Center));
        let timed = |pca: Pca| -> Result<(f64, Model, DMatrix<f32>)> {
            let mut best = f64::INFINITY;
            let mut run = || {
                let start = Instant::now();
                pca.fit_transform(&x).inspect(|_| best = best.min(start.elapsed().as_secs_f64()))
            };
            (1..RUNS).try_for_each(|_| run().map(drop))?;
            let (model, scores) = run()?;
            Ok((best, model, scores))
        };
        let (cpu, expected, _) = timed(pca.clone().backend(Backend::Cpu))?;
        let Some(gpu) = gpu else {
            return Ok(Timing { job: self, cpu, gpu: None, auto: Backend::Cpu, difference: None });
        };
        let (seconds, model, scores) = timed(pca.clone().gpu(gpu).backend(Backend::Gpu))?;
        let auto = pca.gpu(gpu).fit_transform(&x)?.0.backend();
        let on_cpu = model.clone().with_backend(Backend::Cpu).transform(&x)?;
        let difference =
            of_variances(&model, &expected, &on_cpu).max(of_scores(values, &model, &scores, &on_cpu));
        Ok(Timing { job: self, cpu, gpu: Some(seconds), auto, difference: Some(difference) })
    }
}

/// As a share of the largest. The model's `scores` must have those variances too, which tests its components.
fn of_variances(model: &Model, expected: &Model, scores: &DMatrix<f32>) -> f64 {
    let of_scores =
        scores.column_iter().map(|scores| scores.map(f64::from).norm_squared() / (scores.len() - 1) as f64);
    let (found, expected) =
        (model.explained_variance().iter().copied().chain(of_scores), expected.explained_variance());
    found.zip(expected.iter().cycle()).map(|(found, expected)| (found - expected).abs()).fold(0.0, f64::max)
        / expected[0]
}

/// As a share of the centred row's length.
fn of_scores<E: Element + Into<f64>>(
    values: &[E],
    model: &Model,
    found: &DMatrix<f32>,
    expected: &DMatrix<f32>,
) -> f64 {
    let (mean, errors) = (model.mean(), found - expected);
    let of_row = |(row, values): (usize, &[E])| {
        let squares: f64 = values.iter().zip(&mean).map(|(&value, mean)| (value.into() - mean).powi(2)).sum();
        f64::from(errors.row(row).amax()) / squares.sqrt()
    };
    values.par_chunks(mean.len()).enumerate().map(of_row).reduce(|| 0.0, f64::max)
}
