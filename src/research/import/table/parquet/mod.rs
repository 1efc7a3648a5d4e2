//! Parquet as rows of text, which the rules for CSV then read. Columns that nothing uses are left empty, and unread.

mod guard;
mod spelling;
mod thrift;

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::header::Header;
use super::layout::Layout;
use crate::cells::TimeStyle;
use crate::research::import::source::{Bytes, Progress};
use guard::Guard;
use spelling::{Meaning, double, float};

pub const HEADER: Header = Header { delimiter: b',', bytes: 0, lines: 0 };

const BATCH_ROWS: usize = 256;

fn open(path: &Path) -> anyhow::Result<(SerializedFileReader<File>, Guard)> {
    let (file, unreadable) = (File::open(path)?, "the Parquet file is cut off, damaged or packed");
    let guard = Guard::open(file.try_clone()?).context(unreadable)?;
    Ok((SerializedFileReader::new(file).context(unreadable)?, guard))
}

pub fn column_names(path: &Path) -> anyhow::Result<Vec<String>> {
    let (file, _) = open(path)?;
    Ok(file.metadata().file_metadata().schema_descr().columns().iter().map(|column| column.path().string()).collect())
}

pub fn as_text(path: &Path, layout: &Layout, style: &TimeStyle, progress: &Progress) -> anyhow::Result<Bytes> {
    let (file, guard) = open(path)?;
    progress.expect(file.metadata().file_metadata().num_rows() as u64);
    let column = |(place, descriptor): (usize, &std::sync::Arc<ColumnDescriptor>)| {
        let meaning = layout.uses(place).then(|| Meaning::of(descriptor, style)).transpose()?;
        let (level_of_values, cells) = (descriptor.max_def_level(), Cells::default());
        anyhow::Ok(meaning.map(|meaning| Column { meaning, level_of_values, reader: None, cells }))
    };
    let descriptors = file.metadata().file_metadata().schema_descr().columns();
    let columns = descriptors.iter().enumerate().map(column).collect::<Result<_, _>>()?;
    let (text, progress) = (Cursor::default(), progress.clone());
    Ok(Box::new(Rows { file, guard, columns, next_group: 0, rows_left: 0, text, progress }))
}

/// A batch of one column, as text.
#[derive(Default)]
struct Cells {
    text: Vec<u8>,
    /// Of each cell and of one more.
    starts: Vec<usize>,
}

impl Cells {
    fn read<T: DataType>(
        &mut self,
        (reader, count, level_of_values): (&mut ColumnReaderImpl<T>, usize, i16),
        write: impl Fn(&T::T, &mut Vec<u8>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let (mut levels, mut values) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let (records, ..) = reader.read_records(count, Some(&mut levels), None, &mut values)?;
        ensure!(records == count, "a column is shorter than its row group");
        // A column that cannot be null has no levels.
        levels.resize(count, level_of_values);
        self.text.clear();
        self.starts.clear();
        self.starts.push(0);
        let mut values = values.iter();
        for level in levels {
            if level == level_of_values {
                write(values.next().context("a column lacks values")?, &mut self.text)?;
            }
            self.starts.push(self.text.len());
        }
        Ok(())
    }

    #[inline]
    fn append(&self, row: usize, out: &mut Vec<u8>) {
        let (rest, length) = (&self.text[self.starts[row]..], self.starts[row + 1] - self.starts[row]);
        match rest.first_chunk::<32>() {
            // A copy of a fixed size needs no call.
            Some(block) if length <= block.len() => {
                out.extend_from_slice(block);
                out.truncate(out.len() - block.len() + length);
            }
            _ => out.extend_from_slice(&rest[..length]),
        }
    }
}

struct Column {
    meaning: Meaning,
    /// The definition level of what is not null.
    level_of_values: i16,
    reader: Option<ColumnReader>,
    cells: Cells,
}

impl Column {
    fn read(&mut self, count: usize) -> anyhow::Result<()> {
        let (cells, meaning, level) = (&mut self.cells, &self.meaning, self.level_of_values);
        match self.reader.as_mut().context("there is no row group")? {
            ColumnReader::BoolColumnReader(it) => {
                cells.read((it, count, level), |&it, out| Ok(out.write_all(if it { b"true" } else { b"false" })?))
            }
            ColumnReader::Int32ColumnReader(it) => {
                cells.read((it, count, level), |&it, out| meaning.integer(it.into(), (it as u32).into(), out))
            }
            ColumnReader::Int64ColumnReader(it) => {
                cells.read((it, count, level), |&it, out| meaning.integer(it, it as u64, out))
            }
            ColumnReader::Int96ColumnReader(it) => {
                cells.read((it, count, level), |it, out| meaning.integer(it.to_nanos(), 0, out))
            }
            ColumnReader::FloatColumnReader(it) => cells.read((it, count, level), |&it, out| float(it, out)),
            ColumnReader::DoubleColumnReader(it) => cells.read((it, count, level), |&it, out| double(it, out)),
            ColumnReader::ByteArrayColumnReader(it) => {
                cells.read((it, count, level), |it, out| meaning.bytes(it.data(), out))
            }
            ColumnReader::FixedLenByteArrayColumnReader(it) => {
                cells.read((it, count, level), |it, out| meaning.bytes(it.data(), out))
            }
        }
    }
}

struct Rows {
    file: SerializedFileReader<File>,
    guard: Guard,
    columns: Vec<Option<Column>>,
    next_group: usize,
    /// In the row group at hand.
    rows_left: usize,
    text: Cursor<Vec<u8>>,
    progress: Progress,
}

impl Rows {
    /// Leaves the text empty at the end of the file.
    fn next_batch(&mut self) -> anyhow::Result<()> {
        while self.rows_left == 0 && self.next_group < self.file.num_row_groups() {
            let group = self.file.get_row_group(self.next_group)?;
            for (place, column) in self.columns.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.as_mut()?))) {
                column.reader = Some(self.guard.column_reader(&*group, place)?);
            }
            (self.rows_left, self.next_group) = (group.metadata().num_rows().try_into()?, self.next_group + 1);
        }
        let count = self.rows_left.min(BATCH_ROWS);
        self.columns.iter_mut().flatten().filter(|_| count > 0).try_for_each(|column| column.read(count))?;
        self.rows_left -= count;
        self.progress.add(count);
        self.text.set_position(0);
        let text = self.text.get_mut();
        text.clear();
        for row in 0..count {
            for column in &self.columns {
                if let Some(Column { cells, .. }) = column {
                    cells.append(row, text);
                }
                text.push(HEADER.delimiter);
            }
            text.pop();
            text.push(b'\n');
        }
        Ok(())
    }
}

impl Read for Rows {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.next_batch().map_err(|cause| io::Error::other(format!("{cause:#}")))?;
        }
        self.text.read(buffer)
    }
}
