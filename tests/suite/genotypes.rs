//! Packed genotypes give what their dense copy gives, once each missing call there holds its variant's mean.

use std::assert_matches;

use fastrand::Rng;
use nalgebra::DMatrix;
use wgpca::{
    Backend, Error, Genotypes, Keep, Missing, Model, Pca, Precision, Route, Scaling, Threads, Weighted,
};

use crate::{
    Machine,
    contract::{Contract, assert_close, assert_same, flat},
};

tests![
    the_bits_are_plinks,
    every_edge_of_a_word,
    every_edge_of_a_word_f64,
    odd_variants_and_people,
    several_tiles_on_every_route,
    new_people_take_the_models_means,
    weights_count_as_repeated_people,
    blocks_of_variants,
    any_number_of_threads_gives_the_same_bits,
    dense_dosages_take_binomial_scaling,
    what_genotypes_cannot_do,
];

/// Four populations, with NaN for the `missing` share of the calls.
pub fn cohort(people: usize, variants: usize, missing: f64) -> DMatrix<f64> {
    let (mut rng, mut x) = (Rng::with_seed(people as u64), DMatrix::zeros(people, variants));
    for mut variant in x.column_iter_mut() {
        let shared = 0.2 + 0.6 * rng.f64();
        let frequencies = [0.1, 0.2, 0.3, 0.4].map(|drift| shared + drift * (rng.f64() - 0.5));
        for (person, call) in variant.iter_mut().enumerate() {
            let copies = (0..2).filter(|_| rng.f64() < frequencies[person % 4]).count();
            *call = if rng.f64() < missing { f64::NAN } else { copies as f64 };
        }
    }
    x
}

/// The padding is not zeros, so that a kernel that counts it fails.
pub fn packed(x: &DMatrix<f64>) -> Genotypes<'static> {
    let bits = |call: Option<&f64>| match call {
        Some(2.0) => 0b00,
        Some(0.0) => 0b11,
        Some(1.0) | None => 0b10,
        Some(_) => 0b01,
    };
    let byte = |four: &[f64]| (0..4).map(|at| bits(four.get(at)) << (2 * at)).sum::<u8>();
    let bytes = x.as_slice().chunks(x.nrows()).flat_map(|variant| variant.chunks(4).map(byte));
    Genotypes::new(Vec::from_iter(bytes), x.nrows(), x.ncols()).unwrap()
}

fn filled(x: &DMatrix<f64>, means: &[f64]) -> DMatrix<f64> {
    x.map_with_location(|_, variant, call| if call.is_nan() { means[variant] } else { call })
}

pub fn imputed(x: &DMatrix<f64>) -> DMatrix<f64> {
    let mean = |variant: &[f64]| {
        let calls = Vec::from_iter(variant.iter().filter(|call| !call.is_nan()));
        calls.iter().copied().sum::<f64>() / calls.len().max(1) as f64
    };
    filled(x, &Vec::from_iter(x.as_slice().chunks(x.nrows()).map(mean)))
}

fn the_bits_are_plinks(machine: &Machine) {
    let x = Genotypes::new([0b11_10_01_00, 0b00_00_00_10], 5, 1).unwrap();
    assert_eq!(Vec::from_iter((0..5).map(|at| x.get(at, 0))), [Some(2), None, Some(1), Some(0), Some(1)]);
    let (model, scores) = machine.pca(1).fit_transform(&x).unwrap();
    assert_eq!(
        (model.scaling(), model.missing(), model.mean()),
        (Scaling::Binomial, Missing::Mean, vec![1.0])
    );
    assert_close(flat(&scores), [2_f64.sqrt(), 0.0, 0.0, -(2_f64.sqrt()), 0.0], 1e-6);
}

const EDGES: [(usize, usize, usize, Route); 7] = [
    (3, 5, 2, Route::Gram),
    (16, 32, 3, Route::Gram),
    (17, 33, 16, Route::Gram),
    (63, 130, 17, Route::Gram),
    (257, 300, 3, Route::Gram),
    (64, 31, 5, Route::Covariance),
    (1_030, 18, 18, Route::Covariance),
];

