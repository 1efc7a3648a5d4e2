//! Reads the store's own files.

use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::column::writer::ColumnWriterImpl;
use parquet::data_type::DataType;
use parquet::errors::Result;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor};

use super::Moment;
use super::encode::{SERIES_KEY, Sink, properties};
use super::layout::part_name;

const FOREIGN_TYPE: &str = "it has a column of a type that the store does not use";

pub struct Stored(SerializedFileReader<File>);

/// One column of a row group.
struct Chunk<T> {
    values: Vec<T>,
    /// Each is empty unless the column can be null, or is a list.
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    defined: i16,
}

impl Stored {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        Ok(Self(SerializedFileReader::new(File::open(path)?)?))
    }

    pub fn series(&self) -> Option<&str> {
        let entries = self.0.metadata().file_metadata().key_value_metadata()?;
        entries.iter().find(|entry| entry.key == SERIES_KEY)?.value.as_deref()
    }

    /// Appends to `values`, as [`Store::read`](super::Store::read) has them.
    pub fn read(&self, columns: &[&str], values: &mut [Vec<u64>]) -> anyhow::Result<()> {
        for group in 0..self.0.num_row_groups() {
            let group = self.0.get_row_group(group)?;
            columns.iter().zip(&mut *values).try_for_each(|(name, values)| words(&*group, name, values))?;
        }
        Ok(())
    }

    /// Each column's name, and its type in DuckDB.
    pub fn columns(&self) -> Vec<(String, String)> {
        let describe = |column: &ColumnDescPtr| {
            let kind = match (column.physical_type(), column.logical_type_ref()) {
                (Physical::DOUBLE, _) => "DOUBLE",
                (Physical::BOOLEAN, _) => "BOOLEAN",
                (Physical::INT64, None) => "BIGINT",
                (Physical::INT64, Some(LogicalType::Timestamp { .. })) => "TIMESTAMPTZ_NS",
                (Physical::INT64, _) => "UBIGINT",
                _ => "VARCHAR",
            };
            (column.path().parts()[0].clone(), format!("{kind}{}", if column.max_rep_level() > 0 { "[]" } else { "" }))
        };
        self.schema().columns().iter().map(describe).collect()
    }

    /// Whether their rows can share a file.
    pub fn is_like(&self, other: &Self) -> bool {
        self.schema().root_schema() == other.schema().root_schema() && self.series() == other.series()
    }

    fn schema(&self) -> &SchemaDescriptor {
        self.0.metadata().file_metadata().schema_descr()
    }

    fn writer(&self, path: PathBuf) -> Result<SerializedFileWriter<Sink>> {
        SerializedFileWriter::new(Sink::new(path), self.schema().root_schema_ptr(), properties(self.schema()))
    }

    /// Of the rows that became known within `recv_times`.
    pub fn moments(&self, recv_times: &RangeInclusive<i64>) -> anyhow::Result<Vec<Moment>> {
        let mut within = Vec::new();
        for group in 0..self.0.num_row_groups() {
            within.extend(moments(&*self.0.get_row_group(group)?)?.filter(|moment| recv_times.contains(&moment.0)));
        }
        Ok(within)
    }

    /// Appends a hash of each row that `counts`, of all its columns but `publish_time`.
    pub fn digests(&self, counts: impl Fn(Moment) -> bool, out: &mut Vec<u64>) -> anyhow::Result<()> {
        for group in 0..self.0.num_row_groups() {
            let group = &*self.0.get_row_group(group)?;
            let mut rows = vec![0; group.metadata().num_rows() as usize];
            for place in (0..group.num_columns()).filter(|&place| self.schema().column(place).name() != "publish_time")
            {
                match group.get_column_reader(place)? {
                    ColumnReader::DoubleColumnReader(it) => Chunk::read(it, group, place)?.mix(f64::to_bits, &mut rows),
                    ColumnReader::Int64ColumnReader(it) => Chunk::read(it, group, place)?.mix(|it| it, &mut rows),
                    ColumnReader::BoolColumnReader(it) => Chunk::read(it, group, place)?.mix(|it| it, &mut rows),
                    ColumnReader::ByteArrayColumnReader(it) => {
                        Chunk::read(it, group, place)?.mix(|text| hash(text.data()), &mut rows)
                    }
                    _ => bail!(FOREIGN_TYPE),
                }
            }
            out.extend(moments(group)?.zip(rows).filter(|row| counts(row.0)).map(|row| row.1));
        }
        Ok(())
    }

    /// Writes the rows of `files`, which are alike, as one row group.
    pub fn join(files: &[Self], path: PathBuf) -> anyhow::Result<()> {
        let groups =
            files.iter().flat_map(|file| (0..file.0.num_row_groups()).map(|group| file.0.get_row_group(group)));
        let (groups, mut writer) = (groups.collect::<Result<Vec<_>>>()?, files[0].writer(path)?);
        let all = vec![true; groups.iter().map(|group| group.metadata().num_rows() as usize).max().unwrap_or(0)];
        copy_groups(&groups, &all, &mut writer)?;
        Ok(Sink::finish(writer, files[0].series())?)
    }

    /// Copies the rows that `is_kept`, whatever the columns are, to a file in `dir`, if there are any.
    pub fn cut(&self, dir: &Path, is_kept: impl Fn(Moment) -> bool) -> anyhow::Result<()> {
        let path = dir.join("cut");
        let mut writer = self.writer(path.clone())?;
        let mut span: Option<(Moment, i64)> = None;
        for group in 0..self.0.num_row_groups() {
            let group = self.0.get_row_group(group)?;
            let moments = moments(&*group)?;
            let kept: Vec<_> = moments.clone().map(&is_kept).collect();
            for (moment, _) in moments.zip(&kept).filter(|row| *row.1) {
                span = Some(span.map_or((moment, moment.0), |(first, last)| (first.min(moment), last.max(moment.0))));
            }
            if kept.contains(&true) {
                copy_groups(&[group], &kept, &mut writer)?;
            }
        }
        Sink::finish(writer, self.series())?;
        Ok(match span {
            Some(((first, first_id), last)) => std::fs::rename(path, dir.join(part_name(&(first..=last), first_id))),
            None => std::fs::remove_file(path),
        }?)
    }
}

