//! Published results.

use nalgebra::{DMatrix, dmatrix};
use wgpca::{Keep, Precision, Scaling};

use crate::{
    Machine,
    contract::{assert_close, check},
    datasets::{Labelled, WINE_TEST_ROWS, correctly_classified},
    reference::Reference,
};

tests![ten_points_f64, wine, wine_f64, breast_cancer, unscaled_breast_cancer_has_full_rank];

/// Lindsay Smith, *A tutorial on Principal Components Analysis*, 2002.
fn ten_points_f64(machine: &Machine) {
    let x: DMatrix<f64> = dmatrix![2.5, 2.4; 0.5, 0.7; 2.2, 2.9; 1.9, 2.2; 3.1, 3.0; 2.3, 2.7; 2.0, 1.6; 1.0, 1.1; 1.5, 1.6; 1.1, 0.9];
    let (model, scores) = machine.centred(2).fit_transform(&x).unwrap();
    let (covariance, reference) =
        (machine.centred(2).covariance(&x).unwrap(), Reference::new(&x, Scaling::Center, 0));
    let found = [
        (model.mean(), covariance[1], model.explained_variance(), model.components(), scores[0]),
        (
            reference.mean.clone(),
            reference.covariance[1],
            &reference.variances,
            &reference.components,
            reference.scores(2)[0],
        ),
    ];
    for (mean, covariance, variances, components, first_score) in found {
        assert_close(mean, [1.81, 1.91], 1e-14);
        assert_close(variances, [1.28402771, 0.04908340], 5e-9);
        assert_close(
            [covariance, components[(0, 0)], components[(0, 1)], first_score],
            [0.61544444, 0.67787340, 0.73517866, 0.82797019],
            5e-9,
        );
    }
}

/// Raschka and Mirjalili, *Python Machine Learning*, chapter 5.
const WINE_VARIANCES: [f64; 2] = [4.84274532, 2.41602459];

fn wine(machine: &Machine) {
    let (train, test) = Labelled::wine().split(|row| WINE_TEST_ROWS.contains(&row));
    let (model, scores) = machine.pca(2).fit_transform(&train.single()).unwrap();
    assert_close(model.explained_variance(), WINE_VARIANCES, 1e-5);
    assert_eq!((model.backend(), model.precision()), (machine.backend, Precision::Single));
    let test_scores = model.transform(&test.single()).unwrap();
    assert_eq!(correctly_classified((&scores, &train.labels), (&test_scores, &test.labels)).unwrap(), 50);
}

fn wine_f64(machine: &Machine) {
    let model =
        machine.pca(2).fit(&Labelled::wine().split(|row| WINE_TEST_ROWS.contains(&row)).0.values).unwrap();
    assert_close(model.explained_variance(), WINE_VARIANCES, 5e-9);
    assert_close(model.explained_variance_ratio(), [0.36951469, 0.18434927], 5e-9);
}

/// The counts are those of scikit-learn's PCA and logistic regression.
fn breast_cancer(machine: &Machine) {
    let all = Labelled::breast_cancer();
    assert_close(
        machine.pca(3).fit(&all.single()).unwrap().explained_variance_ratio(),
        [0.442720, 0.189712, 0.093932],
        1e-6,
    );
    let (train, test) = all.split(|row| row % 4 == 0);
    let correct = [30, 5].map(|k| {
        let (model, scores) = machine.pca(k).fit_transform(&train.single()).unwrap();
        correctly_classified(
            (&scores, &train.labels),
            (&model.transform(&test.single()).unwrap(), &test.labels),
        )
        .unwrap()
    });
    assert_eq!(correct, [140, 141]);
}

fn unscaled_breast_cancer_has_full_rank(machine: &Machine) {
    let x = Labelled::breast_cancer().single();
    assert_eq!(check(machine, &x, Keep::All, Scaling::Center).rank(), 30);
    assert_eq!(check(machine, &x, 10, Scaling::Center).precision(), Precision::Single);
}
