use nalgebra::{DMatrix, dmatrix};

use super::{Scatter, scree};
use crate::{Error, Pca};

/// The text in a drawing, which must be well-formed and have only finite coordinates.
fn texts(svg: &str) -> Vec<String> {
    assert!(!svg.contains("NaN") && !svg.contains("inf"));
    let document = roxmltree::Document::parse(svg).unwrap();
    assert!(document.descendants().all(|node| !node.has_tag_name("script")));
    document
        .descendants()
        .filter(|node| node.has_tag_name("text"))
        .filter_map(|node| node.text().map(String::from))
        .collect()
}

#[test]
fn names_stay_text() {
    let (model, scores) =
        Pca::new(2).fit_transform(&dmatrix![2.0, 11.0; 10.0, 5.0; -10.0, -5.0_f32]).unwrap();
    let (labels, features) = (["<script>x()</script>", "R&D", "a\0b"], ["</text>", "]]>"]);
    let texts = texts(
        &Scatter::new(&model, &scores).unwrap().labels(&labels).unwrap().arrows(&features).unwrap().to_svg(),
    );
    for name in [labels[0], labels[1], "a b", features[0], features[1]] {
        assert!(texts.contains(&name.into()), "{name}");
    }
}

#[test]
fn degenerate_models_draw() {
    for (x, k) in [
        (DMatrix::from_element(5, 2, 7.0), 2),
        (dmatrix![1e-30; 3e-30], 1),
        (dmatrix![1e30, 0.0; -3e30, 0.0], 2),
    ] {
        let (model, scores) =
            Pca::new(k).scaling(crate::Scaling::Center).fit_transform::<DMatrix<f64>>(&x).unwrap();
        let features = vec!["feature"; x.ncols()];
        assert!(texts(&scree(&model)).contains(&"Component".into()));
        assert!(
            texts(&Scatter::new(&model, &scores).unwrap().arrows(&features).unwrap().to_svg())
                .iter()
                .any(|text| text.starts_with("PC1"))
        );
    }
}

#[test]
fn many_rows_and_labels_give_a_small_drawing() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (model, scores) = Pca::new(2).fit_transform(&DMatrix::from_fn(300_000, 2, |_, _| rng.f32())).unwrap();
    let labels: Vec<String> = (0..300_000).map(|row| (row % 100).to_string()).collect();
    let svg = Scatter::new(&model, &scores).unwrap().labels(&labels).unwrap().to_svg();
    assert!(svg.len() < 1 << 20 && texts(&svg).contains(&"87 others".into()));
}

#[test]
fn mismatched_inputs_are_errors() {
    let (model, scores) = Pca::new(1).fit_transform(&dmatrix![1.0, 2.0; 3.0, 5.0_f32]).unwrap();
    let scatter = Scatter::new(&model, &scores).unwrap();
    assert_eq!(
        scatter.clone().labels(&["one"]).unwrap_err(),
        Error::WrongLength { what: "labels", expected: 2, found: 1 }
    );
    assert!(scatter.clone().arrows(&["one"]).is_err() && scatter.components(0, 1).is_err());
}
