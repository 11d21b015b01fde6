//! One job of the benchmark: its times, and whether the two backends agree on it.

use std::time::{Duration, Instant};

use wgpca::{
    Backend, Element, Genotypes, Gpu, Input, Model, Pca, Result, Scaling, Sparse, View, nalgebra::DMatrix,
};

use super::data;

/// Each backend may be off by the accuracy contract's 1e-5.
pub const TOLERANCE: f64 = 2e-5;
/// On each backend. The first one compiles kernels and makes buffers.
const RUNS: usize = 3;

#[derive(Clone, Copy)]
pub struct Job {
    pub rows: usize,
    pub columns: usize,
    pub k: usize,
    data: Data,
}

#[derive(Clone, Copy)]
enum Data {
    Floats,
    Bytes,
    Genotypes,
    Sparse,
}

pub const JOBS: [Job; 7] = [
    Job { rows: 4_000_000, columns: 16, k: 4, data: Data::Floats },
    Job { rows: 500_000, columns: 128, k: 16, data: Data::Floats },
    Job { rows: 120_000, columns: 784, k: 32, data: Data::Bytes },
    Job { rows: 32_000, columns: 2_048, k: 32, data: Data::Floats },
    Job { rows: 1_024, columns: 64_000, k: 10, data: Data::Floats },
    Job { rows: 2_048, columns: 96_000, k: 10, data: Data::Genotypes },
    Job { rows: 48_000, columns: 2_048, k: 50, data: Data::Sparse },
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
        match self.data {
            Data::Floats => "f32",
            Data::Bytes => "u8",
            Data::Genotypes => "genotypes",
            Data::Sparse => "sparse f32",
        }
    }

    pub fn halved(self, times: u32) -> Self {
        let halved = |side: usize| (side >> times).max(side.min(4 * self.k));
        Self { rows: halved(self.rows), columns: halved(self.columns), ..self }
    }

    pub fn time(self, gpu: Option<&Gpu>) -> Result<Timing> {
        let Self { rows, columns, .. } = self;
        match self.data {
            Data::Floats => {
                let values = data::dense(rows, columns, |value| value);
                self.time_on(&View::row_major(&values, rows, columns)?, gpu)
            }
            Data::Bytes => {
                let values = data::dense(rows, columns, |value| value as u8);
                self.time_on(&View::row_major(&values, rows, columns)?, gpu)
            }
            Data::Genotypes => self.time_on(&Genotypes::new(data::calls(rows, columns), rows, columns)?, gpu),
            Data::Sparse => {
                let (starts, indices, values) = data::counts(rows, columns);
                self.time_on(&Sparse::csr(rows, columns, &starts, &indices, &values)?, gpu)
            }
        }
    }

    fn time_on(
        self,
        x: &impl Input<Element: Element<Score = f32>, Matrix = DMatrix<f32>>,
        gpu: Option<&Gpu>,
    ) -> Result<Timing> {
        let scaling = if let Data::Genotypes = self.data { Scaling::Binomial } else { Scaling::Center };
        let pca = Pca::new(self.k).scaling(scaling);
        let timed = |pca: Pca| -> Result<(f64, Model, DMatrix<f32>)> {
            let mut best = f64::INFINITY;
            let mut run = || {
                let start = Instant::now();
                pca.fit_transform(x).inspect(|_| best = best.min(start.elapsed().as_secs_f64()))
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
        let auto = pca.gpu(gpu).fit_transform(x)?.0.backend();
        let model = model.with_backend(Backend::Cpu);
        let (on_cpu, residuals) = (model.transform(x)?, model.row_statistics(x)?.q_residuals);
        let difference =
            of_variances(&model, &expected, &on_cpu).max(of_scores(&scores, &on_cpu, &residuals));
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

/// As a share of the scaled row's length, whose square is that of its scores plus its residual.
fn of_scores(found: &DMatrix<f32>, expected: &DMatrix<f32>, residuals: &[f64]) -> f64 {
    let errors = found - expected;
    let of_row = |(row, residual): (usize, &f64)| {
        f64::from(errors.row(row).amax()) / (f64::from(expected.row(row).norm_squared()) + residual).sqrt()
    };
    residuals.iter().enumerate().map(of_row).fold(0.0, f64::max)
}
