//! The labelled data sets, and a classifier to try on their scores.

#![allow(dead_code, reason = "each example uses only its own data set")]

use std::error::Error;

use nalgebra::DMatrix;
use smartcore::{
    linalg::basic::matrix::DenseMatrix,
    linear::logistic_regression::{LogisticRegression, LogisticRegressionParameters},
};

/// The test rows of Raschka and Mirjalili's *Python Machine Learning*.
pub const WINE_TEST_ROWS: [usize; 54] = [
    0, 1, 3, 6, 9, 12, 19, 21, 23, 24, 36, 38, 39, 44, 45, 47, 53, 54, 59, 60, 63, 64, 70, 76, 77, 86, 90,
    94, 95, 97, 98, 100, 101, 105, 112, 115, 117, 119, 126, 131, 133, 140, 141, 144, 147, 148, 150, 152, 157,
    160, 164, 165, 166, 176,
];

pub struct Labelled {
    pub features: Vec<&'static str>,
    pub labels: Vec<&'static str>,
    pub values: DMatrix<f64>,
}

impl Labelled {
    pub fn wine() -> Self {
        Self::parse(include_str!("../data/wine.csv"))
    }

    pub fn breast_cancer() -> Self {
        Self::parse(include_str!("../data/breast_cancer.csv"))
    }

    fn parse(csv: &'static str) -> Self {
        let lines: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
        let (features, rows) = (lines[0][1..].to_vec(), &lines[1..]);
        let values =
            DMatrix::from_fn(rows.len(), features.len(), |i, j| rows[i][j + 1].parse().expect("a number"));
        Self { features, labels: rows.iter().map(|row| row[0]).collect(), values }
    }

    /// The training rows, and the test rows.
    pub fn split(&self, is_test: impl Fn(usize) -> bool) -> (Self, Self) {
        let (test, train): (Vec<usize>, Vec<usize>) = (0..self.labels.len()).partition(|&row| is_test(row));
        let select = |rows: Vec<usize>| Self {
            features: self.features.clone(),
            labels: rows.iter().map(|&row| self.labels[row]).collect(),
            values: self.values.select_rows(&rows),
        };
        (select(train), select(test))
    }

    /// The values in f32, which every GPU can compute with.
    pub fn single(&self) -> DMatrix<f32> {
        self.values.map(|value| value as f32)
    }
}

/// How many test rows a logistic regression (L2, C = 1) on the training rows gets right.
pub fn correctly_classified(
    train: (&DMatrix<f32>, &[&str]),
    test: (&DMatrix<f32>, &[&str]),
) -> Result<usize, Box<dyn Error>> {
    let dense = |scores: &DMatrix<f32>| {
        DenseMatrix::new(
            scores.nrows(),
            scores.ncols(),
            scores.iter().map(|&score| f64::from(score)).collect(),
            true,
        )
    };
    // A class is known by its first training row.
    let classes: Vec<u64> = train
        .1
        .iter()
        .map(|label| train.1.iter().take_while(|other| *other != label).count() as u64)
        .collect();
    let classifier = LogisticRegression::fit(
        &dense(train.0)?,
        &classes,
        LogisticRegressionParameters::default().with_alpha(1.0),
    )?;
    let predicted = classifier.predict(&dense(test.0)?)?;
    Ok(predicted.iter().zip(test.1).filter(|&(&class, &label)| train.1[class as usize] == label).count())
}
