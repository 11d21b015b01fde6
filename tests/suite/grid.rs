//! Every size around a tile's or a chunk's edge, in every layout and type, against the reference.

use nalgebra::DMatrix;
use wgpca::{Keep, Layout, Route, Scaling, View, ViewMut, bf16, f16};

use crate::{
    Machine,
    contract::{Contract, Value, assert_close, check, double, flat},
    generate::{correlated, noise, single},
    reference::Reference,
};

tests![
    widths,
    widths_f64,
    depths,
    depths_f64,
    component_counts,
    wide,
    wide_f64,
    many_outputs,
    narrow_types,
    strided_views,
    standardizing,
    standardizing_f64
];

pub const SCALINGS: [Scaling; 3] = [Scaling::Standardize, Scaling::Center, Scaling::None];
const WIDTHS: [usize; 24] =
    [1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 127, 128, 129, 192, 193];
const DEPTHS: [usize; 22] = [
    2, 3, 5, 6, 15, 16, 17, 63, 64, 65, 255, 256, 257, 511, 513, 1_023, 1_024, 1_025, 4_095, 4_097, 16_385,
    70_001,
];
const WIDE: [(usize, usize); 8] =
    [(2, 3), (3, 64), (5, 300), (16, 17), (17, 257), (33, 100), (65, 130), (7, 1_025)];

fn each<E: Value>(
    machine: &Machine,
    shapes: impl IntoIterator<Item = (usize, usize)>,
    convert: impl Fn(f64) -> E,
) {
    for (index, (rows, columns)) in shapes.into_iter().enumerate() {
        let x = correlated(rows, columns, index as u64).map(&convert);
        let model = check(machine, &x, rows.min(columns).min(5), SCALINGS[index % 3]);
        assert_eq!(model.route(), if rows < columns { Route::Gram } else { Route::Covariance });
    }
}

fn widths(machine: &Machine) {
    each(machine, WIDTHS.map(|width| (600, width)), |value| value as f32);
}

fn widths_f64(machine: &Machine) {
    each(machine, WIDTHS.map(|width| (600, width)), |value| value);
}

fn depths(machine: &Machine) {
    each(
        machine,
        DEPTHS.into_iter().flat_map(|depth| [(depth, 2), (depth, 13), (depth.min(5_000), 40)]),
        |value| value as f32,
    );
}

fn depths_f64(machine: &Machine) {
    each(machine, DEPTHS.map(|depth| (depth, 13)), |value| value);
}

fn wide(machine: &Machine) {
    each(machine, WIDE, |value| value as f32);
}

fn wide_f64(machine: &Machine) {
    each(machine, WIDE[..7].iter().copied(), |value| value);
}

fn component_counts(machine: &Machine) {
    let x = single(&correlated(700, 140, 1));
    let contract = Contract::new(&x, Scaling::Standardize);
    for k in [1, 3, 4, 5, 8, 9, 16, 17, 32, 33, 48, 49, 64, 65, 128, 129, 140] {
        let model = machine.pca(k).fit(&x).unwrap();
        let mut row_major = vec![f32::NAN; 700 * k];
        model.transform_into(&x, &mut ViewMut::row_major(&mut row_major, 700, k).unwrap()).unwrap();
        contract.check_scores(&model, &DMatrix::from_row_slice(700, k, &row_major));
        let one_by_one: Vec<_> = (0..3).map(|row| model.transform(&x.row(row)).unwrap()).collect();
        for (row, scores) in one_by_one.iter().enumerate() {
            approx::assert_abs_diff_eq!(scores.as_slice(), &row_major[row * k..][..k], epsilon = 1e-4);
        }
    }
}

/// The results of a row are cut into panels, and those of the largest job into tasks.
fn many_outputs(machine: &Machine) {
    for (rows, columns) in [(7, 383), (7, 384), (250, 769), (60, 20_001)] {
        let model = machine.centred(3).fit(&single(&correlated(9, columns, 1))).unwrap();
        let (scores, mean) = (single(&noise(rows, 3, 2)), model.mean());
        let expected = double(&scores) * model.components() + DMatrix::from_fn(rows, columns, |_, j| mean[j]);
        let mut by_rows = DMatrix::zeros(columns, rows);
        let mut view = ViewMut::row_major(by_rows.as_mut_slice(), rows, columns).unwrap();
        model.inverse_transform_into(&scores, &mut view).unwrap();
        for found in [by_rows.transpose(), model.inverse_transform(&scores).unwrap()] {
            assert_close(flat(&found), flat(&expected), 1e-6 * expected.amax());
        }
    }
}

