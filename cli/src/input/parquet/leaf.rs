//! Reads one column of a row group.

use anyhow::{Result, ensure};
use bytemuck::Pod;
use parquet::{
    basic::{ConvertedType, LogicalType, TimeUnit, Type},
    column::reader::{ColumnReader, ColumnReaderImpl},
    data_type::DataType,
    file::reader::RowGroupReader,
    record::Field,
    schema::types::{ColumnDescPtr, ColumnDescriptor},
};
use wgpca::f16;

use super::guard::DAMAGED;
use crate::input::{Kind, Strings, shard::Content};

/// What features are read as.
pub trait Value: Pod + Send {
    const KIND: Kind;
    const NAN: Self;
    fn from_f64(value: f64) -> Self;
}

impl Value for f64 {
    const KIND: Kind = Kind::F64;
    const NAN: Self = Self::NAN;

    fn from_f64(value: f64) -> Self {
        value
    }
}

impl Value for f32 {
    const KIND: Kind = Kind::F32;
    const NAN: Self = Self::NAN;

    fn from_f64(value: f64) -> Self {
        value as Self
    }
}

/// A leaf's name and content.
pub fn describe(leaf: &ColumnDescriptor) -> (String, Content) {
    use ConvertedType::*;
    let is_numeric = match (leaf.physical_type(), leaf.converted_type(), leaf.logical_type_ref()) {
        (Type::FLOAT | Type::DOUBLE, ..) | (_, DECIMAL, _) | (.., Some(LogicalType::Float16)) => true,
        (_, INT_8 | INT_16 | INT_32 | INT_64 | UINT_8 | UINT_16 | UINT_32 | UINT_64, _) => true,
        (physical, converted, logical) => {
            matches!(physical, Type::INT32 | Type::INT64) && converted == NONE && logical.is_none()
        }
    };
    match (leaf.max_rep_level(), is_numeric) {
        (0, _) if leaf.logical_type_ref() == Some(&LogicalType::Unknown) => {
            (leaf.path().string(), Content::EMPTY)
        }
        (0, true) => (leaf.path().string(), Content::Numbers),
        (0, false) => (leaf.path().string(), Content::Text),
        (1, true) if leaf.path().parts().len() <= 3 && leaf.name() != "key" && leaf.name() != "value" => {
            (leaf.path().parts()[0].clone(), Content::LIST)
        }
        _ => (leaf.path().string(), Content::Unused("it is nested")),
    }
}

pub struct Leaf {
    descriptor: ColumnDescPtr,
    reader: ColumnReader,
    levels: Levels,
}

/// For each slot that was read: how much of its path is not null, and whether it continues a list.
#[derive(Default)]
struct Levels {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
}

impl Levels {
    /// The values of some rows, without the nulls.
    fn read<D: DataType>(&mut self, reader: &mut ColumnReaderImpl<D>, rows: usize) -> Result<Vec<D::T>> {
        self.definitions.clear();
        self.repetitions.clear();
        let mut values = Vec::with_capacity(rows.max(self.repetitions.capacity()));
        let (read, ..) = reader.read_records(
            rows,
            Some(&mut self.definitions),
            Some(&mut self.repetitions),
            &mut values,
        )?;
        ensure!(read == rows, "{DAMAGED}: a column is cut short");
        Ok(values)
    }
}

impl Leaf {
    pub fn new(group: &dyn RowGroupReader, leaf: usize) -> Result<Self> {
        let descriptor = group.metadata().schema_descr().column(leaf);
        Ok(Self { descriptor, reader: group.get_column_reader(leaf)?, levels: Levels::default() })
    }

    /// One for each row. `values` must start as NaN, which nulls keep.
    pub fn numbers<T: Value>(&mut self, values: &mut [T]) -> Result<()> {
        let present = self.present_numbers(values.len())?;
        if present.len() == values.len() {
            values.copy_from_slice(&present);
        } else {
            self.present_slots().zip(present).for_each(|(row, value)| values[row] = value);
        }
        Ok(())
    }

    /// The length of the next row's list.
    pub fn next_list_len(&mut self) -> Result<usize> {
        self.present_numbers::<f64>(1)?;
        Ok(self.element_count(&self.levels.definitions))
    }

    /// Lists of `len` numbers, one after another, from the file's row `first`. A null is NaN.
    pub fn lists<T: Value>(&mut self, first: u64, rows: usize, len: usize) -> Result<Vec<T>> {
        let present = self.present_numbers(rows)?;
        let Levels { definitions, repetitions } = &self.levels;
        let is_regular = || repetitions.chunks(len).all(|list| list[0] == 0);
        if present.len() == rows * len && repetitions.len() == present.len() && is_regular() {
            return Ok(present);
        }
        let (mut values, mut present, mut start) = (vec![T::NAN; rows * len], present.into_iter(), 0);
        let lists = repetitions.chunk_by(|_, &next| next > 0);
        for ((row, values), list) in (first..).zip(values.chunks_mut(len)).zip(lists) {
            let definitions = &definitions[start..start + list.len()];
            let found = self.element_count(definitions);
            ensure!(
                found == len || found == 0,
                "row {row}: its list has {found} numbers, where the first has {len}"
            );
            let slots = values.iter_mut().zip(definitions);
            let slots = slots.filter(|slot| *slot.1 == self.descriptor.max_def_level());
            slots.zip(&mut present).for_each(|((slot, _), value)| *slot = value);
            start += list.len();
        }
        Ok(values)
    }

