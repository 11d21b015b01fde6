//! Writes rows as Parquet, a row group at a time.

use std::{collections::HashSet, path::Path, sync::Arc};

use anyhow::{Result, ensure};
use parquet::{
    basic::{Compression, LogicalType, Repetition, Type as Physical},
    data_type::{ByteArray, ByteArrayType, DataType, DoubleType, FloatType},
    file::{
        metadata::KeyValue,
        properties::{EnabledStatistics, WriterProperties},
        writer::{SerializedFileWriter, SerializedRowGroupWriter},
    },
    schema::types::Type,
};

use super::{Number, Output, Product};
use crate::input::{Strings, parquet_footer, spelled};

/// The footer describes each column of each row group, and is held in memory until the end.
const MOST_COLUMNS: usize = 100_000;
/// A row group ends at this size if it has enough rows to be worth its part of the footer.
const GROUP_BYTES: usize = 1 << 24;
const ENOUGH_ROWS: usize = 2_048;
const LARGEST_GROUP_BYTES: usize = 1 << 27;
const WRITER: &str = "wgpca version ";
const PRODUCT_KEY: &str = "wgpca";

pub struct ParquetRows {
    pub product: Product,
    /// Those of the texts, and then those of the numbers.
    names: Vec<String>,
    /// The columns of the row group that is being filled.
    texts: Vec<Strings>,
    numbers: Vec<Vec<f64>>,
    bytes: usize,
    is_single: bool,
    /// It is made with the first row group, when the type of the numbers is known.
    file: Option<SerializedFileWriter<Vec<u8>>>,
}

impl ParquetRows {
    pub fn new() -> Self {
        let (names, texts, numbers) = Default::default();
        Self { product: Product::Scores, names, texts, numbers, bytes: 0, is_single: false, file: None }
    }

    pub fn start(&mut self, text_names: &[String], names: Vec<String>) -> Result<()> {
        ensure!(
            names.len() <= MOST_COLUMNS,
            "Parquet is written with at most {MOST_COLUMNS} columns of numbers, and these rows have {}; write .npy",
            names.len()
        );
        self.texts = vec![Strings::default(); text_names.len()];
        self.numbers = vec![Vec::new(); names.len()];
        // Readers refuse a name that repeats, as that of a label called `PC1` would.
        let mut taken = HashSet::<String>::from_iter(names.iter().cloned());
        let distinct = |name: &String| {
            let mut numbered = (1..).map(|n| if n == 1 { name.clone() } else { format!("{name} ({n})") });
            numbered.find(|name| taken.insert(name.clone())).expect("the numbers do not end")
        };
        self.names = text_names.iter().map(distinct).chain(names).collect();
        Ok(())
    }

    /// Both come row after row. A NaN or an empty text is a null.
    pub fn write<F: Number>(&mut self, output: &mut Output, texts: &Strings, values: &[F]) -> Result<()> {
        if self.file.is_none() {
            self.is_single = size_of::<F>() == size_of::<f32>();
        }
        let mut texts = texts.iter();
        for row in values.chunks(self.numbers.len()) {
            for (column, text) in self.texts.iter_mut().zip(&mut texts) {
                column.push(text);
                self.bytes += text.len();
            }
            self.numbers.iter_mut().zip(row).for_each(|(column, &value)| column.push(value.into()));
            self.bytes += size_of::<f64>() * self.names.len();
            if self.bytes >= if self.rows() < ENOUGH_ROWS { LARGEST_GROUP_BYTES } else { GROUP_BYTES } {
                self.write_group(output)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, output: &mut Output) -> Result<()> {
        if self.rows() > 0 {
            self.write_group(output)?;
        }
        output.write(&self.take_file()?.into_inner()?)
    }

    fn rows(&self) -> usize {
        self.numbers.first().map_or(0, Vec::len)
    }

    fn write_group(&mut self, output: &mut Output) -> Result<()> {
        let mut file = self.take_file()?;
        let mut group = file.next_row_group()?;
        for column in &mut self.texts {
            // Parquet's texts must be UTF-8.
            let cell = |text: &[u8]| (!text.is_empty()).then(|| ByteArray::from(spelled(text).into_bytes()));
            write_column::<ByteArrayType>(&mut group, column.iter().map(cell))?;
            column.truncate(0);
        }
        for column in &mut self.numbers {
            let cells = column.drain(..).map(|value| (!value.is_nan()).then_some(value));
            match self.is_single {
                true => write_column::<FloatType>(&mut group, cells.map(|cell| Some(cell? as f32)))?,
                false => write_column::<DoubleType>(&mut group, cells)?,
            }
        }
        group.close()?;
        // The writer counts its own bytes, so those that it has written can be taken from it.
        output.write(&std::mem::take(file.inner_mut()))?;
        (self.file, self.bytes) = (Some(file), 0);
        Ok(())
    }

    fn take_file(&mut self) -> Result<SerializedFileWriter<Vec<u8>>> {
        match self.file.take() {
            Some(file) => Ok(file),
            None => Ok(SerializedFileWriter::new(Vec::new(), self.schema()?, self.properties())?),
        }
    }

    fn schema(&self) -> Result<Arc<Type>> {
        let field = |(at, name): (usize, &String)| {
            let (physical, logical) = match (at < self.texts.len(), self.is_single) {
                (true, _) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
                (_, true) => (Physical::FLOAT, None),
                (_, false) => (Physical::DOUBLE, None),
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            Ok(Arc::new(field.with_repetition(Repetition::OPTIONAL).build()?))
        };
        let fields = self.names.iter().enumerate().map(field).collect::<Result<_>>()?;
        Ok(Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?))
    }

    fn properties(&self) -> Arc<WriterProperties> {
        let mut properties = WriterProperties::builder()
            .set_created_by(format!("{WRITER}{}", env!("CARGO_PKG_VERSION")))
            .set_key_value_metadata(Some(vec![mark(self.product)]))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false);
        // Labels repeat, and computed numbers do not.
        for name in &self.names[..self.texts.len()] {
            properties = properties.set_column_dictionary_enabled(name.as_str().into(), true);
        }
        Arc::new(properties.build())
    }
}

fn write_column<D: DataType>(
    group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    cells: impl Iterator<Item = Option<D::T>>,
) -> Result<()> {
    let mut levels = Vec::new();
    let present = Vec::from_iter(cells.inspect(|cell| levels.push(i16::from(cell.is_some()))).flatten());
    let mut column = group.next_column()?.expect("the schema has a field for each column");
    column.typed::<D>().write_batch(&present, Some(&levels), None)?;
    Ok(column.close()?)
}

fn mark(product: Product) -> KeyValue {
    let name = if product == Product::RebuiltRows { "rebuilt rows" } else { "scores" };
    KeyValue::new(PRODUCT_KEY.into(), name.to_owned())
}

/// What this command wrote there, if it did. A program that has changed the file since may have kept the
/// mark, but has put its own name as the writer.
pub fn product_in(path: &Path) -> Option<Product> {
    let footer = parquet_footer(path)
        .ok()
        .filter(|footer| footer.created_by().is_some_and(|writer| writer.starts_with(WRITER)))?;
    let pairs = footer.key_value_metadata()?;
    [Product::Scores, Product::RebuiltRows].into_iter().find(|&product| pairs.contains(&mark(product)))
}
