//! Compressed input.

use std::io::Write;

use serde_json::json;

use crate::{
    arrays::{COORDINATES, counts},
    folder::*,
};

type Pack = fn(&str) -> Vec<u8>;

const CODECS: [(&str, Pack); 2] = [("gz", gzip), ("zst", zstandard)];

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstandard(text: &str) -> Vec<u8> {
    zstd::encode_all(text.as_bytes(), 1).unwrap()
}

#[test]
fn packed_text_is_read_from_a_file_or_a_pipe() {
    let scores = Folder::new().piped("fit --scores -", SAMPLE.as_bytes());
    for (_, pack) in CODECS {
        // In two members, as `bgzip` and `cat` leave it.
        let file = [pack(&SAMPLE[..60]), pack(&SAMPLE[60..])].concat();
        let folder = Folder::new().with("t", &file).with("cut", &file[..file.len() - 5]);
        assert_eq!(folder.printed("fit t --scores -"), scores);
        assert_eq!(folder.piped("fit --scores -", &file), scores);
        folder.refuses("fit cut", &["cut short"]);
    }
}

#[test]
fn a_packed_matrix_has_its_packed_names() {
    for (extension, pack) in CODECS {
        let folder = Folder::new()
            .with(&format!("matrix.mtx.{extension}"), pack(COORDINATES))
            .with(&format!("features.tsv.{extension}"), pack("E1\tA\nE2\tB\nE3\tC\nE4\tD\n"))
            .with(&format!("barcodes.tsv.{extension}"), pack("AAC\nAAG\nAAT\n"));
        let json = folder.asks(&format!("fit matrix.mtx.{extension}"), "--transpose", &counts().transpose());
        assert_eq!(json["feature_names"], json!(["A", "B", "C", "D"]));
    }
}
