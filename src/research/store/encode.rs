//! A table's rows as Parquet.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, RwLock};

use bytes::Bytes;
use foldhash::HashMap;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer};
use parquet::data_type::ByteArray;
use parquet::errors::Result;
use parquet::file::metadata::{KeyValue, SortingColumn};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use rayon::prelude::*;
use tickwell_tables::{Column, Kind, Schema, Value};

use super::FORMAT_VERSION;
use super::columns::Columns;
use crate::market::InstrumentName;

pub const SERIES_KEY: &str = "tickwell.series";
const VERSION_KEY: &str = "tickwell.format";

const NAMES: [&str; 2] = ["venue", "symbol"];

/// Values go to the encoder in batches that stay in the cache.
const BATCH: usize = 2048;

/// By instrument id.
pub type SharedNames = Arc<RwLock<HashMap<u64, InstrumentName>>>;

/// The columns of a table's files.
pub struct Shape {
    sources: Vec<Source>,
    root: TypePtr,
    properties: WriterPropertiesPtr,
}

enum Source {
    Column(Column),
    /// The venue or the symbol of the row's instrument.
    Name(usize, SharedNames),
}

/// Open only while a row group is written, as a run can have more partitions than descriptors.
pub struct Sink {
    path: PathBuf,
    file: Option<File>,
}

pub struct Encoder {
    writer: SerializedFileWriter<Sink>,
    shape: Arc<Shape>,
}

impl Shape {
    /// With `names` the files have `venue` and `symbol`, as replay's do. Without, they are of a partition, which says both.
    pub fn new(schema: &Schema, names: Option<&SharedNames>) -> Result<Self> {
        let mut sources = Vec::new();
        for (part, (name, names)) in NAMES.iter().zip(names.into_iter().cycle()).enumerate() {
            sources.push(schema.column(name).cloned().map_or(Source::Name(part, names.clone()), Source::Column));
        }
        let is_kept = |name: &str| !NAMES.contains(&name) && (names.is_none() || name != "publish_time");
        sources.extend(schema.columns.iter().filter(|column| is_kept(&column.name)).cloned().map(Source::Column));
        let fields = sources.iter().map(|source| source.field().map(Arc::new)).collect::<Result<_>>()?;
        let root = Arc::new(Type::group_type_builder("schema").with_fields(fields).build()?);
        let properties = properties(&SchemaDescriptor::new(root.clone()));
        Ok(Self { sources, root, properties })
    }
}

pub fn properties(schema: &SchemaDescriptor) -> WriterPropertiesPtr {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_write_batch_size(BATCH)
        .set_key_value_metadata(Some(vec![KeyValue::new(VERSION_KEY.into(), FORMAT_VERSION.to_owned())]));
    for (place, column) in schema.columns().iter().enumerate() {
        let path = column.path().clone();
        properties = match column.physical_type() {
            // Packed deltas leave Snappy nothing to find.
            Physical::INT64 => properties
                .set_column_encoding(path.clone(), Encoding::DELTA_BINARY_PACKED)
                .set_column_compression(path, Compression::UNCOMPRESSED),
            Physical::BYTE_ARRAY => properties.set_column_dictionary_enabled(path, true),
            _ => properties,
        };
        if column.name() == "recv_time" {
            let order = SortingColumn { column_idx: place as i32, descending: false, nulls_first: true };
            properties = properties.set_sorting_columns(Some(vec![order]));
        }
    }
    Arc::new(properties.build())
}

