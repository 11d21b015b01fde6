//! Blocks of columns give the fit of all the data, here or by way of bytes.

use std::{assert_matches, ops::Range};

use nalgebra::DMatrix;
use wgpca::{ColumnPass, Error, Keep, Missing, Model, Pca, Precision, Route, Scaling, Weighted};

use crate::{
    Machine,
    contract::{Contract, Value, assert_same},
    generate::{correlated, noise, single, with_holes, with_spectrum},
    grid::SCALINGS,
};

tests![
    any_blocks_keep_the_contract,
    any_blocks_keep_the_contract_f64,
    three_readings_or_a_redo,
    mixed_units_f64,
    holes_and_weights_f64,
    many_rows_go_matrix_free,
    tasks_and_results_travel_f64,
    bad_blocks_are_refused,
];

fn blocks(columns: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    (0..columns).step_by(width).map(move |start| start..columns.min(start + width))
}

fn by_columns<E: Value>(pca: &Pca, x: &DMatrix<E>, width: usize) -> wgpca::Result<Model> {
    pca.fit_columns(x.nrows(), x.ncols(), |pass| {
        blocks(x.ncols(), width).try_for_each(|block| pass.push(&x.columns_range(block)))
    })
}

fn check_blocks<E: Value>(machine: &Machine, convert: impl Fn(f64) -> E) {
    for (rows, columns, width, keep) in [
        (20, 90, 37, Keep::All),
        (20, 90, 90, Keep::Count(3)),
        (60, 9, 1, Keep::All),
        (60, 9, 4, Keep::Variance(0.8)),
    ] {
        let x = correlated(rows, columns, 1).add_scalar(1e4).insert_column(2, 7.0).map(&convert);
        for scaling in SCALINGS {
            let (model, contract) = (
                by_columns(&machine.pca(keep).scaling(scaling), &x, width).unwrap(),
                Contract::new(&x, scaling),
            );
            contract.check_model(&model);
            assert_eq!(
                (model.route(), model.n_components()),
                (Route::Gram, machine.pca(keep).scaling(scaling).fit(&x).unwrap().n_components())
            );
            let part = |block: Range<usize>| {
                model.partial_scores(block.start, &x.columns_range(block)).unwrap().map(Into::into)
            };
            contract.check_scores::<f64>(&model, &blocks(x.ncols(), width).map(part).sum());
        }
    }
}

fn any_blocks_keep_the_contract(machine: &Machine) {
    check_blocks(machine, |value| value as f32);
}

fn any_blocks_keep_the_contract_f64(machine: &Machine) {
    check_blocks(machine, |value| value);
}

fn three_readings_or_a_redo(machine: &Machine) {
    for (faintest, expected) in [(0.5, (3, Precision::Single)), (1e-7, (6, Precision::Double))] {
        let (x, mut reads) = (single(&with_spectrum(30, &[1.0, faintest], 2)), 0);
        let read = |pass: &mut ColumnPass| {
            reads += 1;
            pass.push(&x)
        };
        let model = machine.centred(2).fit_columns(30, 2, read).unwrap();
        Contract::new(&x, Scaling::Center).check_model(&model);
        assert_eq!((reads, model.precision()), expected);
        assert!(reads > 3 || model.backend() == machine.backend);
    }
}

fn mixed_units_f64(machine: &Machine) {
    let mut x = noise(40, 200, 3) * 10.0;
    x.column_mut(150).scale_mut(1e10);
    let (found, whole) =
        (by_columns(&machine.centred(3), &x, 64).unwrap(), machine.centred(3).fit(&x).unwrap());
    approx::assert_relative_eq!(found.explained_variance(), whole.explained_variance(), max_relative = 1e-9);
    assert!(found.explained_variance()[2] > 500.0);
}

fn holes_and_weights_f64(machine: &Machine) {
    let x = with_holes(&correlated(60, 80, 4), 0.004);
    let weights: Vec<f64> = (0..60).map(|row| f64::from(row % 3)).collect();
    for missing in [Missing::Mean, Missing::Drop] {
        let pca = machine.pca(3).missing(missing);
        assert_same(&by_columns(&pca, &x, 7).unwrap(), &pca.fit(&x).unwrap(), 1e-11);
        let read = |pass: &mut ColumnPass| {
            blocks(80, 30).try_for_each(|block| pass.push(&Weighted::new(&x.columns_range(block), &weights)?))
        };
        assert_same(
            &pca.fit_columns(60, 80, read).unwrap(),
            &pca.fit(&Weighted::new(&x, &weights).unwrap()).unwrap(),
            1e-11,
        );
    }
}

