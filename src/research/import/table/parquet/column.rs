//! A batch of one column's values. Numbers stay numbers, and are spelled only if someone asks for their text.

use std::cell::OnceCell;
use std::io::Write;

use anyhow::{Context, ensure};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;

use super::spelling::{Meaning, float, short_decimal};
use crate::cells::{Cells, Row};
use crate::json::CellScanner;
use crate::market::Decimal;

/// After the last cell, so that the scanners can read it too.
const PADDING: [u8; 32] = [b'\n'; _];

pub struct Column {
    pub meaning: Meaning,
    /// The definition level of what is not null.
    pub level_of_values: i16,
    pub reader: Option<ColumnReader>,
}

/// Its cells are counted as those of a row are.
pub enum Batch {
    Unread,
    Wholes(Vec<Option<u64>>, OnceCell<Text>),
    Doubles(Vec<Option<f64>>, OnceCell<Text>),
    Text(Text),
}

pub struct Text {
    bytes: Vec<u8>,
    starts: Vec<u32>,
}

impl Text {
    fn of<T>(
        values: impl ExactSizeIterator<Item = Option<T>>,
        write: impl Fn(T, &mut Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Self> {
        let (mut bytes, mut starts) = (Vec::with_capacity(16 * values.len()), Vec::with_capacity(values.len() + 1));
        starts.push(0);
        for value in values {
            value.map_or(Ok(()), |value| write(value, &mut bytes))?;
            bytes.push(b'\n');
            starts.push(bytes.len() as u32);
        }
        bytes.extend_from_slice(&PADDING);
        Ok(Self { bytes, starts })
    }

    #[cold]
    fn of_numbers<T: Copy>(numbers: &[Option<T>], write: fn(T, &mut Vec<u8>) -> anyhow::Result<()>) -> Self {
        Self::of(numbers.iter().copied(), write).expect("any number can be spelled")
    }

    #[inline(always)]
    fn cells(&self) -> Row<'_> {
        Row { bytes: &self.bytes, starts: &self.starts }
    }
}

/// The values that are not null, and where they stand.
struct Values<T> {
    values: Vec<T>,
    levels: Vec<i16>,
    level_of_values: i16,
}

impl<T> Values<T> {
    fn read(reader: &mut ColumnReaderImpl<impl DataType<T = T>>, count: usize, level: i16) -> anyhow::Result<Self> {
        let (mut levels, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let (records, ..) = reader.read_records(count, Some(&mut levels), None, &mut values)?;
        ensure!(records == count, "a column is shorter than its row group");
        // A column that cannot be null has no levels.
        levels.resize(count, level);
        ensure!(levels.iter().filter(|&&it| it == level).count() == values.len(), "a column lacks values");
        Ok(Self { values, levels, level_of_values: level })
    }

    fn iter(&self) -> impl ExactSizeIterator<Item = Option<&T>> {
        let mut values = self.values.iter();
        self.levels.iter().map(move |&level| if level == self.level_of_values { values.next() } else { None })
    }

    fn spelled(self, write: impl Fn(&T, &mut Vec<u8>) -> anyhow::Result<()>) -> anyhow::Result<Batch> {
        Text::of(self.iter(), write).map(Batch::Text)
    }

    /// `bits` gives a value as signed and as unsigned.
    fn integers(self, meaning: &Meaning, bits: impl Fn(&T) -> (i64, u64)) -> anyhow::Result<Batch> {
        let whole = |(signed, unsigned)| meaning.whole(signed, unsigned);
        let wholes = Vec::from_iter(self.iter().map(|value| whole(bits(value?))));
        if wholes.iter().flatten().count() == self.values.len() {
            return Ok(Batch::Wholes(wholes, OnceCell::new()));
        }
        self.spelled(|value, out| meaning.integer(bits(value).0, bits(value).1, out))
    }
}

impl Column {
    pub fn read(&mut self, count: usize) -> anyhow::Result<Batch> {
        let (meaning, level) = (&self.meaning, self.level_of_values);
        match self.reader.as_mut().context("there is no row group")? {
            ColumnReader::BoolColumnReader(it) => Values::read(it, count, level)?
                .spelled(|&it, out| Ok(out.write_all(if it { b"true" } else { b"false" })?)),
            ColumnReader::Int32ColumnReader(it) => {
                Values::read(it, count, level)?.integers(meaning, |&it| (it.into(), (it as u32).into()))
            }
            ColumnReader::Int64ColumnReader(it) => {
                Values::read(it, count, level)?.integers(meaning, |&it| (it, it as u64))
            }
            ColumnReader::Int96ColumnReader(it) => {
                Values::read(it, count, level)?.integers(meaning, |it| (it.to_nanos(), 0))
            }
            ColumnReader::FloatColumnReader(it) => Values::read(it, count, level)?.spelled(|&it, out| float(it, out)),
            ColumnReader::DoubleColumnReader(it) => {
                let doubles = Values::read(it, count, level)?.iter().map(Option::<&f64>::copied).collect();
                Ok(Batch::Doubles(doubles, OnceCell::new()))
            }
            ColumnReader::ByteArrayColumnReader(it) => {
                Values::read(it, count, level)?.spelled(|it, out| meaning.bytes(it.data(), out))
            }
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                Values::read(it, count, level)?.spelled(|it, out| meaning.bytes(it.data(), out))
            }
        }
    }
}

impl Batch {
    pub fn text_bytes(&self) -> usize {
        if let Self::Text(text) = self { text.bytes.len() - PADDING.len() } else { 0 }
    }

