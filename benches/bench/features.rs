//! Each feature beyond the plain job, on one table.

use std::ops::ControlFlow;

use wgpca::{Keep, Layout, Missing, Model, Pca, Sparse, View, Weighted};

use crate::{
    Failure, Settings,
    data::WORKLOADS,
    timing::{ms, seconds},
};

pub fn streamed(pca: &Pca, values: &[f32], columns: usize, batch_rows: usize) -> wgpca::Result<Model> {
    let mut stream = pca.stream(columns)?;
    for batch in values.chunks(batch_rows * columns) {
        stream.push(&View::row_major(batch, batch.len() / columns, columns)?)?;
    }
    stream.finish()
}

pub fn run(settings: &Settings) -> Result<(), Failure> {
    let table = WORKLOADS[2].scaled(settings.scale);
    let (values, mut rng) = (table.generate(), fastrand::Rng::with_seed(1));
    let holed: Vec<f32> =
        values.iter().map(|&value| if rng.f32() < 1e-3 { f32::NAN } else { value }).collect();
    let weights: Vec<f64> = (0..table.rows).map(|_| 2.0 * rng.f64()).collect();
    let (x, holed) = (table.view(&values, Layout::RowMajor), table.view(&holed, Layout::RowMajor));

    for &backend in &settings.backends {
        println!("| On {}, {backend} | ms | Over the plain fit |\n|---|---|---|", table.label());
        let with = |keep: Keep| Pca::new(keep).backend(backend);
        let pca = with(table.k.into());
        let ((model, scores), plain) = (pca.fit_transform(&x)?, seconds(|| pca.fit(&x)));
        let time = |name: &str, job: &dyn Fn() -> wgpca::Result<()>| {
            let seconds = seconds(|| job().expect("the job is valid"));
            println!("| {name} | {} | {:.2}× |", ms(seconds), seconds / plain);
        };
        println!("| fit | {} | |", ms(plain));
        for rows in [100_000, 10_000, 1_000, 100, 1] {
            time(&format!("stream, batches of {rows}"), &|| {
                streamed(&pca, &values, table.columns, rows).map(drop)
            });
        }
        time("fit with weights", &|| pca.fit(&Weighted::new(&x, &weights)?).map(drop));
        time("fit with a progress callback", &|| {
            pca.clone().progress(|_| ControlFlow::Continue(())).fit(&x).map(drop)
        });
        for missing in [Missing::Drop, Missing::Mean, Missing::Em] {
            time(&format!("fit with 0.1% missing, {missing}"), &|| {
                pca.clone().missing(missing).fit(&holed).map(drop)
            });
        }
        let filling = pca.clone().missing(Missing::Mean).fit(&x)?;
        time("transform with 0.1% missing", &|| filling.transform(&holed).map(drop));
        for keep in [Keep::Variance(0.9), Keep::Mle, Keep::Kaiser, Keep::Parallel { seed: 1 }, Keep::Denoise]
        {
            time(&format!("fit keeping {keep:?}"), &|| with(keep).fit(&x).map(drop));
        }
        time("standardize", &|| pca.standardize(&x).map(drop));
        time("inverse transform", &|| model.inverse_transform(&scores).map(drop));
        time("T² and Q", &|| model.row_statistics(&x).map(drop));
        time("log-likelihoods", &|| model.log_likelihoods(&x).map(drop));
        time("reconstruct", &|| model.reconstruct(&x).map(drop));
        time("model to bytes and back", &|| Model::from_bytes(&model.to_bytes()?).map(drop));
        let mut stream = pca.stream(table.columns)?;
        stream.push(&x)?;
        let saved = stream.to_bytes()?;
        time("load and merge two streams", &|| {
            pca.stream_from_bytes(&saved)?.merge(&mut pca.stream_from_bytes(&saved)?)
        });
    }

    let stored = (0..values.len()).filter(|_| rng.f32() < 0.05).collect::<Vec<_>>();
    let starts: Vec<usize> =
        (0..=table.rows).map(|row| stored.partition_point(|&at| at < row * table.columns)).collect();
    let (indices, kept): (Vec<usize>, Vec<f32>) =
        stored.iter().map(|&at| (at % table.columns, values[at])).unzip();
    let sparse = Sparse::csr(table.rows, table.columns, &starts, &indices, &kept)?;
    println!(
        "| fit and transform of 5% of the values, as CSR | {} | |",
        ms(seconds(|| Pca::new(table.k).fit_transform(&sparse)))
    );
    Ok(())
}
