//! One reading of all the columns.

use super::{Part, Task};
use crate::{
    Error, Input, Pca, Result,
    data::Block,
    error::{check_len, check_width},
};

/// One reading of the data in [`Pca::fit_columns`], which takes its blocks from the first column to the last.
///
/// The blocks need not be on this machine. [`ColumnPass::task`] says what to do with one,
/// [`Pca::run_column_task`] does it where the block is, and [`ColumnPass::push_result`] takes the result.
pub struct ColumnPass {
    pca: Pca,
    pub(crate) task: Task,
    so_far: Option<Part>,
}

impl ColumnPass {
    pub(super) fn new(pca: Pca, task: Task) -> Self {
        Self { pca, task, so_far: None }
    }

    /// Adds the next columns, with all their rows. If one block is [`Weighted`](crate::Weighted),
    /// all must have the same weights. An error counts its columns from the first of all.
    pub fn push(&mut self, block: &impl Input) -> Result<()> {
        let (block, first) = (Block::of(block), self.next_column());
        match block.shape().columns {
            0 => Ok(()),
            count => self.add(self.task.part(first..first.saturating_add(count))?.run(&self.pca, block)?),
        }
    }

    pub(crate) fn add(&mut self, part: Part) -> Result<()> {
        check_len("columns before this result's", part.columns.start, self.next_column())?;
        if part.wanted != self.task.wanted
            || part.values.shape() != self.task.shape_of_result(part.columns.len())
        {
            return Err(Error::Unsupported("the result of another pass's task"));
        }
        part.join_to(&mut self.so_far, self.pca.options.missing)
    }

    fn next_column(&self) -> usize {
        self.so_far.as_ref().map_or(0, |part| part.columns.end)
    }

    pub(super) fn finish(self) -> Result<Part> {
        check_width(self.task.columns.end, self.next_column())?;
        self.so_far.ok_or(Error::NoColumns)
    }
}

impl std::fmt::Debug for ColumnPass {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "ColumnPass({:?}, at column {})", self.task.wanted, self.next_column())
    }
}
