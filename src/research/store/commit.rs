//! Puts drafts into the store. Every partition is built aside first, and then changes places with the old in one step.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::decode::Stored;
use super::draft::DraftFile;
use super::layout::{self, Part};
use super::syncs::Syncs;
use super::views::{Catalog, catalog_of};
use super::{Sealed, Store};
use crate::market::InstrumentName;
use crate::research::Day;

/// When a row became known: its `recv_time`, and then its `event_id`.
pub type Moment = (i64, u64);

const EVER: Range<Moment> = (i64::MIN, 0)..(i64::MAX, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Mode {
    /// Replace the stored rows of the range
    DeleteInsert,
    /// Keep every stored row, and add those of times that the store lacks
    Append,
    /// Replace all the stored rows of these instruments, whatever their dates
    Overwrite,
}

/// The stored rows that a run has made anew, and so replaces. Every new row must be among them.
pub struct Claim {
    pub instrument: InstrumentName,
    pub tables: Vec<String>,
    /// Partitions of other days are left alone, unless there are new rows for them.
    pub days: Vec<Day>,
    /// For the partition of a day: when those rows became known.
    pub spans: Box<dyn Fn(Day) -> Vec<Range<Moment>> + Send>,
    /// They were stopgaps, such as flushed bars, so they go in every mode, and no others with them.
    pub is_repair: bool,
}

/// What happens to one partition.
pub struct Edit<'a> {
    pub table: String,
    pub instrument: InstrumentName,
    pub day: Day,
    pub deleted: Vec<Range<Moment>>,
    pub(super) new: Vec<&'a DraftFile>,
}

impl Claim {
    /// Whole partitions.
    pub fn of_days(instrument: InstrumentName, table: &str, days: Vec<Day>) -> Self {
        Self { instrument, tables: vec![table.to_owned()], days, spans: Box::new(|_| vec![EVER]), is_repair: false }
    }
}

impl Store {
    /// `then` runs when the rows are in, and before another run can change the store.
    pub fn commit(
        &self,
        drafts: &[Sealed],
        claims: &[Claim],
        mode: Mode,
        then: impl FnOnce() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let Some(workshop) = drafts.first().map(|draft| draft.dir.path()) else { return then() };
        let _lock = self.lock().with_context(|| self.cannot_write())?;
        let files = drafts.iter().flat_map(|draft| &draft.files);
        if mode != Mode::Overwrite {
            self.check_series_of(files.clone())?;
        }
        let columns = columns_of(files)?;
        let (mut edits, mut swaps) = (self.edits(drafts, claims, mode)?, Vec::new());
        // Rows that do not fit the new ones must have gone before those come, even if the run is killed.
        edits.sort_by_key(|edit| !edit.new.is_empty());
        let mut syncs = Syncs::default();
        for (number, edit) in edits.iter().enumerate() {
            let (old, new) = (self.dir.join(edit.partition()), workshop.join(number.to_string()));
            if edit.build(&old, &new, mode).with_context(|| format!("cannot update {}", old.display()))? {
                File::open(&new).and_then(|folder| syncs.start(folder)).with_context(|| self.cannot_write())?;
                swaps.push((old, new));
            }
        }
        syncs.finish().with_context(|| self.cannot_write())?;
        for (old, new) in swaps {
            swap(&old, &new).with_context(|| format!("cannot replace {}", old.display()))?;
        }
        self.write_views(columns, true, workshop).with_context(|| self.cannot_write())?;
        then()
    }

    /// Call it under the lock.
    pub(super) fn check_series_of<'a>(&self, files: impl Iterator<Item = &'a DraftFile>) -> anyhow::Result<()> {
        let series = files.filter_map(|file| Some(((&file.table, &file.instrument), file.series?)));
        let mut series = series.collect::<BTreeMap<_, _>>().into_iter();
        series.try_for_each(|((table, name), series)| self.check_series_locked(table, name, series))
    }

    /// What a commit of these would do, in order of the partitions.
    pub fn edits<'a>(&self, drafts: &'a [Sealed], claims: &[Claim], mode: Mode) -> std::io::Result<Vec<Edit<'a>>> {
        let (mut edits, mut new_days) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for file in drafts.iter().flat_map(|draft| &draft.files) {
            let (table, name, day) = (&file.table, &file.instrument, file.day);
            edits.entry((table, name, day)).or_insert_with(|| Edit::blank(table, name, day)).new.push(file);
            new_days.entry((table, name)).or_default().push(day);
        }
        for (claim, table) in claims.iter().flat_map(|claim| claim.tables.iter().map(move |table| (claim, table))) {
            let (name, mode) = (&claim.instrument, if claim.is_repair { Mode::DeleteInsert } else { mode });
            let days = match mode {
                Mode::Overwrite => self.days(table, name)?,
                Mode::Append => Vec::new(),
                Mode::DeleteInsert => [&claim.days[..], new_days.get(&(table, name)).map_or(&[], |it| it)].concat(),
            };
            for day in days {
                let edit = edits.entry((table, name, day)).or_insert_with(|| Edit::blank(table, name, day));
                edit.deleted.extend(if mode == Mode::Overwrite { vec![EVER] } else { (claim.spans)(day) });
            }
        }
        Ok(edits.into_values().collect())
    }
}