impl Source {
    fn field(&self) -> Result<Type> {
        let (name, kind, len) = match self {
            Source::Column(column) => (&*column.name, column.kind, column.len),
            Source::Name(part, _) => (NAMES[*part], Kind::Text { bytes: 0 }, None),
        };
        let (physical, logical, repetition) = match kind {
            Kind::F64 => (Physical::DOUBLE, None, Repetition::OPTIONAL),
            Kind::I64 => (Physical::INT64, None, Repetition::REQUIRED),
            Kind::U64 => (Physical::INT64, Some(LogicalType::integer(64, false)), Repetition::REQUIRED),
            Kind::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::NANOS)), Repetition::OPTIONAL),
            Kind::Bool | Kind::Flag { .. } => (Physical::BOOLEAN, None, Repetition::REQUIRED),
            Kind::Text { .. } => (Physical::BYTE_ARRAY, Some(LogicalType::String), Repetition::OPTIONAL),
        };
        let leaf = Type::primitive_type_builder(if len.is_some() { "element" } else { name }, physical);
        let leaf = leaf.with_logical_type(logical).with_repetition(repetition).build()?;
        if len.is_none() {
            return Ok(leaf);
        }
        let group = |name, repetition, inner| {
            Type::group_type_builder(name).with_repetition(repetition).with_fields(vec![Arc::new(inner)])
        };
        let list = group("list", Repetition::REPEATED, leaf).build()?;
        group(name, Repetition::REQUIRED, list).with_logical_type(Some(LogicalType::List)).build()
    }

    fn encode(&self, rows: &Columns, writer: &mut ColumnWriter) -> Result<()> {
        match (self, writer) {
            (Source::Name(part, names), ColumnWriter::ByteArrayColumnWriter(writer)) => {
                let names = names.read().unwrap_or_else(|poisoned| poisoned.into_inner());
                let text = |name: &InstrumentName| ByteArray::from([&name.venue, &name.symbol][*part].as_str());
                let mut texts = HashMap::default();
                in_batches(rows, 0, |ids| {
                    let cells =
                        ids.iter().map(|&id| texts.entry(id).or_insert_with(|| names.get(&id).map(text)).clone());
                    let (values, levels) = with_levels(cells, 1);
                    writer.write_batch(&values, Some(&levels), None)
                })
            }
            (Source::Column(column), ColumnWriter::ByteArrayColumnWriter(writer)) => {
                let within = Column { offset: column.offset % 8, ..column.clone() };
                let words = column.offset / 8..(column.offset + column.bytes()).div_ceil(8);
                let text = |row| match within.value(&rows.words(row, words.clone()).collect::<Vec<_>>(), 0) {
                    Value::Text(text) => Some(ByteArray::from(text)),
                    _ => None,
                };
                let (values, levels) = with_levels((0..rows.rows()).map(text), 1);
                writer.write_batch(&values, Some(&levels), None).map(drop)
            }
            (Source::Column(Column { offset, len: Some(len), .. }), ColumnWriter::DoubleColumnWriter(writer)) => {
                let (words, step) = (offset / 8..offset / 8 + len, BATCH.div_ceil(*len));
                let repeats: Vec<_> = (0..step * len).map(|place| i16::from(place % len > 0)).collect();
                (0..rows.rows()).step_by(step).try_for_each(|first| {
                    let cells = (first..rows.rows().min(first + step)).flat_map(|row| rows.words(row, words.clone()));
                    let (values, levels) =
                        with_levels(cells.map(|bits| Some(f64::from_bits(bits)).filter(|it| !it.is_nan())), 2);
                    writer.write_batch(&values, Some(&levels), Some(&repeats[..levels.len()])).map(drop)
                })
            }
            (Source::Column(column), ColumnWriter::DoubleColumnWriter(writer)) => {
                in_batches(rows, column.offset / 8, |words| {
                    without_nulls(bytemuck::cast_slice_mut(words), f64::is_nan, |values, levels| {
                        writer.write_batch(values, Some(levels), None)
                    })
                })
            }
            (Source::Column(column), ColumnWriter::Int64ColumnWriter(writer)) => {
                in_batches(rows, column.offset / 8, |words| match (column.kind, bytemuck::cast_slice_mut(words)) {
                    (Kind::Time, times) => without_nulls(
                        times,
                        |time| time == 0,
                        |values, levels| writer.write_batch(values, Some(levels), None),
                    ),
                    (_, values) => writer.write_batch(values, None, None),
                })
            }
            (Source::Column(column), ColumnWriter::BoolColumnWriter(writer)) => {
                let mask = u64::from(if let Kind::Flag { mask } = column.kind { mask } else { 0xff })
                    << (column.offset % 8 * 8);
                in_batches(rows, column.offset / 8, |words| {
                    writer.write_batch(&words.iter().map(|word| word & mask != 0).collect::<Vec<_>>(), None, None)
                })
            }
            _ => unreachable!("`field` gives no other type"),
        }
    }
}

