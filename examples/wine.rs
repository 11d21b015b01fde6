//! Reduces the Wine data to two components, classifies from them, and draws them.
//!
//!     cargo run --release --example wine -- [--backend auto|gpu|cpu] [--plots DIRECTORY]

mod common;

use std::{error::Error, fs, path::PathBuf};

use common::{Labelled, WINE_TEST_ROWS, correctly_classified};
use lexopt::prelude::*;
use wgpca::{Backend, Pca, plot};

fn run() -> Result<(), Box<dyn Error>> {
    let (mut backend, mut plots) = (Backend::Auto, PathBuf::from("target/plots"));
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Long("backend") => backend = parser.value()?.parse()?,
            Long("plots") => plots = parser.value()?.into(),
            _ => return Err("usage: wine [--backend auto|gpu|cpu] [--plots DIRECTORY]".into()),
        }
    }

    let (train, test) = Labelled::wine().split(|row| WINE_TEST_ROWS.contains(&row));
    let (model, scores) = Pca::new(2).backend(backend).fit_transform(&train.single())?;
    let test_scores = model.transform(&test.single())?;

    println!("Backend: {}, on {}, in {} precision", model.backend(), model.device(), model.precision());
    if let Some(reason) = model.cpu_reason() {
        println!("Reason:  {reason}");
    }
    println!("\nComponent  Variance   Share  Cumulative");
    let (ratios, cumulative) = (model.explained_variance_ratio(), model.cumulative_variance_ratio());
    for (i, variance) in model.explained_variance().iter().enumerate() {
        println!("PC{:<7} {variance:9.4} {:6.1}% {:10.1}%", i + 1, 100.0 * ratios[i], 100.0 * cumulative[i]);
    }
    let correct = correctly_classified((&scores, &train.labels), (&test_scores, &test.labels))?;
    println!("\nLogistic regression on two components: {correct} of {} test wines right", test.labels.len());

    let scatter = plot::Scatter::new(&model, &scores)?.labels(&train.labels)?;
    let drawings = [
        ("scree", plot::scree(&model)),
        ("scores", scatter.to_svg()),
        ("biplot", scatter.arrows(&train.features)?.to_svg()),
    ];
    fs::create_dir_all(&plots)?;
    for (name, svg) in drawings {
        let path = plots.join(format!("wine-{name}.svg"));
        fs::write(&path, svg)?;
        println!("Wrote {}", path.display());
    }
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