fn hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

fn moments(group: &dyn RowGroupReader) -> anyhow::Result<impl Iterator<Item = Moment> + Clone + use<>> {
    let (mut times, mut ids) = (Vec::new(), Vec::new());
    words(group, "recv_time", &mut times).and_then(|()| words(group, "event_id", &mut ids))?;
    Ok(times.into_iter().map(|time| time as i64).zip(ids))
}

fn words(group: &dyn RowGroupReader, name: &str, out: &mut Vec<u64>) -> anyhow::Result<()> {
    let columns = group.metadata().schema_descr().columns();
    let place = columns.iter().position(|column| column.path().parts() == [name]);
    let place = place.with_context(|| format!("it has no column `{name}`"))?;
    match group.get_column_reader(place)? {
        ColumnReader::DoubleColumnReader(it) => Chunk::read(it, group, place)?.words(f64::to_bits, f64::NAN, out),
        ColumnReader::Int64ColumnReader(it) => Chunk::read(it, group, place)?.words(|value| value as u64, 0, out),
        ColumnReader::BoolColumnReader(it) => Chunk::read(it, group, place)?.words(u64::from, false, out),
        _ => bail!("its column `{name}` is no number"),
    }
    Ok(())
}

/// Makes one row group of the rows of each that are `kept`.
fn copy_groups(
    groups: &[Box<dyn RowGroupReader + '_>],
    kept: &[bool],
    writer: &mut SerializedFileWriter<Sink>,
) -> anyhow::Result<()> {
    let mut copy = writer.next_row_group()?;
    for place in 0..groups[0].num_columns() {
        let mut column = copy.next_column()?.context("a column is missing")?;
        for group in groups.iter().map(AsRef::as_ref) {
            match group.get_column_reader(place)? {
                ColumnReader::DoubleColumnReader(it) => copy_column(it, group, place, kept, column.typed()),
                ColumnReader::Int64ColumnReader(it) => copy_column(it, group, place, kept, column.typed()),
                ColumnReader::BoolColumnReader(it) => copy_column(it, group, place, kept, column.typed()),
                ColumnReader::ByteArrayColumnReader(it) => copy_column(it, group, place, kept, column.typed()),
                _ => bail!(FOREIGN_TYPE),
            }?;
        }
        column.close()?;
    }
    Ok(copy.close().map(drop)?)
}

fn copy_column<T: DataType>(
    reader: ColumnReaderImpl<T>,
    group: &dyn RowGroupReader,
    place: usize,
    kept: &[bool],
    writer: &mut ColumnWriterImpl<T>,
) -> Result<usize> {
    let Chunk { values, definitions, repetitions, .. } = Chunk::read(reader, group, place)?.only(kept);
    let [definitions, repetitions] = [&definitions, &repetitions].map(|it| Some(&it[..]).filter(|it| !it.is_empty()));
    writer.write_batch(&values, definitions, repetitions)
}

impl<V> Chunk<V> {
    fn read<T: DataType<T = V>>(
        mut reader: ColumnReaderImpl<T>,
        group: &dyn RowGroupReader,
        place: usize,
    ) -> Result<Self> {
        let (mut values, mut definitions, mut repetitions) = Default::default();
        reader.read_records(
            group.metadata().num_rows() as usize,
            Some(&mut definitions),
            Some(&mut repetitions),
            &mut values,
        )?;
        Ok(Self {
            values,
            definitions,
            repetitions,
            defined: group.metadata().schema_descr().column(place).max_def_level(),
        })
    }

    /// Each cell's value, unless it is null.
    fn cells(values: Vec<V>, definitions: &[i16], defined: i16) -> impl Iterator<Item = Option<V>> {
        let (count, mut values) = (values.len().max(definitions.len()), values.into_iter());
        (0..count)
            .map(move |cell| definitions.get(cell).is_none_or(|&it| it == defined).then(|| values.next()).flatten())
    }

    fn words(self, word: impl Fn(V) -> u64, null: V, out: &mut Vec<u64>) {
        let null = word(null);
        out.extend(Self::cells(self.values, &self.definitions, self.defined).map(|cell| cell.map_or(null, &word)));
    }

    /// Mixes each cell into the hash of its row.
    fn mix<H: Hash>(self, hashable: impl Fn(V) -> H, rows: &mut [u64]) {
        let mut rows = rows.iter_mut();
        let mut row = None;
        for (cell, value) in Self::cells(self.values, &self.definitions, self.defined).enumerate() {
            if self.repetitions.get(cell).is_none_or(|&level| level == 0) {
                row = rows.next();
            }
            if let Some(row) = row.as_deref_mut() {
                *row = hash((*row, value.map(&hashable)));
            }
        }
    }

    fn only(self, kept_rows: &[bool]) -> Self {
        let mut kept = Self { values: Vec::new(), definitions: Vec::new(), repetitions: Vec::new(), ..self };
        let (mut rows, mut is_kept) = (kept_rows.iter(), false);
        for (cell, value) in Self::cells(self.values, &self.definitions, self.defined).enumerate() {
            if self.repetitions.get(cell).is_none_or(|&level| level == 0) {
                is_kept = rows.next() == Some(&true);
            }
            if is_kept {
                kept.values.extend(value);
                kept.definitions.extend(self.definitions.get(cell));
                kept.repetitions.extend(self.repetitions.get(cell));
            }
        }
        kept
    }
}