fn in_batches(rows: &Columns, word: usize, mut write: impl FnMut(&mut [u64]) -> Result<usize>) -> Result<()> {
    let mut batch = Vec::with_capacity(BATCH);
    for run in rows.runs(word) {
        if batch.len() + run.len() > BATCH {
            write(&mut batch)?;
            batch.clear();
        }
        batch.extend_from_slice(run);
    }
    write(&mut batch).map(drop)
}

/// The values that are there, and a definition level for each cell.
fn with_levels<T>(cells: impl Iterator<Item = Option<T>>, defined: i16) -> (Vec<T>, Vec<i16>) {
    let mut levels = Vec::with_capacity(BATCH);
    let values = cells.inspect(|cell| levels.push(defined - i16::from(cell.is_none()))).flatten().collect();
    (values, levels)
}

#[inline]
fn without_nulls<T: Copy>(
    cells: &mut [T],
    is_null: impl Fn(T) -> bool,
    write: impl FnOnce(&[T], &[i16]) -> Result<usize>,
) -> Result<usize> {
    let levels: Vec<_> = cells.iter().map(|&cell| i16::from(!is_null(cell))).collect();
    let defined = levels.iter().map(|&level| level as usize).sum();
    if (1..cells.len()).contains(&defined) {
        let mut kept = 0;
        for (place, &level) in levels.iter().enumerate() {
            cells[kept] = cells[place];
            kept += level as usize;
        }
    }
    write(&cells[..defined], &levels)
}

impl Sink {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None }
    }

    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| File::options().create(true).append(true).open(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }

    /// A file must be on the disk before a rename shows it, or a power cut could leave an empty one in place of good data.
    pub fn finish(writer: SerializedFileWriter<Self>, series: Option<&str>) -> Result<()> {
        Ok(Self::close(writer, series)?.sync_data()?)
    }

    fn close(mut writer: SerializedFileWriter<Self>, series: Option<&str>) -> Result<File> {
        if let Some(series) = series {
            writer.append_key_value_metadata(KeyValue::new(SERIES_KEY.into(), series.to_owned()));
        }
        Ok(writer.into_inner()?.file()?.try_clone()?)
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Encoder {
    pub fn new(path: PathBuf, shape: Arc<Shape>) -> Result<Self> {
        let writer = SerializedFileWriter::new(Sink::new(path), shape.root.clone(), shape.properties.clone())?;
        Ok(Self { writer, shape })
    }

    pub fn row_group(&mut self, rows: &Columns, in_parallel: bool) -> Result<()> {
        let columns = self.writer.schema_descr().columns().to_vec();
        let encode = |(source, column): (&Source, _)| -> Result<(Bytes, ColumnCloseResult)> {
            let mut pages = TrackedWrite::new(Vec::new());
            let page_writer = Box::new(SerializedPageWriter::new(&mut pages));
            let mut writer = get_column_writer(column, self.shape.properties.clone(), page_writer);
            source.encode(rows, &mut writer)?;
            let closed = writer.close()?;
            Ok((pages.into_inner()?.into(), closed))
        };
        let chunks: Vec<_> = match in_parallel {
            true => self.shape.sources.par_iter().zip(columns).map(encode).collect::<Result<_>>()?,
            false => self.shape.sources.iter().zip(columns).map(encode).collect::<Result<_>>()?,
        };
        let mut group = self.writer.next_row_group()?;
        chunks.into_iter().try_for_each(|(pages, closed)| group.append_column(&pages, closed))?;
        group.close()?;
        self.writer.flush()?;
        self.writer.inner_mut().file = None;
        Ok(())
    }

    /// The file has yet to be synced.
    pub fn close(self, series: Option<&str>) -> Result<File> {
        Sink::close(self.writer, series)
    }
}
