use nalgebra::{DMatrix, dmatrix};

use super::{Features, Scatter, Supplementary, canvas::text_width, scree};
use crate::{Error, Model, Pca};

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
        let plots = Features::new(&model, &features).unwrap();
        for svg in [plots.circle(), plots.curves(), Scatter::new(&model, &scores).unwrap().pairs()] {
            assert!(!texts(&svg).is_empty());
        }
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
    let labels: Vec<String> = (0..300_000).map(|row| format!("kind {}", row % 100)).collect();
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

fn elements<T>(svg: &str, tag: &str, read: impl Fn(roxmltree::Node<'_, '_>) -> T) -> Vec<T> {
    roxmltree::Document::parse(svg)
        .unwrap()
        .descendants()
        .filter(|node| node.has_tag_name(tag))
        .map(read)
        .collect()
}

fn titles(svg: &str) -> Vec<String> {
    elements(svg, "title", |title| title.text().unwrap().into())
}

/// Where each marker is, with its title.
fn markers(svg: &str) -> Vec<([f64; 2], String)> {
    elements(svg, "title", |title| {
        let outline = title.parent().unwrap().attribute("d").unwrap();
        let (x, y) = outline[1..outline.find('m').unwrap()].split_once(' ').unwrap();
        ([x, y].map(|number| number.parse().unwrap()), title.text().unwrap().into())
    })
}

/// Nearly normal, with unequal variances.
fn fitted(rows: usize, columns: usize, k: usize) -> (DMatrix<f64>, Model, DMatrix<f64>) {
    let mut rng = fastrand::Rng::with_seed(2);
    let x = DMatrix::from_fn(rows, columns, |_, j| {
        ((0..12).map(|_| rng.f64()).sum::<f64>() - 6.0) * (1 + j) as f64
    });
    let (model, scores) = Pca::new(k).scaling(crate::Scaling::Center).fit_transform(&x).unwrap();
    (x, model, scores)
}

fn numbered(stem: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{stem}{number}")).collect()
}

#[test]
fn a_small_table_has_all_its_names_printed_apart() {
    let ((_, model, scores), names) = (fitted(60, 5, 4), numbered("sample ", 60));
    let svg = Scatter::new(&model, &scores).unwrap().names(&names).unwrap().to_svg();
    assert!(names.iter().all(|name| titles(&svg).contains(name) && texts(&svg).contains(name)));
    let boxes = elements(&svg, "text", |text| {
        let [x, y] = ["x", "y"].map(|name| text.attribute(name).unwrap().parse::<f64>().unwrap());
        let width = text_width(text.text().unwrap());
        let left = match text.attribute("text-anchor") {
            Some("end") => x - width,
            Some("middle") => x - width / 2.0,
            _ => x,
        };
        (left..left + width, y)
    });
    for (index, (across, y)) in boxes.iter().enumerate() {
        let overlaps = |(other, below): &(std::ops::Range<f64>, f64)| {
            across.start < other.end && other.start < across.end && (y - below).abs() < 14.0
        };
        assert!(!boxes[..index].iter().any(overlaps));
    }
}

#[test]
fn a_large_sorted_table_keeps_its_outlier_its_small_group_and_its_proportions() {
    let ((_, model, mut scores), names) = (fitted(60_000, 5, 4), numbered("sample ", 60_000));
    scores[(59_000, 0)] = 99.0;
    let mut labels = [vec!["first"; 30_000], vec!["second"; 30_000]].concat();
    labels[45_000] = "rare";
    let scatter = Scatter::new(&model, &scores).unwrap().names(&names).unwrap().labels(&labels).unwrap();
    let (svg, pairs) = (scatter.to_svg(), scatter.pairs());
    let count = |label: &str| titles(&svg).iter().filter(|title| title.ends_with(label)).count() as f64;
    assert!(texts(&svg).contains(&names[59_000]) && count("(rare)") == 1.0);
    assert!((0.85..1.15).contains(&(count("(first)") / count("(second)"))));
    assert_eq!(titles(&pairs).iter().filter(|title| title.starts_with("sample 59000 ")).count().min(3), 3);
    assert!(svg.len() + pairs.len() < 1_000_000 && svg == scatter.to_svg());
}

#[test]
fn an_ellipse_holds_95_percent_of_a_normal_group() {
    let (_, model, mut scores) = fitted(2_000, 2, 2);
    (0..1_500).for_each(|row| scores[(row, 1)] += 0.8 * scores[(row, 0)] + 5.0);
    let labels = [vec!["a"; 1_500], vec!["b"; 500]].concat();
    let svg = Scatter::new(&model, &scores).unwrap().labels(&labels).unwrap().to_svg();
    let outlines = elements(&svg, "polygon", |polygon| {
        let numbers = polygon.attribute("points").unwrap().split([' ', ',']).flat_map(str::parse::<f64>);
        Vec::from_iter(numbers).as_chunks::<2>().0.to_vec()
    });
    let is_inside = |[x, y]: [f64; 2]| {
        let sides =
            outlines[0].array_windows().map(|[a, b]| (b[0] - a[0]) * (y - a[1]) > (b[1] - a[1]) * (x - a[0]));
        sides.collect::<std::collections::HashSet<_>>().len() == 1
    };
    let inside =
        markers(&svg).into_iter().filter(|(at, title)| title.ends_with("(a)") && is_inside(*at)).count();
    assert!(outlines.len() == 2 && (1_400..1_450).contains(&inside), "{inside}");
}

