//! The tasks and results of a fit by columns, as bytes that can go to another machine.
//! Only the release that wrote them reads them.

use std::ops::Range;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};

use super::container::{Tensor, Tensors, bad, decode, encode, require, vector};
use crate::{
    ColumnPass, Input, Pca, Result,
    backend::Place,
    data::{Arithmetic, Block, check_weights},
    fit::{Part, Task, Wanted},
    runtime::{check_room, copy},
    stats::{Mean, Standardizer},
};

const TASK: &str = "column task";
const RESULT: &str = "column result";

#[derive(Serialize, Deserialize)]
struct TaskHeader {
    wanted: Wanted,
    rows: usize,
    columns: Range<usize>,
    arithmetic: Option<Arithmetic>,
}

#[derive(Serialize, Deserialize)]
struct ResultHeader {
    wanted: Wanted,
    columns: Range<usize>,
    arithmetic: Arithmetic,
    has_dropped_rows: bool,
    place: Place,
}

impl ColumnPass {
    /// What this pass asks of the block that has these `columns`, for [`Pca::run_column_task`].
    pub fn task(&self, columns: Range<usize>) -> Result<Vec<u8>> {
        let Task { wanted, rows, columns, arithmetic, weights, standardizers, operand } =
            self.task.part(columns)?;
        let terms =
            standardizers.iter().flat_map(|Standardizer { mean, gain }| [mean.anchor, mean.offset, *gain]);
        let tensors = vec![
            vector("weights", weights.unwrap_or_default()),
            vector("standardizers", terms),
            matrix(&operand)?,
        ];
        encode(TASK, TaskHeader { wanted, rows, columns, arithmetic }, tensors)
    }

    /// Adds the next columns, as the `result` of their task or of [`Pca::join_column_results`].
    pub fn push_result(&mut self, result: &[u8]) -> Result<()> {
        let part = read_part(result)?;
        require(
            part.weights.as_ref().is_none_or(|weights| weights.len() == self.task.rows),
            "its weights are not those of the rows",
        )?;
        self.add(part)
    }
}

impl Pca {
    /// Does a [`ColumnPass::task`] on its `block`, and returns the result. The options must be those of the fit.
    pub fn run_column_task(&self, task: &[u8], block: &impl Input) -> Result<Vec<u8>> {
        write_part(read_task(task)?.run(self, Block::of(block))?)
    }

    /// One result for those of adjacent blocks, which come in order. A cluster can join them up a tree.
    pub fn join_column_results(&self, results: impl IntoIterator<Item: AsRef<[u8]>>) -> Result<Vec<u8>> {
        let mut joined = None;
        results
            .into_iter()
            .try_for_each(|result| read_part(result.as_ref())?.join_to(&mut joined, self.options.missing))?;
        write_part(joined.ok_or(crate::Error::NoColumns)?)
    }
}

fn read_task(bytes: &[u8]) -> Result<Task> {
    let (TaskHeader { wanted, rows, columns, arithmetic }, tensors) = decode(TASK, bytes)?;
    let count = if wanted == Wanted::Stats { 0 } else { columns.len() };
    let terms = tensors.get("standardizers", &[count.saturating_mul(3)])?;
    let standardizer =
        |&[anchor, offset, gain]: &[f64; 3]| Standardizer { mean: Mean { anchor, offset }, gain };
    let (operand, weights) = read_matrix_and_weights(&tensors)?;
    let depth = match wanted {
        Wanted::Product => count,
        Wanted::TransposedProduct => rows,
        Wanted::Stats | Wanted::Gram => 0,
    };
    require(
        operand.nrows() == depth && weights.as_ref().is_none_or(|weights| weights.len() == rows),
        "its shapes disagree",
    )?;
    Ok(Task {
        wanted,
        rows,
        columns,
        arithmetic,
        weights,
        standardizers: terms.as_chunks().0.iter().map(standardizer).collect(),
        operand,
    })
}

fn write_part(
    Part { wanted, columns, values, arithmetic, weights, has_dropped_rows, place }: Part,
) -> Result<Vec<u8>> {
    let tensors = vec![vector("weights", weights.unwrap_or_default()), matrix(&values)?];
    drop(values);
    encode(RESULT, ResultHeader { wanted, columns, arithmetic, has_dropped_rows, place }, tensors)
}

fn read_part(bytes: &[u8]) -> Result<Part> {
    let (ResultHeader { wanted, columns, arithmetic, has_dropped_rows, place }, tensors) =
        decode(RESULT, bytes)?;
    let (values, weights) = read_matrix_and_weights(&tensors)?;
    Ok(Part { wanted, columns, values, arithmetic, weights, has_dropped_rows, place })
}

/// Column after column.
fn matrix(matrix: &Mat<f64>) -> Result<Tensor> {
    check_room(matrix.nrows() * matrix.ncols())?;
    let columns: Vec<&[f64]> = (0..matrix.ncols()).map(|j| matrix.col_as_slice(j)).collect();
    Ok(("matrix", vec![matrix.ncols(), matrix.nrows()], columns.concat()))
}

fn read_matrix_and_weights(tensors: &Tensors<'_>) -> Result<(Mat<f64>, Option<Vec<f64>>)> {
    let ([columns, rows], weights) =
        (tensors.shape("matrix")?, tensors.get("weights", &tensors.shape::<1>("weights")?)?);
    check_weights(&weights).map_err(bad)?;
    // A sum that has overflowed is for the fit to report.
    let values = tensors.get_with_holes("matrix", &[columns, rows])?;
    Ok((
        copy(MatRef::from_column_major_slice(&values, rows, columns))?,
        (!weights.is_empty()).then_some(weights),
    ))
}
