//! Tables of several batches, windows and pieces.

use std::fmt::Write;

use npyz::Order;
use wgpca::{Missing, Pca, nalgebra::DMatrix};

use crate::{arrays::npy, folder::*};

const ROWS: usize = 150_000;

fn values() -> DMatrix<f64> {
    let mut rng = fastrand::Rng::with_seed(1);
    DMatrix::from_fn(ROWS, 8, |row, column| {
        f64::from(rng.i32(0..1 << 16)) / 8.0 + (row % 1_000 * column) as f64
    })
}

fn csv(x: &DMatrix<f64>, label: impl Fn(usize) -> &'static str) -> String {
    let mut text = "label,a,b,c,d,e,f,g,h\r\n".to_owned();
    for (row, values) in x.row_iter().enumerate() {
        text += label(row);
        values.iter().for_each(|value| write!(text, ",{value}").unwrap());
        text += "\r\n";
    }
    text
}

#[test]
fn a_stream_gives_the_whole_table_s_answer() {
    let x = values();
    let totals: String = x.row_sum().iter().map(|sum| format!(",{sum}")).collect();
    let text = csv(&x, |_| "plain") + "Total" + &totals;
    let folder = Folder::new().with("t.csv", &text);
    assert_fits(&folder.json("fit t.csv"), &x, 1e-12);
    assert_fits(&serde_json::from_str(&folder.piped("fit --json", text.as_bytes())).unwrap(), &x, 1e-12);
    let scores = folder.piped("fit - -k 2 --scores -", text.as_bytes());
    assert_close(numbers(&scores, 1).as_slice(), Pca::new(2).fit_transform(&x).unwrap().1.as_slice(), 1e-10);
}

#[test]
fn a_last_row_that_sums_the_others_or_is_called_max_is_asked_about() {
    let x = values();
    let sums: String = x.row_sum().iter().map(|sum| format!(",{sum}")).collect();
    for last in [format!("plain{sums}"), "Max,1,2,3,4,5,6,7,8".into()] {
        let folder = Folder::new().with("t.csv", csv(&x, |_| "plain") + &last);
        folder.refuses("fit t.csv", &["line 150002", "--totals yes"]);
        assert_fits(&folder.json("fit t.csv --totals yes"), &x, 1e-12);
    }
}

#[test]
fn a_first_row_is_no_total_for_its_size_alone() {
    let (x, first) = (values(), |cells: &str| format!("h\r\nfirst{cells}\r\n"));
    let with_first =
        |cells: &str| Folder::new().with("t.csv", csv(&x, |_| "plain").replace("h\r\n", &first(cells)));
    let huge = with_first(&",1e15".repeat(8));
    assert_eq!(huge.json("fit t.csv --totals yes --all-samples")["n_rows"], ROWS + 1);

    let sums = with_first(&String::from_iter(x.row_sum().iter().map(|sum| format!(",{sum}"))));
    sums.asks("fit t.csv", "--skip-lines 2", &x);
    sums.asks("fit t.csv --totals yes --all-samples", "--skip-lines 2", &x);
}

#[test]
fn skipped_lines_keep_the_numbers_of_the_others() {
    let (x, remarks) = (values(), "% a long preamble\r\n".repeat(20_000));
    let text = remarks + &csv(&x, |row| if row < ROWS / 2 { "plain" } else { "% later" });
    let folder = Folder::new().with("t.csv", &text).with("bad.csv", text + "late,1,2,3,4,5,6,7,oops");
    for flags in ["--comment %", "--skip-lines 1-20000,95002-"] {
        assert_fits(&folder.json(&format!("fit t.csv {flags}")), &x.rows(0, ROWS / 2).into_owned(), 1e-12);
    }
    folder.refuses("fit bad.csv --comment %", &["line 170002, column 9"]);
}

#[test]
fn line_breaks_in_quotes_mislead_no_thread() {
    let x = values();
    // Its inner lines look like samples.
    let text = csv(&x, |row| if row % 3 == 0 { "\"x\n,1,2,3,4,5,6,7,8\n\"" } else { "plain" });
    assert_fits(&Folder::new().with("t.csv", &text).json("fit t.csv"), &x, 1e-12);
    let line = format!("line {}, column 9", text.lines().count() + 1);
    Folder::new().with("t.csv", text + "late,1,2,3,4,5,6,7,oops").refuses("fit t.csv", &[&line]);
}

