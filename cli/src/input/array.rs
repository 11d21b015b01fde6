//! A shard whose numbers are all at hand: mapped, or in memory.

use anyhow::{Result, ensure};

use super::{
    Kind, LeftOut, Matrix, Strings,
    shard::{self, Column, Content, Positions, Rows, Selection, Shard, check_width},
    spelled,
};

pub struct Array {
    matrix: Matrix,
    /// The matrix's, and then one for each of the `texts`.
    columns: Vec<Column>,
    /// The rows' names and labels.
    texts: Vec<Strings>,
}

impl Array {
    pub fn new(matrix: Matrix) -> Result<Self> {
        check_width(matrix.columns())?;
        let width = if matrix.rows() == 0 { 0 } else { matrix.columns() };
        let columns = vec![Column { name: None, content: Content::Numbers }; width];
        Ok(Self { matrix, columns, texts: Vec::new() })
    }

    /// Either list is ignored unless it has the right length.
    pub fn with_names(mut self, of_rows: Strings, of_columns: &Strings) -> Self {
        if of_columns.len() == self.columns.len() {
            let names = of_columns.iter().map(spelled);
            self.columns = shard::columns(names.map(|name| (name, Content::Numbers)));
        }
        self.with_texts(None, of_rows)
    }

    /// Adds a column of text, if it has a text for each row.
    pub fn with_texts(mut self, name: Option<String>, texts: Strings) -> Self {
        if texts.len() == self.matrix.rows() && !self.columns.is_empty() {
            self.columns.push(Column { name, content: Content::AddedNames });
            self.texts.push(texts);
        }
        self
    }

    fn is_in_place(&self, selection: &Selection) -> bool {
        selection.features.iter().copied().eq(0..self.matrix.columns())
            && !matches!(&self.matrix, Matrix::Dense(dense) if !dense.is_viewable())
    }

    fn features(&self, matrix: Matrix, selection: &Selection) -> Result<Matrix> {
        ensure!(
            selection.features.iter().all(|&column| column < matrix.columns()),
            "the names of its rows are no feature"
        );
        Ok(match matrix {
            _ if self.is_in_place(selection) => matrix,
            Matrix::Dense(dense) => Matrix::Dense(dense.select(&selection.features)),
            Matrix::Sparse(sparse) => Matrix::Sparse(sparse.select(&selection.features)?),
            Matrix::Genotypes(_) => unreachable!("a cohort is a shard of its own"),
        })
    }

    fn text(&self, row: usize, column: usize) -> Vec<u8> {
        let text = match &self.matrix {
            _ if column >= self.matrix.columns() => {
                return self.texts[column - self.matrix.columns()].get(row).to_vec();
            }
            Matrix::Dense(dense) => dense.text(row, column),
            Matrix::Sparse(sparse) => {
                sparse.row(row).find(|cell| cell.0 == column).map_or(0.0, |cell| cell.1).to_string()
            }
            Matrix::Genotypes(_) => unreachable!("a cohort is a shard of its own"),
        };
        text.into_bytes()
    }

    fn rows(&self, rows: std::ops::Range<usize>, selection: &Selection) -> Result<Rows> {
        let cells = rows.clone().flat_map(|row| selection.texts.iter().map(move |&column| (row, column)));
        Ok(Rows {
            texts: cells.map(|(row, column)| self.text(row, column)).collect(),
            positions: Positions::From(rows.start as u64 + 1),
            features: self.features(self.matrix.part(rows), selection)?,
        })
    }
}

impl Shard for Array {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> f64 {
        self.matrix.rows() as f64
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        let (rows, step) = (self.matrix.rows(), selection.batch_rows());
        for start in (0..rows).step_by(step) {
            visit(self.rows(start..rows.min(start + step), selection)?)?;
        }
        Ok(LeftOut::default())
    }

    fn whole(&self, selection: &Selection) -> Option<Result<Rows>> {
        (self.is_sparse() || self.is_in_place(selection)).then(|| self.rows(0..self.matrix.rows(), selection))
    }

    fn is_sparse(&self) -> bool {
        matches!(self.matrix, Matrix::Sparse(_))
    }

    fn is_double(&self, selection: &Selection) -> bool {
        !(self.is_in_place(selection)
            && matches!(&self.matrix, Matrix::Dense(dense) if dense.kind != Kind::F64))
    }
}
