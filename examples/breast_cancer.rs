//! Shows that five components classify tumours as well as all thirty features.
//!
//!     cargo run --release --example breast_cancer

mod common;

use common::{Labelled, correctly_classified};
use wgpca::Pca;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (train, test) = Labelled::breast_cancer().split(|row| row % 4 == 0);
    println!("Components  Variance kept  Test rows right");
    for k in [1, 2, 5, 30] {
        let (model, scores) = Pca::new(k).fit_transform(&train.single())?;
        let test_scores = model.transform(&test.single())?;
        let correct = correctly_classified((&scores, &train.labels), (&test_scores, &test.labels))?;
        let kept = 100.0 * model.cumulative_variance_ratio()[k - 1];
        println!("{k:10} {kept:13.1}%  {correct} of {}", test.labels.len());
    }
    Ok(())
}
