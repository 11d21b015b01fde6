//! What must hold for any data, on seeded random shapes and options.

use fastrand::Rng;
use nalgebra::DMatrix;
use wgpca::{Keep, Model, Scaling};

use crate::{
    Machine,
    contract::{assert_close, check, double, flat},
    generate::{correlated, single},
    grid::SCALINGS,
};

tests![
    the_contract_holds,
    all_components_give_the_data_back,
    row_order_does_not_matter,
    units_do_not_matter,
    scores_are_uncorrelated,
    a_model_is_shared_between_threads,
    sixteen_threads_fit_at_once,
];

fn for_random_data(property: impl Fn(&DMatrix<f32>, Scaling, &mut Rng)) {
    for seed in 0..24 {
        let mut rng = Rng::with_seed(seed);
        let (rows, columns) = (rng.usize(2..8 << (seed % 7)), rng.usize(1..40));
        let mut x = correlated(rows, columns, seed);
        for mut column in x.column_iter_mut() {
            column.add_scalar_mut(f64::from(rng.i32(-20..20)));
            column *= f64::from(rng.u32(0..9));
        }
        property(&single(&x), SCALINGS[seed as usize % 3], &mut rng);
    }
}

fn the_contract_holds(machine: &Machine) {
    for_random_data(|x, scaling, rng| {
        _ = check(machine, x, rng.usize(1..=x.nrows().min(x.ncols())), scaling)
    });
}

fn all_components_give_the_data_back(machine: &Machine) {
    for_random_data(|x, scaling, rng| {
        let (model, scores) = machine
            .pca(Keep::All)
            .scaling(scaling)
            .ddof(rng.u8(0..2))
            .whiten(rng.bool())
            .fit_transform(x)
            .unwrap();
        assert_close(flat(&model.inverse_transform(&scores).unwrap()), flat(x), 1e-5 * f64::from(x.amax()));
    });
}

fn row_order_does_not_matter(machine: &Machine) {
    for_random_data(|x, scaling, rng| {
        let mut order: Vec<usize> = (0..x.nrows()).collect();
        rng.shuffle(&mut order);
        let [before, after] =
            [x, &x.select_rows(&order)].map(|x| machine.pca(Keep::All).scaling(scaling).fit(x).unwrap());
        assert_close(after.explained_variance_ratio(), before.explained_variance_ratio(), 1e-5);
    });
}

fn units_do_not_matter(machine: &Machine) {
    for_random_data(|x, _, rng| {
        let mut rescaled = x.clone();
        rescaled.column_iter_mut().for_each(|mut column| column *= 2f32.powi(rng.i32(-60..60)));
        let [before, after] = [x, &rescaled].map(|x| machine.pca(1).fit(x).unwrap());
        assert_close(after.explained_variance_ratio(), before.explained_variance_ratio(), 1e-6);
    });
}

fn scores_are_uncorrelated(machine: &Machine) {
    for_random_data(|x, scaling, _| {
        let (model, scores) = machine.pca(Keep::All).scaling(scaling).whiten(true).fit_transform(x).unwrap();
        let expected =
            DMatrix::from_fn(scores.ncols(), scores.ncols(), |i, j| f64::from(i == j && i < model.rank()));
        assert_close(
            (double(&scores).tr_mul(&double(&scores)) / (x.nrows() - 1) as f64).as_slice(),
            expected.as_slice(),
            1e-3,
        );
    });
}

fn a_model_is_shared_between_threads(machine: &Machine) {
    fn is_shareable<T: Send + Sync + 'static>(_: &T) {}
    let x = single(&correlated(2_000, 20, 1));
    let (model, expected): (Model, _) = machine.pca(3).fit_transform(&x).unwrap();
    is_shareable(&model);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                assert_eq!(model.transform(&x).unwrap(), expected);
                assert_eq!(machine.pca(3).fit_transform(&x).unwrap().1, expected);
            });
        }
    });
}

fn sixteen_threads_fit_at_once(machine: &Machine) {
    let shapes = [(3_000, 5), (900, 70), (400, 260), (30, 900)];
    let inputs: Vec<_> =
        (0..16).zip(shapes.iter().cycle()).map(|(seed, &(n, d))| single(&correlated(n, d, seed))).collect();
    let scores = |x| machine.pca(3).whole_spectrum(true).fit_transform(x).unwrap().1;
    let start = std::sync::Barrier::new(inputs.len());
    std::thread::scope(|scope| {
        for (x, alone) in inputs.iter().zip(inputs.iter().map(scores).collect::<Vec<_>>()) {
            let start = &start;
            scope.spawn(move || {
                start.wait();
                assert_eq!(scores(x), alone);
            });
        }
    });
}
