//! Parquet files: columns of numbers, or one column of lists such as embeddings.

mod guard;
mod leaf;
mod nesting;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use guard::guarded;
use leaf::{Leaf, Value};
use parquet::{
    basic::Type,
    file::{
        metadata::{FileMetaData, RowGroupMetaData},
        reader::{FileReader, SerializedFileReader},
    },
    schema::types::{ColumnDescriptor, SchemaDescriptor},
};
use rayon::prelude::*;

use super::{
    LeftOut, Matrix, Strings,
    dense::Dense,
    names::Names,
    roles::Roles,
    shard::{self, Column, Content, Positions, Rows, Selection, Shard, check_width},
    source::Source,
};

/// The magic number, and not merely a header that starts with the same letters.
pub fn is_parquet(start: &[u8]) -> bool {
    start.starts_with(b"PAR1") && start.iter().any(|&byte| byte < b'\t' || byte == 0x15)
}

/// What a file says of itself.
pub fn footer(path: &Path) -> Result<FileMetaData> {
    let file = Source::open(path)?.map()?;
    nesting::check(&file)?;
    guarded(|| Ok(SerializedFileReader::new(file)?.metadata().file_metadata().clone()))
}

pub struct Parquet {
    file: SerializedFileReader<Bytes>,
    /// One for each leaf of the schema, and then one for each element of the list.
    columns: Vec<Column>,
    /// The leaf whose lists are the features, and their length.
    list: Option<(usize, usize)>,
}

impl Parquet {
    /// `known` are the names that a model or an earlier file has for the features.
    pub fn open(file: Bytes, roles: &Roles, known: &[String]) -> Result<Self> {
        nesting::check(&file)?;
        guarded(|| {
            let file = SerializedFileReader::new(file).context(guard::DAMAGED)?;
            let mut parquet = Self { file, columns: Vec::new(), list: None };
            if parquet.expected_rows() > 0.0 {
                parquet.columns =
                    shard::columns(parquet.schema().columns().iter().map(|leaf| leaf::describe(leaf)));
                parquet.read_metadata();
                parquet.expand_list(roles, known)?;
            }
            Ok(parquet)
        })
    }

    fn schema(&self) -> &SchemaDescriptor {
        self.file.metadata().file_metadata().schema_descr()
    }

    /// Finds the columns that hold only nulls, and those that were the index of a pandas frame.
    fn read_metadata(&mut self) {
        let metadata = self.file.metadata();
        let mut pairs = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let pandas = pairs.find(|pair| pair.key == "pandas").and_then(|pair| pair.value.as_deref());
        let pandas: serde_json::Value = pandas.and_then(|json| json.parse().ok()).unwrap_or_default();
        let index = pandas["index_columns"].as_array().map_or(&[][..], Vec::as_slice);
        for (at, column) in self.columns.iter_mut().enumerate() {
            let is_null = |group: &RowGroupMetaData| {
                let nulls = group.column(at).statistics().and_then(|statistics| statistics.null_count_opt());
                nulls == Some(group.num_rows() as u64)
            };
            match (column.content, &column.name) {
                (Content::Numbers | Content::Text, Some(name)) if index.iter().any(|level| level == name) => {
                    column.content = Content::RowNames;
                }
                (Content::Numbers, _) if metadata.row_groups().iter().all(is_null) => {
                    column.content = Content::EMPTY
                }
                _ => {}
            }
        }
    }

    fn expand_list(&mut self, roles: &Roles, known: &[String]) -> Result<()> {
        let names = Names::new(&self.columns);
        let dropped: Vec<usize> = roles.drop.iter().filter_map(|given| names.find(given).ok()).collect();
        let mut lists = (0..self.columns.len())
            .filter(|at| self.columns[*at].content == Content::LIST && !dropped.contains(at));
        let Some(list) = lists.next() else { return Ok(()) };
        let name = self.columns[list].title(list);
        if let Some(other) = lists.next() {
            bail!(
                "`{name}` and `{}` both hold lists; leave one out with --drop",
                self.columns[other].title(other)
            );
        }
        if known.is_empty() && !roles.insists_on(&self.columns, list) {
            let features = roles.choose(&self.columns, None).map(|choice| choice.selection.features);
            if let Some(&first) = features.unwrap_or_default().first() {
                bail!(
                    "`{name}` holds lists, and {} single numbers; pass --feature {1} if the features are \
                     the lists' elements, or --drop {1} if they are the other columns",
                    self.columns[first].describe(first),
                    self.columns[list].argument(list)
                );
            }
        }
        let len = self
            .list_len(list)?
            .with_context(|| format!("the lists in `{name}` are all empty; leave it out with --drop"))?;
        check_width(len)?;
        for column in self.columns.iter_mut().filter(|column| column.content == Content::Numbers) {
            column.content = Content::Text;
        }
        self.columns.extend(shard::columns((0..len).map(|at| (format!("{name}[{at}]"), Content::Numbers))));
        self.list = Some((list, len));
        Ok(())
    }

