//! Numbers that read well but may be no data.

use wgpca::nalgebra::DMatrix;

use crate::folder::*;

/// From 100 to 132, in no order.
fn values(rows: usize, columns: usize) -> DMatrix<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    DMatrix::from_fn(rows, columns, |_, _| 100.0 + f64::from(rng.u16(..4_096)) / 128.0)
}

/// Each row of `x` after its own `start`.
fn lines(x: &DMatrix<f64>, start: impl Fn(usize) -> String) -> String {
    let cells = |row| String::from_iter(x.row(row).iter().map(|value| format!(",{value}")));
    (0..x.nrows()).map(|row| format!("{}{}\n", start(row), cells(row))).collect()
}

#[test]
fn leading_lines_far_outside_the_rest_are_asked_about() {
    let x = values(30, 3);
    let body = lines(&x, |row| format!("r{row}"));
    for (leading, flags) in
        [("code,5,2,5\n", "--skip-lines 2"), ("code,5,2,5\nlimit,900,115,800\n", "--skip-lines 2,3")]
    {
        let folder = Folder::new().with("t.csv", format!("name,a,b,c\n{leading}{body}"));
        folder.asks("fit t.csv", flags, &x);
        let rows = 30 + leading.lines().count();
        assert_eq!(folder.json("fit t.csv --all-samples -k 2 -o m.st")["n_rows"], rows);
        assert_eq!(folder.json("check m.st t.csv")["n_rows"], rows);
    }
    for text in [format!("name,a,b,c\n{body}last,5,2,5\n"), format!("name,a,b,c\nfirst,5,110,120\n{body}")] {
        assert_eq!(Folder::new().with("t.csv", text).json("fit t.csv")["n_rows"], 31);
    }
}

#[test]
fn leading_columns_far_outside_the_other_samples_are_asked_about() {
    let x = values(30, 6);
    let start = |row: usize| format!("g{row},{},{}", 9_000 + row * row, [700, 115][row % 2]);
    let folder =
        Folder::new().with("t.csv", "gene,Start,Length,a,b,c,d,e,f\n".to_owned() + &lines(&x, start));
    folder.asks("fit t.csv --transpose", "--drop Start,Length", &x.transpose());
    assert_eq!(folder.json("fit t.csv --transpose --all-samples")["n_rows"], 8);
}

#[test]
fn a_first_column_in_even_steps_is_asked_about() {
    let x = values(30, 4);
    let table = |start: &dyn Fn(usize) -> String| {
        Folder::new().with("t.csv", "t,a,b,c,d\n".to_owned() + &lines(&x, start))
    };
    for folder in
        [table(&|row| row.to_string()), table(&|row| format!("{:.2}", 4_000.0 - 1.928 * row as f64))]
    {
        folder.asks("fit t.csv", "--id t", &x);
        folder.asks("fit t.csv --transpose", "--id t", &x.transpose());
        let scores = folder.printed("fit t.csv --transpose --id t -k 1 --scores -");
        assert!(scores.starts_with("id,PC1\na,"), "{scores}");
        assert_eq!(folder.json("fit t.csv --feature t -o m.st")["feature_names"][0], "t");
        assert_eq!(folder.printed("transform m.st t.csv").lines().count(), 31);
    }
    for folder in [table(&|row| (row * row).to_string()), table(&|_| "7".into())] {
        assert_eq!(folder.json("fit t.csv")["feature_names"][0], "t");
    }
}

#[test]
fn the_flags_that_are_named_work_whatever_a_column_is_called() {
    let x = values(30, 6);
    let fit = |folder: &Folder, arguments: &str, flag: &str, column: &str| {
        folder.refuses(arguments, &[&format!("{flag} \"{column}\"")]);
        let output = folder.command(arguments).args(["--json", flag, column]).output().unwrap();
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()
    };
    let far = lines(&x, |row| format!("g{row},{}", 9_000 + row * row));
    let folder = Folder::new().with("t.csv", format!("gene,1,2,3,4,5,6,7\n{far}"));
    let json = fit(&folder, "fit t.csv --transpose --header yes", "--drop", "column 2");
    assert_fits(&json, &x.transpose(), 1e-12);

    let counted = lines(&x, |row| row.to_string());
    let folder = Folder::new().with("t.csv", format!("\"Time, s\",a,b,c,d,e,f\n{counted}"));
    assert_eq!(fit(&folder, "fit t.csv", "--feature", "column 1")["feature_names"][0], "Time, s");
    assert_fits(&fit(&folder, "fit t.csv", "--id", "column 1"), &x, 1e-12);

    let twice = lines(&x, |row| format!("{row},{}", 5 * row));
    let folder = Folder::new().with("t.csv", format!("n,t,a,b,c,d,e,f\n{twice}"));
    folder.asks("fit t.csv --id n", "--drop t", &x);
}
