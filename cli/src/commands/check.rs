//! `wgpca check`.

use std::{
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::saved;
use crate::{
    input::{Batch, Pass, Strings, spelled},
    output::{Alarm, Monitor, Output, Product, Progress, RowWriter, is_stdout, note, printable, significant},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// The share of normal rows that stay under each limit
    #[arg(long, value_name = "P", default_value_t = 0.99)]
    confidence: f64,

    /// Write T² and Q for every row, as .csv, .tsv, .parquet or .npy, and print only the count of alarms
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    saved: saved::Arguments,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let output = arguments
        .output
        .as_ref()
        .map(|path| arguments.saved.outputs().create(path, Product::Scores))
        .transpose()?;
    let is_stdout_taken = arguments.output.as_deref().is_some_and(is_stdout);
    ensure!(!(is_stdout_taken && arguments.json), "--json needs standard output to itself");
    let mut writer = output.map(RowWriter::new).transpose()?;
    let (model, mut table) = arguments.saved.open()?;
    let monitor = Monitor::new(&model, arguments.confidence, model.t2_limit(arguments.confidence)?)?;
    monitor.lack.inspect(|reason| note(&format!("Q has no limit, as {reason}")));
    if let Some(writer) = &mut writer {
        let text_names = [&table.text_names[..], &["alarm".into(), "features".into()]].concat();
        writer.start(&text_names, vec!["hotelling_t2".into(), "q_residual".into()])?;
    }

    let mut listing = Listing {
        to: BufWriter::new(if is_stdout_taken { Box::new(io::stderr()) } else { Box::new(io::stdout()) }),
        json: arguments.json.then(Vec::new),
        is_brief: writer.is_some(),
        has_ids: table.has_ids,
        rows: 0,
        alarms: 0,
    };
    let progress = Progress::new("Checking", table.expected_rows());
    table.for_each_batch(Pass::Apply { with_texts: true }, |batch| {
        let statistics = monitor.statistics(batch)?;
        let alarms = monitor.alarms(batch, &statistics, &monitor.rows_past_a_limit(&statistics))?;
        progress.advance(batch.rows());
        progress.suspend(|| {
            listing.add(batch, &statistics, &alarms)?;
            writer
                .iter_mut()
                .try_for_each(|writer| writer.write(&with_alarms(batch, &alarms), statistics.as_flattened()))
        })
    })?;
    progress.clear();
    Output::commit(writer.map(RowWriter::finish).transpose()?)?;
    saved::note_left_out(&table);
    Ok(listing.finish(arguments.confidence, monitor.limits)?)
}

/// Each row's own texts, and then its alarm and the features behind it.
fn with_alarms(batch: &Batch<'_>, alarms: &[Alarm<'_>]) -> Strings {
    let (mut texts, mut alarms) = (Strings::default(), alarms.iter().peekable());
    for row in 0..batch.rows() {
        batch.texts_of(row).for_each(|text| texts.push(text));
        let alarm = alarms.next_if(|alarm| alarm.row == row);
        texts.push(alarm.map_or("", |alarm| alarm.kind).as_bytes());
        texts.push(alarm.map(|alarm| alarm.features.join(", ")).unwrap_or_default().as_bytes());
    }
    texts
}

/// Prints the alarms as they come, or gathers them for JSON.
struct Listing {
    to: BufWriter<Box<dyn Write>>,
    json: Option<Vec<Value>>,
    is_brief: bool,
    has_ids: bool,
    rows: usize,
    alarms: usize,
}

impl Listing {
    fn add(&mut self, batch: &Batch<'_>, statistics: &[[f64; 2]], alarms: &[Alarm<'_>]) -> io::Result<()> {
        for Alarm { row, kind, features } in alarms {
            let id = batch.texts_of(*row).next().filter(|_| self.has_ids).map(spelled);
            let (number, [t2, q]) = (self.rows + row + 1, statistics[*row]);
            if let Some(json) = &mut self.json {
                json.push(
                    json!({"row": number, "id": id, "hotelling_t2": t2, "q_residual": q, "alarm": kind, "features": features}),
                );
            } else if !self.is_brief {
                if self.alarms == 0 {
                    self.line(["Row", "T²", "Q", "Alarm", "Features"])?;
                }
                let name = id.unwrap_or_else(|| number.to_string());
                self.line([&name, &significant(t2), &significant(q), kind, &features.join(", ")])?;
            }
            self.alarms += 1;
        }
        self.rows += batch.rows();
        self.to.flush()
    }

    fn line(&mut self, cells: [&str; 5]) -> io::Result<()> {
        let [row, t2, q, kind, features] = cells.map(printable);
        writeln!(self.to, "{row:12} {t2:>10} {q:>10}  {kind:5}  {features}")
    }

    fn finish(self, confidence: f64, limits: wgpca::Limits) -> io::Result<()> {
        let (t2_limit, q_limit) = (limits.hotelling_t2, limits.q_residuals);
        let Self { mut to, rows, alarms, .. } = self;
        if let Some(alarms) = self.json {
            let all = json!({"n_rows": rows, "confidence": confidence, "t2_limit": t2_limit, "q_limit": q_limit, "alarms": alarms});
            writeln!(to, "{all}")?;
        } else {
            let q_limit = if q_limit.is_finite() { significant(q_limit) } else { "none".into() };
            writeln!(
                to,
                "Limits at a confidence of {confidence}: T² {}, Q {q_limit}",
                significant(t2_limit)
            )?;
            writeln!(
                to,
                "Alarms: {alarms} of {rows} rows ({:.1}%)",
                100.0 * alarms as f64 / rows.max(1) as f64
            )?;
        }
        to.flush()
    }
}
