//! What each command does with a table that reads well.

use serde_json::json;
use wgpca::{Keep, Missing, Model, Pca, Scaling};

use crate::folder::*;

fn fitted(flags: &str) -> Folder {
    let folder = Folder::new().with("t.csv", SAMPLE);
    folder.printed(&format!("fit t.csv -o m.safetensors {flags}"));
    folder
}

#[test]
fn wine_has_its_published_variances() {
    let json = Folder::new().with("wine.csv", WINE).json("fit wine.csv -k 3");
    assert_close(&floats(&json["explained_variance_ratio"]), &[0.361988, 0.192075, 0.111236], 2e-6);
    assert_eq!(
        (&json["n_rows"], &json["feature_names"][0], &json["backend"]),
        (&json!(178), &json!("alcohol"), &json!("cpu"))
    );
}

#[test]
fn each_option_reaches_the_library() {
    let text = WINE.replacen("14.23", "", 1);
    let (folder, x) = (Folder::new().with("wine.csv", &text), numbers(&text, 1));
    let cases = [
        ("-k 0.8 --missing drop", Pca::new(Keep::Variance(0.8)).missing(Missing::Drop)),
        ("-k kaiser --missing mean --ddof 1", Pca::new(Keep::Kaiser).missing(Missing::Mean).ddof(1)),
        ("-k 2 --missing em --whiten", Pca::new(2).missing(Missing::Em).whiten(true)),
        (
            "-k mle --missing drop --scaling center",
            Pca::new(Keep::Mle).missing(Missing::Drop).scaling(Scaling::Center),
        ),
    ];
    for (flags, pca) in cases {
        let (model, scores) = pca.fit_transform(&x).unwrap();
        let json = folder.json(&format!("fit wine.csv --scores s.csv {flags}"));
        assert_close(
            &floats(&json["components"][0]),
            model.components().row(0).transpose().as_slice(),
            1e-12,
        );
        assert_close(numbers(&folder.read("s.csv"), 1).as_slice(), scores.as_slice(), 1e-12);
    }
    assert_eq!(folder.json("fit wine.csv --missing drop --precision single")["precision"], "single");
    folder.refuses("fit wine.csv --missing em", &["-k"]);
}

#[test]
fn a_saved_model_is_the_one_that_was_printed() {
    let folder = fitted("-k 2");
    let (mut fit, info) = (folder.json("fit t.csv -k 2"), folder.json("info m.safetensors"));
    fit["left_out"] = json!([]);
    assert_eq!(fit, info);
    assert_eq!(Model::load(folder.path("m.safetensors")).unwrap().feature_names().unwrap()[2], "income");
    folder.refuses("info t.csv", &["t.csv", "another kind"]);
}

#[test]
fn transform_matches_columns_by_name() {
    let folder = fitted("-k 2")
        .with("other.csv", "INCOME;age;Height ;weight;name\n980;40;1,55;49,75;Di\n")
        .with("bare.csv", "1.55,49.75,980\n")
        .with("lacking.csv", "name,weight\nDi,49.75\n")
        .with("narrow.csv", "1.55,49.75\n");
    let expected = Pca::new(2).fit_transform(&sample()).unwrap().1.row(3).transpose();
    let scores = folder.printed("transform m.safetensors other.csv");
    assert!(scores.starts_with("name,PC1,PC2\nDi,"));
    assert_close(numbers(&scores, 1).as_slice(), expected.as_slice(), 1e-12);
    assert_close(
        numbers(&folder.printed("transform m.safetensors bare.csv"), 0).as_slice(),
        expected.as_slice(),
        1e-12,
    );
    folder.refuses("transform m.safetensors lacking.csv", &["lacks `height`, `income`"]);
    folder.refuses("transform m.safetensors narrow.csv", &["2 columns", "3 are needed"]);
}

#[test]
fn a_model_without_names_remembers_its_positions() {
    let folder = Folder::new().with("t.csv", "1,5,2\n1,3,4\n2,9,1\n").with("bare.csv", "5,2\n3,4\n9,1\n");
    let scores = folder.printed("fit t.csv --drop 1 -o m.safetensors --scores -");
    assert_eq!(folder.printed("transform m.safetensors t.csv"), scores);
    assert_eq!(folder.printed("transform m.safetensors bare.csv"), scores);
    folder.printed("fit bare.csv -o bare.safetensors");
    folder.refuses("transform bare.safetensors t.csv", &["3 columns", "--drop"]);
}

