//! Parquet files.

use std::sync::Arc;

use parquet::{
    basic::Compression,
    data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int32Type, Int64Type},
    file::{
        metadata::KeyValue,
        properties::WriterProperties,
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::parser::parse_message_type,
};
use serde_json::json;
use wgpca::nalgebra::{self, DMatrix, dmatrix};

use crate::folder::*;

type Group<'a> = SerializedRowGroupWriter<'a, Vec<u8>>;

/// Two row groups of the same rows.
fn parquet(fields: &str, compression: Compression, write: impl Fn(&mut Group<'_>)) -> Vec<u8> {
    let schema = Arc::new(parse_message_type(&format!("message table {{ {fields} }}")).unwrap());
    let pandas = KeyValue::new("pandas".into(), r#"{"index_columns": ["patient"]}"#.to_owned());
    let properties = WriterProperties::builder().set_compression(compression);
    let properties = Arc::new(properties.set_key_value_metadata(Some(vec![pandas])).build());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, properties).unwrap();
    for _ in 0..2 {
        let mut group = writer.next_row_group().unwrap();
        write(&mut group);
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn column<D: DataType>(group: &mut Group<'_>, values: &[D::T], levels: [Option<&[i16]>; 2]) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<D>().write_batch(values, levels[0], levels[1]).unwrap();
    column.close().unwrap();
}

fn twice(x: DMatrix<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(2 * x.nrows(), x.ncols(), |row, column| x[(row % x.nrows(), column)])
}

fn scalars(compression: Compression) -> Vec<u8> {
    let fields = "optional binary kind (UTF8); required int32 day (DATE); required double a;
                  optional int64 b; required int32 price (DECIMAL(5,2));";
    parquet(fields, compression, |group| {
        column::<ByteArrayType>(group, &["x", "y", "x"].map(ByteArray::from), [Some(&[1, 0, 1, 1]), None]);
        column::<Int32Type>(group, &[0, 1, 2, 3], [None; 2]);
        column::<DoubleType>(group, &[1.5, 2.0, 7.0, 4.0], [None; 2]);
        column::<Int64Type>(group, &[3, -1, 8], [Some(&[1, 1, 0, 1]), None]);
        column::<Int32Type>(group, &[150, 275, 0, -20], [None; 2]);
    })
}

fn lists(values: &[f32], definitions: &[i16], repetitions: &[i16]) -> Folder {
    let fields =
        "required int64 id; optional group vector (LIST) { repeated group list { optional float element; } }";
    let file = parquet(fields, Compression::SNAPPY, |group| {
        column::<Int64Type>(group, &[10, 11, 12], [None; 2]);
        column::<FloatType>(group, values, [Some(definitions), Some(repetitions)]);
    });
    Folder::new().with("t.parquet", file)
}

#[test]
fn columns_are_read_under_each_codec() {
    let (zstd, gzip) = (Compression::ZSTD(Default::default()), Compression::GZIP(Default::default()));
    for compression in [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::LZ4_RAW, zstd, gzip] {
        let folder = Folder::new().with("t.parquet", scalars(compression));
        let json = folder.json("fit t.parquet --missing drop --scores s.csv");
        assert_fits(&json, &twice(dmatrix![1.5, 3.0, 1.5; 2.0, -1.0, 2.75; 4.0, 8.0, -0.2]), 1e-12);
        assert_eq!(json["feature_names"], json!(["a", "b", "price"]));
        let scores = folder.read("s.csv");
        assert!(scores.contains("\n,1970-01-02,") && scores.contains("\ny,1970-01-03,,,\n"), "{scores}");
        folder.refuses("fit t.parquet", &["row 3, column 4 (`b`)", "missing"]);
    }
}

#[test]
fn a_list_column_holds_the_features() {
    let folder = lists(&[1.0, 2.0, 4.0, 3.0, 9.0, 1.0], &[3; 6], &[0, 1, 0, 1, 0, 1]);
    let json = folder.json("fit t.parquet --scores s.csv");
    assert_fits(&json, &twice(dmatrix![1.0, 2.0; 4.0, 3.0; 9.0, 1.0]), 1e-5);
    assert_eq!(json["feature_names"], json!(["vector[0]", "vector[1]"]));
    assert!(folder.read("s.csv").starts_with("id,PC1,PC2\n10,"));

    let first_is_null = lists(&[4.0, 3.0, 9.0, 1.0], &[0, 3, 3, 3, 3], &[0, 0, 1, 0, 1]);
    assert_fits(
        &first_is_null.json("fit t.parquet --missing drop"),
        &twice(dmatrix![4.0, 3.0; 9.0, 1.0]),
        1e-5,
    );
    lists(&[1.0; 6], &[3; 6], &[0, 1, 0, 0, 1, 1]).refuses("fit t.parquet", &["row 2", "1 numbers"]);
}

#[test]
fn a_list_beside_numbers_is_asked_about() {
    let fields =
        "required double a; required boolean ok; required group at (LIST) { repeated double element; }";
    let file = parquet(fields, Compression::SNAPPY, |group| {
        column::<DoubleType>(group, &[1.5, 4.0], [None; 2]);
        column::<BoolType>(group, &[true, false], [None; 2]);
        column::<DoubleType>(group, &[1.0, 2.0, 9.0, 3.0], [Some(&[1; 4]), Some(&[0, 1, 0, 1])]);
    });
    let folder = Folder::new().with("t.parquet", file);
    folder.asks("fit t.parquet", "--drop at", &twice(dmatrix![1.5; 4.0]));
    folder.asks("fit t.parquet", "--feature at", &twice(dmatrix![1.0, 2.0; 9.0, 3.0]));
    assert_fits(
        &folder.json("fit t.parquet --drop at --feature ok"),
        &twice(dmatrix![1.5, 1.0; 4.0, 0.0]),
        1e-12,
    );
    for flags in ["--drop at", "--feature at"] {
        folder.printed(&format!("fit t.parquet {flags} -o m.st"));
        assert_eq!(folder.printed("transform m.st t.parquet").lines().count(), 5);
    }
}

#[test]
fn a_schema_past_the_limit_of_nesting_is_refused() {
    let nested = |depth: usize| {
        let fields = "required group g { ".repeat(depth - 1) + "required double a; " + &"}".repeat(depth - 1);
        parquet(&fields, Compression::SNAPPY, |group| column::<DoubleType>(group, &[1.0, 4.0], [None; 2]))
    };
    assert_eq!(Folder::new().with("t", nested(100)).json("fit t")["mean"], json!([2.5]));
    Folder::new().with("t", nested(101)).refuses("fit t", &["limit of 100"]);

    // The writer cannot go this deep: a version, and a list of 2¹⁷ groups that each have one child.
    let groups = b"\x35\x00\x18\x01g\x15\x02\x00".repeat(1 << 17);
    let footer = [b"\x15\x02\x19\xfc\x80\x80\x08", &groups[..]].concat();
    let file = [b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat();
    Folder::new().with("t", file).refuses("fit t", &["limit of 100"]);
}

#[test]
fn damaged_parquet_never_crashes() {
    let (whole, mut rng) = (scalars(Compression::UNCOMPRESSED), fastrand::Rng::with_seed(1));
    Folder::new().with("t.parquet", &whole[..whole.len() - 9]).refuses("fit t.parquet", &["cut short"]);
    for _ in 0..150 {
        let mut file = whole.clone();
        file[rng.usize(..whole.len())] = rng.u8(..);
        let output = Folder::new().run("fit - --missing drop --scores -", &file);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(matches!(output.status.code(), Some(0 | 1)) && !message.contains("panic"), "{message}");
    }
}

#[test]
fn a_pandas_index_and_a_column_of_nulls_are_no_features() {
    let fields = "required double a; optional double blank; required int64 patient;";
    let file = parquet(fields, Compression::SNAPPY, |group| {
        column::<DoubleType>(group, &[1.5, 2.0], [None; 2]);
        column::<DoubleType>(group, &[], [Some(&[0, 0]), None]);
        column::<Int64Type>(group, &[11, 19], [None; 2]);
    });
    let folder = Folder::new().with("t.parquet", file);
    assert_eq!(folder.json("fit t.parquet --scores s.csv")["feature_names"], json!(["a"]));
    assert!(folder.read("s.csv").starts_with("patient,PC1\n11,"));
}
