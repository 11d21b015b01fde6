//! Columns keep their names, and are matched by them.

use serde_json::json;

use crate::{
    arrays::{COORDINATES, counts},
    folder::*,
};

/// Three rows under `header`, and the same with the two columns swapped.
fn in_both_orders(a: &[u8], b: &[u8]) -> Folder {
    Folder::new()
        .with("t.csv", [a, b",", b, b"\n1,40\n3,10\n8,70\n"].concat())
        .with("swapped.csv", [b, b",", a, b"\n40,1\n10,3\n70,8\n"].concat())
}

#[test]
fn names_that_do_not_decode_stay_apart() {
    let folder = in_both_orders(b"\xc9\xed", b"\xcc\xe5").with("utf8.csv", "体,身\n40,1\n10,3\n70,8\n");
    let scores = folder.printed("fit t.csv -o m.st --scores -");
    assert_eq!(folder.printed("transform m.st swapped.csv"), scores);
    folder.refuses("transform m.st utf8.csv", &["`\\xc9\\xed`", "--encoding"]);
    assert_eq!(folder.json("fit t.csv --encoding gbk -o m.st")["feature_names"], json!(["身", "体"]));
    assert_eq!(folder.printed("transform m.st utf8.csv"), scores);
    folder.refuses("fit t.csv --encoding utf-8", &["is not in UTF-8", "--encoding"]);

    let unmarked =
        Folder::new().with("t.csv", Vec::from_iter(SAMPLE.encode_utf16().flat_map(u16::to_le_bytes)));
    unmarked.refuses("fit t.csv", &["--encoding"]);
    assert_fits(&unmarked.json("fit t.csv --encoding utf-16le"), &sample(), 1e-12);
}

#[test]
fn numbers_as_names_are_not_matched_by_position() {
    let folder = in_both_orders(b"2.5", b"31.5");
    let scores = folder.printed("fit t.csv --header yes -o m.st --scores -");
    folder.refuses("transform m.st swapped.csv", &["--header yes"]);
    assert_eq!(folder.printed("transform m.st swapped.csv --header yes"), scores);

    let folder = in_both_orders(b"column 1", b"column 2");
    let scores = folder.printed("fit t.csv -o m.st --scores -");
    assert_eq!(folder.printed("transform m.st swapped.csv"), scores);
}

#[test]
fn a_shard_without_names_does_not_hide_the_model_s() {
    let folder = in_both_orders(b"a", b"b").with("bare.csv", "1,40\n");
    folder.printed("fit t.csv -o m.st");
    assert_eq!(
        folder.printed("transform m.st bare.csv swapped.csv"),
        folder.printed("transform m.st bare.csv t.csv")
    );
}

#[test]
fn several_lines_of_names_are_joined() {
    let folder = Folder::new()
        .with(
            "t.csv",
            "Price,Low,Low,Top,Top\nTicker,A,B,A,B\nDate,,,,\nMon,1,4,7,5\nTue,3,2,4,9\nWed,2,8,9,8\n",
        )
        .with(
            "u.csv",
            "Price,Top,Top,Low,Low\nTicker,A,B,A,B\nDate,,,,\nMon,7,5,1,4\nTue,4,9,3,2\nWed,9,8,2,8\n",
        );
    let json = folder.json("fit t.csv -k 2 -o m.st --scores s.csv");
    assert_eq!(
        json!([json["n_rows"], json["feature_names"]]),
        json!([3, ["Low A", "Low B", "Top A", "Top B"]])
    );
    assert_eq!(folder.printed("transform m.st u.csv"), folder.read("s.csv"));
}

#[test]
fn a_line_of_words_labels_transposed_samples() {
    let folder = Folder::new().with("t.csv", "Sample,a,b,c\nGroup,KO,KO,WT\nx,1,2,6\ny,4,4,1\n");
    let json = folder.json("fit t.csv --transpose --label Group -k 1 --scores s.csv");
    assert_eq!(json["mean"], json!([3.0, 3.0]));
    let starts =
        Vec::from_iter(folder.read("s.csv").lines().map(|line| line.rsplit_once(',').unwrap().0.to_owned()));
    assert_eq!(starts, ["id,Group", "a,KO", "b,KO", "c,WT"]);
}

fn tenx(genes: &str) -> Folder {
    Folder::new()
        .with("matrix.mtx", COORDINATES)
        .with("genes.tsv", genes)
        .with("barcodes.tsv", "AAC\nAAG\nAAT\n")
}

#[test]
fn genes_and_barcodes_name_a_matrix() {
    let folder = tenx("E1\tA\nE2\tB\nE3\tC\nE4\tD\n");
    let json = folder.asks("fit matrix.mtx", "--transpose", &counts().transpose());
    assert_eq!(json["feature_names"], json!(["A", "B", "C", "D"]));
    folder.asks("fit matrix.mtx", "--transpose=no", &counts());
    assert!(folder.printed("fit --transpose matrix.mtx -k 1 --scores -").starts_with("id,PC1\nAAC,"));
    tenx("E1\tA\nE2\tB\n").refuses("fit matrix.mtx --transpose", &["4 × 3", "2 genes"]);
}

#[test]
fn a_10x_folder_has_a_row_for_each_cell() {
    let folder = tenx("E1\tA\nE2\tB\nE3\tC\nE4\tD\n");
    assert_fits(&folder.json("fit . -o model"), &counts().transpose(), 1e-12);
    assert!(folder.printed("transform model .").contains("\nAAG,"));
    for input in ["matrix.mtx", "genes.tsv"] {
        folder.refuses(&format!("fit . --scores {input} --force"), &["it is an input"]);
    }
    assert_fits(&folder.json("fit . --transpose=no"), &counts(), 1e-12);
    folder
        .with("s2_matrix.mtx", COORDINATES)
        .with("s2_barcodes.tsv", "")
        .refuses("fit .", &["2 matrices", "s2_matrix.mtx"]);
}

#[test]
fn genes_that_share_a_symbol_are_matched_by_accession() {
    let folder = tenx("E1\tA\nE2\tA\nE3\tC\nE4\tD\n")
        .with("s2_matrix.mtx", "%%MatrixMarket matrix coordinate integer general\n4 1 2\n1 1 11\n2 1 4\n")
        .with("s2_features.tsv", "E2\tA\nE1\tA\nE4\tD\nE3\tC\n")
        .with("s2_barcodes.tsv", "CCC\n");
    let json = folder.json("fit matrix.mtx s2_matrix.mtx --transpose");
    assert_eq!(json["feature_names"], json!(["A (E1)", "A (E2)", "C", "D"]));
    assert_close(&floats(&json["mean"]), &[2.0, 5.0, 1.5, 2.75], 1e-15);
}
