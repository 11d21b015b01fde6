//! .npy and Matrix Market files.

use npyz::{NpyFile, Order, WriteOptions, WriterBuilder};
use wgpca::{
    Pca, f16,
    nalgebra::{self, DMatrix, dmatrix},
};

use crate::folder::*;

pub fn counts() -> DMatrix<f64> {
    dmatrix![1.0, 0.0, 3.0; 0.0, 7.0, 2.0; 5.0, 1.0, 0.0; 2.0, 0.0, 9.0]
}

pub fn npy<T: npyz::Serialize>(
    dtype: &str,
    shape: &[u64],
    order: Order,
    values: impl IntoIterator<Item = T>,
) -> Vec<u8> {
    let (mut file, dtype) = (Vec::new(), npyz::DType::Plain(dtype.parse().unwrap()));
    let mut writer =
        WriteOptions::new().dtype(dtype).shape(shape).order(order).writer(&mut file).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
    file
}

fn counts_as<T: npyz::Serialize>(dtype: &str, convert: fn(f64) -> T) -> [Vec<u8>; 2] {
    [(Order::C, counts().transpose()), (Order::Fortran, counts())]
        .map(|(order, x)| npy(dtype, &[4, 3], order, x.iter().copied().map(convert)))
}

#[test]
fn every_type_is_read_in_either_order() {
    let mut halves = counts_as("<u2", |value| f16::from_f64(value).to_bits());
    for file in &mut halves {
        let at = file.windows(2).position(|pair| pair == b"u2").unwrap();
        file[at] = b'f';
    }
    let files = [
        counts_as("<f8", |value| value),
        counts_as(">f8", |value| value),
        counts_as("<f4", |value| value as f32),
        halves,
        counts_as("|u1", |value| value as u8),
        counts_as("|i1", |value| value as i8),
        counts_as("<u2", |value| value as u16),
        counts_as("<i2", |value| value as i16),
        counts_as(">i2", |value| value as i16),
        counts_as("<i4", |value| value as i32),
        counts_as("<u4", |value| value as u32),
        counts_as("<i8", |value| value as i64),
        counts_as("<u8", |value| value as u64),
    ];
    for file in files.as_flattened() {
        let folder = Folder::new().with("x.npy", file);
        assert_fits(&folder.json("fit x.npy"), &counts(), 1e-5);
        assert_fits(&folder.json("fit x.npy --transpose"), &counts().transpose(), 1e-5);
        assert_fits(&folder.json("fit x.npy --label 2"), &counts().remove_column(1), 1e-12);
    }
}

#[test]
fn scores_are_written_in_the_type_that_was_computed() {
    let [single, double] = [counts_as("<f4", |value| value as f32), counts_as("<f8", |value| value)];
    let folder = Folder::new().with("single.npy", &single[1]).with("double.npy", &double[0]);
    let expected = Pca::new(2).fit_transform(&counts()).unwrap().1.transpose();
    let written = |arguments: &str| {
        folder.piped(&format!("fit {arguments} -k 2 --scores s.npy"), &double[0]);
        NpyFile::new(std::fs::File::open(folder.path("s.npy")).unwrap()).unwrap()
    };
    let scores: Vec<f32> = written("single.npy").into_vec().unwrap();
    assert_close(&Vec::from_iter(scores.into_iter().map(f64::from)), expected.as_slice(), 1e-5);
    assert_close(&written("-").into_vec().unwrap(), expected.as_slice(), 1e-12);
    let mixed = written("single.npy double.npy");
    assert_eq!(mixed.shape(), [8, 2]);
    assert_close(&mixed.into_vec().unwrap(), &expected.as_slice().repeat(2), 1e-12);
}

