//! Rows that are written as Parquet.

use std::fs::{self, File};

use parquet::{
    basic::Type,
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
};

use crate::{arrays::npy, folder::*};

fn open(folder: &Folder, name: &str) -> SerializedFileReader<File> {
    SerializedFileReader::new(File::open(folder.path(name)).unwrap()).unwrap()
}

fn columns(folder: &Folder, name: &str) -> (Vec<String>, Vec<Type>) {
    let schema = open(folder, name).metadata().file_metadata().schema_descr_ptr();
    schema.columns().iter().map(|column| (column.name().to_owned(), column.physical_type())).unzip()
}

/// The file must hold just what this CSV does.
#[track_caller]
fn assert_holds(folder: &Folder, name: &str, csv: &str) {
    let (header, lines) = csv.split_once('\n').unwrap();
    assert_eq!(columns(folder, name).0.join(","), header);
    let rows = Vec::from_iter(open(folder, name).into_iter().map(Result::unwrap));
    assert_eq!(rows.len(), lines.lines().count());
    for (row, line) in rows.iter().zip(lines.lines()) {
        for ((_, field), cell) in row.get_column_iter().zip(line.split(',')) {
            match field {
                Field::Null => assert_eq!(cell, ""),
                Field::Str(text) => assert_eq!(text, cell),
                Field::Float(number) => assert_eq!(Ok(*number), cell.parse()),
                field => assert_eq!(*field, Field::Double(cell.parse().unwrap())),
            }
        }
    }
}

#[test]
fn each_command_writes_what_it_writes_as_csv() {
    let folder = Folder::new().with("t.csv", format!("{SAMPLE},1.7,60,10\nFay,1.6,,20\n"));
    folder.printed("fit t.csv -k 2 --missing drop -o m.st --scores fit.PARQUET");
    assert_holds(&folder, "fit.PARQUET", &folder.printed("transform m.st t.csv"));
    for command in ["transform", "reconstruct", "check"] {
        folder.printed(&format!("{command} m.st t.csv -o {command}.parquet"));
        let csv = folder.printed(&format!("{command} m.st t.csv -o -"));
        assert_holds(&folder, &format!("{command}.parquet"), &csv);
    }
    assert_eq!(columns(&folder, "fit.PARQUET").1, [Type::BYTE_ARRAY, Type::DOUBLE, Type::DOUBLE]);
}

#[test]
fn single_precision_stays_single() {
    let array = npy("<f4", &[5, 3], npyz::Order::Fortran, sample().iter().map(|&value| value as f32));
    let folder = Folder::new().with("t.npy", array);
    folder.printed("fit t.npy -o m.st --scores s.parquet");
    assert_eq!(columns(&folder, "s.parquet").1, [Type::FLOAT; 3]);
    assert_holds(&folder, "s.parquet", &folder.printed("transform m.st t.npy"));
}

#[test]
fn many_row_groups_are_read_back() {
    let rows = (0..12_000).map(|row| format!("{row:x>2000},{},{}\n", row % 7, row % 11));
    let folder = Folder::new().with("t.csv", format!("id,a,b\n{}", String::from_iter(rows)));
    let csv = folder.printed("fit t.csv -o m.st --scores -");
    folder.printed("transform m.st t.csv -o s.parquet");
    assert!(open(&folder, "s.parquet").num_row_groups() > 1);
    assert_holds(&folder, "s.parquet", &csv);
    assert_close(&floats(&folder.json("fit s.parquet")["scale"]), &[1.0, 1.0], 1e-2);
}

#[test]
fn names_are_distinct_and_texts_are_utf8() {
    let folder = Folder::new().with("t.csv", b"PC1,a,b\ncaf\xe9,1,5\n=A1,4,2\nz,2,2\n");
    folder.printed("fit t.csv -k 1 --scores s.parquet");
    assert_eq!(columns(&folder, "s.parquet").0, ["PC1 (2)", "PC1"]);
    let label = |row: parquet::record::Row| row.into_columns().remove(0).1;
    let labels = Vec::from_iter(open(&folder, "s.parquet").into_iter().map(Result::unwrap).map(label));
    assert_eq!(labels[..2], [Field::Str("caf\\xe9".into()), Field::Str("=A1".into())]);
}

#[test]
fn only_an_earlier_output_of_the_same_kind_is_replaced() {
    let folder = Folder::new().with("t.csv", SAMPLE).with("s1.parquet", "").with("bad.csv", "a,b\n1,2\n");
    for _ in 0..2 {
        folder.printed("fit t.csv -o m.st --scores s1.parquet");
        folder.printed("reconstruct m.st t.csv -o r.parquet");
    }
    let scores = fs::read(folder.path("s1.parquet")).unwrap();
    let mut foreign = scores.clone();
    let writer = memchr::memmem::find(&scores, b"wgpca version").unwrap();
    foreign[writer..writer + 5].copy_from_slice(b"other");
    let folder = folder.with("s2.parquet", &scores).with("foreign.parquet", foreign);
    let folder = folder.with("cut.parquet", &scores[..scores.len() - 9]);
    for arguments in [
        "reconstruct m.st t.csv -o s1.parquet",
        "transform m.st t.csv -o r.parquet",
        "transform m.st t.csv -o foreign.parquet",
        "transform m.st t.csv -o cut.parquet",
        "fit --scores s1.parquet s2.parquet",
    ] {
        folder.refuses(arguments, &["--force"]);
    }
    folder.refuses("fit t.csv -o s1.parquet", &["--scores"]);
    folder.refuses("transform m.st t.csv bad.csv -o s1.parquet", &["lacks"]);
    assert_eq!(fs::read(folder.path("s1.parquet")).unwrap(), scores);
}
