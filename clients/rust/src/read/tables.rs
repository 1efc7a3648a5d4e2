use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::liveness::Shards;
use super::lookup::Need;
use super::typed::TypedLookup;
use super::watch::{FolderFile, Watch};
use super::{Books, Reader, Start, TypedReader, TypedView, Unsafe, View, WriterState, safety};
use crate::error::{Error, Result};
use crate::format::names::FileName;
use crate::rows::{self, Instrument, InstrumentStatus};
use crate::{Row, Schema};

/// A folder of tables, whether or not its writer is running.
pub struct Tables {
    dir: PathBuf,
    /// Opened on first use, since the table may not exist yet.
    statuses: Mutex<Option<TypedLookup<InstrumentStatus>>>,
    shards: Mutex<Option<Shards>>,
}

impl Tables {
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        FolderFile::open(dir.as_ref())?;
        Ok(Self { dir: dir.as_ref().to_owned(), statuses: Mutex::default(), shards: Mutex::default() })
    }

    /// The names of the tables, sorted.
    pub fn names(&self) -> Result<Vec<String>> {
        let files = FileName::list(&self.dir)?;
        let names: BTreeSet<_> = files.iter().filter_map(FileName::table).collect();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    pub fn schema(&self, name: &str) -> Result<Schema> {
        let (_, files) = Watch::open(&self.dir, name)?;
        Ok(files[0].schema().clone())
    }

    pub fn reader(&self, name: &str, start: Start) -> Result<Reader> {
        Reader::open(&self.dir, name, start)
    }

    /// A reader that fills `T` by column name. The table may have more columns than `T`, in any order.
    pub fn typed<T: Row>(&self, name: &str, start: Start) -> Result<TypedReader<T>> {
        TypedReader::new(self.reader(name, start)?)
    }

    /// The latest row of each instrument, as changes since the last look.
    pub fn view(&self, name: &str) -> Result<View> {
        View::open(&self.dir, name)
    }

    pub fn typed_view<T: Row>(&self, name: &str) -> Result<TypedView<T>> {
        TypedView::new(self.view(name)?)
    }

    /// The full books of these instruments, or of all if there are none, from `cdm_lob_incremental`.
    pub fn books(&self, instruments: &[u64]) -> Result<Books> {
        Books::new(self.typed(rows::BOOK_CHANGES, Start::Oldest)?, instruments)
    }

    /// The state of the worst shard. It makes system calls, so ask when idle rather than per row.
    pub fn writer(&self) -> WriterState {
        let mut shards = self.shards.lock().unwrap_or_else(PoisonError::into_inner);
        *shards = shards.take().filter(|shards| shards.are_current(&self.dir)).or_else(|| Shards::open(&self.dir).ok());
        shards.as_ref().map_or(WriterState::Dead, Shards::worst)
    }

    /// The last known description of every instrument, sorted by venue and symbol.
    pub fn instruments(&self) -> Result<Vec<Instrument>> {
        let mut instruments = TypedLookup::<Instrument>::open(&self.dir, rows::INSTRUMENTS)?.all()?;
        instruments.sort_by_cached_key(|instrument| (instrument.venue.to_string(), instrument.symbol.to_string()));
        Ok(instruments)
    }

    /// The last known description of one instrument. It lists the folder, so keep the answer.
    pub fn instrument(&self, id: u64) -> Result<Instrument> {
        let found = TypedLookup::open(&self.dir, rows::INSTRUMENTS)?.get(id, Need::LastKnown)?;
        found.ok_or_else(|| Error::NoSuchInstrument { dir: self.dir.clone(), name: id.to_string() })
    }

    /// The id of `venue:symbol`, or of a bare symbol that only one venue has.
    pub fn find(&self, name: &str) -> Result<u64> {
        let mut matches = self.instruments()?;
        matches.retain(|instrument| instrument.symbol.as_str() == name || instrument.name() == name);
        let (dir, name) = (self.dir.clone(), name.to_owned());
        match &matches[..] {
            [only] => Ok(only.header.instrument),
            [] => Err(Error::NoSuchInstrument { dir, name }),
            several => Err(Error::AmbiguousInstrument {
                dir,
                name,
                candidates: several.iter().map(Instrument::name).collect(),
            }),
        }
    }

    /// `Ok` if the instrument's writer is alive, its book valid, its venue trading it and its feed on time.
    ///
    /// It makes no system call while the writer beats, and so may take 20 ms to see that one was killed.
    pub fn safe_to_act(&self, instrument: u64) -> Result<(), Unsafe> {
        safety::judge(self.status(instrument))
    }

    fn status(&self, instrument: u64) -> Result<Option<InstrumentStatus>> {
        let mut statuses = self.statuses.lock().unwrap_or_else(PoisonError::into_inner);
        let statuses = match &mut *statuses {
            Some(statuses) => statuses,
            unopened => unopened.insert(TypedLookup::open(&self.dir, rows::INSTRUMENT_STATUS)?),
        };
        statuses.get(instrument, Need::Current)
    }
}