#[test]
fn a_column_that_starts_late_is_a_feature() {
    let mut x = values();
    x.view_mut((0, 3), (ROWS / 2, 1)).fill(f64::NAN);
    let folder = Folder::new()
        .with("t.csv", csv(&x, |_| "plain").replace("NaN", ""))
        .with("t.npy", npy("<f8", &[ROWS as u64, 8], Order::Fortran, x.iter().copied()));
    folder.refuses("fit t.csv", &["line 2, column 5 (`d`)", "missing"]);
    for file in ["t.csv", "t.npy"] {
        let json = folder.json(&format!("fit {file} --missing drop"));
        assert_fits(&json, &x.rows(ROWS / 2, ROWS / 2).into_owned(), 1e-12);
        assert!(json["left_out"].to_string().contains("and 74980 more"));
        let variances = floats(&folder.json(&format!("fit {file} --missing mean"))["explained_variance"]);
        assert_close(
            &variances,
            Pca::default().missing(Missing::Mean).fit(&x).unwrap().explained_variance(),
            1e-10,
        );
    }
}

#[test]
fn an_empty_cell_at_the_end_of_a_window_is_kept() {
    let rows = (1 << 23) / 10;
    let text = "1.000000\n\n".repeat(rows + 100) + "3\n";
    let json =
        Folder::new().with("t.csv", format!("x\n\n\n\n\n\n\n\n\n{text}")).json("fit t.csv --missing mean");
    assert_eq!(json["n_rows"], 8 + 2 * (rows + 100) + 1);
}

#[test]
fn a_wide_table_is_fitted_whole() {
    let x = values().rows(0, 40_000).transpose();
    let line = |row: usize| Vec::from_iter(x.row(row).iter().map(f64::to_string)).join(" ") + "\n";
    let json = Folder::new().with("t.txt", (0..8).map(line).collect::<String>()).json("fit t.txt");
    assert_fits(&json, &x, 1e-12);
    assert_eq!(json["route"], "gram");
}

#[test]
fn a_large_transposed_table_goes_through_a_temporary_file() {
    let mut rng = fastrand::Rng::with_seed(2);
    let x = DMatrix::from_fn(60, 300_000, |row, column| {
        f64::from(rng.u8(..5) + u8::from(row < 20 && column % 2 == 0) * 4)
    });
    let mut text = String::from_iter((0..60).map(|sample| format!("s{sample},"))) + "Total\n";
    for feature in x.column_iter() {
        feature.iter().for_each(|&value| text.extend([char::from(b'0' + value as u8), ',']));
        writeln!(text, "{}", feature.sum()).unwrap();
    }
    let scores = Folder::new().piped("fit - --transpose -k 1 --scores -", text.as_bytes());
    assert_close(numbers(&scores, 1).as_slice(), Pca::new(1).fit_transform(&x).unwrap().1.as_slice(), 1e-8);
}

#[test]
fn input_past_a_limit_is_refused() {
    Folder::new().with("t.csv", "1,".repeat(5_000_001)).refuses("fit t.csv", &["limit of 5000000"]);
    let mut endless = SAMPLE.as_bytes().repeat(5_000);
    endless.resize(endless.len() + (140 << 20), b'x');
    for text in [&endless[..], &endless[endless.len() - (140 << 20)..]] {
        let message = String::from_utf8(Folder::new().run("fit", text).stderr).unwrap();
        assert!(message.contains("longer than the limit of 128 MiB"), "{message}");
    }
}

fn noise_npy(rows: usize, columns: usize, is_hole: impl Fn(usize) -> bool) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut value = |at: usize| if is_hole(at) { f32::NAN } else { rng.f32() + (at / columns % 7) as f32 };
    npy("<f4", &[rows as u64, columns as u64], Order::C, (0..rows * columns).map(&mut value))
}

#[test]
fn a_summary_alone_needs_only_the_first_components() {
    let folder = Folder::new().with("x.npy", noise_npy(120, 300, |_| false));
    assert!(folder.printed("fit x.npy").contains("50 components"));
    assert!(folder.printed("fit x.npy -o model").contains("120 components"));
}

#[test]
fn a_few_holes_leave_a_mapped_table_its_quickest_route() {
    let folder = Folder::new().with("x.npy", noise_npy(1_300, 1_200, |at| at % 500_000 == 1));
    let fit = folder.json("fit x.npy -k 1 --missing drop");
    assert_eq!((&fit["route"], &fit["n_rows"]), (&"matrix-free".into(), &1_296.into()));
}