#[test]
fn all_the_components_rebuild_the_rows() {
    let folder = fitted("--whiten");
    folder.printed("reconstruct m.safetensors t.csv -o r.tsv");
    let rebuilt = folder.read("r.tsv");
    assert!(rebuilt.starts_with("name\theight\tweight\tincome\nAnn\t"));
    assert_close(numbers(&rebuilt.replace('\t', ","), 1).as_slice(), sample().as_slice(), 1e-12);
}

#[test]
fn shards_are_one_table() {
    let (top, bottom) = SAMPLE.split_at(SAMPLE.find("Di").unwrap());
    let folder = Folder::new()
        .with("top.csv", top)
        .with("bare.csv", bottom)
        .with("empty.csv", "name,height,weight,income\n")
        .with("turned.csv", "income;weight;height;name\n980;49.75;1.55;Di\n1234567;95;1.9;Ed\n")
        .with("bad.csv", bottom.replace("95", ""))
        .with("lacking.csv", "name,height,weight\nDi,1.55,49.75\n");
    assert_fits(&folder.json("fit top.csv bare.csv"), &sample(), 1e-12);
    assert_fits(&folder.json("fit empty.csv top.csv turned.csv"), &sample(), 1e-12);
    assert_eq!(
        folder.printed("fit top.csv turned.csv --scores -"),
        folder.piped("fit --scores -", SAMPLE.as_bytes())
    );
    folder.refuses("fit top.csv bad.csv", &["bad.csv: line 2, column 3"]);
    folder.refuses("fit top.csv lacking.csv", &["lacking.csv", "`income`"]);
}

#[test]
fn no_column_is_swapped_or_lost_between_shards() {
    let folder = Folder::new()
        .with("bare.csv", "1,10\n")
        .with("ab.csv", "a,b\n2,20\n")
        .with("ba.csv", "b,a\n30,3\n")
        .with("early.csv", "a,b\n4,\n6,\n");
    assert_eq!(folder.json("fit bare.csv ab.csv ba.csv")["mean"], json!([2.0, 20.0]));
    folder.refuses("fit early.csv ab.csv", &["ab.csv", "`b`", "empty in early.csv", "--drop"]);
    assert_eq!(folder.json("fit early.csv ab.csv --drop b")["mean"], json!([4.0]));
    assert_eq!(folder.json("fit ab.csv ba.csv early.csv --missing mean")["mean"], json!([3.75, 25.0]));
}

#[test]
fn check_names_the_feature_behind_an_alarm() {
    // So many columns that a plain fit would skip the discarded variances.
    let mut rng = fastrand::Rng::with_seed(1);
    let mut line = |row: usize, fault: f64| {
        let cell = |column| (row as f64).sin() + 0.1 * rng.f64() + if column == 7 { fault } else { 0.0 };
        format!("r{row},{}\n", Vec::from_iter((0..200).map(cell).map(|value| value.to_string())).join(","))
    };
    let header = format!("id,{}\n", Vec::from_iter((0..200).map(|column| format!("s{column}"))).join(","));
    let normal: String = (0..600).map(|row| line(row, 0.0)).collect();
    let new = [header.clone(), line(0, 0.0), line(1, 1.0)].concat();
    let folder = Folder::new().with("normal.csv", header + &normal).with("new.csv", new);
    folder.printed("fit normal.csv -k 1 -o m.safetensors");

    let json = folder.json("check m.safetensors new.csv --confidence 0.999 -o all.csv");
    let limits = Model::load(folder.path("m.safetensors")).unwrap().limits(0.999).unwrap();
    assert_close(
        &floats(&json!([json["t2_limit"], json["q_limit"]])),
        &[limits.hotelling_t2, limits.q_residuals],
        1e-15,
    );
    let [alarm] = &json["alarms"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!(
        json!([alarm["row"], alarm["id"], alarm["alarm"], alarm["features"][0]]),
        json!([2, "r1", "q", "s7"])
    );
    let all = folder.read("all.csv");
    assert!(
        all.starts_with("id,alarm,features,hotelling_t2,q_residual\nr0,,,") && all.contains("\nr1,q,\"s7, "),
        "{all}"
    );
    folder.refuses("check m.safetensors new.csv --confidence 99", &["between 0 and 1"]);
}
