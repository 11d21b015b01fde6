//! Models that are edited, or built from arrays.

use nalgebra::{DMatrix, Rotation3};
use wgpca::{Error, Missing, Model, Parts};

use crate::{
    Machine,
    contract::{assert_close, double, flat},
    generate::{correlated, single},
};

tests![
    a_flipped_sign_costs_nothing,
    a_rotation_keeps_the_statistics_of_rows,
    any_components_transform_and_save,
    what_is_unknown_is_named,
    parts_that_disagree_are_refused,
];

fn fitted(machine: &Machine) -> (DMatrix<f32>, Model) {
    let x = single(&correlated(100, 7, 1));
    let model = machine.pca(3).missing(Missing::Mean).fit(&x).unwrap();
    (x, model)
}

fn edited(model: &Model, edit: impl FnOnce(&mut Parts)) -> wgpca::Result<Model> {
    let mut parts = model.parts();
    edit(&mut parts);
    Model::from_bytes(&model.with_parts(parts)?.to_bytes()?)
}

fn a_flipped_sign_costs_nothing(machine: &Machine) {
    let (x, model) = fitted(machine);
    let flipped = edited(&model, |parts| parts.components.row_mut(1).neg_mut()).unwrap();
    assert!(!flipped.is_edited());
    assert_eq!(flipped.limits(0.99), model.limits(0.99));
    assert_eq!(flipped.correlations().column(1), -model.correlations().column(1));
    assert_eq!(flipped.transform(&x).unwrap().column(1), -model.transform(&x).unwrap().column(1));
}

fn a_rotation_keeps_the_statistics_of_rows(machine: &Machine) {
    let (x, model) = fitted(machine);
    let turn =
        DMatrix::from_column_slice(3, 3, Rotation3::from_euler_angles(0.3, 0.2, 1.0).matrix().as_slice());
    let rotated = edited(&model, |parts| parts.components = &turn * &parts.components).unwrap();
    let [before, after] = [&model, &rotated].map(|model| model.row_statistics(&x).unwrap().q_residuals);
    assert_close(after, before, 1e-4);
    assert!(rotated.is_edited() && rotated.correlations()[0].is_nan());
    assert!(matches!(rotated.q_limit(0.99), Err(Error::Edited(_))));
    assert!(matches!(rotated.truncate(1), Err(Error::Edited(_))));
}

fn any_components_transform_and_save(machine: &Machine) {
    let (mut x, model) = fitted(machine);
    let scores = double(&model.transform(&x).unwrap());
    let doubled = edited(&model, |parts| parts.components *= 2.0).unwrap();
    assert_close(flat(&doubled.transform(&x).unwrap()), flat(&(scores * 2.0)), 1e-5);
    let refusal = Some(Error::Edited("orthonormal components"));
    assert_eq!(doubled.row_statistics(&x).err(), refusal);
    assert_eq!(doubled.reconstruct(&x).err(), refusal);
    assert_eq!(doubled.precision_matrix().err(), refusal);
    x[5] = f32::NAN;
    assert_eq!(doubled.transform(&x).err(), refusal);
}

fn what_is_unknown_is_named(machine: &Machine) {
    let (x, model) = fitted(machine);
    let mut parts = Parts::new(model.components().clone(), model.mean());
    parts.scale = model.scale();
    let built = |parts: &Parts| {
        Model::from_bytes(&machine.pca(3).assemble(parts.clone()).unwrap().to_bytes().unwrap()).unwrap()
    };
    let lacks =
        |error: Option<Error>, what| assert!(error.is_some_and(|error| error.to_string().contains(what)));
    assert_eq!(built(&parts).parts(), parts);
    assert_close(flat(&built(&parts).transform(&x).unwrap()), flat(&model.transform(&x).unwrap()), 1e-5);
    lacks(built(&parts).with_whiten(true).transform(&x).err(), "explained variance");
    lacks(built(&parts).row_statistics(&x).err(), "explained variance");
    parts.explained_variance = Some(model.explained_variance().to_vec());
    lacks(built(&parts).log_likelihoods(&x).err(), "noise variance");
    lacks(built(&parts).t2_limit(0.99).err(), "number of training rows");
    assert_eq!(built(&model.parts()).t2_limit(0.99), model.t2_limit(0.99));
    assert_close(
        built(&model.parts()).log_likelihoods(&x).unwrap(),
        model.log_likelihoods(&x).unwrap(),
        1e-4,
    );
}

fn parts_that_disagree_are_refused(machine: &Machine) {
    let model = fitted(machine).1;
    let edits: [fn(&mut Parts); 7] = [
        |parts| parts.components = DMatrix::zeros(0, 7),
        |parts| parts.components[0] = f64::NAN,
        |parts| parts.mean.truncate(6),
        |parts| parts.scale[2] = 0.0,
        |parts| parts.explained_variance = Some(vec![1.0]),
        |parts| parts.noise_variance = Some(-1.0),
        |parts| parts.total_weight = Some(1.0),
    ];
    for edit in edits {
        assert!(matches!(edited(&model, edit), Err(Error::BadParts(_))));
    }
}
