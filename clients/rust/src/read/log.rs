//! Following a table's log over its shards and generations.

use std::collections::HashMap;
use std::mem;
use std::path::Path;

use super::TableFile;
use super::watch::{Scan, Watch};
use crate::error::{Error, Result};
use crate::ring::Fetch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// At the oldest row that the log still holds.
    Oldest,
    /// With the rows published from now on.
    Newest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Poll<R> {
    Row(R),
    /// No new row yet.
    Empty,
    /// Exactly this many rows were lost before the reader got to them.
    Missed(u64),
    /// The rows that follow are from a new generation of the table, whose columns may differ.
    Restarted,
}

impl<R> Poll<R> {
    #[inline]
    pub(super) fn map<T>(self, convert: impl FnOnce(R) -> T) -> Poll<T> {
        match self {
            Poll::Row(row) => Poll::Row(convert(row)),
            Poll::Empty => Poll::Empty,
            Poll::Missed(count) => Poll::Missed(count),
            Poll::Restarted => Poll::Restarted,
        }
    }
}

/// A reader's place in one file.
struct Cursor {
    file: TableFile,
    next: u64,
    /// Where the cursor landed when it was last overtaken.
    landed: Option<u64>,
}

impl Cursor {
    fn new(file: TableFile, next: u64) -> Self {
        file.mapping.prefault();
        Self { file, next, landed: None }
    }

    #[inline]
    fn poll(&mut self, row: &mut [u64]) -> Result<Poll<()>> {
        match self.file.ring().fetch(self.next, row) {
            Fetch::Copied => {
                self.next += 1;
                Ok(Poll::Row(()))
            }
            Fetch::NotYet => Ok(Poll::Empty),
            Fetch::Overtaken { oldest } => Ok(Poll::Missed(self.skip(oldest))),
            Fetch::Corrupt => Err(Error::corrupt(&self.file.path, "a row in its log has an impossible number")),
        }
    }

    /// The oldest row is the next to be overwritten. A reader that has just lost that race would keep losing it,
    /// so the second time it gives up half of the log.
    fn skip(&mut self, oldest: u64) -> u64 {
        let headroom = if self.landed == Some(self.next) { self.file.ring().geometry.log_rows as u64 / 2 } else { 0 };
        let landing = oldest + headroom;
        self.landed = Some(landing);
        landing - mem::replace(&mut self.next, landing)
    }

    fn is_among(&self, files: &[TableFile]) -> bool {
        files.iter().any(|file| file.generation() == self.file.generation())
    }
}

/// Where a reader stopped in a file that it has let go of.
struct Departure {
    generation: u64,
    position: u64,
}

pub struct Log {
    watch: Watch,
    /// Never empty, and all of one schema.
    cursors: Vec<Cursor>,
    /// The cursor to try first, so that a busy shard starves no other.
    turn: usize,
    row: Vec<u64>,
    /// The files to move to, once those that they replace are drained.
    successors: Option<Vec<TableFile>>,
    departures: HashMap<u8, Departure>,
    /// Rows of generations that came and went between two polls.
    unreported: u64,
    absent: bool,
}

impl Log {
    pub fn open(dir: &Path, table: &str, start: Start) -> Result<Self> {
        let (watch, files) = Watch::open(dir, table)?;
        let row = vec![0; files[0].schema().row_words];
        let cursors = files.into_iter().map(|file| {
            let ring = file.ring();
            let next = match start {
                Start::Oldest => ring.rows_written().saturating_sub(ring.geometry.log_rows as u64),
                Start::Newest => ring.rows_written(),
            };
            Cursor::new(file, next)
        });
        let (cursors, departures) = (cursors.collect(), HashMap::new());
        Ok(Self { watch, cursors, turn: 0, row, successors: None, departures, unreported: 0, absent: false })
    }

    /// A file with the schema of the rows that `poll` gives.
    pub fn file(&self) -> &TableFile {
        &self.cursors[0].file
    }

    pub fn rows_written(&self) -> u64 {
        self.cursors.iter().map(|cursor| cursor.file.ring().rows_written()).fold(0, u64::saturating_add)
    }

    #[inline]
    pub fn poll(&mut self) -> Result<Poll<&[u64]>> {
        Ok(self.advance()?.map(|()| &self.row[..]))
    }

    #[inline]
    fn advance(&mut self) -> Result<Poll<()>> {
        if self.watch.has_changed() || self.successors.is_some() || self.unreported > 0 {
            match self.follow_change()? {
                Poll::Empty => {}
                found => return Ok(found),
            }
        }
        for _ in 0..self.cursors.len() {
            let index = if self.turn < self.cursors.len() { self.turn } else { 0 };
            self.turn = index + 1;
            match self.cursors[index].poll(&mut self.row)? {
                Poll::Empty => {}
                found => return Ok(found),
            }
        }
        self.watch.reattach_if_due()?;
        if self.absent { Err(self.watch.no_such_table()) } else { Ok(Poll::Empty) }
    }

    #[cold]
    fn follow_change(&mut self) -> Result<Poll<()>> {
        if self.successors.is_none() && self.watch.has_changed() {
            let scan = self.watch.scan()?;
            self.absent = matches!(scan, Scan::Absent);
            if let Scan::Files(mut files) = scan {
                files.retain(|file| {
                    self.departures.get(&file.shard).is_none_or(|left| left.generation != file.generation())
                });
                self.successors = (!files.is_empty()).then_some(files);
            }
        }
        if let Some(successors) = &self.successors {
            // A file is replaced only after its writer has gone, so an empty one stays empty.
            for cursor in self.cursors.iter_mut().filter(|cursor| !cursor.is_among(successors)) {
                match cursor.poll(&mut self.row)? {
                    Poll::Empty => {}
                    found => return Ok(found),
                }
            }
        }
        if self.successors.take().is_some_and(|successors| self.move_to(successors)) {
            return Ok(Poll::Restarted);
        }
        Ok(match mem::take(&mut self.unreported) {
            0 => Poll::Empty,
            count => Poll::Missed(count),
        })
    }

    /// Returns whether any file was left behind. A shard that only joins the others is no restart.
    fn move_to(&mut self, mut files: Vec<TableFile>) -> bool {
        let mut restarted = false;
        for Cursor { file, next, .. } in self.cursors.extract_if(.., |cursor| !cursor.is_among(&files)) {
            self.departures
                .insert(file.shard, Departure { generation: file.generation(), position: file.position(next) });
            restarted = true;
        }
        files.retain(|file| self.cursors.iter().all(|cursor| cursor.file.generation() != file.generation()));
        for file in files {
            if let Some(left) = self.departures.get(&file.shard) {
                self.unreported = self.unreported.saturating_add(file.position(0).saturating_sub(left.position));
            }
            self.cursors.push(Cursor::new(file, 0));
        }
        self.row.resize(self.file().schema().row_words, 0);
        restarted
    }
}
