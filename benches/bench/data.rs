//! The workloads, and data of their shapes.

use fastrand::Rng;
use nalgebra::DMatrix;
use rayon::prelude::*;
use wgpca::{Element, Layout, View};

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub rows: usize,
    pub columns: usize,
    pub k: usize,
}

pub const fn workload(name: &'static str, rows: usize, columns: usize, k: usize) -> Workload {
    Workload { name, rows, columns, k }
}

pub const WORKLOADS: [Workload; 7] = [
    workload("wine-sized", 178, 13, 2),
    workload("sensors", 4_000_000, 16, 4),
    workload("tabular", 1_000_000, 128, 16),
    workload("embeddings", 200_000, 384, 64),
    workload("images", 60_000, 784, 50),
    workload("square", 20_000, 2_048, 32),
    workload("genomics", 1_000, 50_000, 10),
];

impl Workload {
    /// With the longer side multiplied by `factor`.
    pub fn scaled(self, factor: f64) -> Self {
        let scaled = |len: usize| ((len as f64 * factor) as usize).max(2 * self.k).max(len.min(200));
        match self.rows < self.columns {
            true => Self { columns: scaled(self.columns), ..self },
            false => Self { rows: scaled(self.rows), ..self },
        }
    }

    pub fn label(self) -> String {
        format!("{} {}×{}, {}", self.name, self.rows, self.columns, self.k)
    }

    pub fn view<E: Element>(self, values: &[E], layout: Layout) -> View<'_, E> {
        View::new(values, self.rows, self.columns, layout).expect("the values were made for this shape")
    }

    /// The arithmetic of one triangle and the projection.
    pub fn flops(self) -> f64 {
        let projections = if self.rows < self.columns { 2 } else { 1 };
        (self.rows * self.columns) as f64 * (self.rows.min(self.columns) + 2 * projections * self.k) as f64
    }

    /// Row-major: 64 latent factors of falling strength, plus noise and a mean.
    pub fn generate(self) -> Vec<f32> {
        const FACTORS: usize = 64;
        let unit_variance = |rng: &mut Rng| (rng.f32() - 0.5) * 12f32.sqrt();
        let mut rng = Rng::with_seed(1);
        let mixing = DMatrix::from_fn(self.columns, FACTORS, |_, factor| {
            unit_variance(&mut rng) / (1.0 + factor as f32).sqrt()
        });
        let mut values = vec![0.0; self.rows * self.columns];
        values.par_chunks_mut(128 * self.columns).enumerate().for_each(|(index, rows)| {
            let mut rng = Rng::with_seed(2 + index as u64);
            let factors =
                DMatrix::from_fn(FACTORS, rows.len() / self.columns, |_, _| unit_variance(&mut rng));
            for (value, signal) in rows.iter_mut().zip(&(&mixing * factors)) {
                *value = 3.0 + signal + 0.5 * unit_variance(&mut rng);
            }
        });
        values
    }

    pub fn to_column_major(self, values: &[f32]) -> Vec<f32> {
        DMatrix::from_row_slice(self.rows, self.columns, values).data.into()
    }
}

/// The f32 values that a Python script wrote.
pub fn read(path: &std::path::Path) -> std::io::Result<Vec<f32>> {
    Ok(bytemuck::pod_collect_to_vec(&std::fs::read(path)?))
}