fn narrow_types(machine: &Machine) {
    let shapes = [(301, 7), (300, 40), (9, 70)];
    each(machine, shapes, f16::from_f64);
    each(machine, shapes, bf16::from_f64);
    each(machine, shapes, |value| f16::from_f64((value - 3.0) * 1e-5));
    each(machine, shapes, |value| (value * 40.0) as u8);
    each(machine, shapes, |value| (value * 40.0 - 128.0) as i8);
    each(machine, shapes, |value| (value * 10_000.0) as u16);
    each(machine, shapes, |value| (value * 10_000.0 - 32_768.0) as i16);
}

/// The gaps hold NaN, so reading one shows, and so does writing one.
fn strided_views(machine: &Machine) {
    let (rows, columns, k) = (150, 21, 10);
    let x = single(&correlated(rows, columns, 2));
    let (contract, pca) = (Contract::new(&x, Scaling::Standardize), machine.pca(k));
    let spaced = |down: usize, across: usize| {
        let mut spaced = DMatrix::from_element(rows * down + 3, columns * across + 2, f32::NAN);
        spaced.view_with_steps_mut((1, 1), (rows, columns), (down - 1, across - 1)).copy_from(&x);
        spaced
    };
    contract.check(&pca, &spaced(1, 1).view((1, 1), (rows, columns)));
    contract.check(&pca, &spaced(2, 3).view_with_steps((1, 1), (rows, columns), (1, 2)));
    contract.check(
        &pca,
        &View::new(&spaced(1, 1).as_slice()[rows + 4..], rows, columns, Layout::ColumnStride(rows + 3))
            .unwrap(),
    );
    let model = contract.check(
        &pca,
        &View::new(
            &spaced(1, 1).transpose().as_slice()[columns + 3..],
            rows,
            columns,
            Layout::RowStride(columns + 2),
        )
        .unwrap(),
    );

    let mut scores = DMatrix::from_element(k + 3, rows, f32::NAN);
    model
        .transform_into(
            &x,
            &mut ViewMut::new(scores.as_mut_slice(), rows, k, Layout::RowStride(k + 3)).unwrap(),
        )
        .unwrap();
    contract.check_scores(&model, &scores.rows(0, k).transpose());
    assert!(scores.rows(k, 3).iter().all(|gap| gap.is_nan()));
}

fn check_standardizing<E: Value>(machine: &Machine, convert: impl Fn(f64) -> E, tolerance: f64) {
    for (index, (rows, columns)) in
        [(2, 1), (65, 3), (5_000, 17), (70, 520), (3, 1_030)].into_iter().enumerate()
    {
        let (x, scaling, ddof) = (
            correlated(rows, columns, 3).map(|value| convert(value + 1e4)),
            SCALINGS[index % 2],
            index as u8 / 2 % 2,
        );
        let expected =
            Reference::new(&double(&x.columns(0, columns.min(40)).into_owned()), scaling, ddof).standardized;
        let pca = machine.pca(Keep::All).scaling(scaling).ddof(ddof);
        let column_major = pca.standardize(&x).unwrap();
        approx::assert_abs_diff_eq!(
            column_major.map(Into::<f64>::into).columns(0, columns.min(40)).into_owned().as_slice(),
            expected.as_slice(),
            epsilon = tolerance
        );
        let mut row_major = column_major.transpose().map(|_| column_major[0]);
        pca.standardize_into(&x, &mut ViewMut::row_major(row_major.as_mut_slice(), rows, columns).unwrap())
            .unwrap();
        assert_eq!(row_major.transpose(), column_major);
    }
}

fn standardizing(machine: &Machine) {
    check_standardizing(machine, |value| value as f32, 1e-5);
}

fn standardizing_f64(machine: &Machine) {
    check_standardizing(machine, |value| value, 1e-12);
}
