//! Ticking views: a table's latest rows, as what has changed since the last look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use super::binding::{self, Binding, arrange};
use super::cursor::Filter;
use super::lookup::{Lookup, Progress, Version};
use super::typed::TypedLookup;
use super::wait::{self, Source};
use super::watch::FolderFile;
use super::{Wait, Waited, WriterState};
use crate::Schema;
use crate::error::{Error, Result};
use crate::rows::{self, Instrument};

/// What became of one instrument's row. `previous` is always the row that the view gave last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<R> {
    Added { row: R },
    Modified { previous: R, row: R },
    Removed { previous: R },
}

impl<R> Change<R> {
    pub fn map<T>(self, convert: impl Fn(R) -> T) -> Change<T> {
        match self {
            Self::Added { row } => Change::Added { row: convert(row) },
            Self::Modified { previous, row } => Change::Modified { previous: convert(previous), row: convert(row) },
            Self::Removed { previous } => Change::Removed { previous: convert(previous) },
        }
    }

    /// The row to take out of an aggregate, and the row to put in.
    pub fn into_parts(self) -> (Option<R>, Option<R>) {
        match self {
            Self::Added { row } => (None, Some(row)),
            Self::Modified { previous, row } => (Some(previous), Some(row)),
            Self::Removed { previous } => (Some(previous), None),
        }
    }
}

/// One instrument's row as the consumer has it, and as the table does.
#[derive(Default)]
struct Entry {
    /// Empty if the consumer has none.
    given: Vec<u64>,
    /// What `given` was before the last poll, if that changed it.
    previous: Vec<u64>,
    found: Vec<u64>,
    version: Version,
    /// The last scan that found it.
    scan: u64,
}

/// The latest row of each instrument in one table. The first poll gives them all as added.
pub struct View {
    lookup: Lookup,
    binding: Option<Binding>,
    schema: Schema,
    filter: Filter,
    removals: Removals,
    entries: BTreeMap<u64, Entry>,
    changed: Vec<u64>,
    scans: u64,
    /// The table's progress before the last poll; `None` if the next must look whatever that is.
    progress: Option<Progress>,
    /// Whether the last poll failed, and so left the rows behind `progress`.
    failed: bool,
}

impl View {
    pub(super) fn open(dir: &Path, table: &str) -> Result<Self> {
        let lookup = Lookup::open(dir, table)?;
        Ok(Self {
            schema: lookup.file().schema().clone(),
            lookup,
            binding: None,
            filter: Filter::default(),
            removals: Removals::open(dir)?,
            entries: BTreeMap::new(),
            changed: Vec::new(),
            scans: 0,
            progress: None,
            failed: false,
        })
    }

    /// A view that starts afresh, with rows in `layout`; see [`Reader::bind`](super::Reader::bind).
    pub fn bind(self, layout: Schema) -> Result<Self> {
        let binding = Some(Binding::new(layout.clone(), self.lookup.file())?);
        Ok(Self { binding, schema: layout, entries: BTreeMap::new(), changed: Vec::new(), progress: None, ..self })
    }

    /// See [`Reader::select`](super::Reader::select).
    pub fn select(self, columns: &[impl AsRef<str>]) -> Result<Self> {
        let layout = binding::select(self.lookup.file(), columns)?;
        self.bind(layout)
    }

    /// From now on the view holds only these instruments, or all if there are none.
    pub fn only(&mut self, instruments: &[u64]) {
        (self.filter, self.progress) = (Filter::new(instruments), None);
    }

    /// The schema of the last poll's rows. If the columns of an unbound view change, one poll removes all its rows
    /// under the old schema, and the next adds them under the new.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The changes since the last poll, at most one for each instrument. It never waits. A dead or hung writer is an
    /// error, after which the view goes on from the rows that it had given.
    pub fn poll(&mut self) -> Result<impl ExactSizeIterator<Item = Change<&[u64]>>> {
        self.changed.clear();
        let updated = self.update();
        self.failed = updated.is_err();
        updated.map(|()| self.changes())
    }