#[test]
fn numbers_get_a_scale_unless_they_are_codes() {
    let (_, model, scores) = fitted(300, 2, 2);
    let drawn = |label: fn(usize) -> String| {
        Scatter::new(&model, &scores).unwrap().labels(&Vec::from_iter((0..300).map(label))).unwrap().to_svg()
    };
    let scale = drawn(|row| if row == 7 { String::new() } else { (7_000 + row).to_string() });
    assert!(!scale.contains("<polygon") && !scale.contains("others"));
    assert!(texts(&scale).contains(&"7200".into()) && texts(&scale).contains(&"(no value)".into()));
    assert!(titles(&scale).contains(&"row 299 (7299.0)".into()));
    assert_eq!(drawn(|row| (row % 3).to_string()).matches("<polygon").count(), 3);
}

#[test]
fn outliers_are_named_and_other_rows_are_not() {
    let ((mut x, model, _), names) = (fitted(200, 5, 2), numbered("sample ", 200));
    x[(17, 0)] += 100.0;
    let (scores, statistics) = (model.transform(&x).unwrap(), model.row_statistics(&x).unwrap());
    let scatter = Scatter::new(&model, &scores).unwrap().names(&names).unwrap();
    let svg = scatter.outliers(&statistics, model.limits(0.99999).unwrap()).unwrap();
    assert_eq!(Vec::from_iter(texts(&svg).into_iter().filter(|text| names.contains(text))), ["sample 17"]);
    assert!(texts(&svg).contains(&"limit of Q".into()) && titles(&svg).len() == 200);
}

#[test]
fn a_feature_as_a_supplementary_variable_has_its_own_correlations() {
    let (x, model, scores) = fitted(100, 4, 3);
    let variable = Supplementary::of("again", x.column(2).as_slice(), &scores).unwrap();
    approx::assert_abs_diff_eq!(
        variable.correlations()[..],
        model.correlations().row(2).transpose().as_slice(),
        epsilon = 1e-12
    );
    let names = numbered("x", 4);
    let circle = Features::new(&model, &names).unwrap().supplementary(&variable).unwrap().circle();
    assert!(["again", "x3", "supplementary"].iter().all(|&text| texts(&circle).contains(&text.into())));
}

#[test]
fn spectra_are_told_from_other_features() {
    let (noise, rough, _) = fitted(30, 40, 3);
    let smooth = DMatrix::from_fn(30, 40, |i, j| noise[(i, 0)] * (j as f64 / 8.0).sin() + noise[(i, 1)]);
    let smooth = Pca::new(2).scaling(crate::Scaling::Center).fit(&smooth).unwrap();
    let named = |name: fn(usize) -> String| Vec::from_iter((0..40).map(name));
    let are_ordered = |model, names: &[String]| Features::new(model, names).unwrap().are_ordered();
    assert!(
        are_ordered(&smooth, &numbered("V", 40))
            && are_ordered(&rough, &named(|j| (900 + 2 * j).to_string()))
    );
    assert!(!are_ordered(&rough, &numbered("V", 40)) && !are_ordered(&rough, &numbered("", 40)));
    assert!(!are_ordered(&rough, &named(|j| (100 + j * j).to_string())));
    let wavenumbers = named(|j| format!("X{}.5 cm-1", 4_000 - 50 * j));
    let curves = Features::new(&smooth, &wavenumbers).unwrap().curves();
    assert!(curves.matches("<polyline").count() == 2 && texts(&curves).contains(&"3000".into()));
}

#[test]
fn long_names_keep_both_ends_and_clusters_can_be_groups() {
    let (_, model, scores) = fitted(64, 2, 2);
    let (names, clusters) =
        (numbered("a long name that all the samples share, number ", 64), numbered("", 64));
    let scatter = Scatter::new(&model, &scores).unwrap();
    let numbers = Vec::from_iter(1_000..1_064);
    assert!(titles(&scatter.clone().row_numbers(&numbers).unwrap().to_svg()).contains(&"row 1063".into()));
    let texts = texts(&scatter.names(&names).unwrap().groups(&clusters).unwrap().to_svg());
    assert!(texts.iter().any(|text| text.starts_with("a long name …") && text.contains(", number ")));
    assert!(texts.contains(&"51 others".into()));
}