    #[inline(never)]
    fn spelled(&self, row: usize) -> &[u8] {
        let whole = |whole, out: &mut Vec<u8>| Meaning::Unsigned.integer(0, whole, out);
        let text = match self {
            Self::Unread => return b"",
            Self::Wholes(wholes, text) => text.get_or_init(|| Text::of_numbers(wholes, whole)),
            Self::Doubles(doubles, text) => text.get_or_init(|| Text::of_numbers(doubles, float)),
            Self::Text(text) => text,
        };
        text.cells().text(row)
    }
}

/// One row of the batches of all columns.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub batches: &'a [Batch],
    pub row: usize,
}

impl Place<'_> {
    pub fn is_blank(self) -> bool {
        (0..self.batches.len()).all(|column| self.text(column).is_empty())
    }
}

impl<'a> Cells<'a> for Place<'a> {
    #[inline(always)]
    fn text(self, column: usize) -> &'a [u8] {
        match &self.batches[column] {
            Batch::Text(text) => text.cells().text(self.row),
            other => other.spelled(self.row),
        }
    }

    #[inline(always)]
    fn plain_whole(self, scanner: impl CellScanner, column: usize) -> Option<u64> {
        match &self.batches[column] {
            Batch::Wholes(wholes, _) => wholes[self.row],
            Batch::Text(text) => text.cells().plain_whole(scanner, self.row),
            _ => None,
        }
    }

    #[inline(always)]
    fn plain_decimal(self, scanner: impl CellScanner, column: usize) -> Option<Decimal> {
        match &self.batches[column] {
            Batch::Doubles(doubles, _) => short_decimal(doubles[self.row]?),
            Batch::Wholes(wholes, _) => Decimal::new(wholes[self.row]?.try_into().ok()?, 0),
            Batch::Text(text) => text.cells().plain_decimal(scanner, self.row),
            Batch::Unread => None,
        }
    }

    #[inline(always)]
    fn plain_either(self, column: usize, words: [&[u8]; 2]) -> Option<bool> {
        let Batch::Text(text) = &self.batches[column] else { return None };
        text.cells().plain_either(self.row, words)
    }

    #[inline(always)]
    fn is_null(self, column: usize) -> bool {
        match &self.batches[column] {
            Batch::Doubles(doubles, _) => doubles[self.row].is_none_or(f64::is_nan),
            Batch::Wholes(wholes, _) => wholes[self.row].is_none(),
            _ => crate::cells::is_null(self.text(column)),
        }
    }
}