    /// The last poll's changes again.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = Change<&[u64]>> {
        self.changed.iter().map(|instrument| {
            let entry = &self.entries[instrument];
            match (&entry.previous[..], &entry.given[..]) {
                ([], row) => Change::Added { row },
                (previous, []) => Change::Removed { previous },
                (previous, row) => Change::Modified { previous, row },
            }
        })
    }

    /// Every row as of the last poll, in the order of the instruments' ids.
    pub fn rows(&self) -> impl Iterator<Item = &[u64]> {
        self.entries.values().map(|entry| &entry.given[..]).filter(|row| !row.is_empty())
    }

    /// See [`Reader::wait`](super::Reader::wait).
    pub fn wait(&mut self, how: Wait, timeout: Duration) -> Result<Waited> {
        wait::wait(self, how, timeout)
    }

    fn update(&mut self) -> Result<()> {
        let has_rows = self.rows().next().is_some();
        let refreshed = self.lookup.refresh();
        let progress = Some(self.lookup.progress());
        let is_stale = self.removals.refresh()? | (std::mem::replace(&mut self.progress, progress) != progress);
        match refreshed.and_then(|()| self.lookup.require_writers()) {
            Err(Error::NoSuchTable { .. }) if has_rows => return self.remove_all(),
            // The next generation is a moment away.
            Err(Error::Replaced { .. }) => return Ok(()),
            other => other?,
        }
        if !is_stale && !self.failed {
            return Ok(());
        }
        if let Some(binding) = &mut self.binding {
            binding.follow(self.lookup.file())?;
        } else if self.schema != *self.lookup.file().schema() {
            if has_rows {
                return self.remove_all();
            }
            self.schema = self.lookup.file().schema().clone();
        }
        self.scan().map(|()| self.give())
    }

    fn remove_all(&mut self) -> Result<()> {
        (self.scans, self.progress) = (self.scans + 1, None);
        self.give();
        Ok(())
    }

    /// Brings each entry's `found` up to date. Nothing is given yet, so an error loses no change.
    fn scan(&mut self) -> Result<()> {
        self.scans += 1;
        let is_wanted = |instrument| self.filter.admits(instrument) && !self.removals.removed.contains(&instrument);
        self.lookup.scan(|slot| {
            let version = slot.version;
            if !is_wanted(slot.instrument) {
                return Ok(());
            }
            if let Some(entry) = self.entries.get_mut(&slot.instrument).filter(|entry| entry.version == version) {
                entry.scan = self.scans;
            } else if let Some(row) = slot.copy()?.filter(|row| is_wanted(row[0])) {
                let entry = self.entries.entry(row[0]).or_default();
                arrange(&mut self.binding, row).clone_into(&mut entry.found);
                (entry.version, entry.scan) = (version, self.scans);
            }
            Ok(())
        })
    }

    fn give(&mut self) {
        self.entries.retain(|&instrument, entry| {
            let row = if entry.scan == self.scans { &entry.found[..] } else { &[] };
            let has_changed = entry.given != row;
            if has_changed {
                std::mem::swap(&mut entry.previous, &mut entry.given);
                row.clone_into(&mut entry.given);
                self.changed.push(instrument);
            }
            has_changed || !row.is_empty()
        });
    }
}

impl Source for View {
    fn is_ready(&mut self) -> bool {
        let has_news = self.progress != Some(self.lookup.progress()) || self.removals.is_stale();
        let has_recovered = self.failed && self.lookup.refresh().and_then(|()| self.lookup.require_writers()).is_ok();
        has_news || has_recovered || self.lookup.watch.has_changed()
    }

    fn writer(&mut self) -> Result<WriterState> {
        self.lookup.watch.idle()?;
        Ok(self.lookup.writer())
    }

    fn bell(&self) -> (&FolderFile, u32) {
        let removals = self.removals.instruments.as_ref().map_or(0, |instruments| instruments.lookup.watch.topic());
        (self.lookup.watch.folder(), self.lookup.watch.topic() | removals)
    }
}

/// The instruments that have been taken out of the configuration.
struct Removals {
    /// `None` in a folder without that table.
    instruments: Option<TypedLookup<Instrument>>,
    progress: Option<Progress>,
    removed: BTreeSet<u64>,
}

impl Removals {
    fn open(dir: &Path) -> Result<Self> {
        let instruments = match TypedLookup::open(dir, rows::INSTRUMENTS) {
            Err(Error::NoSuchTable { .. }) => None,
            other => Some(other?),
        };
        Ok(Self { instruments, progress: None, removed: BTreeSet::new() })
    }

    fn is_stale(&self) -> bool {
        self.instruments.as_ref().is_some_and(|instruments| self.progress != Some(instruments.lookup.progress()))
    }

    /// Returns whether they may have changed.
    fn refresh(&mut self) -> Result<bool> {
        let Some(instruments) = &mut self.instruments else { return Ok(false) };
        instruments.lookup.watch.reattach_if_due()?;
        instruments.lookup.refresh()?;
        let progress = Some(instruments.lookup.progress());
        if progress == self.progress {
            return Ok(false);
        }
        let removed = instruments.all()?.into_iter().filter(|row| row.state.as_str() == Instrument::REMOVED);
        (self.removed, self.progress) = (removed.map(|row| row.header.instrument).collect(), progress);
        Ok(true)
    }
}
