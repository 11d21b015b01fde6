//! The benchmark's data, whose variances fall as real data's do.

use fastrand::Rng;
use rayon::prelude::*;
use wgpca::Element;

/// The populations of a cohort, and the types of cells.
const GROUPS: usize = 12;

/// Row-major values from 0 to 255.
pub fn dense<E: Element>(rows: usize, columns: usize, convert: impl Fn(f32) -> E + Sync) -> Vec<E> {
    let mut values = bytemuck::zeroed_vec(rows * columns);
    values.par_chunks_mut(columns).enumerate().for_each(|(row, values)| {
        let mut rng = Rng::with_seed(row as u64);
        let shared = rng.f32() - 0.5;
        for (column, value) in values.iter_mut().enumerate() {
            let rank = if rows < columns { row } else { column };
            *value = convert(128.0 + 20.0 * shared + 200.0 * (rng.f32() - 0.5) / (1.0 + rank as f32).sqrt());
        }
    });
    values
}

/// As in a .bed file, with 1% of the calls missing.
pub fn calls(people: usize, variants: usize) -> Vec<u8> {
    let mut bytes = vec![0; people.div_ceil(4) * variants];
    bytes.par_chunks_mut(people.div_ceil(4)).enumerate().for_each(|(variant, bytes)| {
        let mut rng = Rng::with_seed(variant as u64);
        let shared = 0.2 + 0.6 * rng.f32();
        let frequencies: [f32; GROUPS] = std::array::from_fn(|_| shared + 0.3 * (rng.f32() - 0.5));
        for person in 0..people {
            let copies = (0..2).filter(|_| rng.f32() < frequencies[person % GROUPS]).count();
            let bits = if rng.f32() < 0.01 { 0b01 } else { [0b11, 0b10, 0b00][copies] };
            bytes[person / 4] |= bits << (2 * (person % 4));
        }
    });
    bytes
}

/// The three arrays of a CSR matrix that stores 9% of its cells.
pub fn counts(cells: usize, genes: usize) -> (Vec<usize>, Vec<usize>, Vec<f32>) {
    let (mut rng, mut starts, mut indices, mut values) = (Rng::with_seed(0), vec![0], Vec::new(), Vec::new());
    for cell in 0..cells {
        for gene in 0..genes {
            let is_marker = gene % GROUPS == cell % GROUPS;
            if rng.f32() < if is_marker { 0.31 } else { 0.07 } {
                indices.push(gene);
                values.push((1.0 + 8.0 * rng.f32()) / (1.0 + gene as f32).sqrt());
            }
        }
        starts.push(values.len());
    }
    (starts, indices, values)
}
