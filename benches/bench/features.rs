//! The Rust side of `benches/feature_peers.py`: its jobs, on its data, under its names.

use std::path::Path;

use wgpca::{
    Element, Keep, Layout, Missing, Model, Pca, Result, Scaling, Sparse, Stream, View, Weighted, f16,
};

use crate::{Failure, data::Workload, timing::seconds};

/// Prints each job's name and seconds, with a tab between.
fn time<R>(name: &str, mut job: impl FnMut() -> Result<R>) {
    println!("{name}\t{}", seconds(|| job().expect("the job is valid")));
}

struct Bench<'a> {
    table: Workload,
    values: &'a [f32],
    x: View<'a, f32>,
    pca: Pca,
    with: &'a dyn Fn(Keep) -> Pca,
}

pub fn run(backend: wgpca::Backend, path: &Path, table: Workload) -> Result<(), Failure> {
    let (values, with) =
        (crate::data::read(path)?, |keep| Pca::new(keep).scaling(Scaling::Center).backend(backend));
    let x = table.view(&values, Layout::RowMajor);
    let bench = Bench { table, values: &values, x, pca: with(table.k.into()), with: &with };
    bench.kinds_of_input();
    bench.options();
    bench.missing_values()?;
    bench.sparse_input(path)?;
    bench.batches()?;
    Ok(bench.fitted_models(&path.with_extension("safetensors"))?)
}

impl Bench<'_> {
    fn transposed(&self) -> Workload {
        Workload { rows: self.table.columns, columns: self.table.rows, ..self.table }
    }

    fn kinds_of_input(&self) {
        let Self { table, pca, .. } = self;
        self.converted("f32", |value| value);
        self.converted("f64", f64::from);
        self.converted("f16", f16::from_f32);
        self.converted("u8", |value| (16.0 * value + 100.0) as u8);
        let (by_columns, wide) = (table.to_column_major(self.values), self.transposed());
        time("column-major", || pca.fit_transform(&table.view(&by_columns, Layout::ColumnMajor)));
        time("transposed, so wide", || pca.fit_transform(&wide.view(&by_columns, Layout::RowMajor)));
    }

    fn converted<E: Element>(&self, name: &str, convert: impl Fn(f32) -> E) {
        let values: Vec<E> = self.values.iter().map(|&value| convert(value)).collect();
        time(name, || self.pca.fit_transform(&self.table.view(&values, Layout::RowMajor)));
    }

    fn options(&self) {
        let (Self { x, pca, with, .. }, mut rng) = (self, fastrand::Rng::with_seed(1));
        let standardizing = pca.clone().scaling(Scaling::Standardize);
        let weights: Vec<f64> = (0..self.table.rows).map(|_| 2.0 * rng.f64()).collect();
        time("whitening", || pca.clone().whiten(true).fit_transform(x));
        time("all components", || with(Keep::All).fit_transform(x));
        time("standardized", || standardizing.fit_transform(x));
        time("standardize alone", || standardizing.standardize(x));
        time("weights", || pca.fit_transform(&Weighted::new(x, &weights)?));
        for rule in ["0.9", "mle", "kaiser", "parallel", "denoise"] {
            time(&format!("fit by {rule}"), || with(rule.parse()?).fit(x));
        }
    }

    fn missing_values(&self) -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(2);
        let holed: Vec<f32> =
            self.values.iter().map(|&value| if rng.f32() < 0.002 { f32::NAN } else { value }).collect();
        let (holed, with) =
            (self.table.view(&holed, Layout::RowMajor), |missing| self.pca.clone().missing(missing));
        for missing in [Missing::Drop, Missing::Mean, Missing::Em] {
            time(&format!("fit with 0.2% missing, {missing}"), || with(missing).fit(&holed));
        }
        let model = with(Missing::Mean).fit(&holed)?;
        time("transform with 0.2% missing", || model.transform(&holed));
        Ok(())
    }

    /// A line of the listing describes each matrix. Its file holds the starts, the indices and the values.
    fn sparse_input(&self, path: &Path) -> Result<(), Failure> {
        for (index, line) in std::fs::read_to_string(path.with_extension("sparse"))?.lines().enumerate() {
            let [name, format, rows, columns, k] = Vec::from_iter(line.split('\t'))[..] else {
                return Err("a sparse job has five fields".into());
            };
            let (rows, columns, k): (usize, usize, usize) = (rows.parse()?, columns.parse()?, k.parse()?);
            let words = crate::data::read(&path.with_extension(index.to_string()))?;
            let (starts, stored) = words.split_at(1 + if format == "csr" { rows } else { columns });
            let (indices, values) = stored.split_at(stored.len() / 2);
            let [starts, indices] = [starts, indices].map(bytemuck::cast_slice::<f32, i32>);
            let new = if format == "csr" { Sparse::csr } else { Sparse::csc };
            let pca = (self.with)(k.into()).backend(wgpca::Backend::Auto);
            let matrix = || new(rows, columns, starts, indices, values);
            time(name, || pca.fit_transform(&matrix()?));
            let model = pca.fit(&matrix()?)?;
            time(&format!("transform of {name}"), || model.transform(&matrix()?));
        }
        Ok(())
    }

    fn batches(&self) -> Result<()> {
        let columns = self.table.columns;
        let streamed = |values: &[f32], rows: usize| -> Result<Stream> {
            let mut stream = self.pca.stream(columns)?;
            for batch in values.chunks(rows * columns) {
                stream.push(&View::row_major(batch, batch.len() / columns, columns)?)?;
            }
            Ok(stream)
        };
        for rows in [10_000, 100] {
            time(&format!("batches of {rows} rows"), || streamed(self.values, rows)?.finish());
        }
        let first_rows = &self.values[..self.table.rows.min(700) * columns];
        time("700 single rows", || streamed(first_rows, 1)?.finish());
        let (first, second) = self.values.split_at(self.table.rows / 2 * columns);
        let mut halves = [streamed(first, usize::MAX / columns)?, streamed(second, usize::MAX / columns)?];
        time("merge two halves", || {
            let mut total = self.pca.stream(columns)?;
            halves.iter_mut().try_for_each(|half| total.merge(half))?;
            total.finish()
        });
        Ok(())
    }

    fn applied_to(&self, table: Workload, values: &[f32], suffix: &str) -> Result<()> {
        let (x, first_row) = (&table.view(values, Layout::RowMajor), &values[..table.columns]);
        let ((model, scores), name) = (self.pca.fit_transform(x)?, |job| format!("{job}{suffix}"));
        time(&name("transform"), || model.transform(x));
        time(&name("transform of one row"), || {
            model.transform(&View::row_major(first_row, 1, table.columns)?)
        });
        time(&name("inverse transform"), || model.inverse_transform(&scores));
        time(&name("T² and Q"), || model.row_statistics(x));
        time(&name("reconstruct"), || model.reconstruct(x));
        Ok(())
    }

    fn fitted_models(&self, path: &Path) -> Result<()> {
        let (model, x) = (self.pca.fit(&self.x)?, &self.x);
        self.applied_to(self.table, self.values, "")?;
        self.applied_to(self.transposed(), &self.table.to_column_major(self.values), ", wide")?;
        time("log-likelihoods", || model.log_likelihoods(x));
        time("the model's covariance", || model.covariance_matrix());
        time("save", || model.save(path));
        time("load", || Model::load(path));
        #[cfg(feature = "plot")]
        time("plot of scores", || Ok(wgpca::plot::Scatter::new(&model, &model.transform(x)?)?.to_svg()));
        Ok(())
    }
}