fn every_edge_of_a_word(machine: &Machine) {
    for (people, variants, k, route) in EDGES {
        let x = cohort(people, variants, 0.05);
        for scaling in [Scaling::Binomial, Scaling::Standardize, Scaling::Center] {
            let contract = Contract::new(&imputed(&x), scaling).of_f32();
            assert_eq!(contract.check(&machine.pca(k).scaling(scaling), &packed(&x)).route(), route);
        }
    }
}

fn every_edge_of_a_word_f64(machine: &Machine) {
    for (people, variants, k, _) in EDGES {
        let (x, pca) = (cohort(people, variants, 0.05), machine.pca(k).precision(Precision::Double));
        let genotypes = packed(&x);
        Contract::new(&imputed(&x), Scaling::Binomial).check(&pca, &wgpca::AnyInput::<f64>::from(&genotypes));
    }
}

fn odd_variants_and_people(machine: &Machine) {
    let mut x = cohort(120, 260, 0.02);
    // No variation, no call, and a single person who differs from each of the three kinds.
    for (variant, usual) in [0.0, 1.0, 2.0, f64::NAN, 0.0, 1.0, 2.0].into_iter().enumerate() {
        x.column_mut(variant).fill(usual);
    }
    (x[(9, 4)], x[(9, 5)], x[(9, 6)], x[(3, 0)]) = (1.0, 2.0, 1.0, f64::NAN);
    x.view_mut((5, 0), (1, 240)).fill(f64::NAN);
    let two_kinds = DMatrix::from_fn(200, 250, |person, variant| x[(person % 2, variant)]);
    for x in [&x, &cohort(120, 260, 0.8), &two_kinds] {
        for scaling in [Scaling::Binomial, Scaling::Standardize] {
            Contract::new(&imputed(x), scaling).of_f32().check(&machine.pca(4).scaling(scaling), &packed(x));
        }
    }
    assert_eq!(machine.pca(4).fit(&packed(&x)).unwrap().components().columns(0, 4).amax(), 0.0);
}

/// The reference would take too long here, so the dense f64 passes stand in for it.
fn several_tiles_on_every_route(machine: &Machine) {
    let jobs =
        [(2_070, 4_200, Route::Gram), (3_500, 4_200, Route::MatrixFree), (8_300, 1_500, Route::MatrixFree)];
    // Tiles are the CPU's. A GPU has something of its own only for the second.
    let jobs = if machine.backend == Backend::Cpu { &jobs[..] } else { &jobs[1..2] };
    for &(people, variants, route) in jobs {
        let x = cohort(people, variants, 0.01);
        let dense = Machine::cpu().pca(3).scaling(Scaling::Binomial).fit_transform(&imputed(&x)).unwrap();
        // A fraction is never sought matrix-free at these sizes.
        let fraction = Keep::Variance(0.999 * dense.0.cumulative_variance_ratio()[2]);
        let keep = if route == Route::Gram { fraction } else { Keep::Count(3) };
        let (model, scores) = machine.pca(keep).fit_transform(&packed(&x)).unwrap();
        assert_eq!((model.route(), model.precision()), (route, Precision::Single));
        assert_same(&model, &dense.0, 1e-6);
        assert_close(flat(&scores), flat(&dense.1), 1e-5 * model.total_variance().sqrt());
    }
}