    /// One for each row. A null is empty.
    pub fn texts(&mut self, rows: usize) -> Result<Strings> {
        let Self { descriptor, reader, levels } = self;
        let shown = |field: Field| field.to_string();
        let present: Strings = match reader {
            ColumnReader::BoolColumnReader(reader) => {
                levels.read(reader, rows)?.iter().map(bool::to_string).collect()
            }
            ColumnReader::FloatColumnReader(reader) => {
                levels.read(reader, rows)?.iter().map(f32::to_string).collect()
            }
            ColumnReader::DoubleColumnReader(reader) => {
                levels.read(reader, rows)?.iter().map(f64::to_string).collect()
            }
            ColumnReader::Int32ColumnReader(reader) => levels
                .read(reader, rows)?
                .into_iter()
                .map(|value| shown(Field::convert_int32(descriptor, value)))
                .collect(),
            ColumnReader::Int64ColumnReader(reader) => {
                let in_nanoseconds = matches!(descriptor.logical_type_ref(), Some(LogicalType::Timestamp(time)) if time.unit == TimeUnit::NANOS);
                let field = |value: i64| match in_nanoseconds {
                    true => Field::TimestampMicros(value.div_euclid(1_000)),
                    false => Field::convert_int64(descriptor, value),
                };
                levels.read(reader, rows)?.into_iter().map(field).map(shown).collect()
            }
            ColumnReader::Int96ColumnReader(reader) => levels
                .read(reader, rows)?
                .into_iter()
                .map(|value| shown(Field::convert_int96(descriptor, value)))
                .collect(),
            _ if describe(descriptor).1 == Content::Numbers => {
                self.present_numbers::<f64>(rows)?.iter().map(f64::to_string).collect()
            }
            ColumnReader::ByteArrayColumnReader(reader) => levels.read(reader, rows)?.iter().collect(),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                let hexadecimal =
                    |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
                levels.read(reader, rows)?.iter().map(|value| hexadecimal(value.data())).collect()
            }
        };
        if present.len() == rows {
            return Ok(present);
        }
        let mut texts = vec![&[][..]; rows];
        self.present_slots().zip(present.iter()).for_each(|(row, text)| texts[row] = text);
        Ok(texts.into_iter().collect())
    }

    fn present_numbers<T: Value>(&mut self, rows: usize) -> Result<Vec<T>> {
        fn convert<V, T: Value>(values: Vec<V>, number: impl Fn(V) -> f64) -> Vec<T> {
            values.into_iter().map(|value| T::from_f64(number(value))).collect()
        }
        let Self { descriptor, reader, levels } = self;
        let is_decimal = descriptor.converted_type() == ConvertedType::DECIMAL;
        let unit = if is_decimal { 10_f64.powi(descriptor.type_scale()) } else { 1.0 };
        let is_unsigned =
            matches!(descriptor.converted_type(), ConvertedType::UINT_32 | ConvertedType::UINT_64);
        let from_bytes = |bytes: &[u8]| match bytes {
            &[low, high] if !is_decimal => f16::from_le_bytes([low, high]).into(),
            _ => big_endian_integer(bytes) / unit,
        };
        Ok(match reader {
            ColumnReader::FloatColumnReader(reader) => convert(levels.read(reader, rows)?, f64::from),
            ColumnReader::DoubleColumnReader(reader) => convert(levels.read(reader, rows)?, f64::from),
            ColumnReader::Int32ColumnReader(reader) => convert(levels.read(reader, rows)?, |value| {
                if is_unsigned { f64::from(value as u32) } else { f64::from(value) / unit }
            }),
            ColumnReader::Int64ColumnReader(reader) => convert(levels.read(reader, rows)?, |value| {
                if is_unsigned { value as u64 as f64 } else { value as f64 / unit }
            }),
            ColumnReader::ByteArrayColumnReader(reader) => {
                convert(levels.read(reader, rows)?, |value| from_bytes(value.data()))
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                convert(levels.read(reader, rows)?, |value| from_bytes(value.data()))
            }
            ColumnReader::BoolColumnReader(reader) => convert(levels.read(reader, rows)?, f64::from),
            ColumnReader::Int96ColumnReader(_) => anyhow::bail!(DAMAGED),
        })
    }

    fn present_slots(&self) -> impl Iterator<Item = usize> {
        let (definitions, present) = (&self.levels.definitions, self.descriptor.max_def_level());
        (0..definitions.len()).filter(move |&slot| definitions[slot] == present)
    }

    /// A null or empty list has one slot and no element.
    fn element_count(&self, definitions: &[i16]) -> usize {
        definitions.iter().filter(|&&level| level >= self.descriptor.repeated_ancestor_def_level()).count()
    }
}

/// In two's complement, of any length.
fn big_endian_integer(bytes: &[u8]) -> f64 {
    let sign = if bytes.first().is_some_and(|&first| first >= 0x80) { -1.0 } else { 0.0 };
    bytes.iter().fold(sign, |value, &byte| value * 256.0 + f64::from(byte))
}