    /// That of the first list with any element.
    fn list_len(&self, list: usize) -> Result<Option<usize>> {
        for group in 0..self.file.num_row_groups() {
            let group = self.file.get_row_group(group)?;
            let mut leaf = Leaf::new(&*group, list)?;
            for _ in 0..group.metadata().num_rows() {
                if let len @ 1.. = leaf.next_list_len()? {
                    return Ok(Some(len));
                }
            }
        }
        Ok(None)
    }

    fn leaf_of(&self, column: usize) -> usize {
        self.list.filter(|_| column >= self.schema().num_columns()).map_or(column, |(list, _)| list)
    }

    /// The leaves to read for the features.
    fn feature_leaves(&self, selection: &Selection) -> Result<Vec<usize>> {
        let leaves = self.schema().num_columns();
        if selection.features.iter().all(|&column| column >= leaves) {
            return Ok(vec![self.leaf_of(leaves)]);
        }
        for &column in &selection.features {
            let holds_numbers = |leaf: &ColumnDescriptor| {
                matches!(
                    (leaf::describe(leaf).1, leaf.physical_type()),
                    (Content::Numbers, _) | (Content::Text, Type::BOOLEAN)
                )
            };
            let is_numeric = column < leaves && holds_numbers(&self.schema().column(column));
            ensure!(
                is_numeric,
                "{} is not a column of single numbers",
                self.columns[column].describe(column)
            );
        }
        Ok(selection.features.clone())
    }

    fn features<T: Value>(
        &self,
        leaves: &mut [Leaf],
        selection: &Selection,
        first: u64,
        rows: usize,
    ) -> Result<Dense> {
        let scalars = self.schema().num_columns();
        let Some((_, len)) = self.list.filter(|_| selection.features[0] >= scalars) else {
            let mut values = vec![T::NAN; rows * leaves.len()];
            values
                .par_chunks_mut(rows)
                .zip(&mut *leaves)
                .try_for_each(|(values, leaf)| leaf.numbers(values))?;
            return Ok(Dense::from_vec(values, T::KIND, leaves.len(), rows).transposed());
        };
        let dense = Dense::from_vec(leaves[0].lists::<T>(first, rows, len)?, T::KIND, rows, len);
        let elements: Vec<usize> = selection.features.iter().map(|column| column - scalars).collect();
        Ok(if elements.iter().copied().eq(0..len) { dense } else { dense.select(&elements) })
    }
}

impl Shard for Parquet {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn expected_rows(&self) -> f64 {
        self.file.metadata().row_groups().iter().map(|group| group.num_rows() as f64).sum()
    }

    fn read(&self, selection: &Selection, visit: &mut dyn FnMut(Rows) -> Result<()>) -> Result<LeftOut> {
        let (feature_leaves, is_double, mut first) =
            (self.feature_leaves(selection)?, self.is_double(selection), 1);
        for &column in &selection.texts {
            let is_single = self.schema().column(self.leaf_of(column)).max_rep_level() == 0;
            ensure!(
                is_single,
                "{} is in a list, so it cannot be a label",
                self.columns[column].describe(column)
            );
        }
        for group in 0..self.file.num_row_groups() {
            let (mut features, mut texts, mut left) = guarded(|| {
                let group = self.file.get_row_group(group)?;
                let open = |leaves: &[usize]| {
                    leaves.iter().map(|&leaf| Leaf::new(&*group, leaf)).collect::<Result<Vec<_>>>()
                };
                Ok((
                    open(&feature_leaves)?,
                    open(&selection.texts)?,
                    usize::try_from(group.metadata().num_rows())?,
                ))
            })?;
            while left > 0 {
                let rows = left.min(selection.batch_rows());
                visit(guarded(|| {
                    let read = if is_double { Self::features::<f64> } else { Self::features::<f32> };
                    let features = Matrix::Dense(read(self, &mut features, selection, first, rows)?);
                    let columns: Vec<Strings> =
                        texts.par_iter_mut().map(|leaf| leaf.texts(rows)).collect::<Result<_>>()?;
                    let texts =
                        (0..rows).flat_map(|row| columns.iter().map(move |column| column.get(row))).collect();
                    Ok(Rows { features, texts, positions: Positions::From(first) })
                })?)?;
                (left, first) = (left - rows, first + rows as u64);
            }
        }
        Ok(LeftOut::default())
    }

    fn is_double(&self, selection: &Selection) -> bool {
        let is_single =
            |&column: &usize| self.schema().column(self.leaf_of(column)).physical_type() == Type::FLOAT;
        let scalars = self.schema().num_columns();
        let is_copied = selection.features[0] >= scalars
            && !selection.features.iter().copied().eq(scalars..self.columns.len());
        is_copied || !selection.features.iter().all(is_single)
    }
}
