//! Bad input gets an error that names the cause.

use std::assert_matches;

use nalgebra::DMatrix;
use wgpca::{Backend, Error, Keep, Layout, Scaling, View, ViewMut, bf16, f16};

use crate::{
    Machine,
    generate::{b, correlated, single},
};

tests![
    bad_shapes,
    bad_options,
    bad_layouts,
    values_that_are_not_finite,
    values_that_are_not_finite_f64,
    values_out_of_range_f64,
    scores_that_overflow,
    no_rows_give_no_scores,
    past_the_limit
];

fn bad_shapes(machine: &Machine) {
    let fit = |rows, columns| machine.pca(1).fit(&DMatrix::<f32>::zeros(rows, columns)).unwrap_err();
    assert_eq!(
        [fit(0, 3), fit(1, 3), fit(5, 0)],
        [Error::TooFewRows { rows: 0 }, Error::TooFewRows { rows: 1 }, Error::NoColumns]
    );
    let (x, wide) = (single(&b()), DMatrix::<f32>::zeros(4, 3));
    let model = machine.pca(1).fit(&x).unwrap();
    assert_eq!(model.transform(&wide), Err(Error::WrongWidth { expected: 2, found: 3 }));
    assert_eq!(model.inverse_transform(&wide), Err(Error::WrongWidth { expected: 1, found: 3 }));
    let wrong_output = Error::WrongOutputShape { expected: (4, 1), found: (4, 3) };
    assert_eq!(model.transform_into(&x, &mut wide.clone()).unwrap_err(), wrong_output);
    assert_eq!(
        machine.pca(Keep::Variance(0.1)).fit_transform_into(&x, &mut wide.clone()).unwrap_err(),
        wrong_output
    );
}

fn bad_options(machine: &Machine) {
    let x = single(&b());
    for asked in [0, 3, usize::MAX] {
        assert_eq!(machine.pca(asked).fit(&x).unwrap_err(), Error::BadComponentCount { asked, most: 2 });
    }
    for fraction in [0.0, 1.0, -0.5, 95.0, f64::NAN] {
        assert_matches!(machine.pca(Keep::Variance(fraction)).fit(&x), Err(Error::BadFraction(_)));
    }
    assert_eq!(machine.pca(1).ddof(2).fit(&x).unwrap_err(), Error::BadDdof(2));
    assert_eq!("Center".parse(), Ok(Scaling::Center));
    assert_eq!(
        "cuda".parse::<Backend>().unwrap_err().to_string(),
        "`cuda` is no backend: choose from auto, gpu, cpu"
    );
}

fn bad_layouts(_: &Machine) {
    let mut values = [0.0_f32; 10];
    let bad = [
        (3, 3, Layout::RowMajor),
        (4, 3, Layout::ColumnMajor),
        (3, 3, Layout::RowStride(2)),
        (3, 3, Layout::ColumnStride(4)),
        (usize::MAX, 2, Layout::RowStride(2)),
    ];
    for (rows, columns, layout) in bad {
        assert_matches!(View::new(&values, rows, columns, layout), Err(Error::BadLayout { .. }));
        assert_matches!(ViewMut::new(&mut values, rows, columns, layout), Err(Error::BadLayout { .. }));
    }
    for (rows, columns, layout) in [
        (3, 2, Layout::RowStride(4)),
        (1, 3, Layout::RowStride(usize::MAX)),
        (0, 3, Layout::ColumnStride(9)),
        (3, 0, Layout::RowStride(9)),
    ] {
        assert!(
            View::new(&values, rows, columns, layout).is_ok()
                && ViewMut::new(&mut values, rows, columns, layout).is_ok()
        );
    }
}

fn check_not_finite<E: wgpca::Element>(machine: &Machine, convert: impl Fn(f64) -> E) {
    for (rows, columns) in [(3_000, 5), (4, 50)] {
        let clean = correlated(rows, columns, 1).map(&convert);
        let model = machine.pca(2).fit(&clean).unwrap();
        for (value, cell) in [
            (f64::NAN, (0, 0)),
            (f64::INFINITY, (rows - 1, columns - 1)),
            (f64::NEG_INFINITY, (rows / 2 + 1, 2)),
        ] {
            let mut x = clean.clone();
            x[cell] = convert(value);
            let pca = machine.pca(2);
            for error in [
                pca.fit(&x).unwrap_err(),
                pca.covariance(&x).unwrap_err(),
                pca.standardize(&x).unwrap_err(),
                model.transform(&x).unwrap_err(),
            ] {
                assert!(
                    matches!(error, Error::NotFinite { row, column, .. } if (row, column) == cell),
                    "{error}"
                );
            }
        }
    }
}

fn values_that_are_not_finite(machine: &Machine) {
    check_not_finite(machine, |value| value as f32);
    check_not_finite(machine, f16::from_f64);
    check_not_finite(machine, bf16::from_f64);
}

fn values_that_are_not_finite_f64(machine: &Machine) {
    check_not_finite(machine, |value| value);
}

fn values_out_of_range_f64(machine: &Machine) {
    for unit in [1e-200, 1e200, 1.5e307] {
        assert_eq!(machine.pca(1).fit(&(b() * unit)).unwrap_err(), Error::OutOfRange);
        assert_eq!(machine.pca(1).fit(&(b().transpose() * unit)).unwrap_err(), Error::OutOfRange);
    }
}

fn scores_that_overflow(machine: &Machine) {
    let model = machine.pca(1).fit(&single(&(b() * 1e-20))).unwrap();
    assert_eq!(model.transform(&single(&(b() * 1e30))), Err(Error::OutOfRange));
}

fn no_rows_give_no_scores(machine: &Machine) {
    let model = machine.pca(1).fit(&single(&b())).unwrap();
    assert_eq!(model.transform(&DMatrix::<f32>::zeros(0, 2)).unwrap().shape(), (0, 1));
}

fn past_the_limit(machine: &Machine) {
    assert_eq!(
        machine.pca(1).covariance(&DMatrix::<f32>::zeros(2, 20_000)),
        Err(Error::TooLarge { order: 20_000 })
    );
}
