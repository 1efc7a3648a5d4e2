//! A batch of one column's values. Numbers stay numbers, and are spelled only if someone asks for their text.

use std::cell::OnceCell;
use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, ensure};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::data_type::DataType;
use parquet::schema::types::ColumnDescPtr;

use super::dictionary;
use super::pages::Pages;
use super::spelling::{Meaning, float, short_decimal};
use super::text::Text;
use crate::cells::{Cells, Row, TimeStyle};
use crate::json::CellScanner;
use crate::market::Decimal;

pub struct Column {
    pub descriptor: ColumnDescPtr,
    meaning: Meaning,
    reader: Option<ColumnReader>,
    /// If the reader gives places in it.
    dictionary: Option<Arc<Text>>,
}

pub enum Batch {
    Unread,
    Wholes(Vec<Option<u64>>, OnceCell<Text>),
    Doubles(Vec<Option<f64>>, OnceCell<Text>),
    Text(Text),
    /// Each row's place in a dictionary.
    Words(Vec<usize>, Arc<Text>),
}

/// The values that are not null, and where they stand.
struct Values<T> {
    values: Vec<T>,
    levels: Vec<i16>,
    /// The definition level of what is not null.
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
    pub fn new(descriptor: ColumnDescPtr, style: &TimeStyle) -> anyhow::Result<Self> {
        Ok(Self { meaning: Meaning::of(&descriptor, style)?, descriptor, reader: None, dictionary: None })
    }

    pub fn begin_group(&mut self, pages: Pages) -> anyhow::Result<()> {
        if pages.are_words {
            let (reader, words) = dictionary::by_places(pages, &self.descriptor, &self.meaning)?;
            (self.reader, self.dictionary) = (Some(reader), Some(Arc::new(words)));
        } else {
            (self.reader, self.dictionary) = (Some(get_column_reader(self.descriptor.clone(), Box::new(pages))), None);
        }
        Ok(())
    }

    pub fn read(&mut self, count: usize) -> anyhow::Result<Batch> {
        let (meaning, level) = (&self.meaning, self.descriptor.max_def_level());
        match self.reader.as_mut().context("there is no row group")? {
            ColumnReader::BoolColumnReader(it) => Values::read(it, count, level)?
                .spelled(|&it, out| Ok(out.write_all(if it { b"true" } else { b"false" })?)),
            ColumnReader::Int32ColumnReader(it) if let Some(words) = &self.dictionary => {
                let (places, null) = (Values::read(it, count, level)?, words.cells().width() - 1);
                Ok(Batch::Words(
                    places.iter().map(|place| place.map_or(null, |&it| it as usize)).collect(),
                    words.clone(),
                ))
            }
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
        if let Self::Text(text) = self { text.size() } else { 0 }
    }

    /// Where a row's text is, unless that is yet to be spelled.
    #[inline(always)]
    fn cell(&self, row: usize) -> Option<(Row<'_>, usize)> {
        match self {
            Self::Text(text) => Some((text.cells(), row)),
            Self::Words(places, words) => Some((words.cells(), places[row])),
            _ => None,
        }
    }

    #[inline(never)]
    fn spelled_number(&self, row: usize) -> &[u8] {
        let whole = |whole, out: &mut Vec<u8>| Meaning::Unsigned.integer(0, whole, out);
        match self {
            Self::Wholes(wholes, text) => text.get_or_init(|| Text::of_numbers(wholes, whole)).cells().text(row),
            Self::Doubles(doubles, text) => text.get_or_init(|| Text::of_numbers(doubles, float)).cells().text(row),
            _ => b"",
        }
    }
}

/// One row of the batches of all columns.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub batches: &'a [Batch],
    pub row: usize,
}

impl<'a> Cells<'a> for Place<'a> {
    fn width(self) -> usize {
        self.batches.len()
    }

    #[inline(always)]
    fn text(self, column: usize) -> &'a [u8] {
        match self.batches[column].cell(self.row) {
            Some((cells, place)) => cells.text(place),
            None => self.batches[column].spelled_number(self.row),
        }
    }

    #[inline(always)]
    fn plain_whole(self, scanner: impl CellScanner, column: usize) -> Option<u64> {
        match &self.batches[column] {
            Batch::Wholes(wholes, _) => wholes[self.row],
            other => {
                let (cells, place) = other.cell(self.row)?;
                cells.plain_whole(scanner, place)
            }
        }
    }

    #[inline(always)]
    fn plain_decimal(self, scanner: impl CellScanner, column: usize) -> Option<Decimal> {
        match &self.batches[column] {
            Batch::Doubles(doubles, _) => short_decimal(doubles[self.row]?),
            Batch::Wholes(wholes, _) => Decimal::new(wholes[self.row]?.try_into().ok()?, 0),
            other => {
                let (cells, place) = other.cell(self.row)?;
                cells.plain_decimal(scanner, place)
            }
        }
    }

    #[inline(always)]
    fn plain_either(self, column: usize, words: [&[u8]; 2]) -> Option<bool> {
        let (cells, place) = self.batches[column].cell(self.row)?;
        cells.plain_either(place, words)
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
