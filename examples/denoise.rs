//! Removes the noise from a generated panel of correlated price returns.
//!
//!     cargo run --release --example denoise

use fastrand::Rng;
use nalgebra::DMatrix;
use wgpca::{Keep, Pca, Scaling};

const DAYS: usize = 750;
const STOCKS: usize = 120;
const SECTORS: usize = 4;

fn main() -> wgpca::Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut normal = move || (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;

    // Each stock follows the market and its own sector. Returns are in percent.
    let factors =
        DMatrix::from_fn(DAYS, 1 + SECTORS, |_, factor| normal() * if factor == 0 { 1.0 } else { 0.6 });
    let exposures = DMatrix::from_fn(1 + SECTORS, STOCKS, |factor, stock| {
        match factor == 0 || factor == 1 + stock % SECTORS {
            true => 1.0 + 0.6 * normal(),
            false => 0.0,
        }
    });
    let signal = factors * exposures;
    let returns = signal.map(|value| value + 1.5 * normal());

    let model = Pca::new(Keep::Denoise).scaling(Scaling::Center).fit(&returns)?;
    let denoised = model.reconstruct(&returns)?.rows;

    let error = |estimate: &DMatrix<f64>| (estimate - &signal).norm() / ((DAYS * STOCKS) as f64).sqrt();
    println!(
        "{} factors drive {STOCKS} stocks, and the threshold keeps {}",
        1 + SECTORS,
        model.n_components()
    );
    println!("Root-mean-square error before: {:.2}%", error(&returns));
    println!("Root-mean-square error after:  {:.2}%", error(&denoised));
    Ok(())
}