#[test]
fn images_are_flattened_and_bad_arrays_refused() {
    let values = || counts().transpose().as_slice().to_vec();
    let whole = npy("<f8", &[4, 1, 3], Order::C, values());
    let folder = Folder::new()
        .with("images.npy", &whole)
        .with("cut.npy", &whole[..whole.len() - 1])
        .with("header.npy", &whole[..20])
        .with("empty.npy", npy::<f64>("<f8", &[0, 3], Order::C, []))
        .with("text.npy", npy("<U1", &[2], Order::C, ["a", "b"]))
        .with("hole.npy", npy("<f8", &[2, 2], Order::C, [1.0, 2.0, f64::NAN, 3.0]));
    assert_fits(&folder.json("fit images.npy"), &counts(), 1e-12);
    folder.refuses("fit cut.npy", &["cut.npy", "cut short"]);
    folder.refuses("fit header.npy", &["header"]);
    folder.refuses("fit empty.npy", &["no rows"]);
    folder.refuses("fit text.npy", &["<U1"]);
    folder.refuses("fit hole.npy", &["hole.npy: row 2, column 1", "--missing"]);
}

#[test]
fn a_header_that_would_stall_or_overflow_its_parser_is_refused() {
    let huge = "'<f8', 'fortran_order': False, 'shape': (9999999999999, 9999999999999)";
    for (fields, message) in [(&*"{".repeat(60), "damaged"), (&"[".repeat(60), "records"), (huge, "damaged")]
    {
        let header = format!("{{'descr': {fields}}}\n");
        let file = [&b"\x93NUMPY\x01\x00"[..], &[header.len() as u8, 0], header.as_bytes()].concat();
        Folder::new().with("x.npy", file).refuses("fit x.npy", &[message]);
    }
}

/// Out of order, and with one value in two parts.
pub const COORDINATES: &str = "%%MatrixMarket matrix coordinate integer general
% a remark

4 3 9
4 3 9
1 1 1
3 1 5
4 1 2
2 2 3
3 2 1
1 3 3
2 3 2
2 2 4
";

#[test]
fn matrix_market_comes_in_several_forms() {
    let array: String = counts().iter().map(|value| format!("{value}\n")).collect();
    let folder = Folder::new()
        .with("a.mtx", COORDINATES)
        .with("b.mtx", format!("%%MatrixMarket matrix array real general\n4 3\n{array}"))
        .with(
            "c.mtx",
            "%%MatrixMarket matrix coordinate pattern symmetric\r\n3 3 3\r\n1 1\r\n2 1\r\n3 2\r\n",
        );
    for file in ["a.mtx", "b.mtx"] {
        assert_fits(&folder.json(&format!("fit {file}")), &counts(), 1e-12);
        assert_fits(&folder.json(&format!("fit {file} --transpose")), &counts().transpose(), 1e-12);
        assert_fits(&folder.json(&format!("fit {file} --drop 1")), &counts().remove_column(0), 1e-12);
    }
    assert_fits(&folder.json("fit c.mtx"), &dmatrix![1.0, 1.0, 0.0; 1.0, 0.0, 1.0; 0.0, 1.0, 0.0], 1e-12);
    let twice = DMatrix::from_fn(8, 3, |row, column| counts()[(row % 4, column)]);
    assert_fits(&folder.json("fit a.mtx a.mtx"), &twice, 1e-12);
    assert_fits(&folder.json("fit a.mtx b.mtx"), &twice, 1e-12);
}

#[test]
fn bad_matrix_market_is_refused() {
    let faults = [
        ("4 3 9\n4", "4 3 10\n4", "9 entries"),
        ("3 1 5", "5 1 5", "line 7: 5 is no index"),
        ("3 1 5", "3 0 5", "line 7: 0 is no index"),
        ("3 1 5", "3 1 x", "line 7"),
        ("3 1 5", "3 1 nan", "row 3, column 1"),
        ("integer", "complex", "only real"),
        ("4 3 9\n4", "4 99999999999 9\n4", "limit"),
        ("4 3 9\n4", "99999999999 3 9\n4", "limit"),
    ];
    for (good, bad, message) in faults {
        Folder::new().with("x.mtx", COORDINATES.replacen(good, bad, 1)).refuses("fit x.mtx", &[message]);
    }
}

#[test]
fn a_long_id_keeps_its_digits() {
    let file = npy("<i8", &[2, 2], Order::C, [(1_i64 << 60) + 1, 1, (1 << 60) + 2, 4]);
    let scores = Folder::new().with("t.npy", file).printed("fit t.npy --id 1 --scores -");
    assert!(scores.contains("\n1152921504606846977,"), "{scores}");
}
