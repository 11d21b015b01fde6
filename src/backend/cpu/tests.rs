#[path = "../../../tests/suite/reference.rs"]
#[allow(dead_code, reason = "the suite uses the rest")]
mod reference;

use faer::Mat;
use reference::Reference;

use super::{
    Cpu,
    bytes::Dot,
    genotypes::GenotypeCpu,
    simd::tests::{FORCED, levels},
};
use crate::{
    Genotypes, Scaling,
    backend::{AffineMap, Passes},
    data::{Arithmetic, Cells, CellsMut, Destination, Table, as_faer},
    runtime::{Reporter, product},
    stats::Standardizer,
};

/// The jobs are small enough to stay on this thread, where the instruction set is forced.
#[test]
fn every_instruction_set_matches_the_reference() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (rows, columns, k) in [(3, 5, 2), (150, 13, 3), (130, 53, 21), (70, 101, 50)] {
        let x = nalgebra::DMatrix::from_fn(rows, columns, |_, _| 100.0 + rng.f64());
        let (reference, row_major) = (Reference::new(&x, Scaling::Center, 0), x.transpose());
        let expected_scores = reference.scores(k);
        for level in levels() {
            FORCED.set(Some(level));
            for (arithmetic, tolerance) in [(Arithmetic::F32, 1e-5), (Arithmetic::F64, 1e-12)] {
                for (x, by_rows) in [(as_faer(&x), false), (as_faer(&row_major).transpose(), true)] {
                    let cpu = Cpu::plain(Table::new(Cells::F64(x), None), arithmetic);
                    let moments = cpu.moments().unwrap();
                    for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                        let error =
                            moments.comoments[(i, j)] / (rows - 1) as f64 - reference.covariance[(i, j)];
                        assert!(error.abs() < tolerance / 12.0, "{level:?}");
                    }

                    let centring = moments
                        .summary
                        .columns
                        .iter()
                        .map(|column| Standardizer { mean: column.mean, gain: 1.0 });
                    let map = AffineMap::linear(
                        centring.collect(),
                        as_faer(&reference.components).subrows(0, k).transpose().to_owned(),
                    );
                    let mut storage = if by_rows { Mat::zeros(k, rows) } else { Mat::zeros(rows, k) };
                    let mut scores = if by_rows { storage.transpose_mut() } else { storage.as_mut() };
                    cpu.project(&map, Destination::Host(CellsMut::F64(scores.as_mut()))).unwrap();
                    assert!((scores - as_faer(&expected_scores)).norm_max() < tolerance, "{level:?}");
                }
            }
        }
    }
}

/// The sums are small enough for f64, so the expected ones are exact too.
#[test]
fn every_instruction_set_multiplies_bytes_exactly() {
    let mut rng = fastrand::Rng::with_seed(2);
    for (rows, columns) in [(2, 17), (7, 48), (130, 53), (257, 101)] {
        let x = Mat::from_fn(rows, columns, |_, _| [0, 255, rng.u8(..)][rng.usize(..3)]);
        let sum = |term: &dyn Fn(usize) -> f64| (0..rows).map(term).sum::<f64>();
        let (value, count) = (|row, column| f64::from(x[(row, column)]), rows as f64);
        for level in levels() {
            FORCED.set(Some(level));
            let tolerance = if Dot::best().is_some() { f64::EPSILON } else { 1e-2 };
            let moments =
                Cpu::plain(Table::new(Cells::U8(x.as_ref()), None), Arithmetic::F32).moments().unwrap();
            for (i, j) in (0..columns).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let [products, of_i, of_j] = [
                    sum(&|row| value(row, i) * value(row, j)),
                    sum(&|row| value(row, i)),
                    sum(&|row| value(row, j)),
                ];
                let expected = (products * count - of_i * of_j) / count;
                approx::assert_relative_eq!(
                    moments.comoments[(i, j)],
                    expected,
                    max_relative = 2.0 * tolerance,
                    epsilon = 1e3 * tolerance
                );
            }
        }
    }
}

#[test]
fn every_instruction_set_multiplies_genotypes() {
    let (mut rng, people, variants) = (fastrand::Rng::with_seed(3), 270, 70);
    let x = Genotypes::new(Vec::from_iter((0..68 * variants).map(|_| rng.u8(..))), people, variants).unwrap();
    let vectors = Mat::from_fn(people, 19, |_, _| rng.f64() - 0.5);
    for level in levels() {
        FORCED.set(Some(level));
        for (arithmetic, tolerance) in [(Arithmetic::F32, 1e-6), (Arithmetic::F64, 1e-14)] {
            let cpu =
                GenotypeCpu { calls: x.calls(), weights: None, arithmetic, reporter: &Reporter::default() };
            let columns = cpu.column_stats().unwrap().summary.columns;
            let standardizers =
                Vec::from_iter(columns.iter().map(|column| Standardizer { mean: column.mean, gain: 1.5 }));
            let standardized = |copies: u8, j: usize| 1.5 * (f64::from(copies) - columns[j].mean.anchor);
            let z = Mat::from_fn(people, variants, |i, j| {
                x.get(i, j).map_or(0.0, |copies| standardized(copies, j))
            });
            assert!(z.col_iter().all(|column| column.sum().abs() < 1e-12), "{level:?}");

            let (gram, found) =
                (product(z.as_ref(), z.transpose()).unwrap(), cpu.gram(&standardizers).unwrap());
            let symmetric = Mat::from_fn(people, people, |i, j| found[(i.max(j), i.min(j))]);
            assert!((symmetric - &gram).norm_max() < tolerance * gram.norm_max(), "{level:?}");
            let images = product(gram.as_ref(), vectors.as_ref()).unwrap();
            let errors = cpu.times_gram(&standardizers, vectors.as_ref()).unwrap() - &images;
            assert!(errors.norm_max() < tolerance * images.norm_max(), "{level:?}");
        }
    }
}