fn new_people_take_the_models_means(machine: &Machine) {
    let (model, new) = (machine.pca(3).fit(&packed(&cohort(50, 90, 0.1))).unwrap(), cohort(43, 90, 0.2));
    let model = Model::from_bytes(&model.to_bytes().unwrap()).unwrap();
    // These start within a byte, too.
    for people in [0..43, 1..2, 6..39, 20..20] {
        let (x, dense) = (packed(&new).rows(people.clone()), filled(&new, &model.mean()));
        let (dense, on_cpu) = (dense.rows_range(people), model.clone().with_backend(Backend::Cpu));
        assert_close(flat(&model.transform(&x).unwrap()), flat(&on_cpu.transform(&dense).unwrap()), 1e-4);
        let (found, expected) = (model.row_statistics(&x).unwrap(), on_cpu.row_statistics(&dense).unwrap());
        assert_close(found.q_residuals, expected.q_residuals, 1e-3);
    }
    let standardized = Machine::cpu().pca(1).scaling(Scaling::Binomial).standardize(&imputed(&new)).unwrap();
    assert_close(flat(&machine.pca(1).standardize(&packed(&new)).unwrap()), flat(&standardized), 1e-6);
}

fn weights_count_as_repeated_people(machine: &Machine) {
    for (people, variants) in [(40, 130), (130, 20)] {
        let (x, weights) =
            (cohort(people, variants, 0.1), Vec::from_iter((0..people).map(|at| (at % 3) as f64)));
        let repeats = Vec::from_iter((0..people).flat_map(|person| vec![person; person % 3]));
        let weighted = machine.pca(3).fit(&Weighted::new(&packed(&x), &weights).unwrap()).unwrap();
        let repeated = machine.pca(3).fit(&packed(&x.select_rows(&repeats))).unwrap();
        assert_close(weighted.mean(), repeated.mean(), 1e-14);
        assert_close(flat(&weighted.loadings()), flat(&repeated.loadings()), 1e-4);
    }
}

fn blocks_of_variants(machine: &Machine) {
    let (x, pca) = (cohort(30, 100, 0.1), machine.pca(3).scaling(Scaling::Binomial));
    let blocks = [0..37, 37..100].map(|variants| packed(&x.columns_range(variants).into_owned()));
    let model =
        pca.fit_columns(30, 100, |pass| blocks.iter().try_for_each(|block| pass.push(block))).unwrap();
    assert_same(&model, &pca.fit(&packed(&x)).unwrap(), 1e-5);
}

fn any_number_of_threads_gives_the_same_bits(machine: &Machine) {
    let x = packed(&cohort(300, 9_000, 0.01));
    let on = |threads: usize| {
        Threads::new(threads.try_into().unwrap()).run(|| machine.pca(5).fit_transform(&x).unwrap().1)
    };
    assert_eq!(on(1), on(3));
}

fn dense_dosages_take_binomial_scaling(machine: &Machine) {
    let (mut x, pca) =
        (nalgebra::dmatrix![0.0, 2.0; 0.5, 2.0; 1.0, 2.0_f32], machine.pca(1).scaling(Scaling::Binomial));
    assert_close(pca.fit(&x).unwrap().scale(), [0.375_f64.sqrt(), 1.0], 1e-7);
    x[(1, 1)] = -9.0;
    assert_eq!(pca.fit(&x).unwrap_err(), Error::NoDosage { column: 1, value: -9.0 });
}

fn what_genotypes_cannot_do(machine: &Machine) {
    let (x, pca) = (packed(&cohort(9, 6, 0.1)), machine.pca(2));
    for pca in [
        pca.clone().scaling(Scaling::None),
        pca.clone().missing(Missing::Drop),
        pca.clone().missing(Missing::Em),
    ] {
        assert_matches!(pca.fit(&x), Err(Error::Unsupported(_)));
    }
    assert_matches!(pca.stream(6).unwrap().push(&x), Err(Error::Unsupported(_)));
    assert_matches!(Pca::new(1).fit(&x.rows(3..4)), Err(Error::TooFewRows { rows: 1 }));
    assert_matches!(Pca::new(1).fit(&Genotypes::new([], 9, 0).unwrap()), Err(Error::NoColumns));
    assert_matches!(Genotypes::new([0; 5], 9, 2), Err(Error::BadGenotypes(_)));
}