impl Edit<'_> {
    fn blank(table: &str, instrument: &InstrumentName, day: Day) -> Self {
        Self { table: table.to_owned(), instrument: instrument.clone(), day, deleted: Vec::new(), new: Vec::new() }
    }

    /// One that deletes the same times from another table, and adds nothing.
    pub fn clearing(&self, table: &str) -> Edit<'static> {
        Edit { deleted: self.deleted.clone(), ..Edit::blank(table, &self.instrument, self.day) }
    }

    pub(super) fn partition(&self) -> PathBuf {
        layout::partition(&self.table, &self.instrument, self.day)
    }

    /// Makes the folder `new`, unless the partition stays as it is.
    fn build(&self, old: &Path, new: &Path, mode: Mode) -> anyhow::Result<bool> {
        let stored = layout::parts(old)?;
        let affected: Vec<_> = stored.iter().filter(|part| self.deleted.iter().any(|it| part.touches(it))).collect();
        if affected.is_empty() && self.new.is_empty() {
            return Ok(false);
        }
        link_all_but(old, new, &affected)?;
        affected.into_iter().try_for_each(|part| keep_outside(part, &self.deleted, new))?;
        let kept: Vec<_> = layout::parts(new)?.iter().map(Part::span).collect();
        for file in &self.new {
            let part = file.part();
            if mode == Mode::Append && kept.iter().any(|span| part.touches(span)) {
                keep_outside(&part, &kept, new)?;
            } else {
                file.move_into(new)?;
            }
        }
        Ok(true)
    }
}

impl DraftFile {
    pub(super) fn part(&self) -> Part {
        Part { path: self.path.clone(), recv_times: self.recv_times.clone() }
    }

    pub(super) fn stored_name(&self) -> String {
        layout::part_name(&self.recv_times, self.first_event_id)
    }

    pub(super) fn move_into(&self, partition: &Path) -> std::io::Result<()> {
        fs::rename(&self.path, partition.join(self.stored_name()))
    }
}

pub(super) fn columns_of<'a>(files: impl Iterator<Item = &'a DraftFile>) -> anyhow::Result<Catalog> {
    catalog_of(files.map(|file| (file.table.as_str(), file.path.as_path())))
}

/// Makes the folder `new`, with what is in `old`.
pub(super) fn link_all_but(old: &Path, new: &Path, left_out: &[&Part]) -> std::io::Result<()> {
    fs::create_dir(new)?;
    let mut paths = layout::entries(old)?.into_iter().filter(|path| left_out.iter().all(|part| part.path != *path));
    paths.try_for_each(|path| fs::hard_link(&path, new.join(path.file_name().unwrap_or_default())))
}

/// Writes a file for each stretch of `part` between the `spans`, so that the partition's files stay in order.
fn keep_outside(part: &Part, spans: &[Range<Moment>], dir: &Path) -> anyhow::Result<()> {
    let mut spans: Vec<_> = spans.iter().filter(|span| part.touches(span)).cloned().collect();
    spans.sort_by_key(|span| span.start);
    let mut from = EVER.start;
    for span in spans.into_iter().chain([EVER.end..EVER.end]) {
        let stretch = from..span.start;
        if part.touches(&stretch) {
            Stored::open(&part.path)?.cut(dir, |moment| stretch.contains(&moment))?;
        }
        from = from.max(span.end);
    }
    Ok(())
}

pub(super) fn swap(old: &Path, new: &Path) -> std::io::Result<()> {
    let is_emptied = layout::entries(new)?.is_empty();
    match (old.exists(), is_emptied) {
        (true, false) => Ok(renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE)?),
        (true, true) => fs::rename(old, new),
        (false, false) => old.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(new, old)),
        (false, true) => Ok(()),
    }
}
