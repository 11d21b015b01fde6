//! Small whole numbers, which are multiplied as integers.

use nalgebra::DMatrix;
use wgpca::{Precision, Scaling, View};

use crate::{
    Machine,
    contract::{Contract, Value, check, double},
    generate::{correlated, single},
};

tests![every_type_keeps_all_its_digits_f64, other_numbers_among_them];

/// From 0 to 255, with the columns whose sums are largest or cancel the most.
fn pixels(rows: usize, columns: usize) -> DMatrix<f64> {
    let values = correlated(rows, columns, 1);
    DMatrix::from_fn(rows, columns, |row, column| match column {
        1 => 255.0,
        2 => {
            if row == 1 {
                0.0
            } else {
                255.0
            }
        }
        3 => {
            if row == 2 {
                201.0
            } else {
                200.0
            }
        }
        4 => 255.0 * (row % 2) as f64,
        _ => (values[(row, column)] * 60.0).round().rem_euclid(256.0),
    })
}

fn check_in_f64<E: Value>(machine: &Machine, x: &DMatrix<E>) {
    let (contract, row_major) = (Contract::new(&double(x), Scaling::Center), x.transpose());
    let pca = machine.centred(3).precision(Precision::Double);
    contract.check_covariance(&pca.covariance(x).unwrap());
    let by_rows = View::row_major(row_major.as_slice(), x.nrows(), x.ncols()).unwrap();
    contract.check_covariance(&pca.covariance(&by_rows).unwrap());
}

fn every_type_keeps_all_its_digits_f64(machine: &Machine) {
    for (rows, columns) in [(3, 17), (5, 64), (4_099, 32), (1_028, 68), (1_030, 201)] {
        let x = pixels(rows, columns);
        check_in_f64(machine, &x.map(|value| value as u8));
        check_in_f64(machine, &x.map(|value| (value - 128.0) as i8));
        check_in_f64(machine, &x.map(|value| (value + 65_000.0) as u16));
        check_in_f64(machine, &single(&x.add_scalar(-2e6)));
        check_in_f64(machine, &x);
    }
}

/// One cell, far into the data, rules integers out for its panel.
fn other_numbers_among_them(machine: &Machine) {
    for intruder in [0.5, 1e-9, 256.0 + 1.0 / 64.0, -1.0, 4e4, 1e7 + 1.0] {
        let mut x = pixels(1_100, 200);
        (x[(600, 199)], x[(601, 199)]) = (intruder, 255.0);
        check(machine, &single(&x), 3, Scaling::Standardize);
        if machine.has_f64 {
            // This is whole once it is rounded to f32.
            x[(100, 3)] += 1e-6;
            check_in_f64(machine, &x);
        }
    }
}
