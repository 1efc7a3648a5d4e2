//! Rows on their way into the store. Nobody sees them until they are committed.

use std::fs::File;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use tickwell_tables::Schema;
use tickwell_tables::rows::Header;

use super::encode::Shape;
use super::{Dating, Effort, FileKey, Scribe};
use crate::market::InstrumentName;
use crate::research::Day;

/// What an instrument's bars are made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Series {
    Fills,
    Aggregated,
    Mids,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableKey(usize);

pub struct Draft {
    // Dropped first, as it writes into the folder.
    scribe: Scribe,
    tables: Vec<Table>,
    series: HashMap<InstrumentName, Series>,
    sealed: Sealed,
}

/// A draft's finished files.
pub struct Sealed {
    pub(super) dir: tempfile::TempDir,
    /// Tells other runs that the folder is in use.
    _lock: File,
    pub(super) files: Vec<DraftFile>,
}

pub(super) struct DraftFile {
    pub path: PathBuf,
    pub table: String,
    pub instrument: InstrumentName,
    pub day: Day,
    pub series: Option<Series>,
    pub recv_times: RangeInclusive<i64>,
    pub first_event_id: u64,
    pub rows: u64,
    key: FileKey,
}

struct Table {
    name: String,
    schema: Schema,
    shape: Arc<Shape>,
    dating: Dating,
    has_series: bool,
    /// The open files of each instrument id, as places in [`Sealed::files`], the newest last.
    open: HashMap<u64, Vec<usize>>,
}

impl Series {
    pub fn of_trades(are_aggregated: bool) -> Self {
        if are_aggregated { Self::Aggregated } else { Self::Fills }
    }

    pub fn name(self) -> &'static str {
        ["single fills", "aggregated trades", "mid prices"][self as usize]
    }
}

impl Draft {
    pub(super) fn new(parent: &Path, effort: Effort) -> std::io::Result<Self> {
        let dir = tempfile::Builder::new().prefix("run-").tempdir_in(parent)?;
        let lock = File::open(dir.path())?;
        lock.lock()?;
        let (sealed, series) = (Sealed { dir, _lock: lock, files: Vec::new() }, HashMap::default());
        Ok(Self { scribe: Scribe::new(effort)?, tables: Vec::new(), series, sealed })
    }

    /// A table `has_series` if it is made of trades. Whenever its columns change, its rows go on in new files.
    pub fn table(&mut self, name: &str, schema: &Schema, dating: Dating, has_series: bool) -> anyhow::Result<TableKey> {
        let known = self.tables.iter().rposition(|it| it.name == name);
        let known = known.filter(|&last| self.tables[last].schema == *schema && self.tables[last].dating == dating);
        if known.is_none() {
            // Readers would show the partition's in its place.
            if let Some(column) = schema.columns.iter().find(|column| column.name.eq_ignore_ascii_case("date")) {
                bail!("{name} has a column `{}`, which in the store is the partition's date: rename it", column.name);
            }
            let (name, schema, shape) = (name.to_owned(), schema.clone(), Arc::new(Shape::new(schema, None)?));
            self.tables.push(Table { name, schema, shape, dating, has_series, open: HashMap::default() });
        }
        Ok(TableKey(known.unwrap_or(self.tables.len() - 1)))
    }

    pub fn schema(&self, TableKey(table): TableKey) -> &Schema {
        &self.tables[table].schema
    }

    /// For files that are to be moved into the store with the rows.
    pub fn dir(&self) -> &Path {
        self.sealed.dir.path()
    }

    /// Says what the instrument's trades are, and refuses a second kind.
    pub fn note_series(&mut self, name: &InstrumentName, series: Series) -> anyhow::Result<()> {
        match *self.series.entry(name.clone()).or_insert(series) {
            known if known == series => Ok(()),
            known => bail!("{name} has both {} and {}, which one series never mixes", known.name(), series.name()),
        }
    }

    /// `name` is the row's instrument, or [`instrument_of_row`](super::instrument_of_row) if it has none.
    #[inline]
    pub fn write(&mut self, table: TableKey, name: &InstrumentName, row: &[u64]) -> anyhow::Result<()> {
        self.write_on(table, name, self.tables[table.0].dating.day(row), row)
    }

    /// For a row that is filed with another, whatever its own time.
    #[inline]
    pub fn write_on(&mut self, table: TableKey, name: &InstrumentName, day: Day, row: &[u64]) -> anyhow::Result<()> {
        let (TableKey(table), header) = (table, Header::of(row));
        let is_its = |file: &DraftFile| file.day == day && (header.instrument != 0 || file.instrument == *name);
        let open = self.tables[table].open.get(&header.instrument);
        let place = match open.and_then(|open| open.iter().rfind(|&&place| is_its(&self.sealed.files[place]))) {
            Some(&place) => place,
            None => self.create(table, name, day, header)?,
        };
        let file = &mut self.sealed.files[place];
        file.recv_times = header.recv_time.min(*file.recv_times.start())..=header.recv_time.max(*file.recv_times.end());
        file.rows += 1;
        self.scribe.write(file.key, row).with_context(|| self.sealed.cannot_write())
    }

    #[cold]
    fn create(&mut self, table: usize, name: &InstrumentName, day: Day, first: &Header) -> anyhow::Result<usize> {
        let (own, files) = (&mut self.tables[table], &self.sealed.files);
        let (place, open) = (files.len(), own.open.entry(first.instrument).or_default());
        let finished: Vec<_> = open.extract_if(.., |&mut earlier| files[earlier].day.0 < day.0 - 1).collect();
        if let Some(&last) = open.last().filter(|&&last| files[last].day < day) {
            self.scribe.flush(files[last].key).with_context(|| self.sealed.cannot_write())?;
        }
        open.push(place);
        let path = self.sealed.dir.path().join(format!("{place}.draft"));
        let key = self.scribe.create(path.clone(), own.shape.clone(), own.schema.row_words);
        let file = DraftFile {
            path,
            table: own.name.clone(),
            instrument: name.clone(),
            day,
            series: None,
            recv_times: first.recv_time..=first.recv_time,
            first_event_id: first.event_id,
            rows: 0,
            key: key.with_context(|| self.sealed.cannot_write())?,
        };
        self.sealed.files.push(file);
        finished.into_iter().try_for_each(|earlier| self.close(table, earlier))?;
        Ok(place)
    }

    fn close(&mut self, table: usize, place: usize) -> anyhow::Result<()> {
        let file = &mut self.sealed.files[place];
        file.series = self.series.get(&file.instrument).copied().filter(|_| self.tables[table].has_series);
        self.scribe.close(file.key, file.series.map(Series::name)).with_context(|| self.sealed.cannot_write())
    }

    /// Frees their memory. Later rows go to new files.
    pub fn close_files(&mut self) -> anyhow::Result<()> {
        for table in 0..self.tables.len() {
            let open = std::mem::take(&mut self.tables[table].open);
            open.into_values().flatten().try_for_each(|place| self.close(table, place))?;
        }
        Ok(())
    }

    pub fn seal(mut self) -> anyhow::Result<Sealed> {
        self.close_files()?;
        self.scribe.finish().with_context(|| self.sealed.cannot_write())?;
        Ok(self.sealed)
    }
}

impl Sealed {
    pub fn rows(&self) -> u64 {
        self.files.iter().map(|file| file.rows).sum()
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to {}", self.dir.path().display())
    }
}