fn many_rows_go_matrix_free(machine: &Machine) {
    let (x, pca) = (single(&correlated(16_500, 50, 5)), machine.pca(2));
    let model = by_columns(&pca, &x, 20).unwrap();
    Contract::new(&x, Scaling::Standardize).check_model(&model);
    assert_eq!(model.route(), Route::MatrixFree);
    assert_eq!(by_columns(&machine.pca(Keep::All), &x, 20).unwrap_err(), Error::TooLarge { order: 16_500 });
}

fn tasks_and_results_travel_f64(machine: &Machine) {
    let pca = machine.pca(2).missing(Missing::Drop);
    for x in [with_holes(&correlated(30, 100, 6), 0.002), correlated(16_500, 24, 7)] {
        let width = x.ncols() / 4;
        let read = |pass: &mut ColumnPass| {
            let run = |block: Range<usize>| {
                pca.run_column_task(&pass.task(block.clone())?, &x.columns_range(block))
            };
            let results = blocks(x.ncols(), width).map(run).collect::<wgpca::Result<Vec<_>>>()?;
            assert_matches!(pca.join_column_results([&results[1], &results[0]]), Err(Error::Unsupported(_)));
            assert_matches!(pass.push_result(&results[1]), Err(Error::WrongLength { .. }));
            pass.push_result(&pca.join_column_results(&results[..3])?)?;
            pass.push_result(&results[3])
        };
        assert_same(&pca.fit_columns(x.nrows(), x.ncols(), read).unwrap(), &pca.fit(&x).unwrap(), 1e-11);
    }

    let (x, mut first) = (correlated(5, 5, 8), None);
    let stale = pca.fit_columns(5, 5, |pass| {
        let result = pca.run_column_task(&pass.task(0..5)?, &x)?;
        pass.push_result(first.get_or_insert(result))
    });
    assert!(stale.unwrap_err().to_string().contains("another pass"));
}

fn bad_blocks_are_refused(machine: &Machine) {
    let (x, pca) = (single(&correlated(10, 30, 9)), machine.pca(2));
    let fit =
        |read: &dyn Fn(&mut ColumnPass) -> wgpca::Result<()>| pca.fit_columns(10, 30, read).unwrap_err();
    assert_eq!(fit(&|pass| pass.push(&x.columns(0, 29))), Error::WrongWidth { expected: 30, found: 29 });
    assert_eq!(fit(&|pass| pass.push(&x).and(pass.push(&x))), Error::WrongWidth { expected: 30, found: 60 });
    assert_matches!(fit(&|pass| pass.push(&x.rows(0, 9))), Error::WrongLength { expected: 10, found: 9, .. });
    let unequal = fit(&|pass| {
        pass.push(&x.columns(0, 15)).and(pass.push(&Weighted::new(&x.columns(15, 15), &[2.0; 10])?))
    });
    assert!(unequal.to_string().contains("different weights"));

    let mut holed = x.clone();
    holed[(4, 25)] = f32::NAN;
    assert_matches!(by_columns(&pca, &holed, 10), Err(Error::NotFinite { row: 4, column: 25, .. }));
    let model = pca.fit(&x).unwrap();
    assert_matches!(
        model.partial_scores(20, &holed.columns(20, 10)),
        Err(Error::NotFinite { row: 4, column: 25, .. })
    );
    assert_eq!(
        model.partial_scores(21, &x.columns(20, 10)),
        Err(Error::WrongWidth { expected: 30, found: 31 })
    );

    let never =
        |_: &mut ColumnPass| -> wgpca::Result<()> { panic!("a bad job is refused before it is read") };
    assert_matches!(machine.pca(11).fit_columns(10, 30, never), Err(Error::BadComponentCount { .. }));
    assert_matches!(pca.clone().missing(Missing::Em).fit_columns(10, 30, never), Err(Error::Unsupported(_)));
    let own: Result<_, Box<dyn std::error::Error>> =
        pca.fit_columns(10, 30, |_| Err("the reader's own".into()));
    assert_eq!(own.unwrap_err().to_string(), "the reader's own");
}
