//! The Parquet store: `<table>/venue=…/symbol=…/date=…/*.parquet`. `docs/store.md` describes it.

mod add;
mod columns;
mod commit;
mod compact;
mod compare;
mod decode;
mod draft;
mod encode;
mod layout;
mod scribe;
mod syncs;
mod views;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::Day;
pub use crate::config::store::Settings;
use crate::market::InstrumentName;
pub use commit::{Claim, Edit, Mode, Moment};
pub use compare::Likeness;
pub use draft::{Draft, Sealed, Series, TableKey};
pub use layout::{Dating, entries, escape, instrument_of_row};
pub use scribe::{Effort, FileKey, Scribe};
pub use views::{Rows, View};

/// Of the folder's layout and of each file.
pub const FORMAT_VERSION: &str = "1";

/// Holds the version, and is the lock.
const MARKER: &str = ".tickwell-store";
const DRAFTS: &str = ".drafts";

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct MixedSeries(String);

pub struct Store {
    dir: PathBuf,
}

impl Store {
    /// Makes it if need be, and clears away what killed runs have left.
    pub fn open(dir: &Path) -> anyhow::Result<Self> {
        let store = Self { dir: dir.to_owned() };
        let version = store.prepare().with_context(|| format!("cannot open the store {}", dir.display()))?;
        if version.trim() != FORMAT_VERSION {
            bail!("the store {} has format {:.20}, which is of a later release", dir.display(), version.trim());
        }
        Ok(store)
    }

    fn prepare(&self) -> io::Result<String> {
        let marker = self.dir.join(MARKER);
        fs::create_dir_all(self.dir.join(DRAFTS))?;
        File::options().create(true).append(true).open(&marker)?;
        let _lock = self.lock_drafts()?;
        if fs::metadata(&marker)?.len() == 0 {
            fs::write(&marker, format!("{FORMAT_VERSION}\n"))?;
        }
        for draft in layout::entries(&self.dir.join(DRAFTS))? {
            if File::open(&draft).is_ok_and(|draft| draft.try_lock().is_ok()) {
                // Its own run may be removing it too.
                let _ = fs::remove_dir_all(draft);
            }
        }
        fs::read_to_string(marker)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// No other run changes the store until this is dropped.
    fn lock(&self) -> io::Result<File> {
        let marker = File::open(self.dir.join(MARKER))?;
        marker.lock().map(|()| marker)
    }

    fn lock_shared(&self) -> io::Result<File> {
        let marker = File::open(self.dir.join(MARKER))?;
        marker.lock_shared().map(|()| marker)
    }

    /// Keeps a new draft from being taken for a killed run's. It is not the store's lock, so no commit holds it up.
    fn lock_drafts(&self) -> io::Result<File> {
        let folder = File::open(self.dir.join(DRAFTS))?;
        folder.lock().map(|()| folder)
    }

    /// Waits for other runs that go on from what the store has of these instruments, and keeps them out until dropped.
    pub fn take_turn<'a>(&self, names: impl Iterator<Item = &'a InstrumentName>) -> anyhow::Result<Vec<File>> {
        // Instruments share locks, to spare descriptors. All runs take them in one order, so none can block another for good.
        let (dir, numbers) = (self.dir.join(".turns"), BTreeSet::from_iter(names.map(|name| name.id() % 251)));
        let lock = |number: u64| {
            let file = File::create(dir.join(number.to_string()))?;
            if file.try_lock().is_err() {
                tracing::info!("waiting for another run on the store");
                file.lock()?;
            }
            Ok(file)
        };
        fs::create_dir_all(&dir)
            .and_then(|()| numbers.into_iter().map(lock).collect())
            .with_context(|| self.cannot_write())
    }

    pub fn draft(&self, effort: Effort) -> anyhow::Result<Draft> {
        let start = || Draft::new(&self.dir.join(DRAFTS), effort);
        self.lock_drafts().and_then(|_lock| start()).with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!("cannot write to the store {}", self.dir.display())
    }

    /// In order. Some may have no rows.
    pub fn tables(&self) -> io::Result<Vec<String>> {
        let folders = layout::entries(&self.dir)?.into_iter().filter(|path| path.is_dir());
        let names = folders.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
        Ok(names.filter(|name| !name.starts_with('.')).collect())
    }

    /// Those that have rows in `table`, in order.
    pub fn instruments(&self, table: &str) -> io::Result<Vec<InstrumentName>> {
        layout::instruments(&self.dir.join(table))
    }

    /// Those on which the instrument has rows in `table`, in order.
    pub fn days(&self, table: &str, name: &InstrumentName) -> io::Result<Vec<Day>> {
        layout::days(&self.dir.join(layout::series(table, name)))
    }

    /// Scalar columns of one partition, in the order in which the rows became known. Each value is a word, as in a row:
    /// the bits of an `f64`, with NaN for null; an integer or a time, with 0 for null; or a flag.
    pub fn read(
        &self,
        table: &str,
        name: &InstrumentName,
        day: Day,
        columns: &[&str],
    ) -> anyhow::Result<Vec<Vec<u64>>> {
        let (_lock, mut values) = (self.lock_shared()?, vec![Vec::new(); columns.len()]);
        for part in layout::parts(&self.dir.join(layout::partition(table, name, day)))? {
            let read = decode::Stored::open(&part.path).and_then(|file| file.read(columns, &mut values));
            read.with_context(|| format!("cannot read {}", part.path.display()))?;
        }
        Ok(values)
    }

    /// Refuses a series of another kind than the instrument has in `table`.
    pub fn check_series(&self, table: &str, name: &InstrumentName, series: Series) -> anyhow::Result<()> {
        let _lock = self.lock_shared()?;
        self.check_series_locked(table, name, series)
    }

    fn check_series_locked(&self, table: &str, name: &InstrumentName, series: Series) -> anyhow::Result<()> {
        for day in self.days(table, name)?.into_iter().rev() {
            for part in layout::parts(&self.dir.join(layout::partition(table, name, day)))? {
                let file = decode::Stored::open(&part.path);
                match file.with_context(|| format!("cannot read {}", part.path.display()))?.series() {
                    None => continue,
                    Some(stored) if stored == series.name() => return Ok(()),
                    Some(stored) => bail!(MixedSeries(format!(
                        "{name} has {table} from {stored} in the store {}, and the new rows are from {}. One series \
                         never mixes them: use another store, or `batch --write-mode overwrite`",
                        self.dir.display(),
                        series.name()
                    ))),
                }
            }
        }
        Ok(())
    }
}
