//! A folder to run the command in, and the answers to expect of it.

use std::{
    fs,
    io::Write,
    path::PathBuf,
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use wgpca::{Keep, Pca, nalgebra::DMatrix};

pub const WINE: &str = include_str!("../../../examples/data/wine.csv");

/// Five samples, whose numbers are those of [`sample`].
pub const SAMPLE: &str = "name,height,weight,income
Ann,1.62,55.5,12500.25
Bob,1.8,81.25,-3400
Cy,1.75,70,56000.5
Di,1.55,49.75,980
Ed,1.9,95,1234567
";

pub fn sample() -> DMatrix<f64> {
    numbers(SAMPLE, 1)
}

/// The numbers under the header of plain CSV, after some columns of text.
pub fn numbers(csv: &str, texts: usize) -> DMatrix<f64> {
    let rows = csv
        .lines()
        .skip(1)
        .map(|line| line.split(',').skip(texts).map(|cell| cell.parse().unwrap_or(f64::NAN)));
    let rows: Vec<Vec<f64>> = rows.map(Iterator::collect).collect();
    DMatrix::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column])
}

pub fn floats(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|value| value.as_f64().unwrap()).collect()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let largest = expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * largest || (a.is_nan() && b.is_nan());
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_close),
        "{found:?} is not {expected:?}"
    );
}

/// Whether `fit --json` read exactly the values of `x`, as far as its model shows.
#[track_caller]
pub fn assert_fits(json: &Value, x: &DMatrix<f64>, tolerance: f64) {
    let model = Pca::new(Keep::All).fit(x).unwrap();
    assert_eq!(json["n_rows"], x.nrows(), "{json}");
    assert_close(&floats(&json["mean"]), &model.mean(), tolerance);
    assert_close(&floats(&json["scale"]), &model.scale(), tolerance);
    assert_close(&floats(&json["explained_variance"]), model.explained_variance(), tolerance);
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wgpca"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str, input: &[u8]) -> Output {
        let mut child = self.command(arguments).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input));
            child.wait_with_output().unwrap()
        })
    }

    /// What a run that must succeed prints.
    #[track_caller]
    pub fn piped(&self, arguments: &str, input: &[u8]) -> String {
        let output = self.run(arguments, input);
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn printed(&self, arguments: &str) -> String {
        self.piped(arguments, b"")
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{arguments} --json"))).unwrap()
    }

    /// The run must fail and name these flags, which must then give the values of `x`.
    #[track_caller]
    pub fn asks(&self, arguments: &str, flags: &str, x: &DMatrix<f64>) -> Value {
        self.refuses(arguments, &[flags]);
        let json = self.json(&format!("{arguments} {flags}"));
        assert_fits(&json, x, 1e-12);
        json
    }

    /// The run must fail with one line that has all these parts.
    #[track_caller]
    pub fn refuses(&self, arguments: &str, parts: &[&str]) {
        let output = self.run(arguments, b"");
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{arguments}: {message}");
        assert!(parts.iter().all(|part| message.contains(part)), "{message} lacks one of {parts:?}");
    }
}
